"""Inputs take other sizes than the file states, as they do in LiteRT."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from tflite_cases import VALID, normal, real, seed, strides, weights
from tflite_oracle import assert_same, run_litert
from tflite_writer import Model, Tensor, op


def convolution() -> Tensor:
    return op("CONV_2D", real(1, 5, 5, 2), weights(3, 3, 3, 2), weights(3), padding=VALID, **strides(1, 1))


def norm(axes: list, restore: Callable[[Tensor], Tensor]) -> Tensor:
    """With the stated sizes, it could be taken for a layer norm along the last axis."""
    x = real(1, 4, 8)
    centred = op("SUB", x, restore(op("MEAN", x, axes)))
    variance = restore(op("MEAN", op("MUL", centred, centred), axes))
    return op("MUL", centred, op("RSQRT", op("ADD", variance, 1e-5)))


def norm_over_the_batch_too() -> Tensor:
    return norm([0, 2], lambda means: op("RESHAPE", means, [1, -1, 1]))


def squeezed() -> Tensor:
    return op("SOFTMAX", op("ADD", op("SQUEEZE", real(2, 4, 3)), np.float32([[1]])), beta=1.0)


def mixed_after_enlarging() -> Tensor:
    large = op("RESIZE_BILINEAR", real(1, 4, 4, 8), [16, 16])
    mixed = op("CONV_2D", large, weights(3, 1, 1, 8), weights(3), padding=VALID, **strides(1, 1))
    return op("RESHAPE", mixed, [1, 256, 3])


def norm_of_channels() -> Tensor:
    x = real(1, 16, 4, 3)
    variance = op("MEAN", op("MUL", x, x), [1], keepDims=True)
    normalised = op("MUL", x, op("RSQRT", op("ADD", variance, 1e-5)))
    return op("RESHAPE", op("MUL", normalised, weights(16, 1, 1)), [1, 16, 12])


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (convolution, (2, 7, 4, 2)),
        (norm_over_the_batch_too, (3, 5, 8)),
        (squeezed, (1, 1, 3)),
        (mixed_after_enlarging, (1, 6, 20, 8)),
        (norm_of_channels, (1, 16, 2, 6)),
    ],
)
def test_other_sizes(
    build: Callable, shape: tuple, model_file: Callable, run_model: Callable, run_linnet: Callable, tmp_path: Path
) -> None:
    seed(build.__name__)
    model, inputs = Model(build()), [normal(*shape)]
    assert run_linnet("convert", model_file(model), "-o", tmp_path / "model.lnn").returncode == 0
    for path in [model_file(model), tmp_path / "model.lnn"]:
        assert_same(run_model(path, inputs), run_litert(model, inputs))


@pytest.mark.parametrize(
    ("build", "shape", "message"),
    [
        (convolution, "1x5x5x3", "is resized from [1,5,5,2] to [1,5,5,3]"),
        (convolution, "5x5", "must have shape [1,5,5,2]"),
        (lambda: norm([0, 2], lambda means: op("RESHAPE", means, [1, 4, 1])), "2x4x8", "must have shape [1,4,8]"),
    ],
    ids=["channels", "rank", "simplified for its sizes"],
)
def test_refused_sizes(build: Callable, shape: str, message: str, model_file: Callable, run_linnet: Callable) -> None:
    done = run_linnet("bench", model_file(Model(build())), "--shape", f"t0_0={shape}")
    assert done.returncode == 1
    assert message in done.stderr
