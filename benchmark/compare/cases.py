"""A case is a folder with a model, its inputs, its right outputs and a case.json that lists them.

case.json has `model` (a file name), and `inputs` and `outputs` in the model's order, each with `name` and `file`.
An output also has `atol`, and may have `rtol`, and `rows` to compare only that many entries along axis 1. Cases
that give the same `network` hold one network in different formats. A model counts as quantized if "int8" is part of
its `precision` or its folder's name. A case may have a `sweep`, with the fields of the class of that name.
"""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


@dataclass(frozen=True)
class Sweep:
    """Times one run at each of many lengths, none of them met before, in place of repeated runs on the inputs."""

    size: str  # the model's name for the free size
    axis: int  # where every input has it
    first: int
    last: int

    def inputs(self, own: dict[str, Array]) -> list[dict[str, Array]]:
        """All elements are 1, as in the integer inputs that `linnet bench` makes."""

        def resized(array: Array, length: int) -> Array:
            return np.ones(
                [length if axis == self.axis else size for axis, size in enumerate(array.shape)], array.dtype
            )

        lengths = range(self.first, self.last + 1)
        return [{name: resized(array, length) for name, array in own.items()} for length in lengths]


@dataclass(frozen=True)
class Case:
    folder: Path
    model: Path
    network: str
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    quantized: bool
    sweep: Sweep | None = None

    @staticmethod
    def read(folder: Path) -> "Case":
        description = json.loads((folder / "case.json").read_text())
        network = description.get("network", str(folder))
        quantized = "int8" in f"{folder.name} {description.get('precision')}"
        model = folder / description["model"]
        sweep = Sweep(**description["sweep"]) if "sweep" in description else None
        return Case(folder, model, network, description["inputs"], description["outputs"], quantized, sweep)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def format(self) -> str:
        return self.model.suffix[1:]

    @property
    def output_names(self) -> list[str]:
        return [spec["name"] for spec in self.outputs]

    def load_inputs(self) -> dict[str, Array]:
        return {spec["name"]: np.load(self.folder / spec["file"]) for spec in self.inputs}

    def load_outputs(self) -> list[Array]:
        return [np.load(self.folder / spec["file"]) for spec in self.outputs]

    def mismatch(self, outputs: Sequence[Array], slack: float = 1.0) -> str | None:
        """Says which output is off by more than `slack` times its tolerance, or returns None."""
        if len(outputs) != len(self.outputs):
            return f"gives {len(outputs)} outputs, not {len(self.outputs)}"
        for spec, output, expected in zip(self.outputs, outputs, self.load_outputs(), strict=True):
            if output.size != expected.size:
                return f"output {spec['name']} has shape {output.shape}, not {expected.shape}"
            actual = output.reshape(expected.shape).astype(np.float64)
            if "rows" in spec:
                actual, expected = actual[:, : spec["rows"]], expected[:, : spec["rows"]]
            tolerance = slack * spec["atol"]
            if not np.allclose(actual, expected, rtol=slack * spec.get("rtol", 0), atol=tolerance, equal_nan=True):
                return f"output {spec['name']} is off by {np.abs(actual - expected).max():.3g}, over {tolerance:.3g}"
        return None


def find_cases(folder: Path) -> list[Case]:
    return [Case.read(path.parent) for path in sorted(folder.resolve().rglob("case.json"))]


def choose_cases(parser: ArgumentParser, folder: Path, patterns: Sequence[str]) -> tuple[list[Case], list[Case]]:
    """Returns all of a folder's cases, and those that a command line chose."""
    available = find_cases(folder)
    chosen = [case for case in available if any(fnmatch(case.name, pattern) for pattern in patterns)]
    if not chosen:
        parser.error(f"no case in {folder} matches; it has: {' '.join(case.name for case in available)}")
    return available, chosen
