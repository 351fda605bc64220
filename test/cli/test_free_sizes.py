"""Inputs on the command line that are no files: small values, and free sizes by their names."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

MODEL = """
    <ir_version: 9, opset_import: ["" : 20]>
    test (float[batch, length] x, float[batch, length] mask, int64 rate, bool[1] on) => (float[batch, ?] y) {
        product = Mul(x, mask) real = Cast<to = 1>(rate) sum = Add(product, real)
        wave = Softmax(sum) y = Where(on, sum, wave)
    }
"""


@pytest.fixture
def model(tmp_path: Path) -> Path:
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_free_sizes_keep_their_names_in_a_converted_file(run_linnet: Callable, model: Path, tmp_path: Path) -> None:
    assert run_linnet("convert", model, "-o", tmp_path / "model.lnn").returncode == 0
    assert "float32[batch,length]" in run_linnet("inspect", tmp_path / "model.lnn").stdout
    described = json.loads(run_linnet("inspect", tmp_path / "model.lnn", "--json").stdout)
    assert described["outputs"][0]["size_names"] == ["batch", ""]
    assert "must have shape [batch,length]" in run_linnet("bench", tmp_path / "model.lnn", "--shape", "x=3").stderr


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ([], [1, 1]),
        (["--size", "length=7"], [1, 7]),
        (["--shape", "mask=2x5"], [2, 5]),
        (["--input", "x=1,2,3"], [1, 3]),
    ],
)
def test_bench_says_which_shapes_it_used(
    run_linnet: Callable, model: Path, options: list[str], shape: list[int]
) -> None:
    measured = json.loads(run_linnet("bench", model, "--runs", 1, "--json", *options).stdout)
    assert [each["shape"] for each in measured["inputs"]] == [shape, shape, [], [1]]
    assert f"float32[{shape[0]},{shape[1]}]" in run_linnet("bench", model, "--runs", 1, *options).stdout


def test_a_sweep_meets_each_size_once(run_linnet: Callable, model: Path) -> None:
    brief, long = (
        json.loads(run_linnet("bench", model, "--sweep", f"length={first}..{first + 4}", "--json").stdout)
        for first in (3, 100_000)
    )
    assert (brief["runs"], long["runs"]) == (5, 5)
    assert brief["inputs"][0]["shape"] == [1, 7]
    assert long["arena_bytes"] > 100_000 > brief["arena_bytes"]
    assert run_linnet("bench", model, "--sweep", "length=9..3").returncode == 2


def test_small_values_are_written_out(run_linnet: Callable, model: Path, tmp_path: Path) -> None:
    values = ["x=0.5,-2,1e2", "mask=2", "rate=16000", "on=true"]
    assert run_linnet("run", model, "--output-dir", tmp_path / "out", "--input", *values).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out/output_0.npy"), [[16001, 15996, 16200]])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--input", "rate=0.5"], 'input "rate" is int64[], which cannot hold 0.5'),
        (["--input", "on=2"], "cannot hold 2"),
        (["--input", "rate=1,2"], "which 2 numbers do not fit"),
        (["--size", "width=3"], 'no input has a free size named "width"'),
    ],
)
def test_what_does_not_fit_is_refused(run_linnet: Callable, model: Path, options: list[str], reason: str) -> None:
    done = run_linnet("bench", model, *options)
    assert done.returncode == 1
    assert reason in done.stderr


def test_a_profile_is_sorted_and_totalled_by_kernel(run_linnet: Callable, model: Path) -> None:
    options = ["bench", model, "--size", "length=1000", "--runs", 5, "--profile"]
    measured = json.loads(run_linnet(*options, "--json").stdout)
    for kernel in measured["kernels"]:
        steps = [step for step in measured["steps"] if step["kernel"] == kernel["kernel"]]
        assert (kernel["steps"], kernel["mean_ms"]) == (
            len(steps),
            pytest.approx(sum(step["mean_ms"] for step in steps)),
        )
    assert sum(kernel["share"] for kernel in measured["kernels"]) == pytest.approx(1)
    for table in run_linnet(*options).stdout.split("\n\n")[:2]:
        times = [float(line.split()[1]) for line in table.splitlines()[1:]]
        assert len(times) > 1
        assert times == sorted(times, reverse=True)
