"""What the node tests leave out, against ONNX Runtime: older opsets, constant operands and rarer attributes."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import assert_same, ints, model, node, normal

X = normal(2, 4, 5, 6)
POSITIVE = np.abs(normal(4)) + np.float32(0.1)


def f32(*values):
    return np.array(values, np.float32)


def case(opset, op, operands, outputs="y", **attributes):
    """The first operand is the model's input. The others are constants, or None if they are left out."""
    names = [f"operand{index}" if value is not None else "-" for index, value in enumerate(operands)]
    inputs = {names[0]: operands[0]}
    constants = {name: value for name, value in zip(names[1:], operands[1:], strict=True) if value is not None}
    nodes = [node(op, " ".join(names), outputs, **attributes)]
    return pytest.param(model(nodes, inputs, outputs, constants, opset), inputs, id=f"{op}-{opset}")


def recurrent(opset, op, gates, directions=1, lengths=None, peepholes=False, **attributes):
    operands = [normal(5, 3, 4), normal(directions, gates * 6, 4), normal(directions, gates * 6, 6) / 2]
    operands += [normal(directions, gates * 12), lengths, normal(directions, 3, 6)]
    if op == "LSTM":
        operands += [normal(directions, 3, 6, seed=1), normal(directions, 18) if peepholes else None]
    return case(opset, op, operands, "y h c" if op == "LSTM" else "y h", hidden_size=6, **attributes)


LENGTHS = np.array([5, 2, 3], np.int32)
BOXES = f32([0.5, 1, 4, 3.5], [-2, -1, 9, 7], [2, 2, 2.2, 2.1])

