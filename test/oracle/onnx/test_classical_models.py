"""ai.onnx.ml: what scikit-learn and the libraries for boosted trees export."""

import json
from collections.abc import Callable

import numpy as np
import pytest
from ml_models import (
    FEATURE_CASES,
    FEATURES,
    MODES,
    WHOLE,
    X,
    ensemble_with_sets,
    feature_model,
    forest,
    ml,
    ml_model,
    named_classifier,
    numbers,
    samples,
    svm_classifier,
    tensor,
)
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx_models import node, normal, run_onnxruntime

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


@pytest.mark.parametrize("rows", [1, 7, 600])
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor(check: Callable, aggregate: str, rows: int) -> None:
    trees = forest("target_", 21, [0, 2])
    regressor = ml(
        "TreeEnsembleRegressor", n_targets=3, aggregate_function=aggregate, base_values=[1.0, 0.0, 2.0], **trees
    )
    check(ml_model([regressor], samples(rows)), {"x": samples(rows)})


@pytest.mark.parametrize("mode", MODES)
def test_each_comparison_with_ties_infinities_and_missing_values(check: Callable, mode: str) -> None:
    regressor = ml("TreeEnsembleRegressor", n_targets=1, **forest("target_", 40, [0], [mode]))
    check(ml_model([regressor], samples(200)), {"x": samples(200)})


def test_float64_thresholds_are_not_rounded(check: Callable) -> None:
    trees = forest("target_", 20, [0])
    trees["nodes_values_as_tensor"] = tensor(np.array(trees.pop("nodes_values")) + 1e-12, np.float64)
    x = samples(50).astype(np.float64) + np.arange(50)[:, None] % 3 * 1e-12
    check(ml_model([ml("TreeEnsembleRegressor", n_targets=1, **trees)], x), {"x": x})


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_tree_classifier(check: Callable, transform: str) -> None:
    trees = forest("class_", 9, [0, 1, 2])
    classifier = ml(
        "TreeEnsembleClassifier", "x", "y z", classlabels_int64s=[7, 1, 4], post_transform=transform, **trees
    )
    check(ml_model([classifier], samples(30), "y z"), {"x": samples(30)})


@pytest.mark.parametrize(
    ("positive", "transform", "base"),
    [(True, "NONE", None), (True, "PROBIT", None), (False, "NONE", None), (False, "LOGISTIC", [0.3])],
)
def test_trees_for_two_classes_have_one_column(check: Callable, positive: bool, transform: str, base: list) -> None:
    options = forest("class_", 10, [0], MODES[:1], positive) | {"post_transform": transform, "base_values": base}
    x = samples(30)
    classifier = ml_model([ml("TreeEnsembleClassifier", "x", "y z", classlabels_int64s=[3, 8], **options)], x, "y z")
    # ONNX Runtime writes only half of the scores with PROBIT.
    expected = ReferenceEvaluator(classifier).run(None, {"x": x}) if transform == "PROBIT" else None
    check(classifier, {"x": x}, expected, atol=1e-3 if transform == "PROBIT" else 1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tree_ensemble_with_sets(check: Callable, dtype: type) -> None:
    x = samples(100).astype(dtype)
    check(ml_model([ensemble_with_sets(dtype)], x, version=5), {"x": x})


@pytest.mark.parametrize(
    ("attribute", "value", "reason"),
    [
        ("nodes_truenodeids", 0, "leads back to itself"),
        ("nodes_truenodeids", 999, "has no node 999"),
        ("nodes_featureids", -1, "reads feature -1"),
        ("nodes_featureids", FEATURES, f"more than the {FEATURES} features"),
        ("nodes_nodeids", 1, "two nodes numbered 1"),
        ("nodes_modes", "BRANCH", "is not a mode"),
        ("target_ids", 1, "target 1 of 1"),
    ],
)
def test_bad_tree_is_refused(refusal: Callable, attribute: str, value: object, reason: str) -> None:
    trees = forest("target_", 2, [0])
    trees[attribute][0] = value
    message = refusal(ml_model([ml("TreeEnsembleRegressor", name="forest", n_targets=1, **trees)], X), [X])
    assert 'node "forest"' in message
    assert reason in message


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("shape", [(9, FEATURES), (FEATURES,)])
def test_linear_models(check: Callable, transform: str, shape: tuple) -> None:
    options = {"coefficients": numbers(3 * FEATURES), "intercepts": numbers(3), "post_transform": transform}
    nodes = [
        ml("LinearRegressor", targets=3, **options),
        ml("LinearClassifier", "x", "l s", classlabels_ints=[5, 2, 9], **options),
    ]
    check(ml_model(nodes, normal(*shape), "y l s"), {"x": normal(*shape)})


def test_linear_classifier_with_one_row(check: Callable) -> None:
    classifier = ml(
        "LinearClassifier", "x", "y z", classlabels_ints=[5, 2], coefficients=numbers(FEATURES), intercepts=[0.2]
    )
    check(ml_model([classifier], X, "y z"), {"x": X})


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(check: Callable, kernel: str, one_class: int) -> None:
    options = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 2.0], "one_class": one_class, "rho": [0.1]}
    vectors = {"n_supports": 6, "support_vectors": numbers(6 * FEATURES), "coefficients": numbers(6)}
    check(ml_model([ml("SVMRegressor", **options, **vectors)], X), {"x": X})


