"""The comparison's verdicts, on two cases that are small enough to check by hand."""

import json

import numpy as np
import onnx.parser
import pytest

from compare.cases import Case
from compare.contest import contest
from compare.entrants import Conditions
from compare.peers import LITERT, ONNX_RUNTIME
from compare.results import BASELINE, LINNET, Measurement, Row, geometric_mean

NEGATE = '<ir_version: 8, opset_import: ["" : 17]> negate (float[2] x) => (float[2] y) { y = Neg(x) }'


def run_time(measurement):
    return measurement.median_ms


def negation_case(folder, expected):
    onnx.save(onnx.parser.parse_model(NEGATE), folder / "model.onnx")
    np.save(folder / "x.npy", np.array([1, 2], np.float32))
    np.save(folder / "y.npy", np.array(expected, np.float32))
    inputs, outputs = [{"name": "x", "file": "x.npy"}], [{"name": "y", "file": "y.npy", "atol": 0.01}]
    (folder / "case.json").write_text(json.dumps({"model": "model.onnx", "inputs": inputs, "outputs": outputs}))
    return Case.read(folder)


@pytest.mark.parametrize(("expected", "measured"), [([-1, -2], [LINNET, "ONNX Runtime"]), ([-1, 2], [])])
def test_only_a_runtime_that_is_right_is_measured(linnet, tmp_path, monkeypatch, request, expected, measured):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath / "benchmark"))
    case = negation_case(tmp_path, expected)
    conditions = Conditions(linnet, threads=1, isa=None, seconds=0.01, cache=tmp_path, scratch=tmp_path)
    (row,) = contest([case], [case], [LITERT, ONNX_RUNTIME], conditions, rounds=1, metric=run_time)
    assert list(row.measurements) == measured
    assert row.failures.pop("LiteRT") == "does not read onnx"
    assert all("y is off by 4" in reason for reason in row.failures.values())


def test_another_build_takes_part_as_a_peer(linnet, tmp_path):
    case = negation_case(tmp_path, [-1, -2])
    conditions = Conditions(linnet, 1, isa=None, seconds=0.01, cache=tmp_path, scratch=tmp_path, baseline=linnet)
    (row,) = contest([case], [case], [], conditions, rounds=1, metric=run_time)
    assert row.peers == [BASELINE]


def test_speed_ups_are_over_the_best_of_the_peers_that_ran(tmp_path):
    times = {LINNET: 2, "ONNX Runtime": 8, "MNN": 4}
    row = Row(negation_case(tmp_path, [-1, -2]), {title: Measurement(ms, 0, 0, 0) for title, ms in times.items()}, {})
    speed_ups = [row.advantage(run_time, peers) for peers in (row.peers, [row.own_runtime], ["ncnn"])]
    assert speed_ups == [2, 4, None]
    assert geometric_mean(speed_ups) == pytest.approx(8**0.5)


@pytest.mark.parametrize(("size", "measured"), [("length", [LINNET, "ONNX Runtime"]), ("width", ["ONNX Runtime"])])
def test_a_sweep_runs_at_each_length(linnet, tmp_path, monkeypatch, request, size, measured):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath / "benchmark"))
    negation_case(tmp_path, [-1, -2])
    onnx.save(onnx.parser.parse_model(NEGATE.replace("[2]", "[length]")), tmp_path / "model.onnx")
    description = json.loads((tmp_path / "case.json").read_text())
    sweep = {"size": size, "axis": 0, "first": 3, "last": 5}
    (tmp_path / "case.json").write_text(json.dumps(description | {"sweep": sweep}))
    case = Case.read(tmp_path)
    assert [inputs["x"].shape for inputs in case.sweep.inputs(case.load_inputs())] == [(3,), (4,), (5,)]
    conditions = Conditions(linnet, threads=1, isa=None, seconds=0.01, cache=tmp_path, scratch=tmp_path)
    (row,) = contest([case], [case], [ONNX_RUNTIME], conditions, rounds=1, metric=run_time)
    assert list(row.measurements) == measured