CASES = [
    # Attributes that later became inputs.
    case(7, "Clip", [X], min=-0.5),
    case(7, "Slice", [X], starts=[1, -3], ends=[3, 1000], axes=[1, 3]),
    case(7, "Pad", [X], pads=[0, 1, 2, 0, 0, 0, 1, 3], value=1.5),
    case(7, "Pad", [X], pads=[0, 0, 2, 1, 0, 0, 1, 3], mode="reflect"),
    case(7, "Split", [X], "a b", axis=1, split=[1, 3]),
    case(7, "Split", [X], "a b c", axis=3),
    case(7, "Squeeze", [normal(1, 3, 1)], axes=[2]),
    case(7, "Squeeze", [normal(1, 3, 1)]),
    case(7, "Unsqueeze", [X], axes=[0, 3]),
    case(7, "TopK", [X], "values indices", k=2, axis=2),
    case(7, "Dropout", [X], ratio=0.3),
    *(
        case(11, f"Reduce{kind}", [np.abs(X)], axes=[1, -1], keepdims=0)
        for kind in ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]
    ),
    # Meanings that later changed.
    *(case(11, op, [X], **axis) for op in ["Softmax", "LogSoftmax", "Hardmax"] for axis in [{}, {"axis": 3}]),
    case(7, "Upsample", [X], scales=[1.0, 1.0, 2.0, 1.5]),
    case(9, "Upsample", [X, f32(1, 1, 2, 3)], mode="linear"),
    case(10, "Resize", [X, f32(1, 1, 0.6, 1.7)]),
    case(10, "Resize", [X, f32(1, 1, 0.6, 1.7)], mode="linear"),
    case(11, "Resize", [X, f32(), f32(), ints(2, 4, 7, 4)], coordinate_transformation_mode="tf_half_pixel_for_nn"),
    case(7, "BatchNormalization", [X, normal(4), normal(4, seed=1), normal(4, seed=2), POSITIVE]),
    case(7, "BatchNormalization", [X, X[0], X[1], X[0] / 2, np.abs(X[1]) + 1], spatial=0),
    case(10, "RoiAlign", [X, BOXES, ints(1, 0, 1)], output_height=2, output_width=3),
    case(16, "RoiAlign", [X, BOXES, ints(1, 0, 1)], output_height=2, output_width=3, spatial_scale=0.8),
    case(16, "GridSample", [X, normal(2, 3, 7, 2)], mode="bilinear", padding_mode="reflection", align_corners=1),
    case(16, "GridSample", [X, normal(2, 3, 7, 2)], mode="bicubic", padding_mode="reflection"),
    case(17, "DFT", [normal(2, 6, 5, 1)], onesided=1),
    # Constant operands, which take other paths than inputs do.
    case(13, "Clip", [X, np.float32(-0.5), np.float32(0.25)]),
    case(13, "Clip", [X, np.float32(1), np.float32(-1)]),
    case(13, "Clip", [X, None, np.float32(0.25)]),
    *(case(13, "Gemm", [normal(3, 3), normal(3, 3), normal(*c)], transB=1) for c in [(3,), (1, 3), (3, 1), ()]),
    case(13, "Gemm", [normal(4, 3), normal(4, 5), normal(5)], transA=1, alpha=0.5, beta=2.0),
    case(15, "Pow", [X, np.int64(3)]),
    # Rarer attributes.
    case(11, "Conv", [normal(2, 4, 9), normal(6, 2, 3), normal(6)], group=2, strides=[2], auto_pad="SAME_LOWER"),
    case(11, "Conv", [normal(1, 2, 4, 5, 6), normal(3, 2, 2, 3, 2)], pads=[1, 0, 1, 0, 2, 1], dilations=[1, 2, 1]),
    case(11, "ConvTranspose", [X, normal(4, 3, 3, 3)], strides=[2, 2], output_shape=[10, 12]),
    case(11, "ConvTranspose", [X, normal(4, 3, 3, 3)], strides=[2, 2], auto_pad="SAME_UPPER", group=2),
    case(11, "ConvTranspose", [X, normal(4, 3, 3, 3)], strides=[2, 2], auto_pad="SAME_LOWER"),
    case(12, "MaxPool", [X], "y indices", kernel_shape=[2, 3], strides=[2, 1], storage_order=1),
    case(18, "LpPool", [X], kernel_shape=[2, 3], strides=[2, 2], pads=[0, 1, 0, 1], ceil_mode=1, p=3),
    case(13, "LRN", [X], size=3, alpha=0.5, beta=0.6, bias=2.0),
    case(17, "STFT", [normal(2, 40), np.int64(6), normal(8)]),
    case(18, "Col2Im", [normal(2, 12, 9), ints(5, 6), ints(2, 3)], strides=[2, 2], pads=[1, 0, 0, 1]),
    case(19, "DeformConv", [X, normal(6, 2, 2, 3), normal(2, 24, 4, 4), normal(6)], group=2, offset_group=2),
    *(
        case(12, "Einsum", [normal(*shape, seed=seed) for seed, shape in enumerate(shapes)], equation=equation)
        for equation, shapes in [
            ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
            ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
            ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
            ("iij,k->kj", [(3, 3, 2), (4,)]),
            ("ba", [(2, 3)]),
        ]
    ),
    case(11, "Det", [normal(3, 5, 5)]),
    recurrent(7, "RNN", 1, 2, LENGTHS, direction="bidirectional", activations=["Relu", "Tanh"]),
    recurrent(7, "GRU", 3, 2, LENGTHS, direction="bidirectional", linear_before_reset=1),
    recurrent(14, "GRU", 3, direction="reverse", clip=0.8),
    recurrent(7, "LSTM", 4, 2, LENGTHS, peepholes=True, direction="bidirectional"),
    recurrent(14, "LSTM", 4, input_forget=1),
    recurrent(
        14,
        "LSTM",
        4,
        activations=["HardSigmoid", "Tanh", "LeakyRelu"],
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    ),
    case(17, "com.microsoft.BiasGelu", [X, normal(6)]),
    case(17, "com.microsoft.FastGelu", [X, normal(6)]),
    case(17, "com.microsoft.QuickGelu", [X], alpha=1.5),
    case(17, "SimplifiedLayerNormalization", [X, normal(6)]),
]


@pytest.mark.parametrize(("onnx_model", "inputs"), CASES)
def test_matches_onnx_runtime(check, onnx_model, inputs):
    check(onnx_model, inputs)


@pytest.mark.parametrize("op", ["Softmax", "GlobalAveragePool", "LpNormalization"])
def test_input_of_unknown_rank(check, op):
    unranked = model([node(op, "x")], {"x": X}, opset=11)
    unranked.graph.input[0].type.tensor_type.ClearField("shape")
    check(unranked, {"x": X})


@pytest.mark.parametrize("coordinates", ["half_pixel", "asymmetric"])
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil"])
def test_nearest_resize_breaks_ties_as_onnx_runtime_does(check, coordinates, rounding):
    sizes = range(2, 65)
    outputs = [f"y{size}" for size in sizes]
    options = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    nodes = [node("Resize", f"x - - size{size}", f"y{size}", **options) for size in sizes]
    constants = {f"size{size}": ints(1, 1, size, size) for size in sizes}
    inputs = {"x": normal(1, 1, 14, 21)}
    check(model(nodes, inputs, " ".join(outputs), constants), inputs)


