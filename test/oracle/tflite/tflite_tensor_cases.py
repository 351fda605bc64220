"""Cases for arithmetic, movement and indexing."""

from itertools import product

import numpy as np
from tflite_cases import RELU, RELU6, RELU_N1_TO_1, add, given, normal, positive, real, symmetric, truth, whole
from tflite_writer import Tensor, const, feed, op


def simple(name, *operands, **keywords):
    """One operator. A tuple is the shape of a float input, and a function makes an operand."""

    def build():
        made = [real(*each) if isinstance(each, tuple) else each() if callable(each) else each for each in operands]
        return op(
            name.split("-")[0], *made, **{key: value() if callable(value) else value for key, value in keywords.items()}
        )

    add(name, build)


def ints(*shape, **keywords):
    return lambda: whole(*shape, **keywords)


def bools(*shape):
    return lambda: truth(*shape)


def data(values, dtype="int32"):
    return lambda: given(values, dtype)


def complexes():
    return feed((normal(3, 4) + 1j * normal(3, 4)).astype(np.complex64))


UNARY = "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN"
for name in [*UNARY.split(), "SQUARE", "TANH", "ZEROS_LIKE"]:
    simple(name, (3, 37))
for name in ["LOG", "RSQRT", "SQRT"]:
    simple(name, lambda: positive(3, 37))
for name in ["ABS", "NEG", "SIGN", "ZEROS_LIKE"]:
    simple(f"{name}-int32", ints(3, 7))
simple("ROUND-ties", data([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5], "float32"))
simple("GELU-tanh", (3, 37), approximate=True)
simple("LEAKY_RELU", (3, 37), alpha=0.3)
simple("LOGICAL_NOT", bools(3, 7))

