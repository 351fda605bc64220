"""A rewrite or a quicker kernel may change rounding and nothing else."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import ints, model, node, normal, run_onnxruntime

EXACT = {"rtol": 0, "atol": 0}
WHOLE = np.arange(1, 401, dtype=np.float32).reshape(-1, 2)


@pytest.mark.parametrize("layer", ["MatMul", "Conv"])
@pytest.mark.parametrize("weight", [1, 0.25])
def test_division_after_an_exact_layer_gives_whole_numbers(check, layer, weight):
    axes = (1, 1) if layer == "Conv" else ()
    inputs = {"x": (WHOLE * 164).reshape(-1, 2, *axes)}
    constants = {"w": np.float32([[weight, 0], [0, weight]]).reshape(2, 2, *axes), "k": np.float32(41)}
    check(model([node(layer, "x w", "a"), node("Div", "a k")], inputs, "y", constants), inputs, **EXACT)


@pytest.mark.parametrize(
    "reader",
    [node("Floor", "c"), node("Ceil", "c"), node("Cast", "c", to=TensorProto.INT32), node("Equal", "c whole")],
    ids=lambda reader: reader.op_type,
)
@pytest.mark.parametrize("divisor", [3, 11])
def test_division_whose_last_digit_is_read(check, reader, divisor):
    inputs = {"x": WHOLE * 10 * divisor}
    constants = {"w": np.eye(2, dtype=np.float32) / 10, "k": np.float32(divisor), "whole": WHOLE.T}
    nodes = [node("MatMul", "x w", "a"), node("Div", "a k", "b"), node("Transpose", "b", "c"), reader]
    check(model(nodes, inputs, "y", constants), inputs, **EXACT)


@pytest.mark.parametrize("weight", [1, 0.3])
@pytest.mark.parametrize("form", ["arithmetic", "batch norm", "batch norm alone"])
def test_large_mean_is_subtracted_first(check, form, weight):
    inputs = {"x": np.float32([1.6e7, 5e6]) + WHOLE - WHOLE[0]}
    before = inputs["x"] if form == "batch norm alone" else inputs["x"] * np.float32(weight)
    spread = np.float32([3, 7])
    constants = {"w": np.eye(2, dtype=np.float32) * np.float32(weight), "mean": before[0], "spread": spread}
    constants |= {"variance": spread**2, "ones": np.ones(2, np.float32), "zeros": np.zeros(2, np.float32)}
    nodes = [node("Identity", "x", "a") if form == "batch norm alone" else node("MatMul", "x w", "a")]
    if form == "arithmetic":
        nodes += [node("Sub", "a mean", "b"), node("Div", "b spread")]
    else:
        nodes += [node("BatchNormalization", "a ones zeros mean variance", epsilon=0.0)]
    check(model(nodes, inputs, "y", constants), inputs, [(before - before[0]) / spread], rtol=1e-6, atol=0)


def test_adding_and_subtracting_a_large_number_rounds(check):
    inputs = {"x": normal(50, 1) * 9}
    constants = {"w": normal(1, 4), "magic": np.float32(3 << 22)}
    nodes = [node("MatMul", "x w", "a"), node("Add", "a magic", "b"), node("Sub", "b magic")]
    check(model(nodes, inputs, "y", constants), inputs, **EXACT)


@pytest.mark.parametrize(("op", "factor"), [("Mul", 1e-30), ("Mul", 0), ("Mul", np.inf), ("Div", 0), ("Div", 1e30)])
def test_extreme_factor_after_a_layer(check, op, factor):
    inputs = {"x": np.abs(normal(3, 4)) * 1e25}
    constants = {"w": np.abs(normal(4, 2)) * 1e-20, "k": np.float32([1, factor])}
    check(model([node("MatMul", "x w", "a"), node(op, "a k")], inputs, "y", constants), inputs, atol=0)


@pytest.mark.parametrize(("pad", "counts_padding"), [(0, 0), (1, 0), (1, 1)])
@pytest.mark.parametrize(
    ("shape", "window"), [((2, 1, 20, 21), [3, 3]), ((1, 9, 20, 21), [7, 6]), ((2, 3, 6, 7, 8), [3, 3, 3])]
)
def test_average_in_two_passes_divides_once(check, shape, window, pad, counts_padding):
    inputs = {"x": np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32)}
    settings = {"kernel_shape": window, "pads": [pad] * 2 * len(window), "count_include_pad": counts_padding}
    check(model([node("AveragePool", "x", **settings)], inputs, "y"), inputs, **EXACT)


def attention(inputs, factor):
    nodes = [node("Mul", "q factor", "a"), node("Mul", "k factor", "b"), node("MatMul", "a b", "scores")]
    nodes += [node("Add", "scores mask", "masked"), node("Softmax", "masked", "p"), node("MatMul", "p v")]
    return model(nodes, inputs, "y", {"factor": np.float32(factor)})


@pytest.mark.parametrize("hidden", [-1e9, -1e30, np.finfo(np.float32).min])
def test_attention_row_that_is_masked_whole_averages_the_values(check, hidden):
    mask = np.zeros((5, 7), np.float32)
    mask[3:], mask[:, 5:] = hidden, hidden
    inputs = {"q": normal(2, 5, 8), "k": normal(2, 8, 7), "v": normal(2, 7, 4), "mask": mask}
    check(attention(inputs, 0.6), inputs)


def test_attention_keeps_the_factors_that_keep_it_in_range(check):
    inputs = {"q": normal(5, 8) * 1e20, "k": normal(8, 7) * 1e20, "v": normal(7, 4), "mask": normal(5, 7)}
    check(attention(inputs, 1e-20), inputs)


def extreme_bytes(shape, dtype, seed):
    """Near the top of their range, so that sums grow as fast as they can."""
    return (np.iinfo(dtype).max - np.random.default_rng(seed).integers(0, 40, shape)).astype(dtype)


def check_integer_product(check, op, operands, given, **attributes):
    """`given` names the model's inputs. The sums are read as they are, and in another model only as floats."""
    inputs = {name: operands[name] for name in given.split()}
    constants = {name: value for name, value in operands.items() if name not in inputs}
    product = node(op, "x w x_zero w_zero", "sums", **attributes)
    wide = {name: value.astype(np.int64) for name, value in operands.items()}
    if op == "MatMulInteger":
        x_zero = wide["x_zero"][:, None] if wide["x_zero"].ndim else wide["x_zero"]
        sums = np.asarray((wide["x"] - x_zero) @ (wide["w"] - wide["w_zero"]), np.int32)
    else:
        (sums,) = run_onnxruntime(model([product], inputs, "sums", constants), inputs)
    check(model([product], inputs, "sums", constants), inputs, [sums])
    floats = model([product, node("Cast", "sums", to=TensorProto.FLOAT)], inputs, "y", constants)
    check(floats, inputs, [sums.astype(np.float32)], **EXACT)