def test_group_norm_of_opset_18_has_a_scale_per_group(check):
    scale, shift = f32(2, -1), f32(0.5, 3)
    groups = X.reshape(2, 2, -1)
    standard = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + np.float32(1e-5))
    norm = model([node("GroupNormalization", "x s b", num_groups=2)], {"x": X}, "y", {"s": scale, "b": shift}, 18)
    check(norm, {"x": X}, [(standard * scale[:, None] + shift[:, None]).reshape(X.shape)])


def test_random_draws_have_their_distributions(saved, run_model):
    count = 40_000
    inputs = {"p": np.full(count, 0.3, np.float32), "logits": np.log(f32([0.1, 0.6, 0.3]))}
    nodes = [
        node("RandomNormalLike", "p", "normal", mean=2.0, scale=3.0, seed=1.0),
        node("RandomUniform", "", "uniform", shape=[count], low=-1.0, high=3.0, seed=2.0),
        node("Bernoulli", "p", "coins", seed=3.0),
        node("Multinomial", "logits", "classes", sample_size=count, seed=4.0),
        node("RandomUniform", "", "unseeded", shape=[count]),
    ]
    path = saved(model(nodes, inputs, "normal uniform coins classes unseeded"))
    gauss, uniform, coins, classes, unseeded = run_model(path, inputs)
    assert (gauss.mean(), gauss.std()) == pytest.approx((2, 3), abs=0.06)
    assert (uniform.min(), uniform.mean(), uniform.max()) == pytest.approx((-1, 1, 3), abs=0.03)
    assert coins.mean() == pytest.approx(0.3, abs=0.01)
    assert np.bincount(classes[0]) / count == pytest.approx([0.1, 0.6, 0.3], abs=0.01)
    again = run_model(path, inputs)
    assert np.array_equal(again[0], gauss)
    assert not np.array_equal(again[4], unseeded)


def test_float16_model_rounds_only_at_its_casts_and_outputs(saved, run_model):
    inputs = {"x": normal(1, 8, 5, 5).astype(np.float16)}
    constants = {"w": normal(200, 8, 1, 1).astype(np.float16), "big": np.float16(30_000)}
    nodes = [node("Conv", "x w", "a"), node("Mul", "a big", "b"), node("Flatten", "b", "c"), node("Div", "c big")]
    nodes += [node("Cast", "c", "d", to=TensorProto.FLOAT), node("Cast", "d", "z", to=TensorProto.FLOAT16)]
    y, z = run_model(saved(model(nodes, inputs, "y z", constants)), inputs, "--no-fallback")
    exact = np.einsum("nchw,oc->nohw", inputs["x"], constants["w"][..., 0, 0], dtype=np.float64).reshape(1, -1)
    assert_same([y], [exact.astype(np.float16)], rtol=1e-3)
    assert np.isinf(z[np.abs(exact) > 3]).all()


def test_a_class_without_a_chance_is_never_drawn(run_model, saved):
    logits = np.float32([[-np.inf, 0, -np.inf, 0, -200], [np.inf, 0, 0, 0, 0], [-1e30, -1e30, -1e30, -1e30, -1e20]])
    draws = model([node("Multinomial", "x", sample_size=500, seed=1.0)], {"x": logits})
    assert [set(row) for row in run_model(saved(draws), [logits])[0]] == [{1, 3}, {0}, {4}]


@pytest.mark.parametrize("k", [-9, -2, 0, 3, 9])
def test_diagonals(check, k):
    inputs = {"x": normal(4, 6)}
    nodes = [node("EyeLike", "x", k=k), node("Trilu", "x k", "upper"), node("Trilu", "x k", "lower", upper=0)]
    check(model(nodes, inputs, "y upper lower", {"k": np.int64(k)}), inputs)


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("count", [1, 7, 300])
def test_top_k_breaks_ties_by_position(check, count, largest):
    inputs = {"x": np.round(normal(3, 300) * 4)}
    top = node("TopK", "x k", "y z", largest=largest)
    check(model([top], inputs, "y z", {"k": np.int64([count])}), inputs)


@pytest.mark.parametrize(("bands", "length"), [(1, 16), (40, 64), (23, 512)])
def test_mel_bands_that_are_wide_or_share_bins(check, bands, length):
    inputs = {"x": np.array(bands)}
    constants = {"length": np.int64(length), "rate": np.int64(16000), "low": np.float32(300), "high": np.float32(7000)}
    check(model([node("MelWeightMatrix", "x length rate low high")], inputs, "y", constants), inputs)


@pytest.mark.parametrize("width", [1, 2, 19, 64])
def test_doubling_by_the_nearest_pixel(check, width):
    inputs = {"x": normal(2, 3, 5, width)}
    check(model([node("Resize", "x - scales")], inputs, "y", {"scales": np.float32([1, 1, 2, 2])}), inputs)
