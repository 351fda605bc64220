"""Dynamically quantized layers run as one step each, and what only a branch reads waits for that branch."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import graph, ints, model, node, normal, run_onnxruntime

STEP = "dynamic int8 gemm"
QUANTIZE = node("DynamicQuantizeLinear", "x", "levels scale zero")


@pytest.fixture
def kernels(saved, run_linnet, tmp_path):
    """kernels(model, inputs) gives the kernels of the steps that a run takes."""

    def run(onnx_model, inputs):
        arguments = []
        for name, value in inputs.items():
            np.save(tmp_path / f"{name}.npy", value)
            arguments += ["--input", f"{name}={tmp_path / name}.npy"]
        done = run_linnet("bench", saved(onnx_model), "--runs", 1, "--profile", "--json", *arguments)
        assert done.returncode == 0, done.stderr
        return [step["kernel"].removesuffix(" amx").removesuffix(" sme2") for step in json.loads(done.stdout)["steps"]]

    return run


def weights(dtype, *shape, scales=()):
    """Constants for a layer, with scales of that shape and as many zero points."""
    random = np.random.default_rng(0)
    # Without VNNI, ONNX Runtime saturates on signed weights of more than 7 bits.
    low, high = (-64, 64) if dtype == np.int8 else (0, 256)
    zero_points = np.zeros(scales, dtype) if dtype == np.int8 else random.integers(70, 180, scales).astype(dtype)
    return {
        "w": random.integers(low, high, shape).astype(dtype),
        "w_scale": random.uniform(1e-3, 2e-3, scales).astype(np.float32),
        "w_zero": zero_points,
    }


def layer(op="MatMulInteger", output="y", **attributes):
    return [
        node(op, "levels w zero w_zero", "sums", **attributes),
        node("Cast", "sums", "floats", to=TensorProto.FLOAT),
        node("Mul", "scale w_scale", "unit"),
        node("Mul", "floats unit", output),
    ]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("scales", [(), (19,)])
@pytest.mark.parametrize("shape", [(70,), (2, 9, 70)])
def test_product_with_bias_activation_and_residual(check, kernels, dtype, scales, shape):
    inputs = {"x": normal(*shape) + 1, "residual": normal(*shape[:-1], 19)}
    nodes = [
        QUANTIZE,
        *layer(output="a"),
        node("Add", "bias a", "b"),
        node("Gelu", "b", "c"),
        node("Add", "c residual"),
    ]
    onnx_model = model(nodes, inputs, "y", weights(dtype, 70, 19, scales=scales) | {"bias": normal(19)})
    check(onnx_model, inputs)
    assert kernels(onnx_model, inputs) == [STEP]


@pytest.mark.parametrize(
    ("shape", "filters", "attributes", "fused"),
    [
        ((1, 12, 50), (10, 12, 7), {"pads": [9, 9], "dilations": [3]}, True),
        ((2, 6, 9, 8), (10, 3, 3, 3), {"pads": [1, 0, 1, 2], "strides": [2, 1], "group": 2}, True),
        ((1, 6, 9, 8), (6, 1, 3, 3), {"pads": [1] * 4, "group": 6}, False),
        ((1, 3, 5, 4, 4), (4, 3, 2, 2, 2), {"strides": [2, 2, 2]}, False),
    ],
)
def test_convolution(check, kernels, shape, filters, attributes, fused):
    inputs = {"x": normal(*shape) - 1}
    onnx_model = model([QUANTIZE, *layer("ConvInteger", **attributes)], inputs, "y", weights(np.uint8, *filters))
    check(onnx_model, inputs)
    assert (STEP in kernels(onnx_model, inputs)) == fused


def test_convolution_whose_bias_joins_the_sums(check, kernels):
    inputs = {"x": normal(1, 12, 50)}
    nodes = [QUANTIZE, node("ConvInteger", "levels w zero w_zero", "sums"), node("Mul", "scale w_scale", "unit")]
    nodes += [node("Div", "bias unit", "a"), node("Floor", "a", "b"), node("Cast", "b", "c", to=TensorProto.INT32)]
    nodes += [node("Add", "sums c", "d"), node("Cast", "d", "e", to=TensorProto.FLOAT), node("Mul", "e unit")]
    onnx_model = model(nodes, inputs, "y", weights(np.uint8, 10, 12, 3) | {"bias": normal(1, 10, 1)})
    check(onnx_model, inputs)
    assert STEP in kernels(onnx_model, inputs)


@pytest.mark.parametrize(
    "nodes",
    [
        [node("com.microsoft.DynamicQuantizeMatMul", "x w w_scale w_zero bias")],
        [QUANTIZE, node("com.microsoft.MatMulIntegerToFloat", "levels w scale w_scale zero w_zero bias")],
    ],
    ids=lambda nodes: nodes[-1].op_type,
)
def test_fused_operators(check, kernels, nodes):
    inputs = {"x": normal(9, 70)}
    onnx_model = model(nodes, inputs, "y", weights(np.uint8, 70, 19, scales=(19,)) | {"bias": normal(19)})
    check(onnx_model, inputs)
    assert kernels(onnx_model, inputs) == [STEP]


def test_parts_that_are_read_elsewhere_keep_their_values(check):
    inputs = {"x": normal(9, 70)}
    check(model([QUANTIZE, *layer()], inputs, "y levels scale zero sums", weights(np.uint8, 70, 19)), inputs)


@pytest.mark.parametrize("change", ["scale of another tensor", "scales of rows", "no zero point"])
def test_similar_graphs_keep_their_meaning(check, kernels, change):
    inputs = {"x": normal(19, 70), "other": normal(5) * 9}
    constants = weights(np.uint8, 70, 19)
    nodes = [QUANTIZE, node("DynamicQuantizeLinear", "other", "other_levels other_scale other_zero"), *layer()]
    if change == "scale of another tensor":
        nodes[-2] = node("Mul", "other_scale w_scale", "unit")
    elif change == "scales of rows":
        constants["w_scale"] = normal(19, 1) / 100
    else:
        nodes[2] = node("MatMulInteger", "levels w - w_zero", "sums")
    onnx_model = model(nodes, inputs, "y", constants)
    check(onnx_model, inputs)
    assert STEP not in kernels(onnx_model, inputs)


@pytest.mark.parametrize("x", [normal(999) * 5, np.abs(normal(40)), -np.abs(normal(3, 7)), np.zeros(5, np.float32)])
def test_quantizing_alone(check, x):
    check(model([QUANTIZE], {"x": x}, "levels scale zero"), {"x": x}, rtol=0, atol=0)


def choice(condition, outputs, then_branch, else_branch):
    """Each branch is its nodes and the names of its results."""
    branches = {"then_branch": then_branch, "else_branch": else_branch}
    graphs = {name: graph(nodes, {}, results) for name, (nodes, results) in branches.items()}
    return helper.make_node("If", [condition], outputs.split(), **graphs)


@pytest.mark.parametrize("taken", [True, False])
def test_layer_whose_input_is_quantized_outside_its_branch(check, kernels, taken):
    inputs = {"x": normal(9, 70), "c": np.array(taken)}
    nodes = [QUANTIZE, choice("c", "y", (layer(output="a"), "a"), ([node("Neg", "x", "b")], "b"))]
    onnx_model = model(nodes, inputs, "y", weights(np.int8, 70, 19))
    check(onnx_model, inputs)
    assert kernels(onnx_model, inputs) == [STEP if taken else "elementwise Neg"]


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [(True, True, "Exp Sin Cos"), (True, False, "Exp Atan"), (False, True, "Exp Erf"), (False, False, "Exp Erf")],
)
def test_only_what_the_branches_taken_read_is_computed(check, kernels, outer, inner, expected):
    inputs = {"x": normal(3, 8), "outer": np.array(outer), "inner": np.array(inner)}
    nodes = [node("Exp", "x", "shared"), node("Sin", "shared", "a"), node("Cos", "a", "b"), node("Atan", "x", "c")]
    nodes += [node("Erf", "x", "d"), node("Tan", "x", "e"), node("Slice", "d zero one", "f")]
    nested = choice("inner", "p", ([node("Identity", "b", "q")], "q"), ([node("Add", "c shared", "r")], "r"))
    then_branch = [nested, node("Sinh", "e", "s")], "p s"
    else_branch = [node("Add", "f shared", "t"), node("Cosh", "x", "u")], "t u"
    nodes += [choice("outer", "y unread", then_branch, else_branch)]
    onnx_model = model(nodes, inputs, "y", {"zero": ints(0), "one": ints(1)})
    check(onnx_model, inputs, run_onnxruntime(onnx_model, inputs))
    functions = " ".join(kernels(onnx_model, inputs)).split()
    assert sorted(set(functions) - {"elementwise", "copy", "Add"}) == sorted(expected.split())
