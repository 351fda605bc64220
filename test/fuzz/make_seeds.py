"""Writes the fuzzers' first inputs, from the models that the tests build: make_seeds.py LINNET FOLDER."""

import io
import subprocess
import sys
import warnings
import zipfile
from itertools import chain
from pathlib import Path

import numpy as np
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

sys.path.insert(0, str(Path(__file__).parents[1] / "oracle/onnx"))
sys.path.insert(0, str(Path(__file__).parents[1] / "oracle/tflite"))
import language_seeds
import ml_models
import other_tools_models
from seed_networks import networks
from text_seeds import write_text_seeds
from tflite_all_cases import CASES
from tflite_cases import model_of, seed
from tflite_custom_cases import CUSTOM_CASES, custom_model
from tflite_quantized_cases import DRAWS
from tflite_writer import Model

LARGEST_SEED = 12000
NO_EDITS = bytes(64)


def tflite_models():
    for name in CASES:
        yield name, model_of(name).bytes()
    for name in CUSTOM_CASES:
        yield f"custom-{name}", custom_model(name)[0].bytes()
    for name, draw in DRAWS.items():
        seed(name)
        yield f"quantized-{name}", Model(draw()).bytes()
    stream = io.BytesIO(model_of("ABS").bytes())
    with zipfile.ZipFile(stream, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.txt", "".join(f"class {index}\n" for index in range(99)))
    yield "labels", stream.getvalue()


def with_constant_operands(case):
    """The case's model with all inputs but the first as constants, as weights, axes and sizes are in real models."""
    graph = case.model.graph
    for info, value in zip(graph.input[1:], case.data_sets[0][0][1:], strict=False):
        if isinstance(value, np.ndarray | np.generic):
            graph.initializer.append(numpy_helper.from_array(np.asarray(value), info.name))
            graph.input.remove(info)
    return case.model


def onnx_models():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The generators overflow on purpose.
        cases = collect_testcases()
    for case in cases:
        yield case.name, case.model.SerializeToString()
        if len(case.model.graph.input) > 1 and "_expanded" not in case.name:
            yield f"{case.name}_constant", with_constant_operands(case).SerializeToString()
    for name, model in chain(networks(), ml_models.fuzzing_seeds(), other_tools_models.fuzzing_seeds()):
        yield name, model.SerializeToString()
    yield "pieces", other_tools_models.file_in_pieces()


def npy_files():
    for index, dtype in enumerate(["<f4", ">f8", "<f2", "|u1", ">i2", "<i8", "|b1", "<c8"]):
        stream = io.BytesIO()
        array = np.arange(24).astype(dtype).reshape(2, 3, 4)
        np.lib.format.write_array(stream, array.T if index % 2 else array, version=(1 + index % 3, 0))
        yield str(index), stream.getvalue()


def main(linnet, root):
    for name in ["tflite", "onnx", "npy", "lnn", "graph", "cache"]:
        (root / name).mkdir(parents=True, exist_ok=True)
    write_text_seeds(root)
    for file, flags in np.ndindex(8, 2):
        (root / "cache" / f"{file}-{flags}").write_bytes(bytes([file, flags, 0, 0]) + bytes(range(16)))
    language_seeds.write_seeds(root)
    for kind, files in {"tflite": tflite_models(), "onnx": onnx_models(), "npy": npy_files()}.items():
        for name, content in files:
            if len(content) > LARGEST_SEED:
                continue
            source, converted = root / kind / name, root / "lnn" / name
            source.write_bytes(content)
            if kind == "npy" or "_expanded" in name:
                continue
            subprocess.run([linnet, "convert", source, "-o", converted], capture_output=True, check=False)
            if converted.exists():
                (root / "graph" / name).write_bytes(NO_EDITS + converted.read_bytes())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
