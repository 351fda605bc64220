"""Quantizes float models with `linnet quantize`, and measures each result's speed over its float source.

A case needs a folder `calibration` of samples. Prints a table, and writes quantized.json.
"""

import argparse
import dataclasses
import json
import math
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from compare.arm.cores import CORES
from compare.arm.emulator import Emulator
from compare.arm.measure import Meter
from compare.cases import Array, Case, choose_cases
from compare.processes import failure, run
from compare.report import figure, markdown_table
from compare.results import RuntimeFailedError, geometric_mean

ISAS = ["avx2", "avx512", "avxvnni", "avx512vnni"]
RUNS = 8
WINDOWS = 60


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev compare quantized", description=__doc__)
    parser.add_argument("--cases", type=Path, default=Path("build/models/quantized"), help="any folder of cases")
    parser.add_argument("--models", nargs="+", default=["*"], metavar="PATTERN", help="such as 'fastvit*'")
    parser.add_argument("--isa", nargs="*", default=ISAS, help="instruction sets to time (default: %(default)s)")
    parser.add_argument("--cpu", choices=CORES, help="also model the cycles of this Arm core")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="fresh processes for each model")
    parser.add_argument("--linnet", type=Path, default=Path("build/release/bin/linnet"))
    parser.add_argument("--library", type=Path, default=Path("build/aarch64/lib/liblinnet.so"), help="for --cpu")
    parser.add_argument("--tools", type=Path, default=Path("build/arm"), help="the emulator")
    parser.add_argument("--output", type=Path, default=Path("build/compare"), help="folder for the JSON")
    return parser


def _linnet(command: Path, *arguments: object) -> str:
    done = run([str(command), *map(str, arguments)])
    if done.returncode != 0:
        raise failure(done)
    return done.stdout


def _inputs(case: Case) -> list[object]:
    return [word for spec in case.inputs for word in ("--input", case.folder / spec["file"])]


def _decibels(outputs: list[Array], expected: list[Array]) -> float:
    """The worst output's ratio of signal to noise."""
    noises = [
        np.square(output - right, dtype=np.float64).sum() for output, right in zip(outputs, expected, strict=True)
    ]
    signals = [np.square(right, dtype=np.float64).sum() for right in expected]
    return min(
        10 * math.log10(signal / noise) if noise else math.inf for signal, noise in zip(signals, noises, strict=True)
    )


@dataclass(frozen=True)
class Pair:
    """A case and its quantized twin, both as .lnn files. The twin may be twice as far off as it is here."""

    source: Case
    twin: Case
    decibels: float

    @staticmethod
    def make(case: Case, linnet: Path, folder: Path) -> "Pair":
        source, twin = folder / "float.lnn", folder / "int8.lnn"
        _linnet(linnet, "convert", case.model, "-o", source)
        # Without a target for accuracy, no layer stays in float for its sake.
        _linnet(linnet, "quantize", source, "--calibration", case.folder / "calibration", "--min-snr", 0, "-o", twin)
        _linnet(linnet, "run", twin, *_inputs(case), "--output-dir", folder)
        expected = case.load_outputs()
        outputs = [np.load(folder / f"output_{index}.npy") for index in range(len(expected))]
        limits = [
            spec | {"atol": spec["atol"] + 2 * float(np.abs(output - right).max())}
            for spec, output, right in zip(case.outputs, outputs, expected, strict=True)
        ]
        return Pair(
            dataclasses.replace(case, model=source),
            dataclasses.replace(case, model=twin, outputs=limits, quantized=True),
            _decibels(outputs, expected),
        )


# The costs of the float model and of the quantized one, or None if the machine cannot tell.
Costs = tuple[float, float] | None


def _timed(args: argparse.Namespace, isa: str) -> Callable[[Pair], Costs]:
    def bench(case: Case) -> float | None:
        options = ["--isa", isa, "--threads", args.threads, "--runs", RUNS, "--json"]
        reply = json.loads(_linnet(args.linnet, "bench", case.model, *_inputs(case), *options))
        return float(reply["min_ms"]) if reply["isa"] == isa else None

    def measure(pair: Pair) -> Costs:
        best = [math.inf, math.inf]
        for _ in range(args.rounds):
            for index, case in enumerate((pair.source, pair.twin)):
                if (time := bench(case)) is None:
                    return None
                best[index] = min(best[index], time)
        return best[0], best[1]

    return measure


def _modelled(args: argparse.Namespace) -> Callable[[Pair], Costs]:
    paths = [path.resolve() for path in (args.tools, args.tools / "cache", args.linnet, args.library)]
    meter = Meter(Emulator(CORES[args.cpu], *paths), WINDOWS)

    def millions(case: Case, precision: str) -> float:
        figures = meter.linnet(case, precision)
        if figures.mismatch:
            raise RuntimeFailedError(figures.mismatch)
        return figures.cost.cycles / 1e6

    return lambda pair: (millions(pair.source, "fp32"), millions(pair.twin, "int8"))


def _cell(costs: Costs) -> str:
    return f"{figure(costs[0])} / {figure(costs[1])} = {costs[0] / costs[1]:.2f}x" if costs else "not measured"


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    _, cases = choose_cases(parser, args.cases, args.models)
    if args.rounds < 1 or args.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    meters = {f"{isa}, ms": _timed(args, isa) for isa in args.isa}
    if args.cpu:
        meters[f"{args.cpu}, millions of modelled cycles"] = _modelled(args)

    decibels: dict[str, float] = {}
    costs: dict[str, dict[str, Costs]] = {}
    for case in cases:
        print("Measuring", case.name, file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                pair = Pair.make(case, args.linnet, Path(scratch))
                costs[case.name] = {title: measure(pair) for title, measure in meters.items()}
            except RuntimeFailedError as error:
                print(f"{case.name}: {error}", file=sys.stderr)
                return 1
        decibels[case.name] = pair.decibels

    means = {
        title: geometric_mean(each[0] / each[1] for row in costs.values() if (each := row[title])) for title in meters
    }
    lines = [
        {"model": name, "dB": f"{decibels[name]:.1f}"} | {title: _cell(each) for title, each in row.items()}
        for name, row in costs.items()
    ]
    lines.append(
        {"model": "geometric mean"} | {title: f"{mean:.2f}x" if mean else "-" for title, mean in means.items()}
    )
    print(f"Float over quantized; threads: {args.threads}; the fastest run of each\n")
    print(markdown_table(lines, left=["model"]))
    args.output.mkdir(parents=True, exist_ok=True)
    document = {"geometric_mean": means, "float_and_quantized": costs, "signal_to_noise_db": decibels}
    (args.output / "quantized.json").write_text(json.dumps(document, indent=2) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
