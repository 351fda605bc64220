"""Small models of ai.onnx.ml, written as scikit-learn's exporter writes them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx_models import ints, model, node, normal

FEATURES = 4
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
# Samples and thresholds are both drawn from these, so that they often tie.
LEVELS = np.array([-np.inf, -2, -0.5, -0.0, 0, 0.1, 1, 3, np.inf, np.nan], np.float32)
X = normal(9, FEATURES)


def ml(op: str, inputs: str = "x", outputs: str = "y", **attributes: Any) -> NodeProto:
    return node(f"ai.onnx.ml.{op}", inputs, outputs, **attributes)


def ml_model(nodes: list[NodeProto], x: np.ndarray, outputs: str = "y", version: int = 3, **options: Any) -> ModelProto:
    result = model(nodes, {"x": x}, outputs, **options)
    result.opset_import.append(helper.make_opsetid("ai.onnx.ml", version))
    return result


def numbers(count: int, seed: int = 0) -> list[float]:
    return normal(count, seed=seed).tolist()


def samples(count: int) -> np.ndarray:
    return np.random.default_rng(count).choice(LEVELS, (count, FEATURES))


def forest(prefix: str, trees: int, columns: list[int], modes: list[str] = MODES, positive: bool = False) -> dict:
    """The attributes of random trees of uneven depth. Each leaf has a weight for each of `columns`."""
    random = np.random.default_rng(trees)
    lists: dict[str, list] = defaultdict(list)

    def add(start: str, **entries: Any) -> None:
        for name, value in entries.items():
            lists[start + name].append(value)

    for tree in range(trees):
        pending, count = [(0, 0)], 1
        while pending:
            number, depth = pending.pop()
            is_leaf = depth > 5 or random.random() < 0.1 + depth / 10
            children = (0, 0) if is_leaf else (count, count + 1)
            add("nodes_", treeids=tree, nodeids=number, truenodeids=children[0], falsenodeids=children[1])
            add("nodes_", modes="LEAF" if is_leaf else random.choice(modes), values=float(random.choice(LEVELS)))
            add("nodes_", featureids=random.integers(FEATURES), missing_value_tracks_true=random.integers(2))
            if not is_leaf:
                pending += [(child, depth + 1) for child in reversed(children)]
                count += 2
            for column in columns if is_leaf else []:
                weight = random.random() / trees if positive else random.normal()
                add(prefix, treeids=tree, nodeids=number, ids=column, weights=weight)
    return dict(lists)


def svm_classifier(classes: int, kernel: str, probabilities: bool, spread: float = 1) -> NodeProto:
    counts = [2 + index % 3 for index in range(classes)]
    contests = classes * (classes - 1) // 2
    platt = {"prob_a": numbers(contests, 1), "prob_b": numbers(contests, 2)} if probabilities else {}
    return ml(
        "SVMClassifier",
        outputs="label scores",
        classlabels_ints=[3 * index + 1 for index in range(classes)],
        kernel_type=kernel,
        kernel_params=[0.3, 0.5, 3.0],
        vectors_per_class=counts,
        support_vectors=(normal(sum(counts), FEATURES) * spread).ravel().tolist(),
        coefficients=numbers((classes - 1) * sum(counts)),
        rho=numbers(contests),
        **platt,
    )


def tensor(values: Any, dtype: type = np.float32) -> Any:
    return numpy_helper.from_array(np.array(values, dtype))


def ensemble_with_sets(dtype: type) -> NodeProto:
    return ml(
        "TreeEnsemble",
        n_targets=2,
        tree_roots=[0, 2],
        nodes_modes=tensor([6, 0, 6], np.uint8),
        nodes_featureids=[0, 1, 2],
        nodes_splits=tensor([0, 0.1, 0], dtype),
        nodes_truenodeids=[1, 0, 3],
        nodes_trueleafs=[0, 1, 1],
        nodes_falsenodeids=[2, 1, 4],
        nodes_falseleafs=[1, 1, 1],
        nodes_missing_value_tracks_true=[1, 0, 0],
        membership_values=tensor([3, -2, 1, np.nan, 0, np.nan], dtype),
        leaf_targetids=[0, 1, 0, 1, 0],
        leaf_weights=tensor([1, 2, 4, 8, 16], dtype),
    )


HOLES = np.where(X > 1, np.nan, X)
WHOLE = (X * 2).astype(np.int64)
FEATURE_CASES = [
    (ml("Scaler", offset=numbers(FEATURES), scale=numbers(FEATURES, 1)), X),
    (ml("Scaler", offset=[1.0], scale=[0.5]), WHOLE),
    (ml("Imputer", imputed_value_floats=numbers(FEATURES), replaced_value_float=np.nan), HOLES),
    (ml("Imputer", imputed_value_int64s=[2**60 + 1], replaced_value_int64=-1), WHOLE),
    *(
        (ml("Normalizer", norm=norm), X * (np.arange(9)[:, None] > 0).astype(np.float32))
        for norm in ["MAX", "L1", "L2"]
    ),
    (ml("Binarizer", threshold=0.4), X),
    (ml("ArrayFeatureExtractor", "x columns"), X),
    (ml("ArrayFeatureExtractor", "x columns"), WHOLE[0]),
    (ml("FeatureVectorizer", "x x", inputdimensions=[2, 6]), WHOLE),
    (ml("OneHotEncoder", cats_int64s=[2, -1, 0]), WHOLE),
    (ml("OneHotEncoder", cats_int64s=list(range(-9, 9)), zeros=0), X),
    (ml("LabelEncoder", keys_int64s=[3, -1, 0, 1, -2], values_floats=numbers(5), default_float=9.0), WHOLE),
    (ml("LabelEncoder", keys_int64s=[2**60, 1, -(2**60), 2, -3], values_int64s=[5, 6, 7, 8, 9]), WHOLE),
    (ml("OneHotEncoder", cats_int64s=[2**40, 2**40 + 1]), WHOLE + 2**40),
    (ml("LabelEncoder", keys_floats=[1.0, np.nan, -1.0], values_int64s=[4, 5, 6]), np.round(HOLES)),
    (node("com.microsoft.CDist", "x points", metric="euclidean"), X),
]


def feature_model(step: NodeProto, x: np.ndarray) -> ModelProto:
    return ml_model([step], x, version=4, constants={"columns": ints([3], [0], [3]), "points": normal(5, FEATURES)})


def named_classifier(source: str, names: list[str]) -> ModelProto:
    """`source` says where the names of its three classes are kept."""
    options = {"coefficients": numbers(3 * FEATURES), "intercepts": numbers(3), "post_transform": "SOFTMAX"}
    numbered = ml("LinearClassifier", "x", "i p", classlabels_ints=[0, 1, 2], **options)
    nodes = {
        "classifier": [ml("LinearClassifier", "x", "name p", classlabels_strings=names, **options)],
        "constant": [
            numbered,
            node("Constant", "", "names", value=helper.make_tensor("", TensorProto.STRING, [3], names)),
            ml("ArrayFeatureExtractor", "names i", "name"),
        ],
        "encoder": [numbered, ml("LabelEncoder", "i", "name", keys_int64s=[0, 1, 2], values_strings=names)],
    }[source]
    nodes += [node("Cast", "name", to=TensorProto.STRING), ml("ZipMap", "p", "z", classlabels_strings=names)]
    return ml_model(nodes, X, "y z")


def fuzzing_seeds() -> Iterator[tuple[str, ModelProto]]:
    x = normal(3, FEATURES)
    trees = ml("TreeEnsembleClassifier", "x", "y p", classlabels_strings=["a", "b"], **forest("class_", 2, [0]))
    yield "tree_classifier", ml_model([trees, ml("ZipMap", "p", "z", classlabels_strings=["a", "b"])], x, "y z")
    trees = ml("TreeEnsembleRegressor", n_targets=2, aggregate_function="MAX", **forest("target_", 3, [0, 1]))
    yield "tree_regressor", ml_model([trees], x)
    yield "svm_classifier", ml_model([svm_classifier(3, "RBF", True)], x, "label scores")
    steps = [
        ml("Imputer", "x", "a", imputed_value_floats=numbers(FEATURES), replaced_value_float=np.nan),
        ml("Scaler", "a", "b", offset=numbers(FEATURES), scale=[2.0]),
        ml("FeatureVectorizer", "a b", "c", inputdimensions=[2, 2]),
        ml("LinearRegressor", "c", "d", coefficients=numbers(8), targets=2, post_transform="PROBIT"),
        ml("Normalizer", "d", "e", norm="L2"),
        ml("LinearClassifier", "e", "f", coefficients=numbers(2), intercepts=[0.5], classlabels_ints=[2, 5]),
        ml("OneHotEncoder", "f", "g", cats_int64s=[2, 5], zeros=0),
        ml("SVMRegressor", "g", coefficients=[1.0], support_vectors=numbers(2), n_supports=1, rho=[0.5]),
    ]
    yield "pipeline", ml_model(steps, x)
    for index, (step, data) in enumerate(FEATURE_CASES):
        yield f"{step.op_type}_{index}", feature_model(step, data)
    for source in ["classifier", "constant", "encoder"]:
        yield f"names_in_{source}", named_classifier(source, ["a", "b", "c"])
    for dtype in [np.float32, np.float64]:
        yield f"sets_{dtype.__name__}", ml_model([ensemble_with_sets(dtype)], x.astype(dtype), version=5)
    trees = forest("class_", 2, [0, 1, 2])
    trees["nodes_values_as_tensor"] = tensor(trees.pop("nodes_values"), np.float64)
    options = {"classlabels_int64s": [4, 5, 6], "base_values": numbers(3), "post_transform": "SOFTMAX_ZERO"}
    yield "wide_thresholds", ml_model([ml("TreeEnsembleClassifier", "x", "y p", **options, **trees)], x, "y p")
    for classes, kernel in [(2, "POLY"), (3, "SIGMOID"), (3, "LINEAR")]:
        yield f"svm_{kernel}", ml_model([svm_classifier(classes, kernel, False)], x, "label scores")
    names = {"cats_int64s": [2, 0], "cats_strings": ["a", "b"]}
    steps = [
        ml("CategoryMapper", "x", "a", **names),
        ml("CategoryMapper", "a", "b", **names),
        ml("LabelEncoder", "a", "c", classes_strings=["b", "a"]),
        ml(
            "LabelEncoder",
            "b",
            keys_tensor=tensor([2, 7], np.int64),
            values_tensor=tensor([1, 2]),
            default_tensor=tensor([0]),
        ),
    ]
    yield "categories", ml_model(steps, WHOLE, "y c", version=4)
