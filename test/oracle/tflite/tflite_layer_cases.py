"""Cases for layers, the ways of storing their weights, and detection."""

from itertools import product

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from tflite_cases import (
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    add,
    dilations,
    normal,
    real,
    rng,
    strides,
    symmetric,
    weights,
)
from tflite_writer import Tensor, const, feed, op

# LiteRT also rounds the activations of such layers to 8 bits; Linnet keeps them in float32.
HYBRID = 0.02


def layer(kind, shape, kernel, outputs, store=const, **options):
    return op(kind, real(*shape), store(weights(*kernel)), weights(outputs) if outputs else None, **options)


def halves(values):
    return op("DEQUANTIZE", const(values.astype(np.float16)), out=Tensor(shape=values.shape))


def widened(values):
    return op("DEQUANTIZE", symmetric(values, 0), out=Tensor(shape=values.shape))


WINDOWS = [
    (SAME, (1, 1), (1, 1), RELU),
    (SAME, (2, 3), (1, 1), RELU6),
    (VALID, (2, 1), (2, 3), NONE),
    (SAME, (2, 2), (3, 2), RELU_N1_TO_1),
]
for index, (padding, stride, dilation, activation) in enumerate(WINDOWS):
    window = {"padding": padding, "fusedActivationFunction": activation, **strides(*stride)}
    dilated = window | dilations(*dilation)
    add(f"CONV_2D-{index}", layer, "CONV_2D", (2, 9, 8, 5), (7, 3, 2, 5), 7, **dilated)
    add(f"DEPTHWISE_CONV_2D-{index}", layer, "DEPTHWISE_CONV_2D", (2, 9, 8, 5), (1, 3, 2, 5), 5, **dilated)
    add(
        f"CONV_3D-{index}",
        layer,
        "CONV_3D",
        (1, 6, 9, 8, 2),
        (2, 3, 2, 2, 3),
        3,
        strideD=3,
        dilationDFactor=2,
        **dilated,
    )
    for kind in ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]:
        add(f"{kind}-{index}", lambda k, w: op(k, real(2, 9, 8, 5), filterHeight=3, filterWidth=2, **w), kind, window)

UNIT = strides(1, 1)
add("CONV_2D-groups", layer, "CONV_2D", (1, 5, 5, 6), (4, 3, 3, 3), 4, **UNIT)
add("CONV_2D-computed-weights", layer, "CONV_2D", (1, 5, 5, 3), (4, 3, 3, 3), 4, feed, **UNIT)
add(
    "DEPTHWISE_CONV_2D-multiplier", layer, "DEPTHWISE_CONV_2D", (1, 5, 5, 3), (1, 3, 3, 6), 6, depthMultiplier=2, **UNIT
)
add("DEPTHWISE_CONV_2D-computed-weights", layer, "DEPTHWISE_CONV_2D", (1, 5, 5, 3), (1, 3, 2, 3), 3, feed, **UNIT)
add("FULLY_CONNECTED", layer, "FULLY_CONNECTED", (2, 3, 4), (5, 12), 5, fusedActivationFunction=RELU)
add("FULLY_CONNECTED-keep", layer, "FULLY_CONNECTED", (2, 3, 4), (5, 4), 0, keepNumDims=True)
add("FULLY_CONNECTED-computed-weights", layer, "FULLY_CONNECTED", (6, 4), (5, 8), 5, feed)
for kind, shape, kernel, axis, options in [
    ("CONV_2D", (1, 6, 5, 8), (6, 3, 3, 8), 0, UNIT),
    ("DEPTHWISE_CONV_2D", (1, 6, 5, 6), (1, 3, 3, 6), 3, UNIT | {"depthMultiplier": 1}),
    ("FULLY_CONNECTED", (3, 32), (6, 32), 0, {}),
]:
    add(f"{kind}-float16", layer, kind, shape, kernel, 6, halves, **options)
    add(f"{kind}-dequantized", layer, kind, shape, kernel, 6, widened, **options)
    add(f"{kind}-hybrid", layer, kind, shape, kernel, 6, lambda w, a=axis: symmetric(w, a), tolerance=HYBRID, **options)
add(
    "FULLY_CONNECTED-hybrid-int4",
    layer,
    "FULLY_CONNECTED",
    (3, 32),
    (6, 32),
    6,
    lambda w: symmetric(w, 0, 4),
    tolerance=HYBRID,
)


