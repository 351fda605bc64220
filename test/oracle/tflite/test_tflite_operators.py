"""Each TFLite operator gives what LiteRT's reference kernels give."""

import pytest
from tflite_all_cases import CASES
from tflite_cases import model_of
from tflite_oracle import assert_same, run_litert


@pytest.mark.parametrize("name", CASES)
def test_operator(name, model_file, run_model):
    model = model_of(name)
    expected = run_litert(model)
    path = model_file(model)
    for backend in ["reference", "cpu"]:
        assert_same(run_model(path, model.inputs, "--backend", backend), expected, CASES[name].tolerance)
