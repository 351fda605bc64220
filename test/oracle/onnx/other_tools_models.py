"""Small models of the kinds that optimisers, quantizers and older converters save."""

import itertools
from collections.abc import Iterator

import ml_dtypes
import numpy as np
from onnx import ModelProto, NodeProto, TensorProto
from onnx_models import info, ints, model, node, normal

IMAGE = normal(2, 3, 6, 5)
BYTES = np.random.default_rng(0).integers(0, 256, (2, 6, 5, 3), np.uint8)
CONSTANTS = {
    "w": normal(3, 3, 1, 1),
    "b": normal(3),
    "m": normal(4, 5),
    "grid": normal(2, 4, 4, 2),
    "one": np.int64(1),
    "axis": np.int32(-2),
    "starts": ints(1, -4),
    "ends": ints(2, 9),
    "axes": ints(1, 3),
    "pads": ints([0, 0, 1, 2, 0, 1, 0, 0]),
    "step": np.float32(0.125),
    "zero": np.uint8(120),
    "filters": BYTES[0, :4, :3, :, None],
    "wide": np.float32(32),
}


def ms(op: str, inputs: str = "x", outputs: str = "y", **attributes: object) -> NodeProto:
    return node(f"com.microsoft.{op}", inputs, outputs, **attributes)


CONV_ACTIVATIONS = {
    "Relu": None,
    "Tanh": None,
    "Sigmoid": None,
    "LeakyRelu": [0.3],
    "Clip": [-0.5, 1.0],
    "HardSigmoid": [0.3, 0.4],
}
GEMM_ACTIVATIONS = {
    "Softsign": {},
    "Elu": {"activation_alpha": 0.5},
    "ThresholdedRelu": {"activation_alpha": 0.5},
    "Selu": {"activation_alpha": 1.5, "activation_gamma": 2.0},
    "ScaledTanh": {"activation_alpha": 1.5, "activation_beta": 0.5},
    "ParametricSoftplus": {"activation_alpha": 1.5, "activation_beta": 0.5},
}
# A node and its input. They are in opset 8, which has the withdrawn operators.
NODES = [
    *(
        (ms("FusedConv", "x w b", activation=name, activation_params=given), IMAGE)
        for name, given in CONV_ACTIVATIONS.items()
    ),
    (ms("FusedConv", "x w b x", activation="Relu"), IMAGE),
    *(
        (ms("FusedGemm", "x m", transB=1, activation=name, **given), IMAGE[0, 0])
        for name, given in GEMM_ACTIVATIONS.items()
    ),
    (ms("FusedMatMul", "x m", transB=1, alpha=0.5), IMAGE),
    (ms("FusedMatMul", "x x", transA=1, transBatchA=1, transBatchB=1), IMAGE),
    (ms("GridSample", "x grid"), IMAGE),
    (ms("GridSample", "x grid", mode="nearest", padding_mode="border", align_corners=1), IMAGE),
    (ms("Trilu", "x one", upper=0), IMAGE),
    (ms("Inverse"), normal(2, 3, 5, 5)),
    (ms("Inverse"), np.array([[0, 2], [4, 0]], np.float64)),
    (ms("ExpandDims", "x axis"), IMAGE),
    (ms("Pad", "x pads"), IMAGE),
    (ms("GatherND", "x axes"), normal(2, 4, 3)),
    (ms("Range", "one x"), np.array(5)),
    (ms("Unique", "x", "y index count"), np.array([3, 1, 3, 2, 1], np.float32)),
    (ms("NhwcMaxPool", kernel_shape=[2, 3], strides=[2, 1]), BYTES),
    (ms("QLinearConv", "x step zero filters step zero wide zero", channels_last=1), BYTES),
    (node("Affine", "x", alpha=2.0, beta=-1.0), IMAGE),
    (node("Scale", "x", scale=3.0), IMAGE),
    (node("ImageScaler", "x", scale=0.5, bias=[1.0, 2.0, 3.0]), IMAGE),
    (node("ScaledTanh", "x", alpha=2.0, beta=0.5), IMAGE),
    (node("ParametricSoftplus", "x", alpha=2.0, beta=0.5), IMAGE),
    (node("Crop", "x", border=[1, 2, 1, 0]), IMAGE),
    (node("Crop", "x", border=[1, 2, 0, 0], scale=[3, 2]), IMAGE),
    (node("DynamicSlice", "x starts ends axes"), IMAGE),
    (node("MeanVarianceNormalization", "x", across_channels=1, normalize_variance=1), IMAGE),
    (node("MeanVarianceNormalization", "x", across_channels=0, normalize_variance=0), IMAGE),
]
SMALL_TYPES = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn", "int2", "uint2"]


