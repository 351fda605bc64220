"""linnet quantize and linnet convert --weights, with ONNX Runtime on the float model as the oracle."""

import re

import numpy as np
import pytest
from onnx_models import BACKENDS, ints, model, node, normal, run_onnxruntime, signal_to_noise_db
from PIL import Image

SHAPE = (1, 3, 16, 16)


def residual_network():
    """The filters of "stem" differ 300-fold in size, which only a scale per channel copes with."""
    gains = np.geomspace(1 / 300, 1, 16, dtype=np.float32)
    constants = {"w1": normal(16, 3, 3, 3) * gains[:, None, None, None], "w2": normal(16, 16, 3, 3) / 12}
    constants |= {"b2": normal(16), "w3": normal(40, 256) / 16, "b3": normal(40), "w4": normal(40, 30) / 6}
    nodes = [
        node("Conv", "x w1", "c1", pads=[1, 1, 1, 1], name="stem"),
        node("Relu", "c1", "r1"),
        node("Conv", "r1 w2 b2", "c2", pads=[1, 1, 1, 1], name="branch"),
        node("Add", "c2 r1", "sum"),
        node("Relu", "sum", "r2", name="join"),
        node("MaxPool", "r2", "pooled", kernel_shape=[4, 4], strides=[4, 4]),
        node("Flatten", "pooled", "features"),
        node("Gemm", "features w3 b3", "hidden", transB=1, name="dense"),
        node("MatMul", "hidden w4", "logits", name="head"),
        node("Softmax", "logits"),
    ]
    return model(nodes, {"x": normal(*SHAPE)}, "y logits r2", constants)


@pytest.fixture
def samples(tmp_path):
    folder = tmp_path / "samples"
    folder.mkdir()
    for seed in range(1, 17):
        np.save(folder / f"{seed}.npy", normal(*SHAPE, seed=seed))
    for hidden in [".DS_Store", "Thumbs.db"]:
        (folder / hidden).touch()
    return folder


@pytest.fixture
def quantize(saved, run_linnet, tmp_path):
    """quantize(model, folder, *options) gives the finished process, and the path of the model that it should write."""

    def run(source, folder, *options):
        path = tmp_path / "int8.lnn"
        return run_linnet("quantize", saved(source), "--calibration", folder, "-o", path, *options), path

    return run


def table_of(done):
    assert done.returncode == 0, done.stderr
    rows = re.findall(r"^\s*(\S+)\s+\w+\s+(int8|float32)\s+(\S+) dB", done.stdout, re.MULTILINE)
    return {name: (kind, float(decibels)) for name, kind, decibels in rows}


