"""The ways in which exporters spell attention, with free sizes: each must become one step, and keep its result."""

import json
from collections.abc import Callable

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx_models import ints, model, node, normal

# There are four heads of width 8. Of the keys and values, `past` and `latest` have two heads and `k` and `v` four.
PREAMBLE = """
    <ir_version: 9, opset_import: ["" : 20]>
    test (float[b, s, 32] x, float[b, 4, t, 8] k, float[b, 4, t, 8] v, float[b, 2, p, 8] past,
          float[b, 2, s, 8] latest, bool[b, 1, s, t] hidden, float[b, 1, 1, t] padding) => (float[b, 4, s, 8] y)
    <int64[4] by_head = {0, 0, 4, 8}, int64[1] one = {1}, int64[1] two = {2}, int64[1] four = {4}, int64[1] eight = {8},
     int64[1] rest = {-1}, float zero = {0}, float scale = {0.3}, float lowest = {-3.4028234e38},
     float billion = {-1e9}, float thousands = {-1e4}, int64[5] twice = {1, 1, 2, 1, 1},
     float[4, 1, 1] temperatures = {0.1, 0.5, -1, 2}> {
    heads = Reshape(x, by_head)
    q = Transpose<perm = [0, 2, 1, 3]>(heads)
    kt = Transpose<perm = [0, 1, 3, 2]>(k)
    b = Shape<end = 1>(x)
    s = Shape<start = 1, end = 2>(x)
    minus_infinity = Log(zero)
"""
PRODUCT = "qk = MatMul(q, kt) scores = Mul(qk, scale) "
WEIGH = " p = Softmax<axis = 3>(masked) y = MatMul(p, v)"
MERGED = """
    bh = Mul(b, four) flat = Concat<axis = 0>(bh, rest, eight)
    q3 = Reshape(q, flat) k3 = Reshape(k, flat) v3 = Reshape(v, flat) kt3 = Transpose<perm = [0, 2, 1]>(k3)
    qk = MatMul(q3, kt3) t = Shape<start = 1, end = 2>(k3)
    apart = Concat<axis = 0>(b, four, s, t) together = Concat<axis = 0>(bh, s, t)
    result = Concat<axis = 0>(b, four, s, eight)
    qk4 = Reshape(qk, apart) sum = Add(qk4, padding)
"""
WEIGH_MERGED = " p = Softmax<axis = -1>(masked) y3 = MatMul(p, v3) y = Reshape(y3, result)"
CACHE = """
    cache = Concat<axis = 2>(past, latest) t = Shape<start = 2, end = 3>(cache) spread = Unsqueeze(cache, two)
    grouped = Concat<axis = 0>(b, two, two, t, eight) whole = Concat<axis = 0>(b, four, t, eight)
"""
GUARDED = """
    qk = MatMul(q, keys) bias = Where(hidden, minus_infinity, zero) masked = Add(qk, bias)
    p = Softmax<axis = -1>(masked) nan = IsNaN(p) safe = Where(nan, zero, p) y = MatMul(safe, repeated)
"""

