"""Every command names the operators that a model needs and Linnet lacks, before anything that follows from them."""

from collections.abc import Callable
from pathlib import Path

import onnx.parser
import pytest

HEAD = '<ir_version: 9, opset_import: ["" : 20, "vendor" : 1]> test (int64[2] ids) => (float[2] y) '
# Nothing says that the first node gives floats, so the Sqrt seems to have the wrong type.
UNTYPED = "{ a = vendor.Embed(ids) b = Sqrt(a) c = vendor.Mix(b) d = vendor.Mix(c) y = Sqrt(d) }"
TYPED = "<float[2] a, float[2] c> { a = vendor.Embed(ids) c = vendor.Mix(a) y = vendor.Mix(c) }"
COMMANDS = ["run", "bench", "inspect", "verify", "quantize", "convert"]


def complaint(run_linnet: Callable, folder: Path, command: str, body: str) -> tuple[int, str]:
    onnx.save(onnx.parser.parse_model(HEAD + body), folder / "model.onnx")
    output = ["-o", folder / "model.lnn"]
    options = {"convert": output, "quantize": [*output, "--calibration", folder / "absent"]}.get(command, [])
    done = run_linnet(command, folder / "model.onnx", *options)
    return done.returncode, done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_they_come_before_the_errors_that_they_cause(run_linnet: Callable, tmp_path: Path, command: str) -> None:
    status, text = complaint(run_linnet, tmp_path, command, UNTYPED)
    assert status == 1
    assert text.index('"vendor.Embed"') < text.index('"vendor.Mix", in 2 nodes') < text.index("Sqrt")
    assert not (tmp_path / "model.lnn").exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_they_are_named_where_nothing_else_is_wrong(run_linnet: Callable, tmp_path: Path, command: str) -> None:
    status, text = complaint(run_linnet, tmp_path, command, TYPED)
    assert '"vendor.Embed"' in text
    assert '"vendor.Mix"' in text
    # An application may supply them, so convert only warns.
    assert (status, (tmp_path / "model.lnn").exists()) == ((0, True) if command == "convert" else (1, False))


def test_those_of_every_domain_are_listed_before_other_faults(run_linnet: Callable, tmp_path: Path) -> None:
    body = "{ a = Cast(ids) b = Unheard(a) c = vendor.Mix(b) y = Sqrt(c) }"
    _, text = complaint(run_linnet, tmp_path, "run", body)
    assert text.index('"Unheard"') < text.index('"vendor.Mix"') < text.index('"to" is missing')
    assert "Sqrt" not in text
