"""What a job is, and the tensors that jobs are made of.

A job is a function of a scale, which is 1 for a usual size and 10 for ten times that. Most work on a matrix of
ROWS * scale rows, or on an image of SIDE * scale rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ROWS, COLUMNS = 256, 256
SIDE, CHANNELS = 48, 32
STEPS = 500

rng = np.random.default_rng(0)


@dataclass
class Case:
    """A model's file, and its inputs in order."""

    content: bytes
    inputs: list[Array]


@dataclass
class Job:
    """`name` starts with the operator's, and goes on after a space.

    Where no peer can run the operator, `twin` names a job that does the same work, and the peer runs that instead.
    """

    format: str
    name: str
    make: Callable[[int], Case]
    twin: str = ""


JOBS: list[Job] = []


def real(*shape: int) -> Array:
    return np.asarray(rng.standard_normal(shape, np.float32))


def unit(*shape: int) -> Array:
    """Between 0.1 and 0.9, where nearly every function is defined."""
    return np.asarray(0.1 + 0.8 * rng.random(shape, np.float32), np.float32)


def whole(limit: int, *shape: int, dtype: Any = np.int64) -> Array:
    return np.asarray(rng.integers(0, limit, shape), dtype)


def truth(*shape: int) -> Array:
    return np.asarray(rng.random(shape) < 0.5)


def matrix(scale: int, make: Callable[..., Array] = unit) -> Array:
    return make(ROWS * scale, COLUMNS)


def boxes(count: int) -> Array:
    corners = unit(count, 2) * 640
    return np.concatenate([corners, corners + unit(count, 2) * 100], -1)
