"""What linnet quantize does for accuracy, and what it says of it. ONNX Runtime on the float model is the oracle."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import BACKENDS, ints, model, node, normal, run_onnxruntime, signal_to_noise_db
from PIL import Image

GAINS = np.geomspace(1, 300, 16, dtype=np.float32)


class Quantizer:
    """Quantizes a model whose one input is "x", on samples that `draw(seed)` gives."""

    def __init__(self, folder, saved, run_linnet, run_model):
        self.samples, self.path = folder / "samples", folder / "int8.lnn"
        self.saved, self.run_linnet, self.run_model = saved, run_linnet, run_model
        self.samples.mkdir()

    def prepare(self, nodes, constants, draw, count=16, outputs="y"):
        self.source, self.draw = model(nodes, {"x": draw(0)}, outputs, constants), draw
        for seed in range(count):
            np.save(self.samples / f"{seed:02}.npy", draw(seed))
        return self

    def run(self, *options):
        source = self.saved(self.source)
        return self.run_linnet("quantize", source, "--calibration", self.samples, "-o", self.path, *options)

    def verdict(self, *options):
        done = self.run("--json", *options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def results(self, seeds, *options):
        """The first output of the quantized model, and that of the float one."""
        inputs = [{"x": self.draw(seed)} for seed in seeds]
        actual = [self.run_model(self.path, each, *options)[0] for each in inputs]
        return np.array(actual), np.array([run_onnxruntime(self.source, each)[0] for each in inputs])

    def decibels(self, *options):
        return signal_to_noise_db(*self.results([100, 101], *options))

    def size_share(self):
        return self.path.stat().st_size / self.source.ByteSize()


@pytest.fixture
def quantizer(tmp_path, saved, run_linnet, run_model):
    return Quantizer(tmp_path, saved, run_linnet, run_model)


def draws(*shape):
    return lambda seed: normal(*shape, seed=seed)


def left_in_float(verdict):
    return {layer["node"]: layer["reason"] for layer in verdict["layers"] if layer["reason"]}


def classifier(quantizer, count=16, extra=(), outputs="y"):
    nodes = [node("MatMul", "x a", "1"), node("Relu", "1", "2"), node("MatMul", "2 b"), *extra]
    constants = {"a": normal(64, 48), "b": normal(48, 10)}
    return quantizer.prepare(nodes, constants, draws(8, 64), count, outputs)


BETWEEN = {
    "ReLU": [node("Relu", "1", "2")],
    "hard swish": [node("HardSwish", "1", "2")],
    "pool": [node("Relu", "1", "r"), node("MaxPool", "r", "2", kernel_shape=[2, 2])],
    "residual": [node("Conv", "1 b", "r", group=16, pads=[1] * 4), node("Add", "1 r", "s"), node("Relu", "s", "2")],
    "gate": [
        node("Conv", "x g", "r"),
        node("GlobalAveragePool", "r", "m"),
        node("Sigmoid", "m", "s"),
        node("Mul", "s 1", "2"),
    ],
    "float node": [node("Abs", "1", "2")],
}


@pytest.mark.parametrize("between", BETWEEN.values(), ids=BETWEEN)
def test_channels_of_very_different_ranges_are_equalised(quantizer, between):
    """With one scale for all channels, the smallest would be below one level, and the result below 15 dB."""
    nodes = [node("Conv", "x a", "1"), *between, node("Conv", "2 b", "3", group=16), node("Conv", "3 c")]
    constants = {"a": normal(16, 3, 3, 3) * GAINS.reshape(16, 1, 1, 1), "b": normal(16, 1, 3, 3) / 3}
    constants |= {"c": normal(8, 16, 1, 1) / GAINS.reshape(16, 1, 1), "g": normal(16, 3, 1, 1)}
    assert left_in_float(quantizer.prepare(nodes, constants, draws(1, 3, 20, 20)).verdict()) == {}
    for backend in BACKENDS:
        assert quantizer.decibels("--backend", backend) > 28


@pytest.mark.parametrize("also_added", [False, True])
def test_large_channels_of_a_norm_are_equalised(quantizer, also_added):
    nodes = [node("LayerNormalization", "x scale shift", "1"), node("MatMul", "1 w", "2")]
    nodes += [node("Div", "1 scale", "3"), node("Add", "2 3")] if also_added else [node("Identity", "2")]
    constants = {"scale": GAINS, "shift": GAINS * normal(16), "w": normal(16, 16) / GAINS[:, None]}
    assert left_in_float(quantizer.prepare(nodes, constants, draws(2, 30, 16)).verdict()) == {}
    assert quantizer.decibels() > 30


def test_gates_of_very_different_sizes_are_made_in_float(quantizer):
    """The gates undo the gains, so the smallest would be below one level if all had the same scale."""
    nodes = [node("Conv", "x a", "1"), node("Relu", "1", "2"), node("GlobalAveragePool", "2", "3")]
    nodes += [node("Conv", "3 b bias", "4", name="excite"), node("Sigmoid", "4", "5"), node("Mul", "2 5", "6")]
    constants = {
        "a": normal(16, 3, 3, 3) * GAINS.reshape(16, 1, 1, 1),
        "bias": -np.log(GAINS),
        "c": normal(8, 16, 1, 1),
    }
    constants["b"] = normal(16, 16, 1, 1) / GAINS.reshape(16, 1, 1) / 50
    quantizer.prepare([*nodes, node("Conv", "6 c")], constants, draws(1, 3, 20, 20))
    assert left_in_float(quantizer.verdict()) == {"excite": "no_faster"}
    for backend in BACKENDS:
        assert quantizer.decibels("--backend", backend) > 30


def coarse_weights():
    """One large weight on an idle input makes each filter's steps about as large as its other weights."""
    weights = normal(64, 32)
    weights[0] = 127
    return weights