FUSED = {
    "two masks": PRODUCT + "bias = Where(hidden, lowest, zero) a = Add(scores, bias) masked = Add(padding, a)" + WEIGH,
    "scaled after its mask": "qk = MatMul(q, kt) sum = Add(qk, padding) masked = Div(sum, scale)" + WEIGH,
    "scaled for each head": "qk = MatMul(q, kt) scores = Mul(temperatures, qk) masked = Add(scores, padding)" + WEIGH,
    "masked with its heads last": PRODUCT
    + "wide = Mul(padding, temperatures) qs = ReduceSum(q, rest) all = Add(wide, qs)"
    + " last = Transpose<perm = [0, 2, 3, 1]>(all) size = Shape(last) flat = Reshape(last, rest)"
    + " stored = Reshape(flat, size) bias = Transpose<perm = [0, 3, 1, 2]>(stored) masked = Add(scores, bias)"
    + WEIGH,
    "selected": PRODUCT + "masked = Where(hidden, lowest, scores)" + WEIGH,
    "selected by a whole mask": PRODUCT
    + "size = Shape(scores) all = Expand(hidden, size) masked = Where(all, lowest, scores)"
    + WEIGH,
    "selected with a billion": PRODUCT + "masked = Where(hidden, billion, scores)" + WEIGH,
    "selected and then padded": PRODUCT
    + "seen = Not(hidden) a = Where(seen, scores, lowest) masked = Add(a, padding)"
    + WEIGH,
    "blanked": PRODUCT
    + "masked = Where(hidden, minus_infinity, scores) p = Softmax(masked) w = Where(hidden, zero, p) y = MatMul(w, v)",
    "bounded below": PRODUCT
    + "bias = Where(hidden, minus_infinity, zero) a = Add(scores, bias) masked = Max(a, lowest)"
    + WEIGH,
    "scaled by its width": "width = Shape<start = -1>(q) real = Cast<to = 1>(width) root = Sqrt(real)"
    + " qk = MatMul(q, kt) masked = Div(qk, root)"
    + WEIGH,
    "merged heads": MERGED + "masked = Reshape(sum, together)" + WEIGH_MERGED,
    "merged heads with two masks": MERGED
    + "once = Reshape(sum, together) again = Reshape(once, apart) bias = Where(hidden, lowest, zero)"
    + " both = Add(again, bias) masked = Reshape(both, together)"
    + WEIGH_MERGED,
    "merged heads with masks in a row": MERGED
    + "bias = Where(hidden, lowest, zero) both = Add(sum, bias) all = Add(both, padding)"
    + " masked = Reshape(all, together)"
    + WEIGH_MERGED,
    "einsums": 'qk = Einsum<equation = "bshd,bhtd->bhst">(heads, k) p = Softmax(qk)'
    + ' y = Einsum<equation = "bhst,bhtd->bhsd">(p, v)',
    "expanded heads": CACHE
    + "wide = Expand(spread, grouped) repeated = Reshape(wide, whole) keys = Transpose<perm = [0, 1, 3, 2]>(repeated)"
    + GUARDED,
    "tiled heads": CACHE
    + "wide = Tile(spread, twice) own = Shape<end = 1>(cache) all = Concat<axis = 0>(own, four, t, eight)"
    + " repeated = Reshape(wide, all) keys = Transpose<perm = [0, 1, 3, 2]>(repeated)"
    + GUARDED,
}

# These only look like attention. A score can outweigh the first's number, and the second's heads alternate.
LOOKALIKES = {
    "selected with thousands": PRODUCT
    + "large = Mul(scores, thousands) masked = Where(hidden, thousands, large)"
    + WEIGH,
    "alternating heads": CACHE.replace("Unsqueeze(cache, two)", "Unsqueeze(cache, one)")
    + "wide = Expand(spread, grouped) repeated = Reshape(wide, whole) keys = Transpose<perm = [0, 1, 3, 2]>(repeated)"
    + GUARDED,
}


def inputs_of(batch: int, steps: int, keys: int) -> dict[str, np.ndarray]:
    hidden = normal(batch, 1, steps, keys) > 0.5
    hidden[0, 0, 0] = True
    return {
        "x": normal(batch, steps, 32),
        "k": normal(batch, 4, keys, 8),
        "v": normal(batch, 4, keys, 8, seed=1),
        "past": normal(batch, 2, keys - steps, 8),
        "latest": normal(batch, 2, steps, 8, seed=1),
        "hidden": hidden,
        "padding": normal(batch, 1, 1, keys),
    }


