"""The optional backends, from the command line."""

import numpy as np
import pytest
from onnx import helper


@pytest.fixture
def negation(make_model, save):
    """The arguments that run a model which negates [1, 2]."""
    model = make_model([helper.make_node("Neg", ["x"], ["y"])], {"x": [2]}, {"y": [2]})
    return [model, "--input", save(np.float32([1, 2]))]


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("backend", ["opencl", "xnnpack"])
def test_a_backend_runs_alone(backend, negation, first_output):
    assert first_output(*negation, "--backend", backend, "--no-fallback").tolist() == [-1, -2]


def test_a_second_start_compiles_nothing(negation, run_linnet):
    plans = [run_linnet("inspect", negation[0], "--plan", "--backend", "opencl").stdout for _ in range(2)]
    assert "1 newly compiled" in plans[0]
    assert "0 newly compiled" in plans[1]


def test_devices_are_listed_and_chosen(negation, run_linnet, error_of):
    count = len(run_linnet("devices").stdout.splitlines()) - 1
    assert count > 0
    message = error_of("run", *negation, "--backend", "opencl", "--no-fallback", "--device", count)
    assert f"no OpenCL device {count}" in message


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("OCL_ICD_VENDORS", "OpenCL finds no device"), ("LD_LIBRARY_PATH", "there is no OpenCL driver")],
)
def test_no_platform_or_driver_is_an_error_or_a_reported_fallback(
    variable, cause, negation, run_linnet, error_of, monkeypatch, tmp_path
):
    # As a folder of vendors this names none, and as a folder of libraries it hides the driver behind empty files.
    folder = tmp_path / "nothing"
    folder.mkdir()
    for name in ["libOpenCL.so.1", "libOpenCL.so"]:
        (folder / name).touch()
    monkeypatch.setenv(variable, str(folder))
    assert cause in error_of("run", *negation, "--backend", "opencl", "--no-fallback")
    done = run_linnet("run", *negation, "--backend", "opencl")
    assert done.returncode == 0
    assert cause in done.stderr
    assert "going on without opencl" in done.stderr
    assert cause in run_linnet("inspect", negation[0], "--plan", "--backend", "opencl").stdout
    assert cause in error_of("verify", *negation, "--backend", "opencl")