def test_rounding_uses_how_inputs_vary_together(quantizer):
    def draw(seed):
        x = normal(64, 4, seed=seed) @ normal(4, 64)
        x[:, 0] = 0
        return x

    # A Concat rules out gains, which would shrink the large weight.
    nodes = [node("MatMul", "x eye", "1"), node("Concat", "1 1", "2", axis=0), node("MatMul", "2 w")]
    quantizer.prepare(nodes, {"eye": np.eye(64, dtype=np.float32), "w": coarse_weights()}, draw).verdict()
    nearest = signal_to_noise_db(draw(100) @ np.round(coarse_weights()), draw(100) @ coarse_weights())
    assert quantizer.decibels() > nearest + 6


def test_biases_take_the_mean_error(quantizer):
    def draw(seed):
        x = normal(64, 64, seed=seed) + 10
        x[:, 0] = 0
        return x

    nodes = [node("MatMul", "x eye", "1"), node("Concat", "1 1", "2", axis=0), node("MatMul", "2 w")]
    quantizer.prepare(nodes, {"eye": np.eye(64, dtype=np.float32), "w": coarse_weights()}, draw).verdict()
    actual, expected = quantizer.results(range(100, 104))
    uncorrected = 10 * (np.round(coarse_weights()) - coarse_weights()).sum(axis=0)
    assert np.std((actual - expected).mean(axis=(0, 1))) < np.std(uncorrected) / 20


def test_pairs_of_weights_cannot_saturate(quantizer):
    weights = 1 + normal(8, 6, 3, 3) / 100
    quantizer.prepare([node("Conv", "x w")], {"w": weights}, draws(1, 6, 9, 9)).verdict()
    # All weights are nearly equal, so they can only be stored as levels of about 64.
    stored = re.search(rb"[\x38-\x48]{%d}" % weights.size, quantizer.path.read_bytes())
    levels = np.frombuffer(stored.group(), np.int8).reshape(weights.shape).astype(int)
    assert levels.transpose(0, 2, 3, 1).reshape(-1, 2).sum(axis=1).max() == 128


