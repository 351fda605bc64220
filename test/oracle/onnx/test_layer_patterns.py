"""Norms, activations and resizes as networks of channels-first images spell them: each must run in few steps."""

import json

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper
from onnx_models import ints, model, node, normal

CHANNELS = 20
CONSTANTS = {
    "two": np.float32(2),
    "epsilon": np.float32(1e-3),
    "w": normal(CHANNELS, CHANNELS, 1, 1) / 4,
    "scale": normal(CHANNELS, 1, 1, seed=1),
    "shift": normal(1, CHANNELS, 1, 1, seed=2),
    "along_rows": normal(CHANNELS, seed=3),
    "one_slope": np.float32([[[-1.5]]]),
}
CENTRE = "mean = ReduceMean<axes = [1]>(a) d = Sub(a, mean) "
DIVIDE = "squares = Pow(d, two) v = ReduceMean<axes = [-3]>(squares) padded = Add(v, epsilon) root = Sqrt(padded) "
# This is how torch.var comes out.
VARIANCE = (
    "again = ReduceMean<axes = [-3]>(a) e = Sub(a, again) squares = Mul(e, e) v = ReduceMean<axes = [1]>(squares) "
    "padded = Add(v, epsilon) root = Sqrt(padded) n = Div(d, root) "
)
AFFINE = "scaled = Mul(scale, n) b = Add(scaled, shift)"
BOTH_SIDES = "above = Relu(a) negated = Neg(a) below = Relu(negated) "

# Each stands between two layers, with the kernels that it adds to theirs.
FUSED = {
    "layer norm": (CENTRE + DIVIDE + "n = Div(d, root) " + AFFINE, ["norm rows"]),
    "layer norm by the variance": (CENTRE + VARIANCE + AFFINE, ["norm rows"]),
    "rms norm": ("d = Identity(a) " + DIVIDE + "f = Reciprocal(root) n = Mul(f, d) " + AFFINE, ["norm rows"]),
    "one slope": ("b = PRelu(a, one_slope)", []),
    "rectifiers subtracted": (BOTH_SIDES + "part = Mul(below, scale) b = Sub(above, part)", []),
    "rectifiers added": (BOTH_SIDES + "part = Mul(scale, below) b = Add(part, above)", []),
}
LOOKALIKES = {
    "rectifiers subtracted backwards": BOTH_SIDES + "part = Mul(below, scale) b = Sub(part, above)",
    "rectifiers of two tensors": BOTH_SIDES.replace("Neg(a)", "Neg(x)")
    + "part = Mul(below, scale) b = Sub(above, part)",
    "centred along rows": CENTRE.replace("[1]", "[3]") + DIVIDE + "n = Div(d, root) " + AFFINE,
    "centred on another's mean": CENTRE.replace("(a)", "(x)") + DIVIDE + "n = Div(d, root) " + AFFINE,
    "divided by another's spread": CENTRE + DIVIDE + "n = Div(a, root) " + AFFINE,
    "variance about another mean": CENTRE + VARIANCE.replace("[-3]", "[3]") + AFFINE,
    "variance of another": CENTRE + VARIANCE.replace("(a", "(first") + AFFINE,
    "scaled along rows": CENTRE + DIVIDE + "n = Div(d, root) b = Mul(n, along_rows)",
    "shifted and then scaled": CENTRE + DIVIDE + "n = Div(d, root) moved = Add(n, shift) b = Mul(moved, scale)",
    "read twice": CENTRE + DIVIDE + "n = Div(d, root) scaled = Mul(n, scale) b = Add(scaled, n)",
}


