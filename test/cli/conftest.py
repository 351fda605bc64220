"""Small models for the tests of the command line."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


@pytest.fixture
def make_model(tmp_path):
    """make_model(nodes, inputs, outputs, constants) saves an ONNX model. Inputs and outputs map names to shapes."""
    numbers = itertools.count()

    def make(nodes, inputs, outputs, constants=None, dtype=np.float32, metadata=None):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        graph = helper.make_graph(
            nodes,
            "test",
            [helper.make_tensor_value_info(name, element, shape) for name, shape in inputs.items()],
            [helper.make_tensor_value_info(name, element, shape) for name, shape in outputs.items()],
            [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("test", 1)])
        helper.set_model_props(model, metadata or {})
        path = tmp_path / f"model_{next(numbers)}.onnx"
        onnx.save(model, path)
        return path

    return make


@pytest.fixture
def echo_model(make_model):
    """echo_model(shape) returns its input "x" as "y"."""

    def make(shape, **options):
        return make_model([helper.make_node("Identity", ["x"], ["y"])], {"x": shape}, {"y": shape}, **options)

    return make


@pytest.fixture
def save(tmp_path):
    """save(array) gives the path of a new .npy file."""
    numbers = itertools.count()

    def write(array):
        path = tmp_path / f"array_{next(numbers)}.npy"
        np.save(path, array)
        return path

    return write


@pytest.fixture
def first_output(run_linnet, tmp_path):
    """first_output(model, *arguments) runs a model that must succeed."""

    def run(model, *arguments):
        done = run_linnet("run", model, "--output-dir", tmp_path / "outputs", *arguments)
        assert done.returncode == 0, done.stderr
        return np.load(tmp_path / "outputs/output_0.npy")

    return run


@pytest.fixture
def error_of(run_linnet):
    """error_of(*arguments) gives the message of a command that must fail with exit status 1."""

    def run(*arguments):
        done = run_linnet(*arguments)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    return run