def test_verdict_is_measured_on_held_out_samples(quantizer):
    verdict = classifier(quantizer).verdict()
    (signature,) = verdict["signatures"]
    assert (signature["calibration_samples"], signature["held_out_samples"]) == (12, 4)
    actual, expected = quantizer.results([3, 7, 11, 15])
    (output,) = signature["outputs"]
    assert output["snr_db"] == verdict["snr_db"] == pytest.approx(signal_to_noise_db(actual, expected), abs=0.01)
    assert output["agreement"] == np.mean(actual.argmax(-1) == expected.argmax(-1))
    assert signature["speedup"] == pytest.approx(signature["float_ms"] / signature["quantized_ms"])
    assert verdict["float_bytes"] == 4 * (64 * 48 + 48 * 10)
    assert verdict["quantized_bytes"] < quantizer.path.stat().st_size < 0.5 * verdict["float_bytes"]

    text = quantizer.run().stdout
    for part in ["12 samples and measured on 4 others", "best class agrees", "speed", "size", "15 dB is met"]:
        assert part in text


def test_held_out_samples_do_not_calibrate(quantizer):
    classifier(quantizer).verdict()
    first = quantizer.path.read_bytes()
    np.save(quantizer.samples / "03.npy", 2 * normal(8, 64))
    quantizer.verdict("--min-snr", 0)
    assert quantizer.path.read_bytes() == first


def test_too_few_samples_are_admitted(quantizer):
    assert "too few to hold any out" in classifier(quantizer, count=3).run().stdout
    assert quantizer.verdict()["signatures"][0]["held_out_samples"] == 0


def test_copies_of_a_sample_are_not_held_out_from_it(quantizer):
    classifier(quantizer, count=3)
    for seed in range(3):
        np.save(quantizer.samples / f"copy of {seed}.npy", quantizer.draw(seed))
    assert quantizer.verdict()["signatures"][0]["held_out_samples"] == 0


def test_a_layer_that_met_only_zeros_stays_in_float(quantizer):
    """The second half of the input is a stream's state, which starts as zeros."""
    nodes = [node("Split", "x", "new state", axis=1, num_outputs=2), node("MatMul", "new a", "1")]
    nodes += [node("MatMul", "state b", "2", name="recurrent"), node("Add", "1 2")]
    start = np.float32([1] * 32 + [0] * 32)
    quantizer.prepare(
        nodes, {"a": normal(32, 32), "b": normal(32, 32, seed=1)}, lambda s: normal(8, 64, seed=s) * start
    )
    assert left_in_float(quantizer.verdict()) == {"recurrent": "no_samples"}
    quantizer.draw = draws(8, 64)
    assert quantizer.decibels() > 30


def test_files_that_are_numbered_with_gaps_are_each_a_sample(quantizer):
    classifier(quantizer, count=0)
    for seed in (0, 10, 20):
        np.save(quantizer.samples / f"input_{seed}.npy", quantizer.draw(seed))
    assert quantizer.verdict()["signatures"][0]["calibration_samples"] == 3


def test_classes_are_judged_by_their_scores(quantizer):
    pick = node("ArgMax", "y", "best", axis=1, name="pick")
    (output,) = classifier(quantizer, extra=[pick], outputs="best").verdict()["signatures"][0]["outputs"]
    actual, expected = quantizer.results([3, 7, 11, 15])
    assert (output["measured_before"], output["agreement"]) == ("pick", np.mean(actual == expected))
    assert 25 < output["snr_db"] < 50


