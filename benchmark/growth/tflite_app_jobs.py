"""Jobs for TFLite's branches, variables and sparse weights, and for the custom operators of speech and MediaPipe."""

import struct
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from .jobs import COLUMNS, ROWS, SIDE, matrix, real, unit, whole
from .stablehlo_jobs import graph_of
from .tflite_jobs import C, add, add_model, image, weights

# isort: split
from tflite_custom_cases import pool_options
from tflite_layer_cases import sparse
from tflite_state_cases import assign, handle
from tflite_writer import Graph, const, feed, like, op


def branch(scale: int) -> Any:
    x = feed(matrix(scale))
    branches = {"thenSubgraphIndex": graph_of("NEG", x), "elseSubgraphIndex": graph_of("ABS", x)}
    return op("IF", feed(np.array([True])), x, out=like(x), **branches)


def running_total(scale: int) -> Any:
    start = op("CALL_ONCE", out=[], initSubgraphIndex=Graph([assign("total", const(matrix(scale)))]))
    x = feed(matrix(scale))
    total = op("ADD", op("READ_VARIABLE", handle("total"), out=like(x)), x, out=like(x))
    return [start, assign("total", total), total]


def sum_with_sparse(scale: int) -> Any:
    table = sparse(matrix(scale), 4, "Int32Vector")
    return op("ADD", feed(real(COLUMNS)), op("DENSIFY", table, out=like(table)), out=like(table))


add_model("IF", branch)
for name in ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"]:
    add_model(f"{name} in a running total", running_total)
add_model("DENSIFY", sum_with_sparse)

SPECTROGRAM = {"window_size": 480, "stride": 160, "magnitude_squared": True}
CEPSTRUM = {
    "lower_frequency_limit": 20,
    "upper_frequency_limit": 4000,
    "filterbank_channel_count": 40,
    "dct_coefficient_count": 13,
}
add("AudioSpectrogram", lambda n: [real(16_000 * n, 1)], custom=bytes(flexbuffers.Dumps(SPECTROGRAM)))
add("Mfcc", lambda n: [unit(1, ROWS * n, 257), [16_000]], custom=bytes(flexbuffers.Dumps(CEPSTRUM)))

HALVING = pool_options(False, (2, 2), (2, 2))
add(
    "Convolution2DTransposeBias",
    lambda n: [image(n), weights(C, 3, 3, C), weights(C)],
    twin="TRANSPOSE_CONV",
    custom=struct.pack("<3i", 1, 1, 1),
)
add("MaxPoolingWithArgmax2D", lambda n: [image(n)], twin="MaxPool indices", out=["float32"] * 2, custom=HALVING)
add(
    "MaxUnpooling2D",
    lambda n: [image(n), whole(4, 1, SIDE * n, SIDE, C, dtype=np.float32)],
    twin="MaxUnpool",
    custom=HALVING,
)
