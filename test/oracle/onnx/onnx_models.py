"""Short ways to write small ONNX models, and to ask ONNX Runtime for their answers."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

BACKENDS = ["cpu", "reference"]


def node(op, inputs, outputs="y", **attributes):
    """Operands are separated by spaces, and `-` is one that is left out. A domain goes before the operator."""
    domain, _, op_type = op.rpartition(".")

    def names(text):
        return ["" if name == "-" else name for name in text.split()]

    return helper.make_node(op_type, names(inputs), names(outputs), domain=domain or None, **attributes)


def info(name, dtype=np.float32, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def graph(nodes, inputs, outputs="y", constants=None):
    """`inputs` and `constants` map names to arrays. An output's type is left for the runtime to work out."""
    return helper.make_graph(
        nodes,
        "test",
        [info(name, value.dtype, value.shape) for name, value in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split()],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )


def model(nodes, inputs, outputs="y", constants=None, opset=21, functions=()):
    opsets = [
        helper.make_opsetid(domain, version) for domain, version in [("", opset), ("com.microsoft", 1), ("local", 1)]
    ]
    body = graph(nodes, inputs, outputs, constants)
    return helper.make_model(body, opset_imports=opsets, functions=functions, ir_version=10)


def call(op: str, operands: dict, outputs: str = "y", constants: str = "", **attributes: object) -> tuple:
    """A model of one node, and its inputs. An operand that is None is left out. `constants` names those that are."""
    names = " ".join("-" if value is None else name for name, value in operands.items()).rstrip(" -")
    given = {name: value for name, value in operands.items() if value is not None}
    fixed = {name: given.pop(name) for name in constants.split() if name in given}
    return model([node(op, names, outputs, **attributes)], given, outputs, fixed), given


def run_onnxruntime(onnx_model, inputs):
    """Runs the nodes as they are written. `onnx_model` is a model or a path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Without VNNI, its quickest 8-bit kernels saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    source = onnx_model.SerializeToString() if hasattr(onnx_model, "graph") else onnx_model
    return onnxruntime.InferenceSession(source, options).run(None, inputs)


def normal(*shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), np.float32)


def ints(*values):
    return np.array(values, np.int64)


def assert_same(actual, expected, rtol=1e-4, atol=1e-5):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, map(np.asarray, expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got.astype(np.float64), wanted.astype(np.float64), rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(got, wanted)


def signal_to_noise_db(actual, expected):
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    return 10 * np.log10(np.sum(expected**2) / max(np.sum((actual - expected) ** 2), 1e-300))