def model_of(step: NodeProto, x: np.ndarray) -> ModelProto:
    constants = {name: CONSTANTS[name] for name in step.input if name != "x"}
    return model([step], {"x": x}, " ".join(step.output), constants, opset=8)


def every_value(name: str) -> np.ndarray:
    """Each pattern of bits of a small type, and one more so that the last byte is not full."""
    dtype = getattr(ml_dtypes, name)
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    return (np.arange(2**bits + 1) % 2**bits).astype(np.uint8).view(dtype)


def rounding_model(name: str, x: np.ndarray, saturate: int = 1) -> ModelProto:
    nodes = [node("QuantizeLinear", "x step zero", "q", saturate=saturate), node("DequantizeLinear", "q step zero")]
    return model(nodes, {"x": x}, "y", {"step": np.float32(0.5), "zero": every_value(name)[0]}, opset=25)


def reading_model(name: str, raw: bool) -> ModelProto:
    stored = model([node("Cast", "w", to=TensorProto.FLOAT)], {}, "y", {"w": every_value(name)}, opset=25)
    if not raw:
        stored.graph.initializer[0].int32_data.extend(stored.graph.initializer[0].raw_data)
        stored.graph.initializer[0].ClearField("raw_data")
    return stored


def two_bit_product(x: np.ndarray, zero_points: bool) -> ModelProto:
    random = np.random.default_rng(0)
    constants = {"w": random.integers(0, 256, (5, 3, 4), np.uint8), "scales": normal(15)}
    constants |= {"zeros": random.integers(0, 256, 5, np.uint8)} if zero_points else {}
    product = ms("MatMulNBits", " ".join(["x", *constants]), K=48, N=5, bits=2, block_size=16)
    return model([product], {"x": x}, "y", constants)


def scaled_convolution(dtype: type, scales: object) -> ModelProto:
    scale = np.array(scales, np.float32)
    weights = np.array([0, 127, 128, 255, 9, 77, 200, 1, 130], np.uint8).view(dtype).reshape(3, 3, 1, 1)
    constants = {
        "w": weights,
        "scale": scale,
        "zero": np.full(scale.shape, 3, dtype),
        "b": np.array([9, -70, 31], np.int32),
    }
    nodes = [
        node("DequantizeLinear", "w scale zero", "filters", axis=0),
        node("DequantizeLinear", "b scale", "bias", axis=0),
        node("Conv", "x filters bias"),
    ]
    return model(nodes, {"x": IMAGE}, "y", constants)


def field(number: int, content: bytes) -> bytes:
    size = len(content)
    return bytes([number << 3 | 2, size & 127 | 128, size >> 7]) + content


def file_in_pieces() -> bytes:
    """Adds a constant to an input [2, 3]. Its graph, a tensor, a list and a shape each come in several fields."""
    weights = normal(6)
    single = bytes([4 << 3 | 5]) + weights[2].tobytes()
    first = TensorProto(data_type=TensorProto.FLOAT, dims=[2], float_data=weights[:2]).SerializeToString()
    second = single + TensorProto(dims=[3], float_data=weights[3:]).SerializeToString()
    value = field(1, b"value") + bytes([160, 1, 4]) + field(5, first) + field(5, second)
    constant = node("Constant", "", "w").SerializeToString() + field(5, value)
    rows_and_columns = info("x", shape=[2]).SerializeToString() + info("x", shape=[3]).SerializeToString()
    start = field(7, field(1, constant) + field(11, rows_and_columns))
    return start + model([node("Add", "x w")], {}).SerializeToString()


def fuzzing_seeds() -> Iterator[tuple[str, ModelProto]]:
    for index, (step, x) in enumerate(NODES):
        yield f"{step.op_type}_{index}", model_of(step, x)
    for name in SMALL_TYPES:
        yield f"round_{name}", rounding_model(name, IMAGE)
    for name, raw in itertools.product([*SMALL_TYPES, "float8_e8m0fnu"], [True, False]):
        yield f"read_{name}_{raw}", reading_model(name, raw)
    yield "two_bits", two_bit_product(normal(2, 48), True)
    yield "odd_scales", scaled_convolution(np.uint8, [0.02, 0, -0.03])
    layer = node("LSTM", "x w r", hidden_size=2, activations=["Sigmoid", "Softsign", "ThresholdedRelu"])
    yield "softsign", model([layer], {"x": normal(3, 1, 2)}, "y", {"w": normal(1, 8, 2), "r": normal(1, 8, 2)})
