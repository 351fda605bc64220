"""ONNX Runtime's fused norms, and its products and tables of few bits, in each form that it runs."""

from collections.abc import Callable

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import call, model, node, normal, run_onnxruntime


def random_bytes(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, *shape]).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("skip", [(2, 3, 8), (1, 3, 8), (3, 8)])
@pytest.mark.parametrize("optional", ["", "shift", "bias", "shift bias"])
def test_skip_layer_normalization(check: Callable, skip: tuple[int, ...], optional: str) -> None:
    operands = {"x": normal(2, 3, 8), "skip": normal(*skip, seed=1), "scale": normal(8)}
    operands |= {name: normal(8, seed=len(name)) if name in optional else None for name in ("shift", "bias")}
    check(*call("com.microsoft.SkipLayerNormalization", operands, "y mean inverse sum", "scale shift bias"))


@pytest.mark.parametrize(("dtype", "atol"), [(np.float32, 1e-5), (np.float16, 5e-3)])
@pytest.mark.parametrize("shape", [(2, 3, 8), (5, 8)])
def test_skip_rms_normalization(check: Callable, dtype: type, atol: float, shape: tuple[int, ...]) -> None:
    operands = {"x": normal(*shape), "skip": normal(*shape, seed=1), "scale": normal(8), "bias": normal(8, seed=1)}
    operands = {name: value.astype(dtype) for name, value in operands.items()}
    check(
        *call("com.microsoft.SkipSimplifiedLayerNormalization", operands, "y mean inverse sum", epsilon=0.1), atol=atol
    )


IDS = np.array([[4, 1, 0], [2, 8, 8]], np.int32)
MASK = np.array([[1, 1, 0], [1, 1, 1]], np.int32)


@pytest.mark.parametrize(
    ("segments", "mask", "positions"), [(True, MASK, None), (False, None, IDS % 5), (True, MASK, IDS[:1] % 5)]
)
def test_embed_layer_normalization(
    check: Callable, segments: bool, mask: np.ndarray | None, positions: np.ndarray | None
) -> None:
    operands = {
        "ids": IDS,
        "segment_ids": IDS % 2 if segments else None,
        "words": normal(9, 8),
        "places": normal(5, 8),
        "segments": normal(2, 8) if segments else None,
        "scale": normal(8),
        "shift": normal(8, seed=1),
        "mask": mask,
        "positions": positions,
    }
    constants = "words places segments scale shift"
    check(*call("com.microsoft.EmbedLayerNormalization", operands, "y lengths sum", constants, epsilon=1e-3))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_embed_layer_normalization(check: Callable, dtype: type) -> None:
    shapes = {"words": (9, 8), "places": (5, 8), "segments": (2, 8), "scale": (8,), "shift": (8,)}
    weights = {name: random_bytes(*shape, seed=len(name)).view(dtype) for name, shape in shapes.items()}
    scales = {f"{name}_scale": np.array(0.01 * (i + 1), np.float32) for i, name in enumerate(shapes)}
    zeros = {f"{name}_zero": np.array(20 * i, dtype) for i, name in enumerate(shapes)}
    operands = {"ids": IDS, "segment_ids": IDS % 2} | weights | {"mask": MASK} | scales | zeros
    constants = " ".join(weights | scales | zeros)
    check(*call("com.microsoft.QEmbedLayerNormalization", operands, "y lengths", constants, epsilon=1e-3), atol=1e-4)