for name in ["ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
    simple(name, (2, 1, 5, 3), (4, 1, 3))
    simple(f"{name}-int32", ints(4, 6), data([3, -3, 7, -7, 1, 11]))
for name, activation in product(["ADD", "SUB", "MUL", "DIV"], [RELU, RELU_N1_TO_1, RELU6]):
    simple(f"{name}-activation{activation}", (4, 9), (), fusedActivationFunction=activation)
simple("ADD-int32-relu6", ints(4, 6), ints(6), fusedActivationFunction=RELU6)
simple("ADD-int64", data([2**60 + 1, -(2**55)], "int64"), data([2, 3], "int64"))
simple("ADD_N", (3, 4), (3, 4), (3, 4))
simple("ATAN2", (3, 9), (3, 9))
simple("POW", lambda: positive(3, 9), (9,))
simple("POW-int32", ints(3, 4, low=-4, high=5), ints(4, low=0, high=6))
simple("PRELU", (1, 4, 4, 5), lambda: normal(1, 1, 5))
simple("BITWISE_XOR", ints(3, 4), ints(4))
simple("RIGHT_SHIFT", ints(3, 5, low=-(2**30), high=2**30), data([0, 3, 31, 40, -2]))
simple("LOGICAL_AND", bools(3, 7), bools(7))
simple("LOGICAL_OR", bools(3, 7), bools(7))
for name in ["ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND", "SHIFT_LEFT"]:
    simple(f"STABLEHLO_{name}", ints(3, 4), ints(3, 4, low=0))
for name in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
    simple(name, ints(5, 7, low=0, high=3, dtype="float32"), ints(7, low=0, high=3, dtype="float32"), out="bool")
simple("SELECT", bools(3, 3), (3, 3), (3, 3), out="float32")
simple("SELECT-rows", bools(5), (5, 2, 5), (5, 2, 5), out="float32")
simple("SELECT-scalar", bools(), (3, 3), (3, 3), out="float32")
simple("SELECT_V2", bools(3, 1), (1, 3), (), out="float32")

CAST_TYPES = ["float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool", "complex64"]
for first, second in zip(CAST_TYPES, CAST_TYPES[3:] + CAST_TYPES[:3], strict=True):
    simple(f"CAST-{first}-{second}", ints(9, low=0, high=5, dtype=first), out=second)
simple("CAST-fraction", (30,), out="int32")
simple("CAST-real-part", complexes, out="float32")
simple("CAST-quantized", lambda: feed(np.arange(9, dtype=np.uint8), scale=0.5, zero=3), out="float32")
simple("BITCAST", (3, 2), out="int32")
simple("BITCAST-narrower", ints(3, 2), out="uint8")
simple("BITCAST-wider", ints(3, 2, dtype="int16"), out="uint32")
simple("FAKE_QUANT", (200,), min=-1.3, max=2.1, numBits=5)
simple("BUCKETIZE", data([-5, 0, 1, 1.5, 10, 11], "float32"), out="int32", boundaries=[0, 1.5, 10])
simple("BUCKETIZE-int64", ints(4, 5, dtype="int64"), out="int32", boundaries=[-3, 0, 4])
for name in ["REAL", "IMAG", "COMPLEX_ABS"]:
    simple(name, complexes, out="float32")
for shape, lengths in [((2, 4, 8), [4, 8]), ((3, 1, 10), [1, 16]), ((5, 9), [4, 4])]:
    simple(f"RFFT2D-{lengths[0]}x{lengths[1]}", shape, lengths, out="complex64")

for name in ["MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"]:
    simple(name, (2, 3, 4, 5), [1, 2], keepDims=True)
    simple(f"{name}-scalar-axis", (2, 3, 4), -1)
    simple(f"{name}-repeated-axis", (2, 3, 4), [0, 2, -1])
    simple(f"{name}-int32", ints(3, 4), [1])
simple("SUM-no-axes", (2, 3), data([]))
simple("SUM-computed-axes", (2, 3, 4), data([0, 2]))
simple("REDUCE_ANY", bools(9, 2), [1])
simple("REDUCE_ALL", bools(9, 2), [1])
simple("ARG_MAX", ints(4, 9, low=0, high=3, dtype="float32"), [1], out="int64", outputType=4)
simple("ARG_MIN", ints(4, 5, 3, low=0, high=3), -2, out="int32", outputType=2)
for exclusive, reverse in product([False, True], repeat=2):
    simple(f"CUMSUM-{exclusive}-{reverse}", (3, 5, 2), 1, exclusive=exclusive, reverse=reverse)

simple("SHAPE", (2, 3, 4), out="int32", outType=2)
simple("RANK", (2, 3, 4), out="int32")
simple("FILL", data([2, 3]), (), out="float32")
simple("RANGE", data(9), -2, -3)
simple("RANGE-float", data(0.5, "float32"), 3.1, 0.25)
simple("BROADCAST_TO", (3, 1), [2, 3, 4])
simple("BROADCAST_ARGS", data([3, 1]), data([2, 1, 4]))
simple("RESHAPE", (2, 3, 4), [4, -1])
simple("RESHAPE-option", (2, 3, 4), newShape=[6, 4])
simple("RESHAPE-old-scalar", (1, 1), newShape=[0])
simple("RESHAPE-computed", (2, 3, 4), data([-1, 2]))
simple("SQUEEZE", (1, 3, 1, 2))
simple("SQUEEZE-axes", (1, 3, 1, 2), squeezeDims=[-2])
simple("EXPAND_DIMS", (3, 2), -1)
simple("TRANSPOSE", (2, 3, 4, 5), [2, 0, 3, 1])
simple("TILE", (2, 3), [3, 2])
simple("REVERSE_V2", (2, 3, 4), [1, 2])
simple("CONCATENATION", (2, 3, 4), (2, 1, 4), (2, 2, 4), axis=-2)
simple("PACK", (2, 3), (2, 3), valuesCount=2, axis=-1)
simple("PACK-scalars", ints(), ints(), 7, valuesCount=3)
simple("UNPACK", (2, 3, 4), out=["float32"] * 3, num=3, axis=-2)
simple("SPLIT", 1, (2, 6), out=["float32"] * 3, numSplits=3)
simple("SPLIT_V", (7, 2), [2, -1, 1], 0, out=["float32"] * 3, numSplits=3)
simple("PAD", (1, 3, 4, 2), [[0, 1], [1, 2], [3, 0], [0, 2]])
simple("PAD-computed", (3, 4), data([[0, 1], [2, 3]], "int64"))
simple("PADV2", (3, 4), [[1, 0], [2, 3]], [1.5])
for mode in [0, 1]:
    simple(f"MIRROR_PAD-{mode}", (3, 4), [[2, 1], [0, 3]], mode=mode)
simple("SPACE_TO_DEPTH", (2, 4, 6, 3), blockSize=2)
simple("DEPTH_TO_SPACE", (2, 2, 3, 18), blockSize=3)
simple("SPACE_TO_BATCH_ND", (2, 5, 4, 3), [2, 3], [[1, 0], [1, 1]])
simple("SPACE_TO_BATCH_ND-1d", (2, 5, 3), [3], [[1, 0]])
simple("BATCH_TO_SPACE_ND", (12, 3, 2, 3), [2, 3], [[1, 0], [1, 2]])
simple("SLICE", (4, 5, 6), [1, 0, 2], [2, -1, 3])
simple("SLICE-computed", (4, 5), data([1, 2]), data([-1, 2]))
simple("DILATE", (3, 4), [2, 3], 7.0)
simple("MATRIX_DIAG", (2, 3))
simple("MATRIX_SET_DIAG-tall", (2, 4, 3), (2, 3))
simple("MATRIX_SET_DIAG-wide", (2, 3, 5), (2, 3))

for name, begin, end, steps, masks in [
    ("plain", [1, 0, -4], [3, 9, -1], [1, 2, 1], {}),
    ("backwards", [3, -1, 9], [0, -9, 1], [-1, -2, -3], {}),
    ("masks", [2, 2, 2], [3, 1, 3], [1, -1, -2], {"beginMask": 0b011, "endMask": 0b110}),
    ("shrink", [-1, 1, 2], [0, 4, 3], [1, 1, 1], {"shrinkAxisMask": 0b101}),
    ("fewer-items", [1], [3], [1], {}),
    ("ellipsis", [1, 0, 2], [3, 0, 3], [1, 1, 1], {"ellipsisMask": 0b010, "shrinkAxisMask": 0b100}),
    ("new-axes", [0, 1, 0, 0], [0, 3, 0, 0], [1, 1, 1, 1], {"newAxisMask": 0b1001, "ellipsisMask": 0b0100}),
    ("offset", [1, -3, 0], [2, 3, 4], [1, 1, 2], {"offset": True}),
    ("empty", [2, 0, 0], [1, 5, 6], [1, 1, 1], {}),
]:
    simple(f"STRIDED_SLICE-{name}", (4, 5, 6), begin, end, steps, **masks)
simple("STRIDED_SLICE-computed", (4, 5), data([1, 3]), data([2, 0]), data([1, -1]), shrinkAxisMask=1, endMask=2)

simple("GATHER", (3, 5, 2), ints(2, 4, low=0, high=5), axis=1)
simple("GATHER-scalar", (3, 5), data(2, "int16"), axis=-1)
for batch in [1, -1]:
    simple(f"GATHER-batch{batch}", (3, 2, 5), ints(3, 4, low=0, high=5, dtype="int64"), axis=2, batchDims=batch)
simple("GATHER_ND", (3, 4, 2), ints(5, 2, low=0, high=3))
simple("SCATTER_ND", data([[1], [3], [1]]), (3, 2), [5, 2], out="float32")
simple("SPARSE_TO_DENSE", data([[0, 1], [2, 2]]), [3, 4], (2,), -1.0, out="float32")
simple("SPARSE_TO_DENSE-list", data([1, 4]), [6], 5, 0)
simple("SEGMENT_SUM", (5, 3), data([0, 0, 1, 2, 2]))
for kind in ["SUM", "PROD", "MAX", "MIN"]:
    simple(f"UNSORTED_SEGMENT_{kind}", (2, 3, 4), data([[3, -1, 0], [3, 1, 0]]), 5)
    simple(f"UNSORTED_SEGMENT_{kind}-int32", ints(4), data([2, 0, 2, -3]), [4])
simple("DYNAMIC_UPDATE_SLICE", (4, 5, 3), (2, 2, 3), data([1, 9, -2]))
for axis in [-1, 0, 1]:
    simple(f"ONE_HOT-axis{axis}", data([[0, 3, -1], [2, 4, 1]]), 4, 5.0, -1.0, out="float32", axis=axis)
simple("REVERSE_SEQUENCE", (3, 5, 2), data([5, 0, 3]), seqDim=1, batchDim=0)
simple("REVERSE_SEQUENCE-time-first", (5, 2, 3), data([2, 1, 4], "int64"), seqDim=0, batchDim=2)
simple("TOPK_V2", ints(3, 20, low=0, high=6, dtype="float32"), 5, out=["float32", "int32"])
simple("WHERE", bools(3, 4), out="int64")
simple("UNIQUE", ints(20, low=0, high=7), out=["int32", "int32"])
simple("EMBEDDING_LOOKUP", data([4, 0, 4]), lambda: normal(5, 2, 3), out="float32")
for axis, bits in [(None, 8), (0, 8), (0, 4)]:
    simple(
        f"EMBEDDING_LOOKUP-int{bits}-axis{axis}",
        data([4, 0, 2]),
        lambda axis=axis, bits=bits: symmetric(normal(5, 6), axis, bits),
        out="float32",
    )
for combiner in range(3):
    simple(
        f"EMBEDDING_LOOKUP_SPARSE-{combiner}",
        *[data([1, 3, 0]), data([[0, 0], [2, 0], [2, 1]]), data([3, 2]), lambda: positive(3), (4, 3, 2)],
        out="float32",
        combiner=combiner,
    )
simple("HASHTABLE_LOOKUP", data([7, 5, -2]), [-2, 3, 7], (3, 2), out=["float32", "uint8"])
add(
    "DEQUANTIZE-float16",
    lambda: op("ADD", real(5), op("DEQUANTIZE", const(normal(5).astype(np.float16)), out=Tensor())),
)