@pytest.mark.parametrize("given", ["x", "x x_zero", "x x_zero w w_zero"])
@pytest.mark.parametrize(
    ("rows", "depth", "dtype"),
    [(9, 200, np.uint8), (1, 200, np.int8), (9, 3001, np.uint8), (2, 3001, np.int8), (3, 20_001, np.uint8)],
)
def test_matmul_integer_is_exact(check, rows, depth, dtype, given):
    low = np.iinfo(dtype).min
    operands = {"x": extreme_bytes((rows, depth), dtype, 0), "w": extreme_bytes((depth, 19), dtype, 1)}
    operands |= {"x_zero": np.array(low + 3, dtype), "w_zero": (low + np.arange(19)).astype(dtype)}
    check_integer_product(check, "MatMulInteger", operands, given)


@pytest.mark.parametrize("given", ["x", "x x_zero", "x w"])
@pytest.mark.parametrize(
    ("x_shape", "w_shape", "zero_shape"),
    [
        ((700,), (700, 3), ()),
        ((2, 700), (700,), ()),
        ((700,), (700,), ()),
        ((2, 1, 3, 700), (4, 700, 5), ()),
        ((3, 90), (90, 3), (3,)),
        ((3, 700), (700, 3), (3,)),
        ((3, 0), (0, 2), ()),
    ],
)
def test_matmul_integer_of_any_shape(check, x_shape, w_shape, zero_shape, given):
    operands = {"x": extreme_bytes(x_shape, np.uint8, 0), "w": extreme_bytes(w_shape, np.uint8, 1)}
    operands |= {"x_zero": 255 - extreme_bytes(zero_shape, np.uint8, 2), "w_zero": np.array(2, np.uint8)}
    check_integer_product(check, "MatMulInteger", {name: np.asarray(a) for name, a in operands.items()}, given)