def parsed(body: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(PREAMBLE + body + "}")


@pytest.mark.parametrize("name", FUSED | LOOKALIKES)
def test_the_result_is_kept(check: Callable, name: str) -> None:
    for sizes in (2, 3, 5), (1, 4, 4):
        check(parsed((FUSED | LOOKALIKES)[name]), inputs_of(*sizes))


@pytest.mark.parametrize("name", ["selected", "selected with a billion", "blanked"])
@pytest.mark.parametrize("mark", [1e12, np.inf, np.nan])
@pytest.mark.parametrize("queries", [3, 40])
def test_a_no_data_mark_in_a_hidden_key_stays_hidden(check: Callable, name: str, mark: float, queries: int) -> None:
    inputs = inputs_of(2, queries, queries + 2)
    inputs["hidden"][..., 2] = True
    inputs["k"][:, :, 2] = mark
    check(parsed(FUSED[name]), inputs)


@pytest.mark.parametrize("name", FUSED)
def test_it_becomes_one_node(saved: Callable, run_linnet: Callable, name: str) -> None:
    operators = json.loads(run_linnet("inspect", saved(parsed(FUSED[name])), "--json").stdout)["operators"]
    assert operators.get("Attention") == 1
    assert not {"MatMul", "Einsum", "Softmax", "Sqrt"} & set(operators)
    if "repeated" in FUSED[name]:
        assert not {"Unsqueeze", "Tile"} & set(operators)


@pytest.mark.parametrize("equation", ["bhld,lrd->bhlr", "bhrd,lrd->bhlr", "bhld,lrd->rbhl", "bhld,lrd->bhlrd"])
@pytest.mark.parametrize(("queries", "places"), [(5, 5), (1, 5), (5, 1)])
def test_relative_positions_are_picked_from_products_with_their_table(
    check: Callable, kernels: Callable, equation: str, queries: int, places: int
) -> None:
    nodes = [node("Gather", "table distances", "rows"), node("Einsum", "q rows", equation=equation)]
    inputs = {"q": normal(2, 3, queries, 8), "distances": np.random.default_rng(0).integers(-7, 7, (places, places))}
    scores = model(nodes, inputs, "y", {"table": normal(7, 8)})
    check(scores, inputs, [np.einsum(equation, inputs["q"], normal(7, 8)[inputs["distances"]])])
    assert (kernels(scores, inputs)[0] == "gather") == equation.endswith("d")


def test_a_table_of_relative_positions_may_be_quantized(check: Callable, kernels: Callable) -> None:
    nodes = [
        node("Gather", "table distances", "levels"),
        node("DequantizeLinear", "levels scale zero", "rows"),
        node("Einsum", "q rows", equation="bhld,lrd->bhlr"),
    ]
    inputs = {"q": normal(2, 3, 5, 8), "distances": np.random.default_rng(0).integers(0, 7, (5, 5))}
    table = {"table": np.arange(56, dtype=np.uint8).reshape(7, 8), "scale": np.float32(0.1), "zero": np.uint8(30)}
    scores = model(nodes, inputs, "y", table)
    check(scores, inputs)
    assert "pack weights" not in kernels(scores, inputs)


@pytest.mark.parametrize("merges_last", [True, False])
def test_heads_with_their_own_scales_may_be_reshaped(check: Callable, kernels: Callable, merges_last: bool) -> None:
    inputs = {"q": normal(6, 2, 16, 8), "k": normal(6, 2, 8, 16, seed=1), "v": normal(6, 2, 16, 8, seed=2)}
    constants = {"scales": np.float32([0.5, 2]).reshape(2, 1, 1), "mask": normal(3, 1, 16, 16)}
    constants |= {"split": ints(2, 3, 2, 16, 16), "merged": ints(6, 2, 16, 16)}
    nodes = [
        node("MatMul", "q k", "product"),
        node("Mul", "product scales", "scores"),
        node("Reshape", "scores split", "parted"),
        node("Add", "parted mask", "windows"),
    ]
    if merges_last:
        nodes += [node("Softmax", "windows", "parts"), node("Reshape", "parts merged", "weights")]
    else:
        nodes += [node("Reshape", "windows merged", "again"), node("Softmax", "again", "weights")]
    attention = model([*nodes, node("MatMul", "weights v")], inputs, "y", constants)
    check(attention, inputs, atol=1e-5)
    assert any("attention" in kernel for kernel in kernels(attention, inputs))


@pytest.mark.parametrize(("pixels", "fused"), [(1024, True), (1025, False)])
def test_attention_among_channels_is_fused_only_in_small_images(
    check: Callable, kernels: Callable, pixels: int, fused: bool
) -> None:
    inputs = {"q": normal(2, 20, pixels) / 30, "k": normal(2, pixels, 20, seed=1), "v": normal(2, 20, pixels, seed=2)}
    attention = model([node("MatMul", "q k", "s"), node("Softmax", "s", "p"), node("MatMul", "p v")], inputs)
    check(attention, inputs, atol=1e-4)
    assert any("attention" in kernel for kernel in kernels(attention, inputs)) == fused
