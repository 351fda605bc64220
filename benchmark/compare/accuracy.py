"""Quantizes trained networks with no options, and measures them on samples that the quantizer never saw.

ONNX Runtime gives the float model's outputs, and its static quantizer stands beside ours. Prints a table, and writes
accuracy.json. Exits with 1 if one of Linnet's models is below the default target on those samples.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from tabulate import tabulate

from compare.cases import Array

FIRST_PER_CHANNEL_OPSET = 13
COLUMNS = {
    "network": "network",
    "snr_db": "dB",
    "agreement": "best class agrees",
    "cosine": "least cosine",
    "size": "size",
    "mib": "MiB",
    "float_layers": "float layers",
    "speedup": "speed",
    "seconds": "seconds to quantize",
    "peer_snr_db": "ONNX Runtime, dB",
}


def _samples(folder: Path) -> list[list[Path]]:
    return [sorted(sample.glob("input_*.npy")) for sample in sorted(folder.iterdir())]


def _feeds(session: onnxruntime.InferenceSession, sample: Sequence[Path]) -> dict[str, Array]:
    return {spec.name: np.load(file) for spec, file in zip(session.get_inputs(), sample, strict=True)}


def _session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Without VNNI, its quickest 8-bit kernels saturate, which is no fault of its quantizer.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options)


def _peer_outputs(model: Path, samples: Sequence[Sequence[Path]]) -> list[Array]:
    session = _session(model)
    return [session.run(None, _feeds(session, sample))[0] for sample in samples]


class _Calibration:
    """The reader that ONNX Runtime's quantizer asks for."""

    def __init__(self, network: Path) -> None:
        session = _session(network / "model.onnx")
        self._feeds = (_feeds(session, sample) for sample in _samples(network / "calibration"))

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def _decibels(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    noise = sum(np.sum((got - wanted) ** 2) for got, wanted in zip(actual, expected, strict=True))
    return float(10 * np.log10(sum(np.sum(wanted**2) for wanted in expected) / noise))


def _cosine(got: Array, wanted: Array) -> float:
    """Of the logits, or of a sentence's embedding: the mean over its tokens."""
    first, second = (array.reshape(-1, array.shape[-1]).mean(axis=0) for array in (got, wanted))
    return float(first @ second / np.linalg.norm(first) / np.linalg.norm(second))


def _measure(network: Path, linnet: Path, with_peer: bool, scratch: Path) -> dict[str, Any]:
    def command(*arguments: str | Path) -> str:
        return subprocess.run([linnet, *arguments, "--threads=1"], stdout=subprocess.PIPE, text=True, check=True).stdout

    source, small = network / "model.onnx", scratch / "int8.lnn"
    start = time.monotonic()
    verdict = json.loads(command("quantize", source, "--calibration", network / "calibration", "-o", small, "--json"))
    seconds = time.monotonic() - start

    samples = _samples(network / "test")
    expected, actual = _peer_outputs(source, samples), []
    for sample in samples:
        command("run", small, "--output-dir", scratch / "outputs", "--input", *sample)
        actual.append(np.load(scratch / "outputs/output_0.npy"))
    pairs = list(zip(actual, expected, strict=True))
    is_classifier = expected[0].ndim == 2
    row = {
        "network": network.name,
        "snr_db": _decibels(actual, expected),
        "target_db": verdict["min_snr_db"],
        "agreement": float(np.mean([got.argmax() == wanted.argmax() for got, wanted in pairs]))
        if is_classifier
        else None,
        "cosine": min(_cosine(*pair) for pair in pairs),
        "size": small.stat().st_size / source.stat().st_size,
        "mib": small.stat().st_size / 2**20,
        "float_layers": sum(layer["reason"] is not None for layer in verdict["layers"]),
        "speedup": verdict["signatures"][0]["speedup"],
        "seconds": seconds,
        "peer_snr_db": None,
    }
    if with_peer:
        model = onnx.load(source)
        if model.opset_import[0].version < FIRST_PER_CHANNEL_OPSET:
            model = onnx.version_converter.convert_version(model, FIRST_PER_CHANNEL_OPSET)
        quantization.quantize_static(model, scratch / "peer.onnx", _Calibration(network), per_channel=True)
        row["peer_snr_db"] = _decibels(_peer_outputs(scratch / "peer.onnx", samples), expected)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev compare --accuracy", description=__doc__)
    parser.add_argument("cases", type=Path, help="accuracy (the default), or a folder as trained_samples.py describes")
    parser.add_argument("--models", nargs="+", default=["*"], metavar="PATTERN", help="such as 'resnet*'")
    parser.add_argument("--peers", nargs="*", choices=["onnxruntime"], default=["onnxruntime"])
    parser.add_argument("--linnet", type=Path, default=Path("build/release/bin/linnet"))
    parser.add_argument("--output", type=Path, default=Path("build/compare"), help="folder for the JSON")
    args = parser.parse_args()
    networks = [model.parent for model in sorted(args.cases.glob("*/model.onnx"))]
    networks = [network for network in networks if any(fnmatch(network.name, pattern) for pattern in args.models)]
    if not networks:
        parser.error(f"no network in {args.cases} matches")

    rows = []
    for network in networks:
        print("Measuring", network.name, file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(_measure(network, args.linnet, bool(args.peers), Path(scratch)))
    cells = [[row[key] for key in COLUMNS] for row in rows]
    digits = ["", ".1f", ".0%", ".4f", ".3f", ".1f", "", ".2f", ".1f", ".1f"]
    print(tabulate(cells, list(COLUMNS.values()), tablefmt="github", floatfmt=digits))
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "accuracy.json").write_text(json.dumps(rows, indent=2) + "\n")
    return 0 if all(row["snr_db"] >= row["target_db"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