def nibbles(rows: np.ndarray) -> np.ndarray:
    return np.stack([rows % 16, rows // 16], -1).reshape(len(rows), -1)


def n_bits_operands(bits: int, depth: int, zeros: str, columns: int = 40) -> dict[str, np.ndarray | None]:
    blocks = -(-depth // 16)
    zero_points = {
        "": None,
        "packed": random_bytes(columns, -(-blocks * bits // 8)),
        "float": np.abs(normal(columns, blocks, seed=1)) * 2,
    }
    return {
        "a": normal(2, 3, depth),
        "b": random_bytes(columns, blocks, 2 * bits),
        "scales": normal(columns, blocks) / 2**bits,
        "zeros": zero_points[zeros],
        "groups": None,
        "bias": normal(columns),
    }


def n_bits(operands: dict[str, np.ndarray | None], bits: int, constants: str) -> tuple:
    sizes = {"K": operands["a"].shape[-1], "N": len(operands["bias"]), "bits": bits, "block_size": 16}
    return call("com.microsoft.MatMulNBits", operands, "y", constants, **sizes)


@pytest.mark.parametrize(("bits", "zeros"), [(2, "packed"), (4, ""), (4, "packed"), (4, "float"), (8, "packed")])
@pytest.mark.parametrize("constants", ["", "b bias"])
def test_n_bits_weights_may_be_inputs(check: Callable, bits: int, zeros: str, constants: str) -> None:
    check(*n_bits(n_bits_operands(bits, 41, zeros), bits, constants), atol=1e-4)


@pytest.mark.parametrize("zeros", ["", "packed", "float"])
@pytest.mark.parametrize("order", ["in order", "shuffled", "uneven", "an input"])
def test_n_bits_groups_may_be_listed(check: Callable, zeros: str, order: str) -> None:
    groups = np.arange(64, dtype=np.int32) // (20 if order == "uneven" else 16)
    if order != "in order":
        np.random.default_rng(0).shuffle(groups)
    constants = "b scales zeros bias" + ("" if order == "an input" else " groups")
    operands = n_bits_operands(4, 64, zeros) | {"groups": groups}
    # Beside listed groups ONNX Runtime ignores packed zero points, so it is given them as floats.
    plain = {"zeros": nibbles(operands["zeros"]).astype(np.float32)} if zeros == "packed" else {}
    check(*n_bits(operands, 4, constants), run_onnxruntime(*n_bits(operands | plain, 4, constants)), atol=1e-4)


def test_listed_groups_need_not_fill_their_blocks(check: Callable) -> None:
    groups = np.random.default_rng(0).permutation(np.arange(41, dtype=np.int32) // 16)
    operands = n_bits_operands(4, 41, "") | {"groups": groups}
    levels = nibbles(operands["b"])[:, :41]
    expected = operands["a"] @ ((levels - np.float32(8)) * operands["scales"][:, groups]).T + operands["bias"]
    check(*n_bits(operands, 4, "b scales groups bias"), [expected], atol=1e-4)


def test_a_product_of_a_cut_table_and_n_bits_weights_is_folded(check: Callable, kernels: Callable) -> None:
    """Models with relative positions have such a product for each length."""
    nodes = [
        node("Shape", "x", "length", end=1),
        node("Slice", "table start length", "a"),
        node("com.microsoft.MatMulNBits", "a b scales", "places", K=128, N=40, bits=4, block_size=16),
        node("Add", "x places"),
    ]
    constants = {"table": normal(50, 128), "start": np.array([0])}
    constants |= {"b": random_bytes(40, 8, 8), "scales": normal(40, 8) / 16}
    inputs = {"x": normal(33, 40)}
    source = model(nodes, inputs, "y", constants)
    source.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "length"
    check(source, inputs, atol=1e-4)
    assert kernels(source, inputs) == ["elementwise Add"]


def test_empty_n_bits_weights_leave_only_the_bias(check: Callable) -> None:
    check(*n_bits(n_bits_operands(4, 32, "") | {"b": random_bytes(0, 2, 8)}, 4, "b scales bias"))


@pytest.mark.parametrize("code_book", [0, 1])
@pytest.mark.parametrize(("depth", "columns"), [(64, 6), (21, 5)])
def test_bnb4(check: Callable, code_book: int, depth: int, columns: int) -> None:
    count = depth * columns
    operands = {"a": normal(2, depth), "b": random_bytes(-(-count // 2)), "absmax": np.abs(normal(-(-count // 16)))}
    sizes = {"K": depth, "N": columns, "block_size": 16}
    check(*call("com.microsoft.MatMulBnb4", operands, "y", "b absmax", quant_type=code_book, **sizes), atol=2e-6)


GATHER = "com.microsoft.GatherBlockQuantized"
ROWS = np.array([[3, -1, 0], [7, -9, 3]])  # Two are out of range, and give zeros.


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", [False, True])
def test_gather_from_packed_bytes(check: Callable, bits: int, zeros: bool) -> None:
    operands = {"data": random_bytes(5, 40 * bits // 8), "rows": ROWS, "scales": normal(5, 3)}
    operands["zeros"] = random_bytes(5, -(-3 * bits // 8)) if zeros else None
    check(*call(GATHER, operands, "y", "data scales zeros", bits=bits, block_size=16))


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 2), (0, 1), (1, 1), (2, 0), (-2, -1)])
def test_gather_from_nibbles(check: Callable, dtype: type, gather_axis: int, quantize_axis: int) -> None:
    grid = [17, 20, 18]
    data = (random_bytes(*grid) % 16).view(dtype)
    grid[quantize_axis] = 2
    operands = {"data": data, "rows": ROWS.astype(np.int32) * 2 + 10, "scales": normal(*grid).astype(np.float16)}
    operands["zeros"] = (random_bytes(*grid) % 16).view(dtype) if gather_axis else None
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    check(*call(GATHER, operands, "y", "data scales zeros", block_size=16, **axes), rtol=1e-3)


def test_a_table_with_an_odd_number_of_blocks_stays_on_the_cpu_backend(check: Callable, kernels: Callable) -> None:
    data, zeros = ((random_bytes(30_000, width) % 16).view(ml_dtypes.uint4) for width in (48, 3))
    operands = {"data": data, "rows": ROWS, "scales": normal(30_000, 3), "zeros": zeros}
    source, inputs = call(GATHER, operands, "y", "data scales zeros", block_size=16)
    check(source, inputs)
    assert kernels(source, inputs)


@pytest.mark.parametrize("scales", [(5, 1), (1, 1)])
def test_gather_from_small_floats(check: Callable, scales: tuple[int, int]) -> None:
    operands = {"data": normal(5, 6).astype(ml_dtypes.float8_e4m3fn), "rows": ROWS, "scales": normal(*scales)}
    check(*call(GATHER, operands, "y", "data scales", block_size=0))


def test_a_table_may_be_the_weights_of_a_product(check: Callable, kernels: Callable) -> None:
    """Decoders tie their embeddings so."""
    nodes = [
        node("Reshape", "b flat", "table"),
        node(GATHER, "table rows scales", "a", bits=4, block_size=32),
        node("com.microsoft.MatMulNBits", "a b scales", K=64, N=300, bits=4, block_size=32),
    ]
    constants = {"b": random_bytes(300, 2, 16), "flat": np.array([300, 32]), "scales": normal(300, 2) / 16}
    source = model(nodes, {"rows": ROWS}, "y", constants)
    source.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.FLOAT, None))
    check(source, {"rows": ROWS}, atol=1e-4)
    assert kernels(source, {"rows": ROWS})