def sparse(values, block, index_type):
    """Compressed rows of the last axis, in blocks of that many elements."""
    blocks = values.reshape(-1, values.shape[-1] // block, block)
    kept = rng.random(blocks.shape[:2]) < 0.4
    kind, lists = getattr(schema.SparseIndexVector, index_type), getattr(schema, f"{index_type}T")
    segments, indices = [0, *np.cumsum(kept.sum(1)).tolist()], np.nonzero(kept)[1].tolist()
    levels = [schema.DimensionMetadataT(0, size) for size in values.shape[:-1]]
    levels += [schema.DimensionMetadataT(1, 0, kind, lists(segments), kind, lists(indices))]
    levels += [schema.DimensionMetadataT(0, block)] * (block > 1)

    def edit(table, _):
        table.sparsity = schema.SparsityParametersT(list(range(len(levels))), [values.ndim - 1] * (block > 1), levels)

    return const(blocks[kept], shape=values.shape, edit=edit)


for block, index_type in [(1, "Int32Vector"), (4, "Uint8Vector"), (2, "Uint16Vector")]:
    add(
        f"DENSIFY-{block}",
        lambda *how: op("ADD", real(8), op("DENSIFY", sparse(normal(3, 2, 8), *how))),
        block,
        index_type,
    )
add("FULLY_CONNECTED-sparse", layer, "FULLY_CONNECTED", (2, 16), (5, 16), 5, lambda w: sparse(w, 1, "Int32Vector"))


def transposed(kind, output, kernel, shape, **options):
    return op(kind, list(output), weights(*kernel), real(*shape), weights(output[-1]), out="float32", **options)


for name, padding, output in [
    ("same", SAME, (8, 9)),
    ("same-odd", SAME, (7, 7)),
    ("valid", VALID, (9, 10)),
    ("valid-longer", VALID, (10, 12)),
]:
    window = {"padding": padding, **strides(2, 3)}
    add(
        f"TRANSPOSE_CONV-{name}",
        transposed,
        "TRANSPOSE_CONV",
        (2, *output, 5),
        (5, 3, 4, 2),
        (2, 4, 3, 2),
        fusedActivationFunction=RELU,
        **window,
    )
    depth = 4 if padding == SAME else 5
    add(
        f"CONV_3D_TRANSPOSE-{name}",
        transposed,
        "CONV_3D_TRANSPOSE",
        (1, depth, *output, 5),
        (3, 3, 4, 5, 2),
        (1, 2, 4, 3, 2),
        strideD=2,
        **window,
    )


def batch_matmul(left, right):
    a, b = real(2, 1, *(4, 3) if left else (3, 4)), real(3, *(5, 4) if right else (4, 5))
    return op("BATCH_MATMUL", a, b, adjX=left, adjY=right)


for left, right in product([False, True], repeat=2):
    add(f"BATCH_MATMUL-{left}-{right}", batch_matmul, left, right)
add("BATCH_MATMUL-hybrid", lambda: op("BATCH_MATMUL", real(2, 3, 16), symmetric(weights(16, 5))), tolerance=HYBRID)


def resizes(kind, **options):
    """Many ratios, because a position that is nearly whole must round as it does in LiteRT."""
    sizes = [(5, 7, 11, 3), (4, 6, 8, 12), (3, 9, 1, 1), (1, 14, 4, 46), (26, 6, 22, 74), (10, 2, 45, 82)]
    return [op(kind, real(1, h, w, 2), [new_h, new_w], **options) for h, w, new_h, new_w in sizes]


for kind, mode in product(
    ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], ["plain", "alignCorners", "halfPixelCenters"]
):
    add(f"{kind}-{mode}", resizes, kind, **{} if mode == "plain" else {mode: True})

add("SOFTMAX", lambda: op("SOFTMAX", real(2, 3, 19), beta=0.7))
add("LOG_SOFTMAX", lambda: op("LOG_SOFTMAX", real(3, 19)))
add("L2_NORMALIZATION", lambda: op("L2_NORMALIZATION", feed(normal(3, 9) * np.float32([[1], [0], [1e-8]]))))
add(
    "LOCAL_RESPONSE_NORMALIZATION",
    lambda: op("LOCAL_RESPONSE_NORMALIZATION", real(1, 2, 3, 9), radius=2, bias=1.5, alpha=0.3, beta=0.75),
)


def suppression(version, limit, *sigma, overlap=0.3):
    corners = rng.uniform(0, 1, (30, 2))
    boxes = feed(np.hstack([corners, corners + rng.uniform(0.2, 0.6, (30, 2))]).astype(np.float32))
    outputs = ["int32", *["float32"] * len(sigma), "int32"]
    return op(
        f"NON_MAX_SUPPRESSION_V{version}",
        boxes,
        feed(rng.random(30, np.float32)),
        limit,
        overlap,
        0.25,
        *sigma,
        out=outputs,
    )


for limit in [4, 40]:
    add(f"NON_MAX_SUPPRESSION_V4-{limit}", suppression, 4, limit)
    add(f"NON_MAX_SUPPRESSION_V5-{limit}", suppression, 5, limit, 0.0)
    add(f"NON_MAX_SUPPRESSION_V5-soft-{limit}", suppression, 5, limit, 0.4)
add("NON_MAX_SUPPRESSION_V4-any overlap", suppression, 4, 9, overlap=0.0)
add("NON_MAX_SUPPRESSION_V5-only soft", suppression, 5, 20, 0.2, overlap=1.0)


def detection(background=1, quantized=False, **settings):
    settings = {
        "max_detections": 6, "max_classes_per_detection": 1, "num_classes": 3,
        "nms_score_threshold": 0.25, "nms_iou_threshold": 0.4,
        "y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0,
    } | settings  # fmt: skip

    def tensor(make, low, high, *shape):
        if quantized:
            return make(rng.integers(0, 256, shape, np.uint8), scale=(high - low) / 256, zero=128 * (low < 0))
        return make(rng.uniform(low, high, shape).astype(np.float32))

    inputs = tensor(feed, -2, 2, 1, 40, 6), tensor(feed, 0, 1, 1, 40, 3 + background), tensor(const, 0, 1, 40, 4)
    return op("TFLite_Detection_PostProcess", *inputs, out=["float32"] * 4, custom=flexbuffers.Dumps(settings))


for name, settings in {
    "fast": {},
    "uint8": {"quantized": True},
    "no-background": {"background": 0},
    "two-classes": {"max_classes_per_detection": 2},
    "regular": {"use_regular_nms": True, "detections_per_class": 3},
    "regular-few": {"use_regular_nms": True, "nms_score_threshold": 0.97, "max_detections": 50},
}.items():
    add(f"TFLite_Detection_PostProcess-{name}", detection, **settings)
