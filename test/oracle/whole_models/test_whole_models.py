"""Full-size models, as their exporters wrote them, against ONNX Runtime. `./dev check-all whole-models` runs this."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

MODELS = Path(__file__).parents[3] / "build/models"
TOLERANCE = 1e-3  # of the largest output


@pytest.fixture
def check(run_model):
    def compare(case, inputs):
        model = MODELS / case / "model.onnx"
        expected = onnxruntime.InferenceSession(model).run(None, inputs)
        for actual, wanted in zip(run_model(model, inputs), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=TOLERANCE * np.abs(wanted).max(), strict=True)

    return compare


@pytest.mark.parametrize("batch", [1, 8])
@pytest.mark.parametrize("length", [7, 33, 128, 256])
def test_minilm_with_padding(check, batch, length):
    random = np.random.default_rng(batch * length)
    mask = (np.arange(length) < random.integers(3, length, (batch, 1))).astype(np.int64)
    words = random.integers(1000, 30000, mask.shape) * mask
    check("large/minilm_l6_onnx", {"input_ids": words, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)})


@pytest.mark.parametrize("length", [5, 31])
def test_piper_voice_without_noise(check, length):
    phonemes = np.random.default_rng(length).integers(14, 60, (1, length))
    scales = np.array([0, 1, 0], np.float32)
    check("trained/piper_ljspeech_onnx", {"input": phonemes, "input_lengths": np.array([length]), "scales": scales})


@pytest.mark.parametrize("case", ["trained/resnet18_a1_onnx", "trained/dinov2_small_onnx"])
def test_pytorch_export_on_a_photograph(check, case):
    check(case, {"image": np.load(MODELS / case / "input_0.npy")})
