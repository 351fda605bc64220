"""Small ONNX networks, which lead the fuzzers to the rewrites and fused steps that no single operator reaches."""

import numpy as np
from onnx_models import ints, model, node, normal

SAME = {"pads": [1, 1, 1, 1]}
IMAGE = (1, 4, 9, 9)

# The input's shape, the nodes, and the constants: a tuple is the shape of random weights.
NETWORKS = {
    "bottleneck": (
        IMAGE,
        [
            node("Conv", "x w1", "a"),
            node("Relu", "a", "b"),
            node("Conv", "b w2", "c", group=8, **SAME),
            node("GlobalAveragePool", "c", "d"),
            node("Sigmoid", "d", "e"),
            node("Mul", "c e", "f"),
            node("Conv", "f w3", "g"),
            node("Add", "g x"),
        ],
        {"w1": (8, 4, 1, 1), "w2": (8, 1, 3, 3), "w3": (4, 8, 1, 1)},
    ),
    "classifier": (
        IMAGE,
        [
            node("Pad", "x pads", "a"),
            node("Conv", "a w1", "b", strides=[2, 2]),
            node("BatchNormalization", "b ones ones ones ones", "c"),
            node("HardSwish", "c", "d"),
            node("MaxPool", "d", "e", kernel_shape=[2, 2], strides=[2, 2]),
            node("Flatten", "e", "f"),
            node("Gemm", "f w2", "g", transB=1),
            node("Softmax", "g"),
        ],
        {"pads": ints(0, 0, 1, 1, 0, 0, 1, 1), "w1": (6, 4, 3, 3), "ones": np.ones(6, np.float32), "w2": (5, 24)},
    ),
    "winograd": ((1, 16, 8, 8), [node("Conv", "x w", "a", **SAME), node("Conv", "a w", **SAME)], {"w": (16, 16, 3, 3)}),
    "decoder": (
        IMAGE,
        [
            node("AveragePool", "x", "a", kernel_shape=[3, 3], strides=[3, 3]),
            node("ConvTranspose", "a w1", "b", strides=[3, 3]),
            node("Resize", "a - scales", "c", mode="linear"),
            node("Concat", "b c x", "d", axis=1),
            node("Conv", "d w2", "e", group=2),
            node("PRelu", "e slopes"),
        ],
        {"w1": (4, 2, 3, 3), "scales": np.float32([1, 1, 3, 3]), "w2": (4, 5, 1, 1), "slopes": (4, 1, 1)},
    ),
    "attention": (
        (1, 5, 8),
        [
            node("LayerNormalization", "x scale", "a"),
            node("MatMul", "a w", "b"),
            node("Reshape", "b heads", "c"),
            node("Transpose", "c", "q", perm=[0, 2, 1, 3]),
            node("Transpose", "c", "k", perm=[0, 2, 3, 1]),
            node("MatMul", "q k", "d"),
            node("Add", "d mask", "e"),
            node("Softmax", "e", "f"),
            node("MatMul", "f q", "g"),
            node("Shape", "x", "shape"),
            node("Reshape", "g shape", "h"),
            node("Gelu", "h"),
        ],
        {"scale": (8,), "w": (8, 8), "heads": ints(0, -1, 2, 4), "mask": (1, 1, 1, 5)},
    ),
    "four_bits": (
        (3, 64),
        [node("com.microsoft.MatMulNBits", "x w scales", K=64, N=3, bits=4, block_size=32)],
        {"w": np.arange(96, dtype=np.uint8).reshape(3, 2, 16), "scales": (6,)},
    ),
}


def with_quantized_pairs(nodes):
    """Rounds the input and result of each layer to 8 bits, as a quantizer does."""
    for original in nodes:
        made = node(original.op_type, "")
        made.CopyFrom(original)
        if original.op_type == "Shape":
            yield made
            continue
        name = original.output[0]
        made.output[0] = f"{name}_real"
        yield from (made, *pair(f"{name}_real", name))


def pair(source, result):
    yield node("QuantizeLinear", f"{source} step zero", f"{result}_steps")
    yield node("DequantizeLinear", f"{result}_steps step zero", result)


def networks():
    for name, (shape, nodes, described) in NETWORKS.items():
        constants = {key: normal(*value) if isinstance(value, tuple) else value for key, value in described.items()}
        yield name, model(nodes, {"x": normal(*shape)}, constants=constants)

        weights = [key for key in constants if key.startswith("w") and constants[key].dtype == np.float32]
        constants |= {f"{key}_steps": (constants.pop(key) * 20).astype(np.int8) for key in weights}
        constants |= {"step": np.float32(0.05), "zero": np.int8(0)}
        first = [*pair("real", "x"), *(node("DequantizeLinear", f"{key}_steps step zero", key) for key in weights)]
        quantized = [*first, *with_quantized_pairs(nodes)]
        yield f"{name}_int8", model(quantized, {"real": normal(*shape)}, constants=constants)
