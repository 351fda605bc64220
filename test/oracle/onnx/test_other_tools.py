"""Files that optimisers, quantizers and older converters saved."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from onnx import NodeProto, TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx_models import assert_same, graph, model, node, normal, run_onnxruntime
from other_tools_models import (
    IMAGE,
    NODES,
    SMALL_TYPES,
    every_value,
    file_in_pieces,
    model_of,
    reading_model,
    rounding_model,
    scaled_convolution,
    two_bit_product,
)


@pytest.mark.parametrize(("step", "x"), NODES, ids=[step.op_type for step, _ in NODES])
def test_operator(check: Callable, step: NodeProto, x: np.ndarray) -> None:
    check(model_of(step, x), {"x": x})


@pytest.mark.parametrize(
    ("op", "advice"), [("com.microsoft.nchwc.Conv", "ORT_ENABLE_EXTENDED"), ("TfIdfVectorizer", "in the application")]
)
def test_operator_that_is_left_out_is_refused_with_advice(refusal: Callable, op: str, advice: str) -> None:
    message = refusal(model([node(op, "x")], {"x": IMAGE}), [IMAGE])
    assert op in message
    assert advice in message


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("name", [*SMALL_TYPES, "float8_e8m0fnu"])
def test_every_value_of_a_small_type(check: Callable, name: str, raw: bool) -> None:
    values = every_value(name)
    check(reading_model(name, raw), {}, [values.astype(np.float32)], rtol=0, atol=0)


@pytest.mark.parametrize("name", SMALL_TYPES)
@pytest.mark.parametrize("block_size", [0, 4])
def test_small_weights_with_scales(check: Callable, name: str, block_size: int) -> None:
    values = every_value(name)
    weights = np.random.default_rng(0).choice(values[np.abs(values.astype(np.float32)) < 9], (8, 3))
    nodes = [node("DequantizeLinear", "w scale", "real", axis=0, block_size=block_size), node("MatMul", "x real")]
    inputs = {"x": normal(2, 8)}
    layer = model(nodes, inputs, "y", {"w": weights, "scale": normal(2, 3) if block_size else normal(8)}, opset=25)
    check(layer, inputs, ReferenceEvaluator(layer).run(None, inputs))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", SMALL_TYPES)
def test_rounding_to_a_small_type(check: Callable, name: str, saturate: int) -> None:
    values = np.unique(every_value(name).astype(np.float32))
    values = values[np.isfinite(values)]
    ties = (values[1:] + values[:-1]) / 2
    x = np.concatenate([values, ties, np.nextafter(ties, 0), ties * 1.001, values * 1.1, [1e9, -1e9]], dtype="f") / 2
    rounding = rounding_model(name, x, saturate)
    check(rounding, {"x": x}, ReferenceEvaluator(rounding).run(None, {"x": x}), rtol=0, atol=0)


def test_a_model_cannot_return_a_small_type(refusal: Callable) -> None:
    narrowing = model([node("Cast", "x", to=TensorProto.FLOAT8E5M2)], {"x": IMAGE})
    assert "cannot return float8e5m2" in refusal(narrowing, [IMAGE])


@pytest.mark.parametrize("zero_points", [False, True])
def test_matmul_with_2_bit_weights(check: Callable, zero_points: bool) -> None:
    x = normal(2, 48)
    check(two_bit_product(x, zero_points), {"x": x})


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("scales", [[0.02, 0, -0.03], 0, -0.02])
def test_weights_whose_scales_are_not_positive(check: Callable, dtype: type, scales: object) -> None:
    check(scaled_convolution(dtype, scales), {"x": IMAGE})


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("scale", [0, -0.5])
def test_activations_whose_scale_is_not_positive(check: Callable, dtype: type, scale: float) -> None:
    inputs = {"x": np.array([-300, -1.2, 0, 0.7, 300], np.float32)}
    nodes = [node("QuantizeLinear", "x scale zero", "q"), node("DequantizeLinear", "q scale zero")]
    check(model(nodes, inputs, "q y", {"scale": np.float32(scale), "zero": dtype(7)}), inputs)


@pytest.mark.parametrize("flag", [True, False])
def test_branch_uses_a_name_that_a_later_node_gives(check: Callable, flag: bool) -> None:
    branch = graph([node("Neg", "x", "t"), node("Exp", "t", "result")], {}, "result")
    other = graph([node("Abs", "x", "result")], {}, "result")
    nodes = [node("If", "flag", "a", then_branch=branch, else_branch=other), node("Sin", "a", "t"), node("Add", "t a")]
    a = np.exp(-IMAGE) if flag else np.abs(IMAGE)
    inputs = {"x": IMAGE, "flag": np.array(flag)}
    check(model(nodes, inputs), inputs, [np.sin(a) + a])


def test_what_no_output_needs_cannot_stop_a_model(check: Callable) -> None:
    branch = graph([node("NoSuchOperator", "b", "unused"), node("Neg", "x", "result")], {}, "result")
    nodes = [
        node("Cast", "x", "a", to=TensorProto.STRING),
        node("StringConcat", "a text", "b"),
        node("acme.Frob", "x", "c"),
        node("If", "flag", then_branch=branch, else_branch=branch),
    ]
    untidy = model(nodes, {"x": IMAGE}, "y", {"flag": np.True_})
    untidy.graph.input.insert(0, helper.make_tensor_value_info("text", TensorProto.STRING, [1]))
    check(untidy, {"x": IMAGE}, [-IMAGE])


def test_fields_that_come_in_pieces(run_model: Callable, tmp_path: Path) -> None:
    """Protobuf joins the pieces of a list, packed or not, and merges those of a message."""
    x = normal(2, 3)
    path = tmp_path / "model.onnx"
    path.write_bytes(file_in_pieces())
    assert_same(run_model(path, [x]), run_onnxruntime(path, {"x": x}))
