"""The node tests that the onnx package ships, at their own tolerances.

In scope is every test whose inputs and outputs are plain NumPy numeric or bool tensors, except training and its
losses, random draws, ai.onnx.ml, TfIdf and image decoding. Each must pass, or be refused by the name of an
operator that docs/operators.md does not list.
"""

import os
import re
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx_models import BACKENDS, assert_same

LOWEST_PASS_RATE = 0.96
OUT_OF_SCOPE = re.compile(
    r"test_(adagrad|adam|momentum|nesterov|training_|sce_|nllloss|bernoulli|ai_onnx_ml|tfidf|image_decoder)"
)
OPERATORS_PAGE = Path(__file__).parents[3] / "docs/operators.md"


def as_array(value):
    """None unless the value is a plain NumPy tensor."""
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    is_plain = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf" and value.dtype.isbuiltin == 1
    return np.asarray(value) if is_plain else None


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Each test in scope, with its model's path and its tensors as arrays."""
    folder = tmp_path_factory.mktemp("conformance")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The generators overflow on purpose.
        every_case = collect_testcases()
    in_scope = []
    for case in every_case:
        data = [[[as_array(value) for value in values] for values in data_set] for data_set in case.data_sets]
        if OUT_OF_SCOPE.match(case.name) or any(a is None for pair in data for arrays in pair for a in arrays):
            continue
        path = folder / f"{case.name}.onnx"
        path.write_bytes(case.model.SerializeToString())
        in_scope.append((case, path, data))
    return in_scope


@pytest.mark.parametrize("backend", BACKENDS)
def test_node_tests(cases, backend, run_model):
    listed = set(re.findall(r"`([\w.]+)`", OPERATORS_PAGE.read_text().partition("## TFLite")[0]))

    def outcome(case, path, data):
        try:
            for inputs, expected in data:
                actual = run_model(path, inputs, "--backend", backend, "--threads", "1")
                assert_same(actual, expected, case.rtol, case.atol)
        except subprocess.CalledProcessError as error:
            unlisted = {".".join(filter(None, [n.domain, n.op_type])) for n in case.model.graph.node} - listed
            is_refusal = error.returncode == 1 and any(f"({name})" in error.stderr for name in unlisted)
            return "refused" if is_refusal else f"exit status {error.returncode}: {error.stderr.strip()}"
        except AssertionError as error:
            return "wrong: " + " ".join(str(error).split())[:300]
        return "passed"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda entry: outcome(*entry), cases))
    passed, refused = outcomes.count("passed"), outcomes.count("refused")
    print(f"onnx {onnx.__version__}, {backend}: {passed} of {len(cases)} pass and {refused} are refused")
    faults = [
        f"{case.name}: {result}"
        for (case, _, _), result in zip(cases, outcomes, strict=True)
        if result not in ("passed", "refused")
    ]
    assert not faults, "\n".join(faults)
    assert passed >= LOWEST_PASS_RATE * len(cases)