@pytest.mark.parametrize("given", ["x", "x x_zero", "x w"])
@pytest.mark.parametrize(("channels", "group", "side"), [(16, 16, 9), (24, 1, 6), (96, 1, 20), (600, 1, 4)])
def test_conv_integer_is_exact(check, channels, group, side, given):
    operands = {"x": extreme_bytes((1, channels, side, side), np.uint8, 0), "x_zero": np.array(3, np.uint8)}
    operands |= {"w": extreme_bytes((32, channels // group, 3, 3), np.uint8, 1), "w_zero": np.array(1, np.uint8)}
    check_integer_product(check, "ConvInteger", operands, given, pads=[1] * 4, group=group)


@pytest.mark.parametrize("length", [3, 40, 400])
def test_tables_that_follow_the_length_are_folded_at_any_size(check, length):
    inputs = {"x": normal(length, 64)}
    constants = {"zero": np.int64(0), "one": np.int64(1), "step": np.float32(0.01)}
    constants["table"] = np.random.default_rng(0).integers(0, 256, (400, 64)).astype(np.uint8)
    nodes = [node("Shape", "x", "shape"), node("Gather", "shape zero", "n"), node("Range", "zero n one", "places")]
    nodes += [node("Gather", "table places", "rows"), node("DequantizeLinear", "rows step", "angles")]
    nodes += [node("Sin", "angles", "sines"), node("ReduceMax", "sines", "largest"), node("Div", "sines largest", "a")]
    check(model([*nodes, node("Add", "x a")], inputs, "y", constants), inputs)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("mark", [np.finfo(np.float32).min, np.inf, np.nan])
def test_a_mark_reaches_no_cell_that_gives_it_no_weight(check, mode, mark):
    """Every second row and column of the enlarged image is one of the input's. The layer moves ahead of it."""
    x, weights = normal(1, 64, 4, 4), np.abs(normal(8, 64, 1, 1)) + 1
    expected = np.einsum("fc,nchw->nfhw", weights[:, :, 0, 0].astype(np.float64), x).astype(np.float32)
    x[:, :, 2, 2] = mark
    nodes = [
        node("Resize", "x - - sizes", "large", mode=mode, coordinate_transformation_mode="align_corners"),
        node("Conv", "large w", "mixed"),
        node("Slice", "mixed starts ends axes steps"),
    ]
    constants = {"sizes": ints(1, 64, 7, 7), "w": weights, "axes": ints(2, 3)}
    constants |= {"starts": ints(0, 0), "ends": ints(3, 7), "steps": ints(2, 2)}
    check(model(nodes, {"x": x}, "y", constants), {"x": x}, [expected[:, :, :2]], atol=1e-4)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_a_cell_that_lies_on_an_input_is_that_input(check, mode):
    x = normal(1, 8, 30, 30)
    x[0, :, 5, 7], x[0, :, 20, 3] = np.inf, -np.inf
    nodes = [
        node("Resize", "x - - sizes", "large", coordinate_transformation_mode="align_corners", mode=mode),
        node("Slice", "large starts ends axes steps"),
    ]
    constants = {"sizes": ints(1, 8, 59, 59), "axes": ints(2, 3)}
    constants |= {"starts": ints(0, 0), "ends": ints(59, 59), "steps": ints(2, 2)}
    check(model(nodes, {"x": x}, "y", constants), {"x": x}, [x], **EXACT)


def test_an_antialiased_resize_keeps_an_infinity(check):
    x = np.full((1, 1, 9, 9), np.inf, np.float32)
    shrinking = model(
        [node("Resize", "x - - sizes", mode="linear", antialias=1)], {"x": x}, "y", {"sizes": ints(1, 1, 3, 3)}
    )
    check(shrinking, {"x": x}, [x[:, :, :3, :3]])


def test_scales_of_a_product_come_after_it(check):
    """Its terms cancel exactly only before they are scaled."""
    a = np.float32(np.tile([3, 7, -10], (2, 4, 1)))
    inputs = {"a": a, "b": np.ones((2, 3, 8), np.float32)}
    scaled = model(
        [node("MatMul", "a b", "sums"), node("Mul", "sums scales")],
        inputs,
        "y",
        {"scales": np.float32([0.1, 0.7]).reshape(2, 1, 1)},
    )
    check(scaled, inputs, [np.zeros((2, 4, 8), np.float32)], **EXACT)
