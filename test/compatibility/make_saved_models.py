"""Adds .lnn files for whatever operators, attributes and types the saved ones do not cover yet.

Each file goes to the folder of its format version, beside a .npz with its inputs and the right outputs. The answers
never come from Linnet: they are those of ONNX's node tests, of ONNX Runtime, of LiteRT's reference kernels, of
transformers, or of arithmetic. Files that are there already stand for what users have saved, so they are never written
again. Needs the release preset's linnet, and flatc.
"""

import itertools
import json
import math
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.test.case.node import collect_testcases

ROOT = Path(__file__).parents[2]
FOLDER = Path(__file__).parent
LARGEST_CASE_BYTES = 24_000
CASES_PER_FILE = 30
EXACT_ENOUGH = 1e-4
SIGMA_INPUT = 5

sys.path += [
    str(ROOT / name) for name in ["benchmark", "test/oracle/language", "test/oracle/onnx", "test/oracle/tflite"]
]


@dataclass
class Case:
    name: str
    model: bytes
    inputs: list
    outputs: list

    def size(self):
        return len(self.model) + sum(array.nbytes for array in self.inputs + self.outputs)


def description(lnn: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--json", "--strict-json", "--size-prefixed", "--defaults-json", "--allow-non-utf8"]
        subprocess.run(["flatc", *options, "-o", scratch, ROOT / "schema/linnet.fbs", "--", lnn], check=True)
        text = next(Path(scratch).iterdir()).read_text(errors="replace")
    return json.loads(text.replace("inf", "Infinity").replace("nan", "NaN"))


def features(lnn):
    """The operators, attributes, attribute texts and types that a .lnn file uses."""
    found = set()
    for graph in description(lnn)["graphs"]:
        for value in graph.get("values", []):
            quantization = value.get("quantization", {})
            found.add(
                (value["type"], min(len(quantization.get("scales", [])), 2), bool(quantization.get("block_size")))
            )
            if blocks := value.get("blocks"):
                zeros = blocks.get("zero_points", {})
                found.add((value["type"], blocks["scales"]["type"], zeros.get("type"), zeros.get("count") == 1))
        for node in graph.get("nodes", []):
            found.add(node["op"])
            if node["op"] == "NonMaxSuppression" and node["inputs"][SIGMA_INPUT:] not in ([], [-1]):
                found.add("soft suppression")
            for attribute in node.get("attributes", []):
                is_choice = attribute["name"] not in ("equation", "name", "options", "activations")
                found.add((node["op"], attribute["name"], bytes(attribute.get("text", []) if is_choice else [])))
    return found


def convert(model, lnn):
    with tempfile.NamedTemporaryFile() as source:
        Path(source.name).write_bytes(model)
        command = [ROOT / "build/release/bin/linnet", "convert", source.name, "-o", lnn]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0


def is_plain(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf" and value.dtype.isbuiltin == 1


def onnx_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The generators overflow on purpose.
        every_case = collect_testcases()
    for case in every_case:
        inputs, outputs = case.data_sets[0]
        is_left_out = any(word in case.name for word in ("bernoulli", "training", "random", "expanded"))
        if all(map(is_plain, [*inputs, *outputs])) and not is_left_out:
            yield Case(
                case.name, case.model.SerializeToString(), *([np.asarray(a) for a in x] for x in case.data_sets[0])
            )


def tflite_cases():
    import test_tflite_operators as suite

    for name, case in suite.CASES.items():
        if case.tolerance > EXACT_ENOUGH:
            continue
        model = suite.model_of(name)
        yield Case(name, model.bytes(), list(model.inputs), suite.run_litert(model))


def block_cases() -> Iterator[Case]:
    """Each form of the scales and zero points of blocks."""
    import test_block_weights as suite

    a = suite.normal(3, 96)
    for bits, zeros, dtype, level in [
        (4, "", np.float32, 4),
        (4, "packed", np.float32, 0),
        (4, "float", np.float32, 0),
        (4, "float", np.float16, 0),
        (8, "packed", np.float16, 0),
    ]:
        constants, inputs = suite.n_bits_constants(bits, 96, 9, 32, zeros, dtype), {"a": a.astype(dtype)}
        model = suite.model([suite.n_bits(constants, 96, bits, accuracy_level=level)], inputs, "y", constants)
        yield Case("blocks", model.SerializeToString(), [inputs["a"]], suite.run_onnxruntime(model, inputs))
    inputs = {"a": suite.normal(3, 120)}
    model = suite.dequantized(0, suite.normal(8, 150) / 64, False, inputs, suite.node("MatMul", "a b"))
    yield Case("blocks", model.SerializeToString(), [inputs["a"]], suite.run_onnxruntime(model, inputs))


def classical_and_corner_cases() -> Iterator[Case]:
    import ml_models as suite
    from onnx_models import run_onnxruntime

    x = suite.samples(20)
    for aggregate in "SUM", "MIN":
        trees = suite.forest("target_", 3, [0, 1])
        model = suite.ml_model(
            [suite.ml("TreeEnsembleRegressor", n_targets=2, aggregate_function=aggregate, **trees)], x
        )
        yield Case("trees", model.SerializeToString(), [x], run_onnxruntime(model, {"x": x}))
    x = suite.normal(1, 2, 3, 3)
    window = {"kernel_shape": [4, 2], "strides": [2, 1]}
    nodes = [
        suite.node("com.microsoft.Inverse", "x"),
        suite.node("MaxPool", "x", "a", **window),
        suite.node("AveragePool", "x", "b", **window),
        suite.node("AveragePool", "x", "c", count_include_pad=1, **window),
    ]
    model = suite.model(nodes, {"x": x}, "y a b c", opset=12)
    yield Case("corners", model.SerializeToString(), [x], run_onnxruntime(model, {"x": x}))
    # Suppression and NonZero leave the unused rows of their results unset.
    inputs = {"boxes": suite.normal(1, 9, 4), "scores": suite.normal(1, 2, 9)}
    nodes = [suite.node("NonMaxSuppression", "boxes scores most overlap"), suite.node("NonZero", "y", "z")]
    model = suite.model(nodes, inputs, "y z", {"most": suite.ints(9), "overlap": np.float32(0.1)})
    yield Case("selection", model.SerializeToString(), list(inputs.values()), run_onnxruntime(model, inputs))
    # Attention selects away a key that holds NaN.
    inputs = {"q": suite.normal(1, 2, 4), "k": suite.normal(1, 4, 3), "v": suite.normal(1, 3, 4)}
    inputs["k"][..., 1] = np.nan
    inputs["seen"] = np.array([[[True, False, True]]])
    nodes = [
        suite.node("MatMul", "q k", "scores"),
        suite.node("Where", "seen scores lowest", "masked"),
        suite.node("Softmax", "masked", "weights"),
        suite.node("MatMul", "weights v"),
    ]
    model = suite.model(nodes, inputs, "y", {"lowest": np.float32(-np.inf)})
    yield Case("attention", model.SerializeToString(), list(inputs.values()), run_onnxruntime(model, inputs))


def language_case() -> Case:
    """It has GGUF's block types, a cache and a vocabulary."""
    import tiny_models as suite

    from compare.language.checkpoints import write_gguf

    with tempfile.TemporaryDirectory() as scratch:
        model = write_gguf(suite.model_of("every-block-type"), Path(scratch, "model.gguf")).read_bytes()
    inputs = [suite.TOKENS, np.array(0, np.int32), np.array(len(suite.TOKENS), np.int32), suite.ROWS]
    return Case("language", model, inputs, [suite.recorded_logits("every-block-type")])


def refusing_model() -> bytes:
    """It has one signature that runs, and one that is refused."""
    from tflite_writer import Graph, Model, feed, op

    graphs = {kind: Graph([op(kind, feed(np.float32([1, -2])))]) for kind in ["NEG", "SKIP_GRAM"]}
    return Model(graphs["SKIP_GRAM"], graphs).bytes()


def parse(graph):
    return onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "test": 1]>' + graph).SerializeToString()


def arithmetic_cases():
    """What neither suite has a small case for."""
    zeros = [np.zeros(4, np.float32)]
    yield Case(
        "uniform", parse("g () => (float[4] y) { r = RandomUniform<shape=[4], seed=1.0>() y = Floor(r) }"), [], zeros
    )
    normal = "r = RandomNormal<shape=[4]>() d = Abs(r) s = Sign(d) y = Log(s)"
    yield Case("normal", parse("g () => (float[4] y) {" + normal + "}"), [], zeros)
    x = np.float32([-2, -0.5, 0, 1])
    yield Case("erf", parse("g (float[4] x) => (float[4] y) { y = Erf(x) }"), [x], [np.float32([*map(math.erf, x)])])
    turn = "s = SplitToSequence<axis=1, keepdims=0>(x) y = ConcatFromSequence<axis=0, new_axis=1>(s)"
    x = np.float32([[0, 1, 2], [3, 4, 5]])
    yield Case("pieces", parse("g (float[2, 3] x) => (float[3, 2] y) {" + turn + "}"), [x], [x.T])


def choose(cases, covered):
    """The smallest cases that each add to `covered`."""
    chosen = []
    with tempfile.TemporaryDirectory() as scratch:
        lnn = Path(scratch, "case.lnn")
        for case in sorted(cases, key=Case.size):
            if case.size() > LARGEST_CASE_BYTES or not convert(case.model, lnn):
                continue
            found = features(lnn)
            if "Custom" not in found and not found <= covered:
                covered |= found
                chosen.append(case)
    return chosen


def merged(cases):
    """ONNX cases of one opset, side by side in one model."""
    models = [onnx.compose.add_prefix(onnx.load_from_string(case.model), f"{i}/") for i, case in enumerate(cases)]
    graph = helper.make_graph([], "cases", [], [])
    for model in models:
        graph.MergeFrom(model.graph)
    model = helper.make_model(graph, opset_imports=models[0].opset_import)
    inputs = [array for case in cases for array in case.inputs]
    return Case("onnx", model.SerializeToString(), inputs, [array for case in cases for array in case.outputs])


def add(case, source):
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "case.lnn")
        if not convert(case.model, made):
            sys.exit(f"{case.name} does not convert")
        folder = FOLDER / f"version_{description(made)['version']}"
        lnn = next(path for number in itertools.count() if not (path := folder / f"{source}_{number:02}.lnn").exists())
        lnn.write_bytes(made.read_bytes())
    arrays = {f"input_{i}": array for i, array in enumerate(case.inputs)}
    np.savez_compressed(lnn.with_suffix(".npz"), **arrays, **{f"output_{i}": a for i, a in enumerate(case.outputs)})


def opsets(case):
    return sorted((entry.domain, entry.version) for entry in onnx.load_from_string(case.model).opset_import)


def main():
    if not (custom := FOLDER / "version_1/custom.lnn").exists():
        convert(parse("g (float[2] x) => (float[2] y) { y = test.Times<factor=3>(x) }"), custom)
    if not (refusing := FOLDER / "version_1/refusing.lnn").exists():
        convert(refusing_model(), refusing)
    if not any(FOLDER.glob("version_*/language_*.lnn")):
        add(language_case(), "language")
    covered = set().union(*map(features, FOLDER.glob("version_*/*.lnn")))
    for case in choose(block_cases(), covered):
        add(case, "blocks")
    for case in choose(classical_and_corner_cases(), covered):
        add(case, case.name)
    chosen = choose([*onnx_cases(), *arithmetic_cases()], covered)
    for _, group in itertools.groupby(sorted(chosen, key=opsets), opsets):
        while batch := list(itertools.islice(group, CASES_PER_FILE)):
            add(merged(batch), "onnx")
    for case in choose(tflite_cases(), covered):
        add(case, "tflite")


if __name__ == "__main__":
    main()
