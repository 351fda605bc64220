"""Jobs for the ONNX operators that particular tools write: scikit-learn's exporter, optimisers and old converters."""

from typing import Any

import numpy as np

from .jobs import COLUMNS, ROWS, SIDE, Array, matrix, real, rng, unit, whole
from .onnx_jobs import (
    HALVING,
    PADDED,
    SCALING,
    SIGNED,
    C,
    add,
    fixed,
    image,
    microsoft,
    octets,
    signed_weights,
    weights,
)

FEATURES, CLASSES, VECTORS = 32, 4, 200


def ml(names: str) -> str:
    return " ".join(f"ai.onnx.ml.{name}" for name in names.split())


def samples(scale: int) -> list[Array]:
    return [real(1000 * scale, FEATURES)]


def numbers(count: int) -> list[float]:
    return [float(number) for number in real(count)]


def forest(prefix: str, trees: int, depth: int, columns: int) -> dict[str, Any]:
    """Full trees with random splits. Each leaf has a weight for each column."""
    size = 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    is_leaf = node >= size // 2
    return {
        "nodes_treeids": tree.tolist(),
        "nodes_nodeids": node.tolist(),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        "nodes_featureids": whole(FEATURES, len(node)).tolist(),
        "nodes_values": numbers(len(node)),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1).tolist(),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2).tolist(),
        f"{prefix}_treeids": tree[is_leaf].repeat(columns).tolist(),
        f"{prefix}_nodeids": node[is_leaf].repeat(columns).tolist(),
        f"{prefix}_ids": list(range(columns)) * int(is_leaf.sum()),
        f"{prefix}_weights": numbers(columns * int(is_leaf.sum())),
    }


