"""ONNX Runtime's attention operators, in each form that it runs."""

from collections.abc import Callable

import numpy as np
import onnx
import pytest
from onnx_models import call, graph, model, node, normal, run_onnxruntime

Operands = dict[str, np.ndarray | None]
BATCH, STEPS, PAST, HEADS, WIDTH = 2, 3, 4, 2, 16
HIDDEN = HEADS * WIDTH


def int32(*values: object) -> np.ndarray:
    return np.array(values, np.int32)


def mask_of(form: str, keys: int) -> np.ndarray | None:
    rows = np.random.default_rng(keys).integers(0, 2, (BATCH, STEPS, keys), np.int32)
    return {
        "none": None,
        "lengths": int32(keys, 1),
        "nothing kept": int32(0, keys),
        "ends and starts": int32(keys, keys - 1, 1, 0),
        "offsets": int32(keys, 2, 0, STEPS, 2 * STEPS, 0, keys, 2 * keys),
        "keys": int32([1] * keys, [0] + [2] * (keys - 2) + [0]),
        "rows": rows | np.eye(STEPS, keys, dtype=np.int32),
    }[form]


# A row whose keys all have the penalty keeps only three decimals of its scores.
CLOSE = {"atol": 2e-3}
MASKS = ["none", "lengths", "nothing kept", "ends and starts", "offsets", "keys", "rows"]


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("past", [0, PAST])
def test_attention(check: Callable, mask: str, past: int) -> None:
    operands = {
        "x": normal(BATCH, STEPS, 8),
        "weights": normal(8, 3 * HIDDEN) / 3,
        "bias": normal(3 * HIDDEN),
        "mask": mask_of(mask, past + STEPS),
        "past": normal(2, BATCH, HEADS, past, WIDTH) if past else None,
    }
    outputs = "y present" if past else "y"
    attributes = {"num_heads": HEADS, "unidirectional": int(past > 0)}
    check(*call("com.microsoft.Attention", operands, outputs, "weights bias", **attributes), **CLOSE)


def test_attention_with_narrower_values_a_scale_and_a_bias(check: Callable) -> None:
    operands = {"x": normal(BATCH, STEPS, 8), "weights": normal(8, 40), "bias": None, "mask": mask_of("keys", STEPS)}
    operands |= {"past": None, "score_bias": normal(1, HEADS, STEPS, STEPS)}
    attributes = {"num_heads": HEADS, "qkv_hidden_sizes": [16, 16, 8], "scale": 0.1, "mask_filter_value": -2.0}
    check(*call("com.microsoft.Attention", operands, "y", "weights", **attributes))


def test_a_square_mask_is_cut_to_the_sequence(check: Callable) -> None:
    square = np.tril(np.ones((BATCH, 1, 9, 9), np.int32))
    operands = {"x": normal(BATCH, STEPS, 8), "weights": normal(8, 3 * HIDDEN), "bias": None, "mask": None}
    operands["past"] = normal(2, BATCH, HEADS, PAST, WIDTH)
    causal = call("com.microsoft.Attention", operands, "y present", num_heads=HEADS, unidirectional=1)
    masked = call("com.microsoft.Attention", operands | {"mask": square}, "y present", num_heads=HEADS)
    check(*masked, run_onnxruntime(*causal))


@pytest.mark.parametrize(("dtype", "scales", "past"), [(np.int8, (), 0), (np.uint8, (3 * HIDDEN,), PAST)])
def test_quantized_attention(check: Callable, dtype: type, scales: tuple[int, ...], past: int) -> None:
    rng = np.random.default_rng(0)
    middle = 64 if dtype == np.uint8 else 0
    operands = {
        "x": rng.integers(0, 256, (BATCH, STEPS, 8), np.uint8),
        "weights": rng.integers(middle - 60, middle + 60, (8, 3 * HIDDEN)).astype(dtype),
        "bias": normal(3 * HIDDEN),
        "x_scale": np.array(0.01, np.float32),
        "weight_scale": np.asarray(rng.uniform(0.005, 0.01, scales), np.float32),
        "mask": mask_of("lengths", past + STEPS),
        "x_zero": np.array(120, np.uint8),
        "weight_zero": np.full(scales, middle, dtype),
        "past": normal(2, BATCH, HEADS, past, WIDTH) if past else None,
    }
    constants = "weights bias weight_scale weight_zero"
    attributes = {"num_heads": HEADS, "unidirectional": int(past > 0)}
    check(*call("com.microsoft.QAttention", operands, "y present" if past else "y", constants, **attributes))


