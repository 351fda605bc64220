"""Models of TensorFlow's and MediaPipe's operators, with their right outputs from NumPy.

LiteRT's Python package has no kernels for TensorFlow's operators.
"""

import math
import struct
from collections.abc import Callable

import numpy as np
from flatbuffers import flexbuffers
from numpy.lib.stride_tricks import sliding_window_view
from tflite_cases import given, normal, real, rng, seed, weights, whole
from tflite_corner_cases import complex_numbers
from tflite_stablehlo_cases import body
from tflite_writer import Graph, Model, Tensor, feed, op

Case = tuple[list[Tensor], list[np.ndarray]]
CUSTOM_CASES: dict[str, Callable[[], Case]] = {}
FLOAT = 1  # In TensorFlow's list of types.


def custom_model(name: str) -> tuple[Model, list[np.ndarray]]:
    seed(name)
    results, expected = CUSTOM_CASES[name]()
    return Model(results), [np.asarray(array) for array in expected]


def case(build: Callable[[], Case]) -> Callable[[], Case]:
    CUSTOM_CASES[build.__name__] = build
    return build


def varint(number: int) -> bytes:
    number %= 2**64
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def attribute(name: str, value: object) -> bytes:
    match value:
        case str():
            content = field(2, value.encode())
        case list():
            content = field(1, field(3, b"".join(map(varint, value))))
        case float():
            content = varint(4 << 3 | 5) + struct.pack("<f", value)
        case int():
            content = varint((5 if isinstance(value, bool) else 6 if name.endswith("dtype") else 3) << 3) + varint(
                value
            )
    return field(5, field(1, name.encode()) + field(2, content))


class Text(str):
    """Bytes that FlexBuffers writes as a string."""

    __slots__ = ()

    def encode(self, *_: str) -> bytes:
        return str.encode(self, "latin-1")


def flex_options(kind: str, definition: bytes) -> bytes:
    return bytes(flexbuffers.Dumps([kind, Text(definition.decode("latin-1"))]))


def flex(kind: str, *inputs: object, out: object = None, **attributes: object) -> Tensor:
    definition = field(2, kind.encode()) + b"".join(attribute(*pair) for pair in attributes.items())
    return op(f"Flex{kind}", *inputs, out=out, custom=flex_options(kind, definition))


def like_numpy(kind: str, function: Callable, draw: Callable[[], list], name: str = "", **attributes: object) -> None:
    """`function` takes the operator's inputs, of which those that are not tensors become constants."""

    def build() -> Case:
        inputs = draw()
        expected = np.asarray(function(*[each.data if isinstance(each, Tensor) else each for each in inputs]))
        expected = expected.astype({"f": np.float32, "c": np.complex64}.get(expected.dtype.kind, expected.dtype))
        return [flex(kind, *inputs, out=expected.dtype.name, **attributes)], [expected]

    CUSTOM_CASES[f"{kind} {name}".strip()] = build


def fractions() -> list[Tensor]:
    return [feed(rng.uniform(-0.9, 0.9, 12).astype(np.float32))]


for kind, function in {
    **{name: getattr(np, "arc" + name[1:]) for name in ["Acos", "Asin", "Asinh", "Atan", "Atanh"]},
    **{name: getattr(np, name.lower()) for name in ["Cosh", "Sinh", "Tan", "Expm1", "Log1p", "Reciprocal", "Rint"]},
    "Erf": np.vectorize(math.erf),
    "Softplus": lambda x: np.log1p(np.exp(x)),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Selu": lambda x: 1.05070098 * np.where(x > 0, x, 1.67326324 * np.expm1(x)),
    "Softmax": lambda x: np.exp(x) / np.exp(x).sum(),
    "LeakyRelu": lambda x: np.maximum(x, 0.2 * x),
    "OnesLike": np.ones_like,
    "Size": lambda x: np.int32(x.size),
}.items():
    like_numpy(kind, function, fractions)
