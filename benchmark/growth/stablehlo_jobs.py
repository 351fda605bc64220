"""Jobs for StableHLO's operators on slices, windows and random bits, and for its control flow."""

from typing import Any

import numpy as np

from .jobs import COLUMNS, ROWS, matrix, real, whole
from .tflite_jobs import add, add_model, image, ints

# isort: split
from tflite_stablehlo_cases import body
from tflite_writer import Graph, Tensor, const, feed, like, op


def graph_of(kind: str, x: Any) -> Any:
    inner = like(x)
    return Graph([op(kind, inner, out=like(x))], [inner])


def choice(scale: int) -> Any:
    x = feed(matrix(scale))
    branches = [graph_of(kind, x) for kind in ["NEG", "ABS", "SQUARE"]]
    return op("STABLEHLO_CASE", feed(np.int32(1)), x, out=like(x), branchSubgraphIndices=branches)


def composite(scale: int) -> Any:
    x = feed(matrix(scale))
    return op(
        "STABLEHLO_COMPOSITE",
        x,
        name="job",
        compositeAttributes=[0, 0, 1],
        decompositionSubgraphIndex=graph_of("TANH", x),
    )


def gathered_rows(scale: int) -> Any:
    axes = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0], "indexVectorDim": 1}
    operands = feed(matrix(scale)), feed(ints(ROWS, ROWS * scale, 1))
    return op("STABLEHLO_GATHER", *operands, out=Tensor(shape=(1, 1)), sliceSizes=[1, COLUMNS], **axes)


def random_bits(algorithm: int, scale: int) -> Any:
    state = feed(whole(2**62, 2, dtype=np.uint64))
    results = [like(state), Tensor("uint32", shape=(ROWS * scale, COLUMNS))]
    return op("STABLEHLO_RNG_BIT_GENERATOR", state, out=results, algorithm=algorithm)


add_model("STABLEHLO_CASE", choice)
add_model("STABLEHLO_COMPOSITE", composite)
add_model("STABLEHLO_GATHER", gathered_rows)
add_model("STABLEHLO_RNG_BIT_GENERATOR Philox", lambda n: random_bits(1, n))
add_model("STABLEHLO_RNG_BIT_GENERATOR Threefry", lambda n: random_bits(2, n))
add(
    "STABLEHLO_SCATTER",
    lambda n: [matrix(n), ints(ROWS, ROWS * n, 1), matrix(n)],
    updateWindowDims=[1],
    insertedWindowDims=[0],
    scatterDimsToOperandDims=[0],
    indexVectorDim=1,
    updateComputationSubgraphIndex=body("STABLEHLO_ADD"),
)
for form, between in {"edges": [0, 0], "gaps": [1, 1]}.items():
    edges: dict[str, Any] = {"edgePaddingLow": [1, 2], "edgePaddingHigh": [3, 4], "interiorPadding": between}
    add("STABLEHLO_PAD", lambda n: [matrix(n), real()], form, **edges)
add(
    "STABLEHLO_REDUCE_WINDOW",
    lambda n: [image(n), real()],
    windowDimensions=[1, 3, 3, 1],
    windowStrides=[1, 2, 2, 1],
    baseDilations=[1] * 4,
    windowDilations=[1] * 4,
    padding=[0, 0, 1, 1, 1, 1, 0, 0],
    bodySubgraphIndex=body("STABLEHLO_MAXIMUM"),
)
add(
    "REDUCE_WINDOW",
    lambda n: [matrix(n), real(), *[const(np.array([side] * 2, np.int64)) for side in (3, 2, 1)]],
    reduceFunction=1,
)
