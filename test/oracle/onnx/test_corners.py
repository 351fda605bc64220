"""Corners where ONNX Runtime has a reading of its own, which users' files were tested on."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import graph, info, ints, model, node, normal, run_onnxruntime

INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1


@pytest.mark.parametrize("form", ["attribute", "constant", "input"])
def test_squeeze_of_no_axes_removes_every_axis_of_size_1(check, form):
    inputs = {"x": normal(1, 3, 1, 2)} | ({"axes": ints()} if form == "input" else {})
    squeeze = node("Squeeze", "x" if form == "attribute" else "x axes")
    if form == "attribute":
        squeeze.attribute.add(name="axes", type="INTS")
    constants = {"axes": ints()} if form == "constant" else {}
    check(model([squeeze], inputs, "y", constants, 11 if form == "attribute" else 13), inputs)


@pytest.mark.parametrize("computed", [False, True])
@pytest.mark.parametrize(
    ("starts", "ends", "steps", "dtype"),
    [
        ([-1, 1], [INT64_MAX, INT64_MAX], [-1, 2], np.int64),
        ([2, -2], [INT32_MAX, INT64_MAX - 1], [-2, -1], np.int64),
        ([0, -1], [INT32_MAX, INT32_MAX], [1, -2], np.int32),
        ([-9, -9], [-99, 3], [-1, 1], np.int64),
        ([-5, -6], [INT32_MAX, -7], [-1, -3], np.int32),
    ],
)
def test_backward_slice(check, starts, ends, steps, dtype, computed):
    bounds = {"starts": starts, "ends": ends, "axes": [-2, 1], "steps": steps}
    bounds = {name: np.array(values, dtype) for name, values in bounds.items()}
    inputs = {"x": normal(4, 5)} | (bounds if computed else {})
    nodes = [node("Slice", "x starts ends axes steps"), node("Slice", "x starts ends - steps", "z")]
    check(model(nodes, inputs, "y z", {} if computed else bounds), inputs)


@pytest.mark.parametrize(("counter", "condition"), [([1], [1]), ([], [1]), ([1], [])])
def test_loop_counter_and_condition_have_their_declared_rank(check, counter, condition):
    nodes = [node("Identity", "go", "again"), node("Gather", "x i", "row"), node("Not", "go", "stop")]
    body = graph(nodes, {}, "again row stop")
    body.input.extend([info("i", np.int64, counter), info("go", np.bool_, condition)])
    constants = {"n": np.full(counter, 3), "yes": np.full(condition, True)}
    inputs = {"x": normal(4, 2)}
    check(model([node("Loop", "n yes", "y z", body=body)], inputs, "y z", constants), inputs)


@pytest.mark.parametrize("limit", ["n", "-"])
def test_loop_without_a_condition_input_obeys_its_body(check, limit):
    nodes = [node("Add", "h h", "twice"), node("Less", "twice bound", "again")]
    body = graph(nodes, {"i": np.int64(0), "go": np.True_, "h": np.float32(0)}, "again twice")
    inputs = {"x": np.array(1, np.float32)}
    constants = {"n": np.int64(20), "bound": np.float32(50)}
    check(model([node("Loop", f"{limit} - x", body=body)], inputs, "y", constants), inputs)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("computed", [False, True])
def test_missing_bounds_of_clip_are_finite(check, dtype, computed):
    bounds = {"zero": np.array(0, dtype), "inf": np.array(np.inf, dtype)}
    inputs = {"x": np.array([-np.inf, -1, 1, np.inf, np.nan], dtype)} | (bounds if computed else {})
    forms = {"a": "x", "b": "x zero", "c": "x - zero", "d": "x zero inf"}
    nodes = [node("Clip", operands, output) for output, operands in forms.items()]
    check(model(nodes, inputs, "a b c d", {} if computed else bounds), inputs, rtol=0)


@pytest.mark.parametrize("bounds", [{}, {"min": 0.0}, {"max": 0.0}])
def test_missing_attributes_of_clip_are_finite(check, bounds):
    inputs = {"x": np.array([-np.inf, 1, np.inf], np.float32)}
    check(model([node("Clip", "x", **bounds)], inputs, opset=10), inputs, rtol=0)


@pytest.mark.parametrize("per_axis", [False, True])
@pytest.mark.parametrize(
    ("opset", "x_type", "scale_type", "precision"),
    [
        (23, np.float32, np.float32, TensorProto.FLOAT16),
        (23, np.float32, np.float16, None),
        (23, np.float16, np.float16, None),
        (23, np.float16, np.float16, TensorProto.FLOAT),
        (21, np.float16, np.float16, None),
    ],
)
def test_quantize_divides_in_its_precision(check, opset, x_type, scale_type, precision, per_axis):
    inputs = {"x": (normal(50, 2) * 900).astype(x_type)}
    scale = np.array([0.3, 0.7] if per_axis else 0.3, scale_type)
    constants = {"scale": scale, "zero": np.full(scale.shape, 5, np.int16)}
    check(model([node("QuantizeLinear", "x scale zero", precision=precision)], inputs, "y", constants, opset), inputs)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_sequence_of_length_0_ends_in_zeros(check, op, gates):
    inputs = {"x": normal(2, 3, 4), "lengths": np.array([2, 0, 1], np.int32)}
    constants = {"w": normal(2, gates * 5, 4), "r": normal(2, gates * 5, 5), "h": normal(2, 3, 5)}
    states, outputs = ("h h", "y last cell") if op == "LSTM" else ("h", "y last")
    layer = node(op, f"x w r - lengths {states}", outputs, hidden_size=5, direction="bidirectional")
    check(model([layer], inputs, outputs, constants), inputs)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_mean_of_nothing_is_zero(check, dtype):
    inputs = {"x": np.zeros((0, 3), dtype)}
    nodes = [node("ReduceMean", "x first"), node("ReduceMean", "x", "z")]
    check(model(nodes, inputs, "y z", {"first": ints(0)}), inputs)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("shape", [(5,), (5, 1), (2, 1, 3)])
def test_batch_norm_of_one_channel(check, shape, declared):
    inputs = {"x": normal(*shape)}
    constants = {name: np.array([value], np.float32) for name, value in {"s": 2, "b": 1, "m": 3, "v": 4}.items()}
    norm = model([node("BatchNormalization", "x s b m v")], inputs, "y", constants)
    if not declared:
        norm.graph.input[0].type.tensor_type.ClearField("shape")
    check(norm, inputs)


@pytest.mark.parametrize(
    ("middle", "operand"),
    [
        (node("MaxPool", "a", "b", kernel_shape=[2, 2]), ints()),
        (node("AveragePool", "a", "b", kernel_shape=[2, 2]), ints()),
        (node("Resize", "a - - operand", "b"), ints(1, 2, 8, 8)),
        (node("Resize", "a - - operand", "b", mode="linear"), ints(1, 2, 8, 8)),
        (node("Pad", "a operand", "b"), ints(0, 0, 1, 2, 0, 0, 2, 1)),
    ],
)
def test_pools_resizes_and_pads_change_scale(check, middle, operand):
    # Multiples of 16 and a scale of 3 leave no ties to round.
    inputs = {"x": np.random.default_rng(0).integers(0, 16, (1, 2, 4, 4), np.uint8) * 16}
    constants = {"one": np.float32(1), "three": np.float32(3), "from": np.uint8(32), "to": np.uint8(90)}
    nodes = [node("DequantizeLinear", "x one from", "a"), middle, node("QuantizeLinear", "b three to")]
    check(model(nodes, inputs, "y", constants | {"operand": operand}), inputs)


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_is_never_negative(check, auto_pad):
    """Here ONNX Runtime is not followed: it shifts a convolution's windows, and refuses a pool."""
    inputs, constants = {"x": normal(1, 1, 12)}, {"w": normal(1, 1, 2)}

    def layers(**padding):
        pool = node("MaxPool", "x", "z", kernel_shape=[2], strides=[6], **padding)
        return model([node("Conv", "x w", strides=[6], **padding), pool], inputs, "y z", constants)

    check(layers(auto_pad=auto_pad), inputs, run_onnxruntime(layers(pads=[0, 0]), inputs))


