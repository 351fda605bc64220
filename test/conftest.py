"""Fixtures for every pytest suite: the linnet command, and a way to run a model through it."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

TIME_LIMIT_S = 300


@pytest.fixture(scope="session")
def linnet():
    """The path of the linnet command: $LINNET, or else the release preset's."""
    path = Path(os.environ.get("LINNET", Path(__file__).parents[1] / "build/release/bin/linnet")).resolve()
    if not path.is_file():
        pytest.exit(f"{path} is missing: build the release preset, or set LINNET", returncode=1)
    return path


@pytest.fixture(scope="session")
def run_linnet(linnet):
    """run_linnet(*arguments) gives the finished process, with its output as text, whatever its exit status."""

    def run(*arguments):
        command = [linnet, *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=TIME_LIMIT_S, check=False
        )

    return run


@pytest.fixture(scope="session")
def run_model(run_linnet):
    """run_model(model_path, inputs, *options) gives the model's outputs, as a list of arrays.

    `inputs` is a list of arrays in the model's order, or a dict by name. A run that does not succeed raises
    subprocess.CalledProcessError, with linnet's message in its `stderr`.
    """

    def run(model, inputs, *options):
        by_name = isinstance(inputs, dict)
        with tempfile.TemporaryDirectory() as scratch:
            arguments = ["run", model, "--output-dir", scratch, *options]
            for index, entry in enumerate(inputs):
                file = Path(scratch, f"input_{index}.npy")
                np.save(file, np.asarray(inputs[entry] if by_name else entry, order="C"))
                arguments += ["--input", f"{entry}={file}" if by_name else file]
            done = run_linnet(*arguments)
            if done.returncode != 0:
                error = subprocess.CalledProcessError(done.returncode, done.args, done.stdout, done.stderr)
                error.add_note(done.stderr)
                raise error
            count = len(list(Path(scratch).glob("output_*.npy")))
            return [np.load(Path(scratch, f"output_{index}.npy")) for index in range(count)]

    return run
