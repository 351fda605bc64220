"""Fixtures that take an ONNX model in memory."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import BACKENDS, assert_same, run_onnxruntime


@pytest.fixture
def saved(tmp_path):
    """saved(model) gives the path of a file that holds it."""

    def save(model):
        path = tmp_path / "model.onnx"
        path.write_bytes(model.SerializeToString())
        return path

    return save


@pytest.fixture
def check(saved, run_model):
    """check(model, inputs) compares each backend with `expected`, which by default is ONNX Runtime's answer."""

    def compare(model, inputs, expected=None, **tolerances):
        expected = run_onnxruntime(model, inputs) if expected is None else expected
        for backend in BACKENDS:
            assert_same(run_model(saved(model), inputs, "--backend", backend), expected, **tolerances)

    return compare


@pytest.fixture
def refusal(saved, run_model):
    """refusal(model or path, inputs) gives the message with which it is refused."""

    def refuse(model, inputs=()):
        with pytest.raises(subprocess.CalledProcessError) as failure:
            run_model(saved(model) if hasattr(model, "graph") else model, inputs)
        assert failure.value.returncode == 1
        return failure.value.stderr

    return refuse


@pytest.fixture
def kernels(saved: Callable, run_linnet: Callable, tmp_path: Path) -> Callable[..., list[str]]:
    """kernels(model, inputs) gives the kernel of each step. All of them must be the cpu backend's."""

    def plan(model: onnx.ModelProto, inputs: dict[str, np.ndarray]) -> list[str]:
        files = [tmp_path / f"{name}.npy" for name in inputs]
        for file, value in zip(files, inputs.values(), strict=True):
            np.save(file, value)
        done = run_linnet("inspect", saved(model), "--plan", "--json", "--no-fallback", "--input", *files)
        assert done.returncode == 0, done.stderr
        return [step["kernel"] for step in json.loads(done.stdout)["steps"]]

    return plan