@pytest.mark.parametrize("place", [0, 2, 4])
def test_search_leaves_only_the_sensitive_layer_in_float(quantizer, place):
    """That layer reads a small signal on top of a large offset, which int8 cannot hold, and takes the offset away."""
    nodes, constants = [], {"offset": np.float32(3000)}
    for index in range(5):
        source, result = "x" if index == 0 else f"t{index}", "y" if index == 4 else f"t{index + 1}"
        weights = np.linalg.qr(normal(64, 64, seed=index))[0]
        if index == place:
            weights -= weights.mean(axis=0)
            nodes.append(node("Add", f"{source} offset", source := "lifted"))
        constants[f"w{index}"] = weights
        nodes.append(node("MatMul", f"{source} w{index}", result, name=f"layer{index}"))
    verdict = quantizer.prepare(nodes, constants, draws(16, 64)).verdict()
    assert left_in_float(verdict) == {f"layer{place}": "accuracy"}
    assert verdict["initial_snr_db"] < 10 < 25 < quantizer.decibels()
    assert f"too noisy otherwise:\n  layer{place}\n" in quantizer.run().stdout


def test_missed_target_writes_nothing_and_names_the_option(quantizer):
    done = classifier(quantizer).run("--min-snr", 90, "--json")
    assert (done.returncode, quantizer.path.exists()) == (1, False)
    missed = json.loads(done.stdout)
    assert (missed["meets_target"], missed["file"]) == (False, None)
    best, cheapest = re.findall(r"--min-snr (\S+) accepts", done.stderr)
    assert quantizer.verdict("--min-snr", best)["snr_db"] == pytest.approx(missed["snr_db"], abs=0.1)
    assert left_in_float(quantizer.verdict("--min-snr", cheapest)) == {}


@pytest.mark.parametrize(
    ("weights", "attributes", "reason"),
    [
        ((16, 24, 3, 3), {"strides": [2, 2], "pads": [1, 0, 1, 0]}, None),
        ((16, 32, 2, 2), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}, None),
        ((16, 24, 4, 5), {"strides": [2, 3], "pads": [1, 1, 1, 0], "output_padding": [1, 2]}, None),
        ((64, 4, 4, 4), {"strides": [2, 2]}, "no_faster"),
        ((16, 24, 3, 3), {"group": 2}, "unsupported"),
    ],
)
def test_transposed_convolutions(quantizer, weights, attributes, reason):
    nodes = [node("ConvTranspose", "x w", **attributes)]
    (layer,) = quantizer.prepare(nodes, {"w": normal(*weights)}, draws(2, weights[0], 7, 6)).verdict()["layers"]
    assert (layer["reason"], layer["int8_weights"]) == (reason, True)
    assert quantizer.decibels() > 33
    assert quantizer.size_share() < 0.45


def words(seed):
    return np.random.default_rng(seed).integers(0, 500, 12)


TABLE = normal(500, 128) * np.geomspace(0.01, 1, 500, dtype=np.float32)[:, None]
OTHER_WEIGHTS = {
    "table": ([node("Gather", "t x")], {"t": TABLE}, words),
    "tied table": ([node("Gather", "t x", "1"), node("Gemm", "1 t", transB=1)], {"t": TABLE}, words),
    "table tied by a Transpose": (
        [node("Gather", "t x", "1"), node("Transpose", "t", "u"), node("MatMul", "1 u")],
        {"t": TABLE},
        words,
    ),
    "attention": (
        [node("MatMul", "x k", "1"), node("Softmax", "1", "2"), node("MatMul", "2 v")],
        {"k": normal(128, 160) / 12, "v": normal(160, 144)},
        draws(4, 128),
    ),
    "one matrix twice": ([node("MatMul", "x w", "1"), node("MatMul", "1 w")], {"w": normal(192, 192)}, draws(9, 192)),
}


@pytest.mark.parametrize("case", OTHER_WEIGHTS.values(), ids=OTHER_WEIGHTS)
def test_tables_attention_and_shared_weights_shrink(quantizer, run_linnet, saved, case):
    quantizer.prepare(*case).verdict()
    assert quantizer.size_share() < 0.3
    assert quantizer.decibels() > 25
    for weights, share, decibels in [("fp16", 0.52, 60), ("int8", 0.3, 30), ("int4", 0.3, 13)]:
        assert (
            run_linnet("convert", saved(quantizer.source), "--weights", weights, "-o", quantizer.path).returncode == 0
        )
        assert quantizer.size_share() < share
        assert quantizer.decibels() > decibels