@pytest.mark.parametrize("opset", [12, 21])
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(("size", "stride"), [(4, 3), (5, 2), (4, 1)])
def test_pool_whose_window_is_larger_than_its_input(check, size, stride, ceil_mode, opset):
    window = {"kernel_shape": [size, 2], "strides": [stride, 2], "ceil_mode": ceil_mode}
    nodes = [
        node("MaxPool", "x", "y where", **window),
        node("AveragePool", "x", "mean", **window),
        node("AveragePool", "x", "padded", count_include_pad=1, pads=[0, 1, 0, 1], **window),
        node("LpPool", "x", "norm", **(window if opset > 18 else window | {"ceil_mode": None})),
    ]
    inputs = {"x": normal(2, 5, 3, 4)}
    check(model(nodes, inputs, "y where mean padded norm", opset=opset), inputs)


def without_shapes(onnx_model):
    for declared in onnx_model.graph.input:
        declared.type.tensor_type.ClearField("shape")
    return onnx_model


@pytest.mark.parametrize(("shape", "axis"), [((0, 5), 0), ((0, 0), 1), ((7, 0), -1), ((0, 5, 1), 0)])
def test_concat_skips_a_part_that_adds_nothing(check, shape, axis):
    inputs = {"x": normal(2, 3), "none": normal(*shape)}
    check(without_shapes(model([node("Concat", "none x none x", axis=axis)], inputs)), inputs)


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("axis", [0, -1])
def test_scalar_is_reduced_along_an_axis(check, axis, keepdims):
    ops = ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2", "ReduceLogSumExp"]
    nodes = [node(op, "x axes", op, keepdims=keepdims) for op in ops] + [node("ArgMax", "x", axis=axis)]
    inputs = {"x": np.array(-2.5, np.float32)}
    check(without_shapes(model(nodes, inputs, " ".join([*ops, "y"]), {"axes": ints(axis)})), inputs)


