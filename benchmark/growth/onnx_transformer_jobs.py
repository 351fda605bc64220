"""Jobs for the operators that ONNX Runtime's optimisers and quantizers leave in transformers."""

from typing import Any

import numpy as np

from .jobs import Array, real, unit, whole
from .onnx_jobs import SCALING, SIGNED, add, fixed, microsoft, octets, signed_weights, weights

TOKENS, HEADS, WIDTH, VOCABULARY, BLOCK = 64, 4, 256, 1000, 32
NORM = [weights(WIDTH), weights(WIDTH)]
TABLES = [(VOCABULARY, WIDTH), (TOKENS, WIDTH), (2, WIDTH)]


def states(scale: int) -> Array:
    return real(scale, TOKENS, WIDTH)


def words(scale: int) -> list[Any]:
    """Tokens and their segments."""
    return [whole(limit, scale, TOKENS, dtype=np.int32) for limit in (VOCABULARY, 2)]


def heads(scale: int) -> list[Any]:
    return [states(scale), states(scale), states(scale)]


add(microsoft("Attention"), lambda n: [states(n), weights(WIDTH, 3 * WIDTH), weights(3 * WIDTH)], num_heads=HEADS)
add(
    microsoft("QAttention"),
    lambda n: [octets(n, TOKENS, WIDTH), signed_weights(WIDTH, 3 * WIDTH), weights(3 * WIDTH), SCALING[0], SIGNED[0]],
    num_heads=HEADS,
)
add(microsoft("MultiHeadAttention"), heads, num_heads=HEADS)
add(
    microsoft("GroupQueryAttention"),
    lambda n: [*heads(n), None, None, np.full(n, TOKENS - 1, np.int32), np.int32(TOKENS)],
    outputs=3,
    num_heads=HEADS,
    kv_num_heads=HEADS,
)
add(
    microsoft("RotaryEmbedding"),
    lambda n: [states(n), whole(TOKENS, n, TOKENS), *[weights(TOKENS, WIDTH // HEADS // 2)] * 2],
)
add(microsoft("SkipLayerNormalization"), lambda n: [states(n), states(n), *NORM])
add(microsoft("SkipSimplifiedLayerNormalization"), lambda n: [states(n), states(n), NORM[0]])
add(
    microsoft("EmbedLayerNormalization"),
    lambda n: [*words(n), *[weights(*shape) for shape in TABLES], *NORM],
    outputs=2,
)
add(
    microsoft("QEmbedLayerNormalization"),
    lambda n: [
        *words(n),
        *[fixed(octets(*shape)) for shape in [*TABLES, (WIDTH,), (WIDTH,)]],
        None,
        *[SCALING[0]] * 5,
        *[SCALING[1]] * 5,
    ],
    outputs=2,
)
add(
    microsoft("GatherBlockQuantized"),
    lambda n: [fixed(octets(VOCABULARY, WIDTH // 2)), words(n)[0], fixed(unit(VOCABULARY, WIDTH // BLOCK))],
    block_size=BLOCK,
    quantize_axis=1,
)
add(
    microsoft("MatMulBnb4"),
    lambda n: [states(n), fixed(octets(WIDTH * WIDTH // 2)), fixed(unit(WIDTH * WIDTH // BLOCK))],
    K=WIDTH,
    N=WIDTH,
    block_size=BLOCK,
    quant_type=1,
)