def multi_head(operands: Operands, outputs: str = "y", **attributes: object) -> tuple[onnx.ModelProto, Operands]:
    order = ["query", "key", "value", "bias", "mask", "score_bias", "past_key", "past_value", "past_length"]
    ordered = {name: operands.get(name) for name in order}
    return call("com.microsoft.MultiHeadAttention", ordered, outputs, num_heads=HEADS, **attributes)


def sequences(queries: int = STEPS, keys: int = STEPS, value_width: int = HIDDEN) -> Operands:
    return {
        "query": normal(BATCH, queries, HIDDEN),
        "key": normal(BATCH, keys, HIDDEN, seed=1),
        "value": normal(BATCH, keys, value_width, seed=2),
    }


def past_of(steps: int, batch: int = BATCH, heads: int = HEADS) -> Operands:
    return {"past_key": normal(batch, heads, steps, WIDTH), "past_value": normal(batch, heads, steps, WIDTH, seed=1)}


@pytest.mark.parametrize("mask", [form for form in MASKS if form != "ends and starts"])
def test_multi_head_attention_across_sequences(check: Callable, mask: str) -> None:
    operands = sequences(keys=5, value_width=8) | {"bias": normal(2 * HIDDEN + 8), "mask": mask_of(mask, 5)}
    check(*multi_head(operands | {"score_bias": normal(BATCH, 1, STEPS, 5)}), **CLOSE)


@pytest.mark.parametrize(("steps", "past"), [(1, PAST), (STEPS, PAST), (STEPS, 0)])
def test_multi_head_attention_with_a_past(check: Callable, steps: int, past: int) -> None:
    check(*multi_head(sequences(steps, steps) | past_of(past), "y keys values", unidirectional=1, scale=0.3))


def test_a_lone_query_sees_every_key(check: Callable) -> None:
    check(*multi_head(sequences(1, 5), unidirectional=1))


def test_padding_on_the_left_gives_no_nan(check: Callable) -> None:
    operands = sequences() | {"mask": int32([0, 1, 1], [1, 1, 1])}
    source, inputs = multi_head(operands, unidirectional=1, mask_filter_value=-np.inf)
    (expected,) = run_onnxruntime(source, inputs)
    # ONNX Runtime lets the padded query see later keys.
    expected[0, 0] = inputs["value"][0, 0]
    check(source, inputs, [expected])


def test_values_without_keys_are_refused(refusal: Callable) -> None:
    assert "input 1 is missing" in refusal(*multi_head(sequences() | {"key": None}))


def test_multi_head_attention_fills_a_buffer(check: Callable) -> None:
    check(*multi_head(sequences(1, 1) | past_of(6) | {"past_length": int32(2)}, "y keys values"))


def test_keys_of_an_earlier_run_have_their_bias_already(check: Callable) -> None:
    key, value = past_of(5).values()
    check(*multi_head(sequences() | {"key": key, "value": value, "bias": normal(3 * HIDDEN)}))


@pytest.mark.parametrize("packed", [["query", "key", "value"], ["key", "value"]])
def test_packed_operands_are_the_separate_ones(check: Callable, packed: list[str]) -> None:
    separate = sequences()
    stack = np.stack([separate[name].reshape(BATCH, STEPS, HEADS, WIDTH) for name in packed], axis=3)
    check(*multi_head({"query": separate["query"], packed[0]: stack}), run_onnxruntime(*multi_head(separate)))


def test_multi_head_attention_returns_its_scores(check: Callable) -> None:
    source, inputs = multi_head(sequences(1, 1) | past_of(PAST) | {"mask": mask_of("keys", 5)}, "y keys values qk")
    source.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    check(source, inputs)


def grouped(
    steps: int,
    past: int | None,
    lengths: list[int],
    more: Operands | None = None,
    outputs: str = "",
    **attributes: object,
) -> tuple[onnx.ModelProto, Operands]:
    batch = len(lengths)
    operands = {
        "query": normal(batch, steps, 2 * HIDDEN),
        "key": normal(batch, steps, HIDDEN, seed=1),
        "value": normal(batch, steps, HIDDEN, seed=2),
        **(dict.fromkeys(past_of(0)) if past is None else past_of(past, batch)),
        "last": int32(*lengths) - 1,
        "total": np.array(max(lengths), np.int32),
        **dict.fromkeys(["cos", "sin", "positions", "score_bias", "sink", "key_scale", "value_scale"]),
        **dict.fromkeys(["query_norm", "key_norm", "query_lengths"]),
    } | (more or {})
    heads = {"num_heads": 2 * HEADS, "kv_num_heads": HEADS}
    return call("com.microsoft.GroupQueryAttention", operands, f"y keys values {outputs}", **heads, **attributes)


