"""linnet.quantize_model, with NumPy as the oracle."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import linnet

WEIGHTS = np.random.default_rng(0).standard_normal((64, 32), np.float32)
SAMPLES = np.random.default_rng(1).standard_normal((8, 16, 64), np.float32)


@pytest.fixture
def source(tmp_path: Path) -> Path:
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"], name="dense")],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [16, 64])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(WEIGHTS, "w")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def one_array_refilled() -> Iterator[np.ndarray]:
    array = np.empty_like(SAMPLES[0])
    for sample in SAMPLES:
        array[...] = sample
        yield array


@pytest.mark.parametrize(
    "samples",
    [lambda: SAMPLES, one_array_refilled, lambda: ({"x": x} for x in SAMPLES), lambda: [(x,) for x in SAMPLES]],
)
def test_any_iterable_gives_a_model_and_its_verdict(source: Path, samples: Callable[[], Any]) -> None:
    shares: list[float] = []
    result = linnet.quantize_model(source, samples(), progress=shares.append)
    session = linnet.Session(result.model)
    expected = SAMPLES[3::4] @ WEIGHTS
    noise = np.array([session.run([x])[0] for x in SAMPLES[3::4]]) - expected
    (signature,) = result.verdict.signatures
    assert signature.outputs[0].signal_to_noise_db == pytest.approx(
        10 * np.log10(np.sum(expected**2) / np.sum(noise**2)), abs=0.01
    )
    assert (result.verdict.meets_target, signature.held_out_samples) == (True, 2)
    assert [(layer.node, layer.quantized, layer.reason) for layer in result.layers] == [("dense", True, "none")]
    assert (shares, shares[-1]) == (sorted(shares), 1)


def test_a_missed_target_is_in_the_verdict(source: Path) -> None:
    verdict = linnet.quantize_model(linnet.Model(source), SAMPLES, min_snr_db=90).verdict
    assert not verdict.meets_target
    assert 30 < verdict.signal_to_noise_db < 90


def test_errors_reach_the_caller(source: Path) -> None:
    with pytest.raises(linnet.Error, match='sample 1: input "x" must have shape'):
        linnet.quantize_model(source, [SAMPLES[0], SAMPLES[1, :2]])
    with pytest.raises(linnet.Error, match="empty"):
        linnet.quantize_model(source, [])
    with pytest.raises(linnet.Error, match='no signature "decode"'):
        linnet.quantize_model(source, {"decode": SAMPLES})
    with pytest.raises(ZeroDivisionError):
        linnet.quantize_model(source, SAMPLES, progress=lambda _: 1 / 0)
