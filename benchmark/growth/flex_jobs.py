"""Jobs for TensorFlow's own operators in TFLite files.

LiteRT's Python package cannot run them, so most have a twin: a builtin or an ONNX operator on the same operands.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .jobs import COLUMNS, ROWS, SIDE, STEPS, Array, matrix, real, unit, whole
from .tflite_app_jobs import SPECTROGRAM
from .tflite_jobs import BUILTINS, C, Operands, add_model, fed, image, ints, weights

# isort: split
from tflite_custom_cases import FLOAT, flex, new_list, stack
from tflite_writer import Graph, Tensor, const, feed, op


def add(names: str, operands: Operands, twin: str = "", **attributes: Any) -> None:
    def results(name: str, scale: int) -> Any:
        return flex(name, *fed(operands(scale)), **attributes)

    for name in names.split():
        add_model(f"Flex{name}", partial(results, name), twin)


def like_builtin(names: str, builtin: str, **attributes: Any) -> None:
    operands, options = BUILTINS[builtin]
    add(names, operands, builtin, out=options.get("out"), **attributes)


def one(scale: int) -> list[Array]:
    return [matrix(scale)]


def two(scale: int) -> list[Array]:
    return [matrix(scale), matrix(scale)]


def waves(*shape: int) -> Array:
    return real(*shape).astype(np.complex64)


def volume(scale: int) -> Array:
    return real(1, 8 * scale, 16, 16, 16)


# These are builtins under another spelling.
SPELLINGS = {name.replace("_", ""): name for name in BUILTINS}
for name in """
    Abs Add AddN ArgMax ArgMin Atan2 BatchMatMul BatchToSpaceND Bitcast BitwiseXor BroadcastArgs BroadcastTo Cast Ceil
    ComplexAbs Cos Cumsum Div Elu Equal Exp ExpandDims Fill Floor FloorDiv FloorMod GatherNd Greater GreaterEqual Imag
    LeakyRelu Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr Maximum Mean Minimum MirrorPad Mul Neg
    NotEqual Pack Pad PadV2 Pow RFFT2D Range Rank Real Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor ReverseV2
    RightShift Round Rsqrt ScatterNd SegmentSum Select SelectV2 Shape Sign Sin Slice Softmax SpaceToBatchND Split SplitV
    Sqrt Square SquaredDifference Squeeze StridedSlice Sub Sum Tanh Tile TopKV2 Transpose Unique Unpack
    UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Where ZerosLike
    """.split():  # noqa: SIM905
    like_builtin(name, SPELLINGS[name.upper()])
for names, builtin in {
    "AddV2": "ADD",
    "All": "REDUCE_ALL",
    "Any": "REDUCE_ANY",
    "BatchMatMulV2 BatchMatMulV3": "BATCH_MATMUL",
    "BitwiseAnd BitwiseOr": "BITWISE_XOR",
    "LeftShift": "RIGHT_SHIFT",
    "Max": "REDUCE_MAX",
    "Min": "REDUCE_MIN",
    "MulNoNan": "MUL",
    "OnesLike": "ZEROS_LIKE",
    "Prod": "REDUCE_PROD",
    "RealDiv DivNoNan": "DIV",
    "Rint": "ROUND",
    "Sigmoid": "LOGISTIC",
    "Size": "RANK",
}.items():
    like_builtin(names, builtin)
like_builtin("SpaceToDepth", "SPACE_TO_DEPTH", block_size=2)
like_builtin("DepthToSpace", "DEPTH_TO_SPACE", block_size=2)
like_builtin("ReverseSequence", "REVERSE_SEQUENCE", seq_dim=1, batch_dim=0)
like_builtin("AudioSpectrogram", "AudioSpectrogram", **SPECTROGRAM)
like_builtin("Einsum", "BATCH_MATMUL", equation="bij,bjk->bik")

# Elementwise.
for name in ["Acos", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Erf", "Selu", "Sinh", "Softplus", "Softsign", "Tan"]:
    add(name, one, name)
add("Acosh", lambda n: [matrix(n) + 1], "Acosh")
add("Expm1 Log1p", one)
add("EnsureShape Identity Snapshot StopGradient", one, "Identity")
add("Inv Reciprocal", one, "Reciprocal")
add("IsInf IsFinite", one, "IsInf", out="bool")
add("IsNan", one, "IsNaN", out="bool")
add("Invert", lambda n: [ints(31, ROWS * n, COLUMNS)], "BitwiseNot")
add("Mod TruncateMod", two, "Mod float")
add("ClipByValue", lambda n: [matrix(n), 0.2, 0.8], "Clip")
add("BiasAdd", lambda n: [matrix(n), weights(COLUMNS)], "ADD")
add("Cumprod", lambda n: [matrix(n) + 0.5, 1], "CumProd")

# Movement and indexing.
add("ConcatV2", lambda n: [*two(n), 1], "CONCATENATION")
add("GatherV2", lambda n: [matrix(n), ints(ROWS * n, ROWS * n), 0], "GATHER")
add("Roll", lambda n: [matrix(n), [3], [1]])
add("MatrixBandPart", lambda n: [matrix(n), 0, -1], "Trilu")
for name, twin in {"Update": "", "Add": " add", "Sub": " add", "Min": " min", "Max": " max"}.items():
    add(f"TensorScatter{name}", lambda n: [matrix(n), ints(ROWS, ROWS * n, 1), matrix(n)], f"ScatterND{twin}")

# Layers.
FLAT: dict[str, Any] = {"strides": [1] * 4, "padding": "SAME"}
DEEP: dict[str, Any] = {"strides": [1] * 5, "padding": "SAME", "data_format": "NDHWC"}
add("MatMul", lambda n: [matrix(n), weights(COLUMNS, COLUMNS)], "FULLY_CONNECTED")
add("MatrixDeterminant", lambda n: [real(ROWS * n, 8, 8)], "Det")
add("MatrixInverse", lambda n: [real(1000 * n, 3, 3)], "com.microsoft.Inverse batch")
add("FusedBatchNormV3", lambda n: [image(n), *[const(unit(C))] * 4], "BatchNormalization", is_training=False)
add("Conv2D", lambda n: [image(n), weights(3, 3, C, C)], "CONV_2D", **FLAT)
add("DepthwiseConv2dNative", lambda n: [image(n), weights(3, 3, C, 1)], "DEPTHWISE_CONV_2D", **FLAT)
add("Conv3D", lambda n: [volume(n), weights(3, 3, 3, 16, 16)], "CONV_3D", **DEEP)
add(
    "Conv2DBackpropInput",
    lambda n: [[1, SIDE * n, SIDE, C], weights(3, 3, C, C), image(n)],
    "TRANSPOSE_CONV",
    out="float32",
    **FLAT,
)
like_builtin("Conv3DBackpropInputV2", "CONV_3D_TRANSPOSE", **DEEP)
like_builtin("AvgPool", "AVERAGE_POOL_2D", ksize=[1, 3, 3, 1], **FLAT)
like_builtin("MaxPool", "MAX_POOL_2D", ksize=[1, 3, 3, 1], **FLAT)
add("AvgPool3D", lambda n: [volume(n)], "AveragePool volume", ksize=[1, 3, 3, 3, 1], **DEEP)
add("MaxPool3D", lambda n: [volume(n)], "MaxPool volume", ksize=[1, 3, 3, 3, 1], **DEEP)
add("ExtractImagePatches", lambda n: [image(n)], "Concat nine images", ksizes=[1, 3, 3, 1], **FLAT)
add("CropAndResize", lambda n: [image(1), unit(20 * n, 4), ints(1, 20 * n), [7, 7]], "RoiAlign")

# Complex numbers.
add("Angle", lambda n: [matrix(n, waves)], "ATAN2", out="float32")
add("Conj", lambda n: [matrix(n, waves)])
add("Complex", two, out="complex64")
add("RFFT", lambda n: [real(100 * n, 512), [512]], "RFFT2D", out="complex64")
add("IRFFT", lambda n: [waves(100 * n, 257), [512]], "RFFT2D", out="float32")
add("FFT IFFT", lambda n: [waves(100 * n, 400)], "DFT frames")
add("FFT2D IFFT2D FFT3D IFFT3D", lambda n: [waves(16, 32 * n, 32)])
add("RFFT3D", lambda n: [real(16, 32 * n, 32), [16, 32 * n, 32]], out="complex64")
add("IRFFT2D", lambda n: [waves(16, 32 * n, 17), [32 * n, 32]], out="float32")
add("IRFFT3D", lambda n: [waves(16, 32 * n, 17), [16, 32 * n, 32]], out="float32")


# Lists of tensors.
def rows(scale: int) -> Any:
    return flex("TensorListFromTensor", feed(real(STEPS * scale, COLUMNS)), -1, out="variant")


def places(scale: int) -> Any:
    return feed(whole(STEPS, STEPS * scale, dtype=np.int32))


def after_each_step(scale: int, start: Any, change: Callable[[Any, Any, Any], Any]) -> Any:
    """`change` gives the next list from the present one, the counter and a row of the input."""
    state = [Tensor("int32"), Tensor("variant"), Tensor("variant")]
    step, items, source = state
    row = flex("TensorListGetItem", source, step, -1, out="float32")
    graphs = {
        "condSubgraphIndex": Graph([op("LESS", step, STEPS * scale, out="bool")], state),
        "bodySubgraphIndex": Graph([op("ADD", step, 1), change(items, step, row), source], state),
    }
    return stack(op("WHILE", 0, start, rows(scale), out=[each.type for each in state], **graphs)[1])


def filled(scale: int) -> Any:
    start = new_list("TensorListReserve", -1, STEPS * scale)
    return after_each_step(scale, start, partial(flex, "TensorListSetItem"))


def appended(scale: int) -> Any:
    start = new_list("EmptyTensorList", -1, -1)
    return after_each_step(scale, start, lambda items, _, row: flex("TensorListPushBack", items, row))


def scattered(kind: str, *more: int) -> Callable[[int], Any]:
    return lambda n: stack(flex(kind, feed(real(STEPS * n, COLUMNS)), places(n), -1, *more, out="variant"))


for name in ["Reserve", "GetItem", "SetItem"]:
    add_model(f"FlexTensorList{name} in a loop", filled, "Loop stacks")
for name in ["EmptyTensorList", "TensorListPushBack"]:
    add_model(f"Flex{name} in a loop", appended, "SequenceEmpty and appends")
for name in ["FromTensor", "Stack"]:
    add_model(f"FlexTensorList{name}", lambda n: stack(rows(n)), "ConcatFromSequence")
add_model("FlexTensorListScatter", scattered("TensorListScatter"))
add_model("FlexTensorListScatterV2", scattered("TensorListScatterV2", -1))
add_model(
    "FlexTensorListScatterIntoExistingList",
    lambda n: stack(flex("TensorListScatterIntoExistingList", rows(n), feed(real(STEPS * n, COLUMNS)), places(n))),
)
add_model("FlexTensorListResize", lambda n: stack(flex("TensorListResize", rows(n), 2 * STEPS * n)))
add("TensorListLength", lambda n: [rows(n)], "SequenceLength", out="int32")
add("TensorListGather", lambda n: [rows(n), places(n), -1], out="float32", element_dtype=FLOAT)
add("TensorListConcatV2", lambda n: [rows(n), -1, []], "ConcatFromSequence", out=["float32", "int64"])
add_model("FlexTensorListPopBack", lambda n: flex("TensorListPopBack", rows(n), -1, out=["variant", "float32"])[1])