def test_a_matrix_that_is_nearly_the_table_stays_apart(quantizer):
    matrix = TABLE.T.copy()
    matrix[-1, -1] = 1000
    nodes = [node("Gather", "t x", "1"), node("MatMul", "1 u")]
    quantizer.prepare(nodes, {"t": TABLE, "u": matrix}, words).verdict()
    assert quantizer.decibels() > 25


def test_weights_inside_a_branch_shrink(quantizer):
    def branch(nodes, constants):
        tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
        return onnx.helper.make_graph(nodes, "branch", [], [onnx.helper.make_tensor_value_info("z", 1, None)], tensors)

    branches = {"then_branch": branch([node("MatMul", "x w", "z", name="inner")], {"w": normal(128, 128)})}
    branches["else_branch"] = branch([node("Neg", "x", "z")], {})
    nodes = [node("ReduceMax", "x", "top", keepdims=0), node("Greater", "top zero", "c"), node("If", "c", **branches)]
    verdict = quantizer.prepare(nodes, {"zero": np.float32(0)}, draws(4, 128)).verdict()
    assert list(left_in_float(verdict).values()) == ["no_samples"]
    assert quantizer.size_share() < 0.32
    assert 35 < quantizer.decibels() < 60


def test_parts_of_a_concatenation_need_no_step_of_their_own(quantizer, run_linnet):
    nodes = [node("Conv", "x a", "1"), node("Split", "1 sizes", "2 3", axis=1), node("Conv", "3 b", "4")]
    nodes += [node("Concat", "2 3 4", "5", axis=1), node("Conv", "5 c")]
    constants = {"a": normal(16, 8, 1, 1), "b": normal(8, 8, 1, 1) / 3, "c": normal(8, 24, 1, 1), "sizes": ints(8, 8)}
    quantizer.prepare(nodes, constants, draws(1, 8, 12, 12)).verdict()
    assert "int8 table" not in run_linnet("inspect", quantizer.path, "--plan").stdout
    assert quantizer.decibels() > 28


@pytest.mark.parametrize(("factor", "after"), [(0.5, "Identity"), (2, "Relu")])
def test_a_resize_blends_its_whole_inputs(quantizer, factor, after):
    nodes = [node("Conv", "x a", "1"), node("Resize", "1 - scales", "2", mode="linear"), node(after, "2", "3")]
    constants = {"a": normal(16, 8, 1, 1), "b": normal(8, 16, 1, 1), "scales": np.float32([1, 1, factor, factor])}
    quantizer.prepare([*nodes, node("Conv", "3 b")], constants, draws(1, 8, 16, 16))
    assert left_in_float(quantizer.verdict()) == {}
    assert quantizer.decibels() > 28


def test_pictures_in_subfolders_among_other_files_take_a_shape(quantizer):
    quantizer.prepare([node("Conv", "x w")], {"w": normal(8, 3, 3, 3)}, draws(1, 3, 8, 8), count=0)
    for axis in (2, 3):
        quantizer.source.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
    for index, name in enumerate(["cats/a.PNG", "cats/old/b.jpeg", "dogs/c.png", "d.png"]):
        (quantizer.samples / name).parent.mkdir(exist_ok=True)
        # The window does not fit these pictures at their own size.
        Image.fromarray(np.random.default_rng(index).integers(0, 256, (2, 2, 3), np.uint8)).save(
            quantizer.samples / name
        )
    (quantizer.samples / "README.txt").write_text("Pictures of pets.")
    (quantizer.samples / "dogs/up").symlink_to("..")

    refused = quantizer.run()
    assert (refused.returncode, "a.PNG" in refused.stderr) == (1, True)
    done = quantizer.run("--shape", "x=1x3x16x16", "--min-snr", 0)
    assert done.returncode == 0, done.stderr
    assert "3 samples and measured on 1 other" in done.stdout
    assert re.search("skipped .*README.txt", done.stderr)