def between_layers(body):
    parsed = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 17]>
        test (float[n, {CHANNELS}, h, {CHANNELS}] x) => (float[n, {CHANNELS}, h, {CHANNELS}] y)
        {{ first = Conv(x, w) a = Conv(first, w) {body} y = Conv(b, w) }}"""
    )
    parsed.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in CONSTANTS.items())
    return parsed


@pytest.mark.parametrize("name", FUSED | LOOKALIKES)
def test_the_result_is_kept(check, name):
    body = FUSED[name][0] if name in FUSED else LOOKALIKES[name]
    check(between_layers(body), {"x": normal(2, CHANNELS, 3, CHANNELS)}, atol=1e-4)


@pytest.mark.parametrize("name", FUSED)
def test_it_takes_no_further_passes(kernels, name):
    body, expected = FUSED[name]
    steps = kernels(between_layers(body), {"x": normal(2, CHANNELS, 3, CHANNELS)})
    assert [kernel for kernel in steps if kernel != "gemm" and "transpose" not in kernel] == expected


def test_a_layer_norm_of_rows_may_use_the_variance(check, kernels):
    norm = between_layers((CENTRE + VARIANCE).replace("[1]", "[-1]").replace("[-3]", "[3]") + "b = Identity(n)")
    inputs = {"x": normal(2, CHANNELS, 3, CHANNELS)}
    check(norm, inputs, atol=1e-4)
    assert "norm rows" in kernels(norm, inputs)


@pytest.mark.parametrize(("shape", "steps"), [((1, 1, 24), 1), ((1, 5, 1), 2), ((5, 24), 2), ((1, 1, 1, 24), 2)])
def test_a_norm_takes_in_a_scale_and_shift_that_lie_along_its_rows(check, kernels, shape, steps):
    inputs = {"x": normal(2, 5, 24)}
    nodes = [
        node("ReduceMean", "x last", "mean"),
        node("Sub", "x mean", "d"),
        node("Mul", "d d", "squares"),
        node("ReduceMean", "squares last", "v"),
        node("Sqrt", "v", "root"),
        node("Div", "d root", "n"),
        node("Mul", "n scale", "scaled"),
        node("Add", "scaled shift"),
    ]
    norm = model(nodes, inputs, "y", {"last": ints(-1), "scale": normal(*shape), "shift": normal(*shape, seed=1)})
    check(norm, inputs, atol=1e-4)
    assert len(kernels(norm, inputs)) == steps


def test_mish_keeps_its_digits_at_every_size(check):
    sizes = np.geomspace(1e-30, 80, 2000)
    inputs = {"x": np.float32([*sizes, *-sizes, 0, 1e30, np.inf, np.nan])}
    x = inputs["x"].astype(np.float64)
    with np.errstate(invalid="ignore"):
        expected = np.float32(x * np.tanh(np.logaddexp(x, 0)))
    check(model([node("Mish", "x")], inputs), inputs, [expected], rtol=1.5e-6, atol=0)


def test_a_softplus_under_a_tanh_may_have_other_readers(check):
    inputs = {"x": normal(100) * 4}
    check(
        model([node("Softplus", "x", "soft"), node("Tanh", "soft", "gate"), node("Add", "gate soft")], inputs), inputs
    )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_an_output_is_transposed_before_it_grows(check, kernels, mode):
    inputs = {"x": normal(2, CHANNELS, 5, 7)}
    nodes = [node("Conv", "x w", "a"), node("Resize", "a - - sizes", mode=mode)]
    enlarging = model(nodes, inputs, "y", {"w": CONSTANTS["w"], "sizes": ints(2, CHANNELS, 20, 30)})
    check(enlarging, inputs, atol=1e-4)
    assert kernels(enlarging, inputs)[-1] in {"nearest", "interpolate"}


@pytest.mark.parametrize("window", [{}, {"strides": [2, 2]}, {"dilations": [2, 2]}], ids=str)
def test_a_depthwise_layer_that_fetches_ahead_in_a_large_image(check, window):
    inputs = {"x": normal(1, 68, 150, 175)}
    layer = node("Conv", "x w", group=68, pads=[1] * 4, **window)
    check(model([layer], inputs, "y", {"w": normal(68, 1, 3, 3)}), inputs, atol=1e-4)


@pytest.mark.parametrize("channels", [3, 10, 21, 32])
def test_the_steps_of_a_transposed_layer_share_its_arithmetic(check, saved, run_linnet, channels):
    inputs = {"x": normal(1, 40, 12, 50)}
    layer = node("ConvTranspose", "x w", strides=[2, 2], pads=[1] * 4)
    enlarging = model([layer], inputs, "y", {"w": normal(40, channels, 4, 4) / 12})
    check(enlarging, inputs, atol=1e-4)
    steps = json.loads(run_linnet("inspect", saved(enlarging), "--plan", "--json").stdout)["steps"]
    counts = [step["multiply_adds"] for step in steps if step["multiply_adds"]]
    # For each phase of the rows, these are the columns that each step makes.
    columns = [50, 50] if channels == 32 else [98, 1, 1]
    assert sorted(counts) == pytest.approx(sorted(12 * n * channels * 40 * 4 for n in columns * 2), abs=1)


@pytest.mark.parametrize(("channels", "filters"), [(259, 9), (2051, 3)])
def test_dot_products_keep_their_bits_when_each_thread_has_one_pixel(saved, run_model, channels, filters):
    inputs = {"x": normal(1, 3, 32, channels)}
    nodes = [node("Transpose", "x", "a", perm=[0, 3, 1, 2]), node("Conv", "a w", pads=[0, 1, 0, 1])]
    path = saved(model(nodes, inputs, "y", {"w": normal(filters, channels, 3, 3)}))
    np.testing.assert_array_equal(run_model(path, inputs, "--threads", "32"), run_model(path, inputs, "--threads", "1"))