def rotary_tables(pairs: int = WIDTH // 2) -> Operands:
    return {"cos": np.cos(normal(12, pairs)), "sin": np.sin(normal(12, pairs))}


RUNS = {
    "prompt": (STEPS, 0, [STEPS]),
    "prompt without a past": (STEPS, None, [STEPS, STEPS]),
    "padded prompts": (STEPS, 0, [2, STEPS]),
    "prompt in a buffer": (STEPS, 8, [STEPS]),
    "token": (1, PAST, [PAST + 1]),
    "tokens at different places": (1, PAST, [2, PAST + 1]),
    "token in a buffer": (1, 8, [3, 6]),
    "later chunk": (STEPS, PAST, [PAST + STEPS]),
}


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("attributes", [{}, {"do_rotary": 1, "local_window_size": 2, "scale": 0.1}], ids=str)
def test_group_query_attention(check: Callable, run: str, attributes: dict[str, float]) -> None:
    check(*grouped(*RUNS[run], rotary_tables() if attributes else {}, **attributes))


@pytest.mark.parametrize(
    ("more", "attributes"),
    [
        ({}, {"softcap": 1.5}),
        ({}, {"smooth_softmax": 1}),
        ({}, {"causal": 0}),
        ({"sink": normal(2 * HEADS)}, {}),
        ({"score_bias": normal(1, 1, STEPS, PAST + STEPS)}, {}),
        (rotary_tables() | {"positions": np.array([[5, 2, 9]])}, {"do_rotary": 1, "rotary_interleaved": 1}),
        ({"query": normal(1, STEPS, 4 * HIDDEN), "key": None, "value": None} | rotary_tables(), {"do_rotary": 1}),
    ],
    ids=["softcap", "smooth", "both ways", "sink", "bias", "positions", "packed"],
)
def test_group_query_options(check: Callable, more: Operands, attributes: dict[str, float]) -> None:
    check(*grouped(STEPS, 9, [PAST + STEPS], more, **attributes))


@pytest.mark.parametrize("stage", [1, 2])
def test_group_query_attention_returns_its_scores(check: Callable, stage: int) -> None:
    check(*grouped(STEPS, 9, [PAST + STEPS], {}, "qk", qk_output=stage, local_window_size=4))


def test_a_first_prompt_counts_on_from_its_first_position(check: Callable) -> None:
    positions = np.array([[5, 2, 9], [1, 1, 1]])
    check(*grouped(STEPS, 0, [STEPS, STEPS], rotary_tables() | {"positions": positions}, do_rotary=1))


def test_a_layer_may_bring_no_keys_of_its_own(check: Callable) -> None:
    nothing = np.zeros((1, 0, HIDDEN), np.float32)
    check(*grouped(2, PAST, [PAST], {"key": nothing, "value": nothing}))


def test_chunks_may_be_padded(saved: Callable, run_model: Callable) -> None:
    source, inputs = grouped(STEPS, 9, [6, 3], rotary_tables() | {"query_lengths": int32(3, 1)}, do_rotary=1)
    actual, expected = run_model(saved(source), inputs), run_onnxruntime(source, inputs)
    for entry, (queries, keys) in enumerate([(3, 6), (1, 3)]):
        np.testing.assert_allclose(actual[0][entry, :queries], expected[0][entry, :queries], atol=1e-5)
        np.testing.assert_allclose(actual[1][entry, :, :keys], expected[1][entry, :, :keys], atol=1e-5)


def test_queries_and_keys_may_be_normalized(check: Callable) -> None:
    weights = {"query_norm": normal(WIDTH), "key_norm": normal(WIDTH, seed=1)}
    source, inputs = grouped(STEPS, PAST, [PAST + STEPS], weights, k_norm_epsilon=0.5)
    normalized = {}
    for name, epsilon in ("query", 1e-6), ("key", 0.5):
        heads = inputs[name].reshape(1, STEPS, -1, WIDTH)
        scaled = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + np.float32(epsilon)) * weights[f"{name}_norm"]
        normalized[name] = scaled.reshape(1, STEPS, -1)
    check(source, inputs, run_onnxruntime(*grouped(STEPS, PAST, [PAST + STEPS], normalized)))