@pytest.mark.parametrize("probabilities", [False, True])
@pytest.mark.parametrize(("classes", "kernel"), [(2, "RBF"), (3, "POLY"), (5, "LINEAR")])
def test_svm_classifier(check: Callable, classes: int, kernel: str, probabilities: bool) -> None:
    check(ml_model([svm_classifier(classes, kernel, probabilities)], X, "label scores"), {"x": X})


def test_radial_kernel_of_features_that_are_not_scaled(check: Callable) -> None:
    """Samples lie near support vectors, which lie far apart."""
    x = normal(9, FEATURES) * 1000 + normal(9, FEATURES, seed=1)
    check(ml_model([svm_classifier(3, "RBF", False, spread=1000)], x, "label scores"), {"x": x})


@pytest.mark.parametrize(("step", "x"), FEATURE_CASES, ids=[step.op_type for step, _ in FEATURE_CASES])
def test_features(check: Callable, step: object, x: np.ndarray) -> None:
    check(feature_model(step, x), {"x": x})


def test_unknown_category_fails_the_run_if_it_must(refusal: Callable) -> None:
    encoder = ml("OneHotEncoder", name="encoder", cats_int64s=[0], zeros=0)
    assert 'node "encoder"' in refusal(ml_model([encoder], WHOLE), [WHOLE])


@pytest.mark.parametrize("source", ["classifier", "constant", "encoder"])
def test_string_labels_and_maps(check: Callable, saved: Callable, run_linnet: Callable, source: str) -> None:
    names = ["pear", "apple", "fig"]
    classifier = named_classifier(source, names)
    classifier.metadata_props.add(key="strings", value="of a violin")
    labels, maps = run_onnxruntime(classifier, {"x": X})
    rows = np.array([[chances[name] for name in names] for chances in maps], np.float32)
    check(classifier, {"x": X}, [np.vectorize(names.index)(labels), rows])
    entries = json.loads(run_linnet("inspect", saved(classifier), "--json").stdout)["metadata"]
    metadata = {entry["key"]: entry["value"] for entry in entries}
    assert metadata["labels"].splitlines() == metadata["strings"].splitlines()[:3] == names
    assert metadata["onnx.strings"] == "of a violin"


def test_strings_are_not_read_as_their_numbers(refusal: Callable) -> None:
    nodes = [
        node("Constant", "", "text", value_strings=["2.5"]),
        node("Cast", "text", to=TensorProto.FLOAT, name="parse"),
        node("Unique", "text", "z", name="sort"),
    ]
    message = refusal(ml_model(nodes, X, "y z"), [X])
    assert '"parse" (Cast): strings cannot' in message
    assert '"sort" (Unique): input 0 is string' in message