def indexed_forest(trees: int, depth: int) -> dict[str, Any]:
    """Full trees again, with branches and leaves listed apart."""
    size = 2**depth - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    is_last = node >= size // 2
    first_child = np.where(is_last, tree * (size + 1) + 2 * (node - size // 2), tree * size + 2 * node + 1)
    return {
        "tree_roots": list(range(0, trees * size, size)),
        "nodes_modes": fixed(np.zeros(len(node), np.uint8)),
        "nodes_featureids": whole(FEATURES, len(node)).tolist(),
        "nodes_splits": fixed(real(len(node))),
        "nodes_truenodeids": first_child.tolist(),
        "nodes_falsenodeids": (first_child + 1).tolist(),
        "nodes_trueleafs": is_last.astype(int).tolist(),
        "nodes_falseleafs": is_last.astype(int).tolist(),
        "leaf_targetids": [0] * (trees * (size + 1)),
        "leaf_weights": fixed(real(trees * (size + 1))),
    }


LABELS = list(range(CLASSES))
CONTESTS = CLASSES * (CLASSES - 1) // 2
LINEAR: dict[str, Any] = {"coefficients": numbers(CLASSES * FEATURES), "intercepts": numbers(CLASSES)}
RADIAL: dict[str, Any] = {
    "kernel_type": "RBF",
    "kernel_params": [1 / FEATURES, 0.0, 3.0],
    "support_vectors": numbers(VECTORS * FEATURES),
}
CONTESTING: dict[str, Any] = RADIAL | {
    "classlabels_ints": LABELS,
    "vectors_per_class": [VECTORS // CLASSES] * CLASSES,
    "coefficients": numbers((CLASSES - 1) * VECTORS),
    "rho": numbers(CONTESTS),
}

add(ml("TreeEnsembleRegressor"), samples, "shallow", n_targets=1, **forest("target", 100, 3, 1))
add(ml("TreeEnsembleRegressor"), samples, "deep", n_targets=1, **forest("target", 20, 10, 1))
add(ml("TreeEnsembleClassifier"), samples, outputs=2, classlabels_int64s=LABELS, **forest("class", 50, 7, CLASSES))
add(ml("TreeEnsemble"), samples, n_targets=1, **indexed_forest(50, 7))
add(ml("LinearRegressor"), samples, targets=CLASSES, **LINEAR)
add(ml("LinearClassifier"), samples, outputs=2, classlabels_ints=LABELS, post_transform="SOFTMAX", **LINEAR)
add(ml("SVMRegressor"), samples, n_supports=VECTORS, coefficients=numbers(VECTORS), rho=[0.5], **RADIAL)
add(ml("SVMClassifier"), samples, outputs=2, **CONTESTING)
add(ml("SVMClassifier"), samples, "chances", 2, prob_a=numbers(CONTESTS), prob_b=numbers(CONTESTS), **CONTESTING)
add(ml("Scaler"), samples, offset=numbers(FEATURES), scale=numbers(FEATURES))
add(ml("Imputer"), samples, imputed_value_floats=numbers(FEATURES), replaced_value_float=np.nan)
add(ml("Normalizer"), samples, norm="L2")
add(ml("Binarizer"), samples)
add(ml("ZipMap"), samples, classlabels_int64s=list(range(FEATURES)))
add(ml("ArrayFeatureExtractor"), lambda n: [*samples(n), rng.permutation(FEATURES).tolist()])
add(ml("FeatureVectorizer"), lambda n: samples(n) * 2, inputdimensions=[FEATURES] * 2)
add(ml("OneHotEncoder"), lambda n: [whole(20, 1000 * n, 1)], cats_int64s=list(range(20)))
add(ml("LabelEncoder"), lambda n: [whole(120, 1000 * n)], keys_int64s=list(range(100)), values_floats=numbers(100))
add(ml("CategoryMapper"), lambda n: [whole(6, 1000 * n)], cats_int64s=LABELS, cats_strings=list("abcd"))

add("Affine ScaledTanh ParametricSoftplus", lambda n: [matrix(n)], opset=8, alpha=2.0, beta=0.5)
add("Scale", lambda n: [matrix(n)], opset=8, scale=2.0)
add("ImageScaler", lambda n: [image(n)], opset=8, scale=2.0, bias=numbers(C))
add("Crop", lambda n: [image(n)], opset=8, border=[1, 1, 1, 1])
add("DynamicSlice", lambda n: [matrix(n), [1, 1], [-1, -1]], opset=8)

add(microsoft("FusedConv"), lambda n: [image(n), weights(C, C, 3, 3)], activation="Relu", **PADDED)
add(microsoft("FusedGemm"), lambda n: [matrix(n), weights(COLUMNS, COLUMNS)], activation="Relu")
add(microsoft("FusedMatMul TransposeMatMul"), lambda n: [matrix(n), weights(COLUMNS, COLUMNS)], alpha=0.5, transB=1)
add(microsoft("GridSample"), lambda n: [image(n), unit(1, SIDE * n, SIDE, 2)])
add(microsoft("Inverse"), lambda n: [real(1000 * n, 3, 3)], "batch")
add(microsoft("Inverse"), lambda n: [real(n, 128, 128)], "large")
add(microsoft("CDist"), lambda n: [*samples(n), fixed(real(VECTORS, FEATURES))], metric="euclidean")
add(microsoft("Trilu"), lambda n: [matrix(n)])
add(microsoft("ExpandDims"), lambda n: [matrix(n), fixed(np.array(1, np.int32))])
add(microsoft("Pad"), lambda n: [matrix(n), [1, 1, 1, 1]])
add(microsoft("GatherND"), lambda n: [matrix(n), whole(ROWS, ROWS * n, 1)])
add(microsoft("Range"), lambda n: [0, np.array(ROWS * COLUMNS * n)])
add(microsoft("Unique"), lambda n: [whole(1000, 10_000 * n, dtype=np.float32)], outputs=3)
add(microsoft("NhwcMaxPool"), lambda n: [octets(1, SIDE * n, SIDE, C)], **HALVING)
add(
    microsoft("QLinearConv"),
    lambda n: [octets(1, SIDE * n, SIDE, C), *SCALING, signed_weights(C, C, 3, 3), *SIGNED, *SCALING],
    channels_last=1,
    **PADDED,
)