def test_a_cache_of_float16_stays_so(check: Callable) -> None:
    _, floats = grouped(1, PAST, [PAST + 1], rotary_tables())
    halves = {name: value.astype(np.float16) for name, value in floats.items() if value.dtype == np.float32}
    check(*grouped(1, PAST, [PAST + 1], halves, do_rotary=1), atol=5e-3)


def test_a_length_beyond_the_cache_fails_the_run(refusal: Callable) -> None:
    assert "out of range" in refusal(*grouped(1, PAST, [9, 2], {"total": np.array(PAST + 1, np.int32)}))


def test_forms_that_are_left_out_are_named(refusal: Callable) -> None:
    assert "sliding_window_cache" in refusal(*grouped(1, PAST, [3], sliding_window_cache=1, local_window_size=2))
    assert "quantized cache" in refusal(*grouped(1, PAST, [3], {"key_scale": normal(1)}))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(
    ("shape", "positions", "attributes"),
    [
        ((BATCH, STEPS, HIDDEN), np.array([4]), {}),
        ((BATCH, STEPS, HIDDEN), np.array([[1, 0, 7], [3, 3, 11]]), {"num_heads": HEADS}),
        ((BATCH, HEADS, STEPS, WIDTH), np.array([[1, 0, 7], [3, 3, 11]]), {}),
        ((BATCH, STEPS, 2 * HIDDEN), np.array([2]), {"num_heads": HEADS, "rotary_embedding_dim": WIDTH}),
        ((BATCH, HEADS, STEPS, 24), np.array([0]), {"num_heads": HEADS, "rotary_embedding_dim": WIDTH}),
    ],
)
def test_rotary_embedding(
    check: Callable, shape: tuple[int, ...], positions: np.ndarray, attributes: dict[str, int], interleaved: int
) -> None:
    operands = {"x": normal(*shape), "positions": positions} | rotary_tables()
    check(*call("com.microsoft.RotaryEmbedding", operands, "y", "cos sin", interleaved=interleaved, **attributes))


def test_a_fused_encoder_takes_the_steps_of_a_plain_one(kernels: Callable) -> None:
    """The products take their biases, and the attention its scale, whatever the length."""
    nodes = [
        node("com.microsoft.Attention", "x qkv qkv_bias lengths", "attended", num_heads=HEADS),
        node("MatMul", "attended out", "product"),
        node("com.microsoft.SkipLayerNormalization", "product x scale shift bias"),
    ]
    constants = {"qkv": normal(HIDDEN, 3 * HIDDEN), "qkv_bias": normal(3 * HIDDEN), "out": normal(HIDDEN, HIDDEN)}
    constants |= {"scale": normal(HIDDEN), "shift": normal(HIDDEN, seed=1), "bias": normal(HIDDEN, seed=2)}
    inputs = {"x": normal(BATCH, 7, HIDDEN), "lengths": int32(7, 4)}
    source = model(nodes, inputs, "y", constants)
    source.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "length"
    steps = kernels(source, inputs)
    attention = next(index for index, kernel in enumerate(steps) if "attention" in kernel)
    assert len(steps[attention + 1 :]) == 2, steps


@pytest.mark.parametrize("first", [True, False])
def test_a_mask_and_keys_keep_their_ranks_through_a_branch(check: Callable, first: bool) -> None:
    branches = {
        "then_branch": graph([node("Identity", "mask", "a"), node("Neg", "keys", "b")], {}, "a b"),
        "else_branch": graph([node("Sub", "one mask", "c"), node("Abs", "keys", "d")], {}, "c d"),
    }
    nodes = [
        node("If", "first", "kept k", **branches),
        node("com.microsoft.MultiHeadAttention", "q k k - kept", num_heads=HEADS),
    ]
    inputs = {"first": np.array(first), "q": normal(1, STEPS, HIDDEN), "keys": normal(1, HEADS, PAST, WIDTH)}
    inputs["mask"] = int32([1, 0, 1, 0])
    check(model(nodes, inputs, "y", {"one": np.int32(1)}), inputs)