for kind in ["IsNan", "IsInf", "IsFinite"]:
    like_numpy(kind, getattr(np, kind.lower()), lambda: [given([1, np.nan, np.inf, -np.inf], "float32")])
for kind, function in {"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "TruncateMod": np.fmod}.items():
    like_numpy(kind, function, lambda: [whole(9), whole(9, low=1)])

like_numpy("LeftShift", lambda x, bits: x << np.clip(bits, 0, 31), lambda: [whole(4), given([-1, 0, 3, 40])])
like_numpy("DivNoNan", lambda x, _: x * [0.5, 0], lambda: [real(3, 2), [2.0, 0.0]])
like_numpy("ClipByValue", np.clip, lambda: [real(3, 4), -1.0, 0.5])
like_numpy("Cumprod", lambda x, _: np.cumprod(x[:, ::-1], 1)[:, ::-1], lambda: [real(2, 4), 1], reverse=True)
like_numpy("ConcatV2", lambda a, b, axis: np.concatenate([a, b], axis), lambda: [real(2, 3), real(2, 1), -1])
like_numpy("GatherV2", np.take, lambda: [real(2, 5), whole(3, low=0, high=5), 1])
like_numpy("Einsum", lambda a, b: a @ b.T, lambda: [real(2, 5), real(3, 5)], equation="ij,kj->ik")
like_numpy("BatchMatMulV2", lambda a, b: a.mT @ b, lambda: [real(2, 5, 3), real(5, 4)], adj_x=True, adj_y=False)
like_numpy("Roll", np.roll, lambda: [real(4, 5), [-1, 7], [0, -1]])
like_numpy("Roll", np.roll, lambda: [real(4, 5), given(-7), 1], "by an input")
like_numpy("MatrixBandPart", lambda x, *_: np.triu(x, -1), lambda: [real(2, 4, 5), 1, -1])
like_numpy("MatrixDeterminant", np.linalg.det, lambda: [real(2, 3, 3)])
like_numpy(
    "MatrixInverse",
    lambda x: np.linalg.inv(x.mT),
    lambda: [feed(normal(2, 3, 3) + np.eye(3, dtype="f") * 5)],
    adjoint=True,
)
like_numpy("EnsureShape", np.copy, fractions)
like_numpy("UnsortedSegmentMax", lambda x, *_: [x[1], np.maximum(x[0], x[2])], lambda: [real(3, 4), [1, 0, 1], 2])
like_numpy(
    "FusedBatchNormV3",
    lambda x, scale, offset, mean, variance: (x - mean) / np.sqrt(np.add(variance, 0.5)) * scale + offset,
    lambda: [real(1, 2, 3, 2), weights(2), weights(2), weights(2), [0.25, 2.0]],
    epsilon=0.5,
    is_training=False,
)
like_numpy("ResizeNearestNeighbor", lambda x, _: x.repeat(2, 1), lambda: [real(1, 2, 3, 2), [4, 3]])
like_numpy(
    "ResizeBilinear",
    lambda x, _: np.linspace(x[:, 0], x[:, 1], 4, axis=1),
    lambda: [real(1, 2, 3, 2), [4, 3]],
    align_corners=True,
)
like_numpy("SpaceToDepth", lambda x: x.reshape(1, 2, 1, 12), lambda: [real(1, 4, 2, 3)], block_size=2)
like_numpy("Transpose", np.transpose, lambda: [real(2, 1, 2, 3, 1, 2, 2), [6, 0, 3, 2, 1, 5, 4]])
like_numpy("Sum", lambda x, _: x.sum(1, keepdims=True), lambda: [real(2, 3, 4), [1]], keep_dims=True)
like_numpy("MirrorPad", lambda x, pads: np.pad(x, pads, "symmetric"), lambda: [real(4), [[1, 2]]], mode="SYMMETRIC")
like_numpy("BiasAdd", lambda x, b: x + b[:, None], lambda: [real(2, 3, 3), real(3)], data_format="NCHW")
like_numpy(
    "StridedSlice",
    lambda x, *_: x[..., None, 1, :3:2],
    lambda: [real(2, 3, 4), [0, 0, 1, 2], [0, 0, 2, 3], [1, 1, 1, 2]],
    ellipsis_mask=1,
    new_axis_mask=2,
    shrink_axis_mask=4,
    begin_mask=8,
)


def scattered(combine: Callable) -> Callable:
    def function(x: np.ndarray, places: list, updates: np.ndarray) -> np.ndarray:
        x = x.copy()
        for (place,), update in zip(places, updates, strict=True):
            x[place] = combine(x[place], update)
        return x

    return function


for kind, combine in {"Update": lambda _, new: new, "Add": np.add, "Sub": np.subtract, "Max": np.maximum}.items():
    like_numpy(f"TensorScatter{kind}", scattered(combine), lambda: [real(4, 3), [[2], [0], [2]], real(3, 3)])

for kind, function in {"AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "RealDiv": np.divide}.items():
    like_numpy(kind, function, lambda: [complex_numbers(2, 3), complex_numbers(3)], "of complex numbers")
for kind, function in {
    **{"Conj": np.conj, "Angle": np.angle, "ComplexAbs": np.abs},
    **{"FFT": np.fft.fft, "IFFT": np.fft.ifft, "FFT2D": np.fft.fft2, "IFFT3D": np.fft.ifftn},
}.items():
    like_numpy(kind, function, lambda: [complex_numbers(2, 3, 6)])
like_numpy("Complex", lambda a, b: a + 1j * b, lambda: [real(2, 3), real(3)])
like_numpy("RFFT", lambda x, _: np.fft.rfft(x, 8), lambda: [real(2, 6), [8]])
like_numpy("IRFFT", lambda x, _: np.fft.irfft(x, 8), lambda: [complex_numbers(2, 5), [8]])
like_numpy("IRFFT2D", np.fft.irfft2, lambda: [complex_numbers(2, 4, 4), [4, 7]])


def windows(x: np.ndarray, sizes: list, strides: list, pads: list, filler: float) -> np.ndarray:
    """[batch, positions..., channels, cells...]"""
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=filler)
    view = sliding_window_view(padded, sizes, tuple(range(1, x.ndim - 1)))
    return view[:, *(slice(None, None, stride) for stride in strides)]


for kind, reduction in {"MaxPool3D": np.nanmax, "AvgPool3D": np.nanmean}.items():
    for padding, pads in {"VALID": [(0, 0)] * 3, "SAME": [(0, 1), (1, 1), (0, 0)]}.items():
        like_numpy(
            kind,
            lambda x, pads=pads, f=reduction: f(windows(x, [2, 3, 2], [2, 1, 2], pads, np.nan), (5, 6, 7)),
            lambda: [real(2, 5, 4, 6, 3)],
            padding,
            ksize=[1, 2, 3, 2, 1],
            strides=[1, 2, 1, 2, 1],
            padding=padding,
            data_format="NDHWC",
        )
like_numpy(
    "Conv2D",
    lambda x, w: np.einsum("nyxcij,ijco->nyxo", windows(x, [2, 3], [2, 1], [(1, 0), (2, 1)], 0), w),
    lambda: [real(1, 5, 4, 3), weights(2, 3, 3, 4)],
    strides=[1, 2, 1, 1],
    padding="EXPLICIT",
    explicit_paddings=[0, 0, 1, 0, 2, 1, 0, 0],
)
like_numpy(
    "DepthwiseConv2dNative",
    lambda x, w: np.einsum("nyxcij,ijcm->nyxcm", windows(x, [2, 3], [1, 1], [(0, 0)] * 2, 0), w).reshape(1, 4, 2, 6),
    lambda: [real(1, 5, 4, 3), weights(2, 3, 3, 2)],
    strides=[1, 1, 1, 1],
    padding="VALID",
)
like_numpy(
    "Conv2DBackpropInput",
    lambda sizes, w, x: np.einsum("nyxc,ijoc->nyixjo", x, w).reshape(sizes),
    lambda: [[1, 6, 6, 4], weights(2, 3, 4, 5), real(1, 3, 2, 5)],
    strides=[1, 2, 3, 1],
    padding="VALID",
)
like_numpy(
    "ExtractImagePatches",
    lambda x: np.moveaxis(windows(x, [3, 3], [2, 1], [(0, 1), (1, 1)], 0)[..., ::2], 3, 5).reshape(2, 3, 4, 18),
    lambda: [real(2, 6, 4, 3)],
    ksizes=[1, 3, 2, 1],
    strides=[1, 2, 1, 1],
    rates=[1, 1, 2, 1],
    padding="SAME",
)


@case
def crops_of_a_plane() -> Case:
    """Bilinear interpolation gives a plane back exactly."""
    image, row, column = np.indices((2, 5, 9), np.float32)
    boxes = np.float32([[0.1, 0.2, 0.9, 0.7], [0.8, -0.2, 0.2, 0.7]])
    pixels = feed((100 * image + 10 * row + column)[..., None])
    crops = flex("CropAndResize", pixels, feed(boxes), [1, 0], [3, 4], method="bilinear", extrapolation_value=-1.0)
    rows = np.linspace(boxes[:, 0], boxes[:, 2], 3, axis=1)[:, :, None] * 4
    columns = np.linspace(boxes[:, 1], boxes[:, 3], 4, axis=1)[:, None] * 8
    plane = np.reshape([100, 0], (2, 1, 1)) + 10 * rows + columns
    return [crops], [np.float32(np.where(columns < 0, -1, plane))[..., None]]


@case
def indices_without_an_axis_for_parts() -> Case:
    """StableHLO allows them, but LiteRT reads past the end of their shape."""
    x, rows, updates = real(5, 3), given([[4, 1], [0, 2]]), real(2, 2, 3)
    axes = {"offsetDims": [2], "collapsedSliceDims": [0], "startIndexMap": [0], "indexVectorDim": 2}
    found = op("STABLEHLO_GATHER", x, rows, sliceSizes=[1, 2], **axes)
    axes = {"updateWindowDims": [2], "insertedWindowDims": [0], "scatterDimsToOperandDims": [0], "indexVectorDim": 2}
    written = op("STABLEHLO_SCATTER", x, rows, updates, updateComputationSubgraphIndex=body(None), **axes)
    expected = x.data.copy()
    expected[rows.data] = updates.data
    return [found, written], [x.data[rows.data, :2], expected]


def new_list(kind: str, item: list | int, length: object) -> Tensor:
    return flex(kind, item, length, out="variant", element_dtype=FLOAT)


def stack(items: Tensor, item: list | int = -1) -> Tensor:
    return flex("TensorListStack", items, item, out="float32", element_dtype=FLOAT)


def running_sums(item: list | int, appends: bool = False) -> Case:
    """A loop as Keras writes it, which reads one list and fills another."""
    x = real(5, 2, 3)
    state = [Tensor("int32"), Tensor("variant"), Tensor(), Tensor("variant")]
    step, results, total, source = state
    after = op("ADD", total, flex("TensorListGetItem", source, step, -1, out="float32"))
    filled = flex("TensorListPushBack", results, after) if appends else flex("TensorListSetItem", results, step, after)
    each_step = Graph([op("ADD", step, 1), filled, after, source], state)
    condition = Graph([op("LESS", step, 5, out="bool")], state)
    start = new_list("EmptyTensorList", item, -1) if appends else new_list("TensorListReserve", item, 5)
    inputs = [0, start, np.zeros((2, 3), np.float32), flex("TensorListFromTensor", x, -1, out="variant")]
    ends = op(
        "WHILE", *inputs, out=[each.type for each in state], condSubgraphIndex=condition, bodySubgraphIndex=each_step
    )
    return [stack(ends[1])], [x.data.cumsum(0)]


CUSTOM_CASES["list of known items"] = lambda: running_sums([2, 3])
CUSTOM_CASES["list with a free batch"] = lambda: running_sums([-1, 3])
CUSTOM_CASES["list of unknown rank"] = lambda: running_sums(-1)
CUSTOM_CASES["list that is appended to"] = lambda: running_sums(-1, appends=True)


@case
def items_that_were_never_written() -> Case:
    x = real(3)
    blank = new_list("TensorListReserve", -1, 2)
    longer = flex("TensorListSetItem", blank, 3, x, resize_if_index_out_of_bounds=True)
    results = [stack(blank, [4]), stack(longer), stack(flex("TensorListResize", longer, 2))]
    return results, [
        np.zeros((2, 4), np.float32),
        np.float32([[0], [0], [0], [1]]) * x.data,
        np.zeros((2, 3), np.float32),
    ]


@case
def parts_of_a_list() -> Case:
    x = real(3, 2, 4)
    items = flex("TensorListScatterV2", x, [2, 0, 1], -1, -1, out="variant")
    shorter, last = flex("TensorListPopBack", items, -1, out=["variant", "float32"])
    joined, sizes = flex("TensorListConcatV2", items, -1, np.int64([]), out=["float32", "int64"])
    picked = flex("TensorListGather", items, [1, 1], -1, out="float32")
    results = [flex("TensorListLength", shorter, out="int32"), last, joined, sizes, picked]
    return results, [np.int32(2), x.data[0], x.data[[1, 2, 0]].reshape(6, 4), np.int64([2] * 3), x.data[[2, 2]]]


@case
def items_scattered_into_a_list() -> Case:
    x, items = real(3, 2), real(2, 2)
    longer = flex(
        "TensorListScatterIntoExistingList", flex("TensorListFromTensor", x, -1, out="variant"), items, [3, 0]
    )
    return [stack(longer)], [np.stack([items.data[1], *x.data[1:], items.data[0]])]


@case
def transposed_convolution_with_a_bias() -> Case:
    x, kernel, bias = real(1, 3, 2, 5), weights(4, 2, 3, 5), weights(4)
    result = op("Convolution2DTransposeBias", x, kernel, bias, custom=struct.pack("<3i", 2, 3, 2))
    return [result], [np.einsum("nyxc,oijc->nyixjo", x.data, kernel.data).reshape(1, 6, 6, 4) + bias.data]


@case
def list_through_a_branch() -> Case:
    x = real(2)
    pair = [Tensor("variant"), Tensor()]
    branches = {
        "thenSubgraphIndex": Graph([flex("TensorListSetItem", pair[0], 1, pair[1])], pair),
        "elseSubgraphIndex": Graph([pair[0]], pair),
    }
    chosen = op("IF", given([True], "bool"), new_list("TensorListReserve", -1, 2), x, out="variant", **branches)
    return [stack(chosen)], [np.float32([[0], [1]]) * x.data]


def pool_options(same: bool, size: tuple[int, int], stride: tuple[int, int]) -> bytes:
    return struct.pack("<10i", 1 if same else 2, *stride[::-1], *size[::-1], *[0] * 5)


@case
def pool_with_positions() -> Case:
    x = feed(np.round(normal(2, 5, 7, 3)))
    results = op("MaxPoolingWithArgmax2D", x, out=["float32"] * 2, custom=pool_options(True, (3, 2), (2, 3)))
    cells = windows(x.data, [3, 2], [2, 3], [(1, 1), (0, 1)], -np.inf).reshape(2, 3, 3, 3, 6)
    return results, [cells.max(4), np.float32(cells.argmax(4) + 0.1)]


@case
def pool_and_unpool() -> Case:
    x, options = real(2, 4, 6, 3), pool_options(False, (2, 3), (2, 3))
    largest, positions = op("MaxPoolingWithArgmax2D", x, out=["float32"] * 2, custom=options)
    cells = x.data.reshape(2, 2, 2, 2, 3, 3)
    kept = np.where(cells == cells.max((2, 4), keepdims=True), cells, 0)
    return [op("MaxUnpooling2D", largest, positions, custom=options)], [kept.reshape(x.shape)]
