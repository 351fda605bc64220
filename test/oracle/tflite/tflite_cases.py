"""Small models of every operator, by name. The importer's tests and the delegate's both run them."""

import zlib
from dataclasses import dataclass

import numpy as np
from tflite_writer import Model, const, feed

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)

rng = np.random.default_rng()


@dataclass
class Case:
    build: object
    tolerance: float


CASES = {}


def add(name, build, *arguments, tolerance=1e-5, **keywords):
    """The case's name starts with its operator's."""
    assert name not in CASES, name
    CASES[name] = Case(lambda: build(*arguments, **keywords), tolerance)


def seed(name):
    rng.bit_generator.state = np.random.default_rng(zlib.crc32(name.encode())).bit_generator.state


def model_of(name):
    seed(name)
    return Model(CASES[name].build())


def normal(*shape, spread=1.0):
    return np.asarray(rng.normal(0, spread, shape), np.float32)


def real(*shape):
    return feed(normal(*shape, spread=2))


def positive(*shape):
    return feed(rng.uniform(0.1, 4, shape).astype(np.float32))


def whole(*shape, low=-20, high=20, dtype="int32"):
    return feed(rng.integers(low, high, shape).astype(dtype))


def truth(*shape):
    return feed(rng.random(shape) < 0.5)


def given(values, dtype="int32"):
    return feed(np.asarray(values, dtype))


def weights(*shape):
    return normal(*shape, spread=0.4)


def symmetric(values, axis=None, bits=8):
    """A constant that is quantized as converters quantize weights."""
    others = tuple(other for other in range(values.ndim) if other != axis)
    scale = np.abs(values).max(others, keepdims=True) / (2 ** (bits - 1) - 1)
    return const(np.round(values / scale).astype(np.int8), scale=scale, axis=axis or 0, type=f"int{bits}")


def strides(height, width):
    return {"strideH": height, "strideW": width}


def dilations(height, width):
    return {"dilationHFactor": height, "dilationWFactor": width}