def test_dropout_takes_its_mode_from_an_input(check, saved, run_model):
    inputs = {"x": normal(100, 100), "training": np.array(False)}
    dropout = model(
        [node("Dropout", "x ratio training", "y mask", seed=1)], inputs, "y mask", {"ratio": np.float32(0.2)}
    )
    check(dropout, inputs, rtol=0, atol=0)
    y, mask = run_model(saved(dropout), inputs | {"training": np.array(True)})
    np.testing.assert_allclose(y, inputs["x"] * mask / 0.8, rtol=1e-6)
    assert abs(mask.mean() - 0.8) < 0.02  # Five standard deviations.


@pytest.mark.parametrize(
    ("op", "gates", "activations", "options"),
    [
        ("RNN", 1, ["Softsign"], {}),
        ("RNN", 1, ["ThresholdedRelu"], {"activation_alpha": [0.2, 0.2]}),
        ("GRU", 3, ["Sigmoid", "Softsign"], {}),
        ("GRU", 3, ["Softsign", "Tanh"], {"linear_before_reset": 1, "clip": 0.9}),
        ("LSTM", 4, ["Sigmoid", "Softsign", "Softsign"], {"clip": 0.9}),
    ],
)
def test_recurrent_activations_that_are_formulas(check, op, gates, activations, options):
    inputs = {"x": normal(4, 3, 2), "lengths": np.array([4, 1, 3], np.int32)}
    constants = {"w": normal(2, gates * 5, 2), "r": normal(2, gates * 5, 5) / 2, "b": normal(2, gates * 10)}
    constants |= {"h": normal(2, 3, 5), "p": normal(2, 15)}
    states, outputs = ("h h p", "y last cell") if op == "LSTM" else ("h", "y last")
    options = options | {"hidden_size": 5, "direction": "bidirectional", "activations": activations * 2}
    check(model([node(op, f"x w r b lengths {states}", outputs, **options)], inputs, outputs, constants), inputs)


@pytest.mark.parametrize("length", [0, 3])
def test_a_size_that_reshape_is_given_may_turn_out_to_mean_the_inputs(check, length):
    nodes = [
        node("Shape", "x", "steps", start=2, end=3),
        node("Concat", "rest steps width", "sizes", axis=0),
        node("Reshape", "x sizes", "rows"),
        node("Shape", "rows", "found", start=1, end=2),
        node("Cast", "found", to=TensorProto.FLOAT),
    ]
    reshaping = model(nodes, {"x": normal(1, 2, 1, 4)}, "y", {"rest": ints(-1), "width": ints(4)})
    reshaping.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "steps"
    check(reshaping, {"x": normal(1, 2, length, 4)})
