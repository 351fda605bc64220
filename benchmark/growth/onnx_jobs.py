"""A job for each ONNX operator. An array is an input, and a number, a list or what `fixed` marks is a constant.

An attribute may be a function of the scale.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .jobs import CHANNELS, COLUMNS, JOBS, ROWS, SIDE, Array, Case, Job, boxes, matrix, real, truth, unit, whole

fixed = numpy_helper.from_array
C = CHANNELS


def case(nodes: list[onnx.NodeProto], operands: dict[str, Any], outputs: list[str], opset: int = 22) -> Case:
    inputs = {name: value for name, value in operands.items() if isinstance(value, np.ndarray)}
    constants = []
    for name, value in operands.items():
        if name and name not in inputs:
            array = (
                np.asarray(value, np.float32 if isinstance(value, float) else None)
                if not isinstance(value, TensorProto)
                else numpy_helper.to_array(value)
            )
            constants.append(fixed(array, name))
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in inputs.items()
    ]
    graph = helper.make_graph(nodes, "job", ports, list(map(helper.make_empty_tensor_value_info, outputs)), constants)
    opsets = [
        helper.make_opsetid("", opset),
        helper.make_opsetid("com.microsoft", 1),
        helper.make_opsetid("ai.onnx.ml", 5 if nodes[0].op_type == "TreeEnsemble" else 3),
    ]
    return Case(
        helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString(), list(inputs.values())
    )


def add(
    names: str,
    operands: Callable[[int], list[Any]],
    form: str = "",
    outputs: int = 1,
    opset: int = 22,
    **attributes: Any,
) -> None:
    def make(name: str, scale: int) -> Case:
        domain, _, op_type = name.rpartition(".")
        named = [("" if value is None else f"x{index}", value) for index, value in enumerate(operands(scale))]
        results = [f"y{index}" for index in range(outputs)]
        sized = {key.rstrip("_"): value(scale) if callable(value) else value for key, value in attributes.items()}
        node = helper.make_node(op_type, [name for name, _ in named], results, domain=domain, **sized)
        return case([node], dict(named), results, opset)

    JOBS.extend(Job("onnx", f"{name} {form}".strip(), partial(make, name)) for name in names.split())


def microsoft(names: str) -> str:
    return " ".join(f"com.microsoft.{name}" for name in names.split())


def image(scale: int, channels: int = C) -> Array:
    return real(1, channels, SIDE * scale, SIDE)


def weights(*shape: int) -> TensorProto:
    return fixed(real(*shape) / 16)


def octets(*shape: int) -> Array:
    return whole(256, *shape, dtype=np.uint8)


def signed_weights(*shape: int) -> TensorProto:
    return fixed(whole(64, *shape, dtype=np.int8))


def bits(scale: int) -> Array:
    return whole(31, ROWS * scale, COLUMNS, dtype=np.uint32)


def quantized(*shape: int) -> list[Any]:
    return [octets(*shape), *SCALING]


SCALING = [0.05, np.uint8(128)]
SIGNED = [0.01, np.int8(0)]
PER_DIRECTION = [fixed(np.array([0.01], np.float32)), fixed(np.array([0], np.int8))]
PADDED: dict[str, Any] = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
HALVING: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}

# Elementwise.
add(
    "Abs Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity IsInf "
    "IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan "
    "Tanh ThresholdedRelu Dropout " + microsoft("Gelu FastGelu QuickGelu"),
    lambda n: [matrix(n)],
)
add("Bernoulli RandomNormalLike RandomUniformLike", lambda n: [matrix(n)], opset=21)
add("RandomNormal RandomUniform", lambda n: [], opset=21, shape=lambda n: [ROWS * n, COLUMNS])
add("Constant", lambda n: [], value=lambda n: fixed(matrix(n)))
add("Swish", lambda n: [matrix(n)], opset=24)
add("Expm1 Log1p", lambda n: [matrix(n)], opset=29)
add("SwiGLU GeGLU", lambda n: [matrix(n), matrix(n)], opset=29)
add("Acosh", lambda n: [matrix(n) + 1])
add(
    "Add Sub Mul Div Pow Min Max Sum Mean PRelu Equal Less LessOrEqual Greater GreaterOrEqual",
    lambda n: [matrix(n), matrix(n)],
)
add("Add Mul Div Mod Equal Less", lambda n: [whole(999, ROWS * n, COLUMNS), 1 + whole(9, COLUMNS)], "int64")
add("Add Mul Min Greater", lambda n: [whole(99, ROWS * n, COLUMNS, dtype=np.int32)] * 2, "int32")
add("Add Max Equal BitwiseAnd", lambda n: [matrix(n, octets)] * 2, "uint8")
add("Mod", lambda n: [matrix(n), matrix(n)], "float", fmod=1)
add("And Or Xor", lambda n: [matrix(n, truth), matrix(n, truth)])
add("Not", lambda n: [matrix(n, truth)])
add("BitwiseAnd BitwiseOr BitwiseXor", lambda n: [bits(n), bits(n)])
add("BitwiseNot", lambda n: [bits(n)])
add("BitShift", lambda n: [bits(n), bits(n)], direction="LEFT")
add("BitCast", lambda n: [matrix(n)], opset=26, to=TensorProto.INT32)
add("Cast", lambda n: [matrix(n)], to=TensorProto.INT64)
add("Cast", lambda n: [matrix(n) * 255], "to bytes", to=TensorProto.UINT8)
add("Cast", lambda n: [matrix(n, truth)], "of bools", to=TensorProto.FLOAT)
add("CastLike", lambda n: [matrix(n), np.float16(0)])
add("Clip", lambda n: [matrix(n), 0.2, 0.8])
add("Where", lambda n: [matrix(n, truth), matrix(n), matrix(n)])
add("Where", lambda n: [matrix(n, truth), *[whole(9, ROWS * n, COLUMNS)] * 2], "int64")
add(microsoft("BiasGelu"), lambda n: [matrix(n), weights(COLUMNS)])

# Reductions and norms.
add(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare",
    lambda n: [matrix(n) + 0.5, [1]],
)
add("ReduceSum ReduceMax", lambda n: [whole(99, ROWS * n, COLUMNS), [1]], "int64")
add("ArgMax ArgMin Hardmax Softmax LogSoftmax LpNormalization", lambda n: [matrix(n)], axis=1)
add("CumSum", lambda n: [matrix(n), 1])
add("CumProd", lambda n: [matrix(n) + 0.5, 1], opset=26)
add("LogCumSumExp", lambda n: [matrix(n), 1], opset=29)
add("LayerNormalization RMSNormalization", lambda n: [matrix(n), weights(COLUMNS)], opset=23)
add("SimplifiedLayerNormalization", lambda n: [matrix(n), weights(COLUMNS)])
add("BatchNormalization", lambda n: [image(n), *[fixed(unit(C))] * 4])
add("InstanceNormalization", lambda n: [image(n), weights(C), weights(C)])
add("GroupNormalization", lambda n: [image(n), weights(C), weights(C)], num_groups=4)
add("GlobalAveragePool GlobalMaxPool GlobalLpPool MeanVarianceNormalization", lambda n: [image(n)], opset=21)
add("LRN", lambda n: [image(n)], size=5)

# Movement and indexing.
add("Flatten Shape Size Transpose Trilu EyeLike Squeeze", lambda n: [matrix(n)])
add("Reshape", lambda n: [matrix(n), [-1, 16]])
add("Unsqueeze", lambda n: [matrix(n), [0]])
add("Concat", lambda n: [real(1, SIDE * n, SIDE, C)] * 9, "nine images", axis=3)
add("Expand", lambda n: [real(COLUMNS), [ROWS * n, COLUMNS]])
add("Tile", lambda n: [matrix(n), [1, 2]])
add("Concat", lambda n: [matrix(n), matrix(n)], axis=1)
add("Split", lambda n: [matrix(n)], outputs=2, axis=1, num_outputs=2)
add("Slice", lambda n: [matrix(n), [1, 1], [-1, -1]])
add("Pad", lambda n: [matrix(n), [1, 2, 3, 4]])
add("Pad", lambda n: [matrix(n), [1, 2, 3, 4]], "reflect", mode="reflect")
add("CenterCropPad", lambda n: [matrix(n), [ROWS * n + 4, COLUMNS - 4]])
add("DepthToSpace SpaceToDepth", lambda n: [image(n)], blocksize=2)
add("ConstantOfShape", lambda n: [np.array([ROWS * n, COLUMNS])])
add("Range", lambda n: [np.array(0), ROWS * COLUMNS * n, 1])
add("Gather", lambda n: [matrix(n), whole(ROWS * n, ROWS * n)])
add("GatherElements", lambda n: [matrix(n), whole(COLUMNS, ROWS * n, COLUMNS)], axis=1)
add("GatherND", lambda n: [matrix(n), whole(ROWS, ROWS * n, 1)])
add("ScatterElements", lambda n: [matrix(n), whole(COLUMNS, ROWS * n, COLUMNS), matrix(n)], axis=1)
add("Scatter", lambda n: [matrix(n), whole(COLUMNS, ROWS * n, COLUMNS), matrix(n)], opset=10, axis=1)
add("ScatterND", lambda n: [matrix(n), whole(ROWS, ROWS * n, 1), matrix(n)])
for kind in ["add", "min", "max"]:
    add("ScatterND", lambda n: [matrix(n), whole(ROWS, ROWS * n, 1), matrix(n)], kind, reduction=kind)
add("TensorScatter", lambda n: [real(1, 4, ROWS * n, 64), real(1, 4, 1, 64), np.array([7])], opset=24)
add("ReverseSequence", lambda n: [real(ROWS * n, 4, 64), whole(ROWS, 4)])
add("OneHot", lambda n: [whole(COLUMNS, ROWS * n), COLUMNS, np.array([0, 1], np.float32)])
add("Compress", lambda n: [matrix(n), truth(ROWS * n)], axis=0)
add("NonZero", lambda n: [matrix(n, truth)])
add("TopK", lambda n: [matrix(n).ravel(), [10]], "few", outputs=2)
add("TopK", lambda n: [real(10_000 * n), [10_000 * n]], "all", outputs=2)
add("Unique", lambda n: [whole(100, 100_000 * n)], "few")
add("Unique", lambda n: [real(10_000 * n)], "all")
add("NonMaxSuppression", lambda n: [boxes(8400 * n)[None], unit(1, 20, 8400 * n), [100], 0.5], "best")
add("NonMaxSuppression", lambda n: [boxes(8400 * n)[None], unit(1, 20, 8400 * n), [2**62], 0.5, 0.89], "all")
add("Multinomial", lambda n: [matrix(n)], opset=21, sample_size=16)

# Layers.
add("MatMul Gemm", lambda n: [matrix(n), weights(COLUMNS, COLUMNS)])
add("Einsum", lambda n: [real(4 * n, 64, 64), real(4 * n, 64, 64)], equation="bij,bkj->bik")
add("Det", lambda n: [real(ROWS * n, 8, 8)])
add("Conv ConvTranspose", lambda n: [image(n), weights(C, C, 3, 3)], **PADDED)
add("DeformConv", lambda n: [image(n), weights(C, C, 3, 3), image(n, 18)], **PADDED)
add("AveragePool MaxPool LpPool", lambda n: [image(n)], **PADDED)
add("AveragePool MaxPool", lambda n: [real(1, 16, 8 * n, 16, 16)], "volume", kernel_shape=[3] * 3, pads=[1] * 6)
add("MaxPool", lambda n: [image(n)], "indices", outputs=2, **HALVING)
add("MaxUnpool", lambda n: [image(n), np.arange(image(n).size).reshape(image(n).shape) * 4], **HALVING)
add("Col2Im", lambda n: [real(1, 8 * 9, SIDE * n * SIDE), [SIDE * n, SIDE], [3, 3]], pads=[1, 1, 1, 1])
for mode in ["nearest", "linear", "cubic"]:
    add("Resize", lambda n: [image(n), None, fixed(np.array([1, 1, 2, 2], np.float32))], mode, mode=mode)
add("Upsample", lambda n: [image(n), fixed(np.array([1, 1, 2, 2], np.float32))], opset=9)
add("AffineGrid", lambda n: [real(1, 2, 3), [1, 1, ROWS * n, COLUMNS]])
add("GridSample", lambda n: [image(n), unit(1, SIDE * n, SIDE, 2)])
add("RoiAlign", lambda n: [image(1), boxes(20 * n) / 16, whole(1, 20 * n)], opset=21, output_height=7, output_width=7)
add("Attention", lambda n: [real(n, 4, 128, 64)] * 3, opset=23)
add("CausalConvWithState", lambda n: [real(1, COLUMNS, ROWS * n), weights(COLUMNS, 1, 4)], outputs=2, opset=29)
add("GroupedMatMul", lambda n: [real(64 * n, 64), weights(4, 64, 64), whole(4, 64 * n, 2)], opset=29)
add(
    "LinearAttention",
    lambda n: [real(1, 100 * n, 128)] * 3,
    outputs=2,
    opset=29,
    q_num_heads=4,
    kv_num_heads=4,
    update_rule="linear",
)
add("RotaryEmbedding", lambda n: [real(1, 4, ROWS * n, 64), *[real(1, ROWS * n, 32)] * 2], opset=23)
add("RNN", lambda n: [real(100 * n, 1, 128), *[weights(1, 128, 128)] * 2], hidden_size=128)
add("GRU", lambda n: [real(100 * n, 1, 128), *[weights(1, 384, 128)] * 2], hidden_size=128)
add("LSTM", lambda n: [real(100 * n, 1, 128), *[weights(1, 512, 128)] * 2], hidden_size=128)

# Signals.
add("DFT", lambda n: [real(100 * n, 400, 1)], "frames")
add("DFT", lambda n: [real(1, {1: 1601, 10: 16001}[n], 1)], "prime")
add("STFT", lambda n: [real(1, 16_000 * n, 1), 160, fixed(unit(512))])
add("BlackmanWindow HammingWindow HannWindow", lambda n: [np.array(4096 * n)])
add("MelWeightMatrix", lambda n: [np.array(80), 512 * n, 16_000, 0.0, 8000.0])

# Quantized operators.
add("QuantizeLinear " + microsoft("QuantizeLinear"), lambda n: [matrix(n), *SCALING])
add("DequantizeLinear " + microsoft("DequantizeLinear"), lambda n: quantized(ROWS * n, COLUMNS))
add("DynamicQuantizeLinear", lambda n: [matrix(n)], outputs=3)
add("MatMulInteger", lambda n: [matrix(n, octets), signed_weights(COLUMNS, COLUMNS)])
add("ConvInteger", lambda n: [octets(1, C, SIDE * n, SIDE), fixed(octets(C, C, 3, 3))], **PADDED)
add("QLinearMatMul", lambda n: [*quantized(ROWS * n, COLUMNS), signed_weights(COLUMNS, COLUMNS), *SIGNED, *SCALING])
add(
    "QLinearConv", lambda n: [*quantized(1, C, SIDE * n, SIDE), signed_weights(C, C, 3, 3), *SIGNED, *SCALING], **PADDED
)
add(microsoft("QGemm"), lambda n: [*quantized(ROWS * n, COLUMNS), signed_weights(COLUMNS, COLUMNS), *SIGNED])
add(microsoft("QLinearAdd QLinearMul"), lambda n: [*quantized(ROWS * n, COLUMNS) * 2, *SCALING])
add(microsoft("QLinearLeakyRelu QLinearSigmoid"), lambda n: [*quantized(ROWS * n, COLUMNS), *SCALING])
add(microsoft("QLinearSoftmax"), lambda n: [*quantized(ROWS * n, COLUMNS), 1 / 256, np.uint8(0)], opset_=13)
add(
    microsoft("DynamicQuantizeLSTM"),
    lambda n: [real(100 * n, 1, 128), *[signed_weights(1, 128, 512)] * 2, *[None] * 5, *PER_DIRECTION * 2],
    hidden_size=128,
)
add(microsoft("QLinearConcat"), lambda n: [*SCALING, *quantized(ROWS * n, COLUMNS) * 2], axis=1)
add(microsoft("QLinearWhere"), lambda n: [matrix(n, truth), *quantized(ROWS * n, COLUMNS) * 2, *SCALING])
add(microsoft("QLinearAveragePool"), lambda n: [*quantized(1, C, SIDE * n, SIDE), *SCALING], **HALVING)
add(microsoft("QLinearGlobalAveragePool"), lambda n: [*quantized(1, C, SIDE * n, SIDE), *SCALING])
add(microsoft("DynamicQuantizeMatMul"), lambda n: [matrix(n), signed_weights(COLUMNS, COLUMNS), 0.01])
add(microsoft("MatMulIntegerToFloat"), lambda n: [matrix(n, octets), signed_weights(COLUMNS, COLUMNS), 0.05, 0.01])
add(
    microsoft("MatMulNBits"),
    lambda n: [matrix(n), fixed(octets(COLUMNS, 8, 16)), fixed(unit(COLUMNS * 8))],
    K=COLUMNS,
    N=COLUMNS,
    bits=4,
    block_size=32,
)
