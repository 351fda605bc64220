"""A job for each TFLite operator. An array is an input, and a number or a list is a constant."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from .jobs import CHANNELS, COLUMNS, JOBS, ROWS, SIDE, STEPS, Array, Case, Job, boxes, matrix, real, truth, unit, whole

sys.path.append(str(Path(__file__).parents[2] / "test/oracle/tflite"))
from tflite_writer import Graph, Model, Tensor, const, feed, like, op

C = CHANNELS
UNITS = 128
Operands = Callable[[int], list[Any]]
# The operands and the options of each builtin's job.
BUILTINS: dict[str, tuple[Operands, dict[str, Any]]] = {}


def case(results: Any) -> Case:
    model = Model(results)
    return Case(model.bytes(), model.inputs)


def fed(operands: list[Any]) -> list[Any]:
    return [feed(each) if isinstance(each, np.ndarray) else each for each in operands]


def add_model(name: str, results: Callable[[int], Any], twin: str = "") -> None:
    JOBS.append(Job("tflite", name, lambda scale: case(results(scale)), twin))


def add(names: str, operands: Operands, form: str = "", twin: str = "", **options: Any) -> None:
    def results(name: str, scale: int) -> Any:
        return op(name, *fed(operands(scale)), **options)

    for name in names.split():
        BUILTINS[name] = operands, options
        add_model(f"{name} {form}".strip(), partial(results, name), twin)


def add_loop(form: str, body: Callable[[Any, Any], Any]) -> None:
    """`body` gives the next matrix from the counter and the present one."""

    def make(scale: int) -> Case:
        operands = [const(np.int32(0)), feed(real(STEPS * scale, COLUMNS))]
        i, x, j, y = map(like, operands * 2)
        condition = Graph([op("LESS", i, STEPS * scale, out="bool")], [i, x])
        step = Graph([op("ADD", j, 1), body(j, y)], [j, y])
        return case(
            op("WHILE", *operands, out=list(map(like, operands)), condSubgraphIndex=condition, bodySubgraphIndex=step)[
                1
            ]
        )

    JOBS.append(Job("tflite", f"WHILE {form}", make))


def with_row_negated(i: Any, x: Any) -> Any:
    start = op("PACK", i, 0, valuesCount=2, out=Tensor("int32", shape=(2,)))
    return op("DYNAMIC_UPDATE_SLICE", x, op("NEG", op("SLICE", x, start, [1, COLUMNS])), start, out=like(x))


def image(scale: int) -> Array:
    return real(1, SIDE * scale, SIDE, C)


def weights(*shape: int) -> Any:
    return const(real(*shape) / 16)


def ints(limit: int, *shape: int) -> Array:
    return whole(limit, *shape, dtype=np.int32)


def state(size: int = UNITS, batch: int = 1) -> Any:
    return Tensor(shape=(batch, size), variable=True)


def rnn(batch: int = 1) -> list[Any]:
    return [weights(UNITS, UNITS), weights(UNITS, UNITS), weights(UNITS), state(batch=batch)]


def lstm() -> list[Any]:
    return [
        *[weights(UNITS, UNITS) for _ in range(8)],
        None,
        None,
        None,
        *[weights(UNITS) for _ in range(4)],
        None,
        None,
    ]


ONES: dict[str, Any] = {"strideH": 1, "strideW": 1}
TANH: dict[str, Any] = {"fusedActivationFunction": 4}
DETECTION = {
    "max_detections": 100,
    "max_classes_per_detection": 1,
    "num_classes": 20,
    "nms_score_threshold": 0.3,
    "nms_iou_threshold": 0.5,
} | dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], 10.0)

# Elementwise.
add(
    "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND "
    "RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE LOG_SOFTMAX L2_NORMALIZATION SQUEEZE",
    lambda n: [matrix(n)],
)
add(
    "ADD ADD_N ATAN2 SUB MUL DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW PRELU SQUARED_DIFFERENCE STABLEHLO_ADD "
    "STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY",
    lambda n: [matrix(n), matrix(n)],
)
add("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", lambda n: [matrix(n), matrix(n)], out="bool")
add("BITWISE_XOR RIGHT_SHIFT STABLEHLO_AND STABLEHLO_SHIFT_LEFT", lambda n: [ints(20, ROWS * n, COLUMNS)] * 2)
add("LOGICAL_AND LOGICAL_OR", lambda n: [matrix(n, truth), matrix(n, truth)])
add("LOGICAL_NOT", lambda n: [matrix(n, truth)])
add("SELECT SELECT_V2", lambda n: [matrix(n, truth), matrix(n), matrix(n)], out="float32")
add("CAST BITCAST", lambda n: [matrix(n)], out="int32")
add("REAL IMAG COMPLEX_ABS", lambda n: [matrix(n).astype(np.complex64)], out="float32")
add("FAKE_QUANT", lambda n: [matrix(n)], min=-1.0, max=1.0, numBits=8)
add("QUANTIZE", lambda n: [matrix(n)], out=Tensor("int8", scale=0.01))
add("DEQUANTIZE", lambda n: [feed(whole(99, ROWS * n, COLUMNS, dtype=np.int8), scale=0.01)], out="float32")
add("BUCKETIZE", lambda n: [matrix(n)], out="int32", boundaries=np.linspace(0, 1, 100).tolist())
add("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", lambda n: [np.array([ROWS * n, COLUMNS], np.int32)], out="float32")
add("MULTINOMIAL", lambda n: [matrix(n), 16], out="int64")

# Reductions.
add("MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN CUMSUM", lambda n: [matrix(n) + 0.5, 1])
add("REDUCE_ANY REDUCE_ALL", lambda n: [matrix(n, truth), 1])
add("ARG_MAX ARG_MIN", lambda n: [matrix(n), 1], out="int64", outputType=4)
add("SOFTMAX", lambda n: [matrix(n)], beta=1.0)
add("LOCAL_RESPONSE_NORMALIZATION", lambda n: [image(n)], radius=2, bias=1.0, alpha=0.1, beta=0.75)

# Movement and indexing.
add("SHAPE", lambda n: [matrix(n)], out="int32", outType=2)
add("RANK", lambda n: [matrix(n)], out="int32")
add("FILL", lambda n: [[ROWS * n, COLUMNS], real()], out="float32")
add("RANGE", lambda n: [np.array(0, np.int32), ROWS * COLUMNS * n, 1])
add("BROADCAST_ARGS", lambda n: [np.array([ROWS * n, 1], np.int32), np.array([COLUMNS], np.int32)])
add("BROADCAST_TO", lambda n: [real(COLUMNS), [ROWS * n, COLUMNS]])
add("RESHAPE", lambda n: [matrix(n), [-1, 16]])
add("EXPAND_DIMS", lambda n: [matrix(n), 0])
add("TRANSPOSE", lambda n: [matrix(n), [1, 0]])
add("TILE", lambda n: [matrix(n), [1, 2]])
add("REVERSE_V2", lambda n: [matrix(n), [1]])
add("CONCATENATION", lambda n: [matrix(n), matrix(n)], axis=1)
add("PACK", lambda n: [matrix(n), matrix(n)], valuesCount=2)
add("UNPACK", lambda n: [real(2, ROWS * n, COLUMNS)], out=["float32"] * 2, num=2)
add("SPLIT", lambda n: [1, matrix(n)], out=["float32"] * 2, numSplits=2)
add("SPLIT_V", lambda n: [matrix(n), [16, -1], 1], out=["float32"] * 2, numSplits=2)
add("PAD MIRROR_PAD", lambda n: [matrix(n), [[1, 2], [3, 4]]])
add("PADV2", lambda n: [matrix(n), [[1, 2], [3, 4]], [1.0]])
add("SPACE_TO_DEPTH DEPTH_TO_SPACE", lambda n: [image(n)], blockSize=2)
add("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", lambda n: [real(4, SIDE * n, SIDE, 8), [2, 2], [[0, 0], [0, 0]]])
add("SLICE", lambda n: [matrix(n), [1, 1], [-1, -1]])
add("STRIDED_SLICE", lambda n: [matrix(n), [1, 1], [-1, -1], [1, 2]])
add("DILATE", lambda n: [matrix(n), [2, 2], 0.0])
add("MATRIX_DIAG", lambda n: [real(16 * n, 64)])
add("MATRIX_SET_DIAG", lambda n: [real(16 * n, 64, 64), real(16 * n, 64)])
add("GATHER", lambda n: [matrix(n), ints(ROWS * n, ROWS * n)])
add("GATHER_ND", lambda n: [matrix(n), ints(ROWS * n, ROWS * n, 1)])
add("EMBEDDING_LOOKUP", lambda n: [ints(ROWS, ROWS * n), weights(ROWS, COLUMNS)], out="float32")
add(
    "EMBEDDING_LOOKUP_SPARSE",
    lambda n: [
        ints(ROWS, 4 * ROWS * n),
        np.array(list(np.ndindex(ROWS * n, 4)), np.int32),
        np.array([ROWS * n, 4], np.int32),
        unit(4 * ROWS * n),
        weights(ROWS, COLUMNS),
    ],
    out="float32",
)
add(
    "HASHTABLE_LOOKUP", lambda n: [ints(ROWS * n, ROWS * n), list(range(ROWS * n)), matrix(n)], out=["float32", "uint8"]
)
add("SCATTER_ND", lambda n: [ints(ROWS, ROWS * n, 1), matrix(n), [ROWS * n, COLUMNS]], out="float32")
add("SPARSE_TO_DENSE", lambda n: [ints(ROWS, ROWS * n, 2), [ROWS * n, COLUMNS], real(ROWS * n), 0.0], out="float32")
add("SEGMENT_SUM", lambda n: [matrix(n), np.arange(ROWS * n, dtype=np.int32) // 2])
add(
    "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN",
    lambda n: [matrix(n), ints(ROWS * n, ROWS * n), ROWS * n],
)
add("DYNAMIC_UPDATE_SLICE", lambda n: [matrix(n), real(ROWS * n // 2, COLUMNS), np.array([3, 0], np.int32)])
add("ONE_HOT", lambda n: [ints(COLUMNS, ROWS * n), COLUMNS, 1.0, 0.0], out="float32", axis=-1)
add("REVERSE_SEQUENCE", lambda n: [real(4, ROWS * n, 64), ints(ROWS, 4)], seqDim=1, batchDim=0)
add("TOPK_V2", lambda n: [matrix(n), 10], out=["float32", "int32"])
add("WHERE", lambda n: [matrix(n, truth)], out="int64")
add("UNIQUE", lambda n: [ints(100, 100_000 * n)], out=["int32", "int32"])
add("NON_MAX_SUPPRESSION_V4", lambda n: [boxes(8400 * n), unit(8400 * n), 100, 0.5, 0.0], out=["int32"] * 2)
add(
    "NON_MAX_SUPPRESSION_V5",
    lambda n: [boxes(8400 * n), unit(8400 * n), 100, 0.5, 0.0, 0.5],
    "soft",
    out=["int32", "float32", "int32"],
)
add(
    "TFLite_Detection_PostProcess",
    lambda n: [real(1, 2000 * n, 4), unit(1, 2000 * n, 21), const(unit(2000 * n, 4))],
    out=["float32"] * 4,
    custom=flexbuffers.Dumps(DETECTION),
)

# Layers.
add("FULLY_CONNECTED", lambda n: [matrix(n), weights(COLUMNS, COLUMNS), weights(COLUMNS)])
add("BATCH_MATMUL", lambda n: [real(4 * n, 64, 64), real(4 * n, 64, 64)])
add("CONV_2D", lambda n: [image(n), weights(C, 3, 3, C), weights(C)], **ONES)
add("DEPTHWISE_CONV_2D", lambda n: [image(n), weights(1, 3, 3, C), weights(C)], depthMultiplier=1, **ONES)
add("CONV_3D", lambda n: [real(1, 8 * n, 16, 16, 16), weights(3, 3, 3, 16, 16)], strideD=1, **ONES)
add("TRANSPOSE_CONV", lambda n: [[1, SIDE * n, SIDE, C], weights(C, 3, 3, C), image(n)], out="float32", **ONES)
add(
    "CONV_3D_TRANSPOSE",
    lambda n: [[1, 8 * n, 16, 16, 16], weights(3, 3, 3, 16, 16), real(1, 8 * n, 16, 16, 16)],
    out="float32",
    strideD=1,
    **ONES,
)
add("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", lambda n: [image(n)], filterHeight=3, filterWidth=3, **ONES)
add("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", lambda n: [image(n), [2 * SIDE * n, 2 * SIDE]])
add("RFFT2D", lambda n: [real(100 * n, 1, 512), [1, 512]], out="complex64")
add("RNN", lambda n: [real(16 * n, UNITS), *rnn(16 * n)], **TANH)
add("LSTM", lambda n: [real(16 * n, UNITS), *lstm(), state(batch=16 * n), state(batch=16 * n)], **TANH)
add(
    "SVDF",
    lambda n: [real(16 * n, UNITS), weights(UNITS, UNITS), weights(UNITS, 8), weights(UNITS), state(8 * UNITS, 16 * n)],
    rank=1,
)
add("UNIDIRECTIONAL_SEQUENCE_RNN", lambda n: [real(1, 100 * n, UNITS), *rnn()], **TANH)
add("UNIDIRECTIONAL_SEQUENCE_LSTM", lambda n: [real(1, 100 * n, UNITS), *lstm(), state(), state()], **TANH)
add(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    lambda n: [real(1, 100 * n, UNITS), *rnn(), *rnn(), None, None, None],
    out=["float32"] * 2,
    **TANH,
)
add(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    lambda n: [real(100 * n, 1, UNITS), *lstm(), *lstm(), *[state() for _ in range(4)], *[None] * 9],
    out=["float32"] * 2,
    **TANH,
)

add_loop("hands on", lambda _, x: x)
add_loop("updates", with_row_negated)
