"""Times new tokens of an ONNX decoder that is given its cache as inputs, on ONNX Runtime and on Linnet.

The decoder has seeded 4-bit weights, the layers of SmolLM2-135M and a small vocabulary. It uses the operators that
ONNX Runtime's own exporter writes. Needs the linnet, onnx and onnxruntime packages.
"""

import statistics
import tempfile
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import linnet.onnxruntime

LAYERS, WIDTH, INNER_WIDTH, VOCABULARY = 30, 576, 1536, 4096
HEADS, KEY_HEADS, HEAD_WIDTH, MOST_TOKENS = 9, 3, 64, 2048
BLOCK = 32
CACHES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
TOKENS, ROUNDS = 40, 3


class Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def constant(self, numbers: npt.ArrayLike, dtype: npt.DTypeLike = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(numbers, dtype), f"constant {len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op: str, *inputs: str, more_outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        domain, _, op_type = op.rpartition(".")
        output = f"value {len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output, *more_outputs], domain=domain, **attributes))
        return output

    def product(self, x: str, depth: int, columns: int) -> str:
        low, high = self.random.integers(1, 16, (2, columns, depth // BLOCK, BLOCK // 2), np.uint8)
        weights = self.constant(16 * high + low, np.uint8), self.constant(np.full((columns, depth // BLOCK), 0.006))
        settings = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK, "accuracy_level": 4}
        return self.node("com.microsoft.MatMulNBits", x, *weights, more_outputs=(), **settings)

    def add_and_norm(self, x: str, y: str) -> tuple[str, str]:
        total = f"sum {len(self.nodes)}"
        op = "com.microsoft.SkipSimplifiedLayerNormalization"
        return total, self.node(op, x, y, self.constant(np.ones(WIDTH)), more_outputs=("", "", total))


def decoder() -> onnx.ModelProto:
    w = Writer()
    angles = np.outer(np.arange(MOST_TOKENS), 1e4 ** -np.linspace(0, 1, HEAD_WIDTH // 2, endpoint=False))
    one = w.constant([1], np.int64)
    last = w.node("Cast", w.node("Sub", w.node("ReduceSum", "mask", one), one), to=TensorProto.INT32)
    length = w.node("Cast", w.node("Gather", w.node("Shape", "mask"), w.constant(1, np.int64)), to=TensorProto.INT32)
    places = last, length, w.constant(np.cos(angles)), w.constant(np.sin(angles))
    x = w.node("Gather", w.constant(w.random.standard_normal((VOCABULARY, WIDTH))), "tokens")
    normed = w.node("SimplifiedLayerNormalization", x, w.constant(np.ones(WIDTH)))
    for key, value in zip(CACHES[::2], CACHES[1::2], strict=True):
        attended = w.node(
            "com.microsoft.GroupQueryAttention",
            *(w.product(normed, WIDTH, heads * HEAD_WIDTH) for heads in (HEADS, KEY_HEADS, KEY_HEADS)),
            *(f"past.{key}", f"past.{value}", *places),
            more_outputs=(f"present.{key}", f"present.{value}"),
            num_heads=HEADS,
            kv_num_heads=KEY_HEADS,
            do_rotary=1,
        )
        x, normed = w.add_and_norm(x, w.product(attended, WIDTH, WIDTH))
        gate, up = (w.product(normed, WIDTH, INNER_WIDTH) for _ in range(2))
        gated = w.node("Mul", w.node("Mul", gate, w.node("Sigmoid", gate)), up)
        x, normed = w.add_and_norm(x, w.product(gated, INNER_WIDTH, WIDTH))
    logits = w.product(normed, WIDTH, VOCABULARY)

    info = helper.make_tensor_value_info
    inputs = [info("tokens", TensorProto.INT64, ["batch", "new"]), info("mask", TensorProto.INT64, ["batch", "all"])]
    inputs += [info(f"past.{name}", TensorProto.FLOAT, ["batch", KEY_HEADS, "past", HEAD_WIDTH]) for name in CACHES]
    outputs = [info(name, TensorProto.FLOAT, None) for name in (logits, *(f"present.{name}" for name in CACHES))]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(w.nodes, "decoder", inputs, outputs, w.constants)
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def token_milliseconds(runtime: ModuleType, path: Path, past: int) -> float:
    """The median over tokens, each of which finds the cache one longer."""
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(str(path), options)
    shape = (len(CACHES), 1, KEY_HEADS, past, HEAD_WIDTH)
    caches = list(np.random.default_rng(1).standard_normal(shape, np.float32))
    times = []
    for token in range(TOKENS):
        feed = {"tokens": np.array([[token]], np.int64), "mask": np.ones((1, past + token + 1), np.int64)}
        feed |= {f"past.{name}": cache for name, cache in zip(CACHES, caches, strict=True)}
        start = time.perf_counter()
        _, *caches = session.run(None, feed)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "decoder.onnx")
        onnx.save(decoder(), path)
        for past in (32, 512, 1536):
            runtimes = (onnxruntime, linnet.onnxruntime)
            rounds = [[token_milliseconds(runtime, path, past) for runtime in runtimes] for _ in range(ROUNDS)]
            theirs, ours = np.min(rounds, axis=0)
            print(f"after {past} tokens: ONNX Runtime {theirs:.2f} ms, Linnet {ours:.2f} ms, {theirs / ours:.2f}x")


if __name__ == "__main__":
    main()