@pytest.mark.parametrize("backend", BACKENDS)
def test_quantized_model_keeps_its_types_and_is_close(quantize, samples, run_model, backend):
    done, path = quantize(residual_network(), samples)
    table = table_of(done)
    assert {name: kind for name, (kind, _) in table.items()} == dict.fromkeys(
        ["stem", "branch", "join", "dense", "head"], "int8"
    )
    assert path.stat().st_size < residual_network().ByteSize() / 2

    inputs = {"x": normal(*SHAPE, seed=99)}
    actual = run_model(path, inputs, "--backend", backend, "--no-fallback")
    for got, wanted in zip(actual, run_onnxruntime(residual_network(), inputs), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        assert signal_to_noise_db(got, wanted) > 25


def test_table_reports_the_noise_on_the_held_out_samples(quantize, samples, run_model):
    done, path = quantize(residual_network(), samples)
    inputs = [{"x": np.load(file)} for file in sorted(samples.glob("*.npy"))[3::4]]
    actual = [run_model(path, each)[1] for each in inputs]
    expected = [run_onnxruntime(residual_network(), each)[1] for each in inputs]
    assert table_of(done)["head"][1] == pytest.approx(signal_to_noise_db(actual, expected), abs=0.11)


def test_named_layers_stay_in_float(quantize, samples, run_model):
    done, path = quantize(residual_network(), samples, "--keep-fp32", "stem", "branch")
    assert [kind for kind, _ in table_of(done).values()] == ["float32", "float32", "int8", "int8"]
    inputs = {"x": normal(*SHAPE)}
    assert signal_to_noise_db(run_model(path, inputs)[2], run_onnxruntime(residual_network(), inputs)[2]) > 100


def test_layer_that_meets_infinity_stays_in_float(quantize, tmp_path):
    constants = {"w": normal(4, 4)}
    nodes = [node("MatMul", "x w", "a", name="first"), node("Add", "a shift", "b"), node("Softmax", "b", "c")]
    nodes += [node("MatMul", "b w", "z", name="second")]
    inputs = {"x": normal(2, 4), "shift": np.array([0, 0, -np.inf, 0], np.float32)}
    (tmp_path / "set/one").mkdir(parents=True)
    for index, value in enumerate(inputs.values()):
        np.save(tmp_path / f"set/one/input_{index}.npy", value)
    table = table_of(quantize(model(nodes, inputs, "c z", constants), tmp_path / "set")[0])
    assert (table["first"][0], table["second"][0]) == ("int8", "float32")


def test_pictures_calibrate_as_their_arrays_do(quantize, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    for name in ["pictures", "arrays"]:
        (tmp_path / name).mkdir()
    Image.fromarray(pixels).save(tmp_path / "pictures/a.png")
    (tmp_path / "pictures/.hidden").write_text("not a sample")
    np.save(tmp_path / "arrays/a.npy", pixels.transpose(2, 0, 1) / 255)
    tables = [table_of(quantize(residual_network(), tmp_path / name)[0]) for name in ["pictures", "arrays"]]
    assert tables[0]["stem"][1] == pytest.approx(tables[1]["stem"][1], abs=0.2)


@pytest.mark.parametrize(
    "sample", [normal(1, 3, 8, 8), normal(*SHAPE).astype(np.int32), np.full(SHAPE, np.nan, np.float32), None]
)
def test_mismatched_sample_is_named(quantize, samples, sample):
    (samples / "odd.npy").write_text("text") if sample is None else np.save(samples / "odd.npy", sample)
    done, path = quantize(residual_network(), samples)
    assert (done.returncode, path.exists()) == (1, False)
    assert "odd.npy" in done.stderr


def test_bad_requests_are_explained(quantize, samples, tmp_path):
    (tmp_path / "empty").mkdir()
    for arguments, reason in [
        ((residual_network(), tmp_path / "empty"), "empty: the folder is empty"),
        ((residual_network(), tmp_path / "missing"), "missing: cannot list"),
        ((residual_network(), samples, "--keep-fp32", "stme"), 'no node "stme"'),
        ((model([node("Abs", "x")], {"x": normal(*SHAPE)}), samples), "no float32 convolution"),
    ]:
        done, path = quantize(*arguments)
        assert (done.returncode, path.exists()) == (1, False)
        assert reason in done.stderr


@pytest.mark.parametrize(("weights", "size", "decibels"), [("fp16", 0.52, 70), ("int8", 0.28, 40), ("int4", 0.2, 19)])
@pytest.mark.parametrize("transposed", [0, 1])
def test_smaller_weights(saved, run_linnet, run_model, tmp_path, weights, size, decibels, transposed):
    matrix = normal(330, 200) * np.geomspace(1e-3, 1, 200, dtype=np.float32)
    matrix[:, 7] = 0
    matrix[3, 100] = 1e-12
    inputs = {"x": normal(3, 330)}
    source = model([node("Gemm", "x w", transB=transposed)], inputs, "y", {"w": matrix.T if transposed else matrix})
    path = tmp_path / "small.lnn"
    assert run_linnet("convert", saved(source), "-o", path, "--weights", weights).returncode == 0
    assert path.stat().st_size < size * matrix.nbytes
    for backend in BACKENDS:
        (actual,) = run_model(path, inputs, "--backend", backend)
        # The small columns must be as good as the large ones.
        for columns in [slice(0, 50), slice(150, 200)]:
            assert signal_to_noise_db(actual[:, columns], (inputs["x"] @ matrix)[:, columns]) > decibels


@pytest.mark.parametrize("factor", [1e5, 1e-6, 1e-9])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[5], np.s_[:, 5]], ids=["all", "one input", "one output"])
def test_weights_beyond_the_range_of_float16_stay_float32(saved, run_linnet, run_model, tmp_path, part, factor):
    inputs, matrix = {"x": np.eye(64, dtype=np.float32)}, normal(64, 64)
    matrix[part] *= factor
    source = saved(model([node("MatMul", "x w")], inputs, "y", {"w": matrix}))
    assert run_linnet("convert", source, "-o", tmp_path / "half.lnn", "--weights", "fp16").returncode == 0
    np.testing.assert_array_equal(run_model(tmp_path / "half.lnn", inputs)[0], matrix)


MOVES = {
    "Gather": node("Gather", "a picks", "b", axis=2),
    "Tile": node("Tile", "a repeats", "b"),
    "Expand": node("Expand", "a shape", "b"),
    "ReduceMin": node("ReduceMin", "a axes", "b"),
}


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_moves_between_layers_stay_in_integers(quantize, samples, run_model, run_linnet, move):
    constants = {"w1": normal(8, 3, 1, 1), "w2": normal(4, 8, 1, 1, seed=1), "picks": ints(5, 0, 9, 9)}
    constants |= {"repeats": ints(1, 1, 2, 1), "shape": ints(2, 1, 1, 1), "axes": ints(2)}
    inputs = {"x": normal(*SHAPE, seed=1)}
    source = model([node("Conv", "x w1", "a"), move, node("Conv", "b w2")], inputs, "y", constants)
    done, path = quantize(source, samples)
    assert done.returncode == 0, done.stderr
    # Only the model's input is converted.
    assert re.findall(r"(\d+) +Cast", run_linnet("inspect", path).stdout) == ["1"]
    (actual,) = run_model(path, inputs, "--backend", "cpu", "--no-fallback")
    assert signal_to_noise_db(actual, run_onnxruntime(source, inputs)[0]) > 25


def test_mish_between_layers_stays_in_integers(quantize, samples, run_linnet):
    constants = {"w1": normal(8, 3, 1, 1), "w2": normal(4, 8, 1, 1, seed=1)}
    nodes = [node("Conv", "x w1", "a"), node("Mish", "a", "b"), node("Conv", "b w2")]
    done, path = quantize(model(nodes, {"x": normal(*SHAPE)}, "y", constants), samples)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"(\d+) +Cast", run_linnet("inspect", path).stdout) == ["1"]
    assert "int8 table" in run_linnet("inspect", path, "--plan").stdout


def test_tiny_weights_among_ordinary_ones_stay_float32(saved, run_linnet, run_model, tmp_path):
    inputs, matrix = {"x": np.eye(64, dtype=np.float32)}, normal(64, 64)
    matrix[0, :32] = 1e-9
    source = saved(model([node("MatMul", "x w")], inputs, "y", {"w": matrix}))
    assert run_linnet("convert", source, "-o", tmp_path / "half.lnn", "--weights", "fp16").returncode == 0
    np.testing.assert_array_equal(run_model(tmp_path / "half.lnn", inputs)[0], matrix)
