"""One binary serves every x86-64 CPU: no wide instruction runs outside the kernels that are chosen at run time."""

import json
import platform
import subprocess
from pathlib import Path

import pytest

DIGITS = Path(__file__).parents[2] / "examples/digits"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the binary is not for x86-64")


def emulate(cpu, *command):
    done = subprocess.run(["qemu-x86_64", "-cpu", cpu, *command], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(("cpu", "isa"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_classifies_the_bundled_picture_with_the_kernels_of_that_cpu(linnet, cpu, isa):
    model = [DIGITS / "digits.tflite", "--input", DIGITS / "seven.png"]
    ranking = emulate(cpu, linnet, "run", *model, "--labels", DIGITS / "labels.txt")
    labels = (DIGITS / "labels.txt").read_text().split()
    assert next(word for word in ranking.split() if word in labels) == "seven"
    assert json.loads(emulate(cpu, linnet, "bench", *model, "--runs", "1", "--json"))["isa"] == isa
