"""linnet quantize on a model whose signatures share their weights. NumPy is the oracle."""

import json

import numpy as np
import pytest
from tflite_writer import Graph, Model, const, feed, op

GAINS = np.geomspace(1, 10, 256, dtype=np.float32)
WEIGHTS = np.random.default_rng(0).standard_normal((256, 256), np.float32) / GAINS
ROWS = {"prefill": 8, "decode": 1}


def sample(signature, seed):
    return np.random.default_rng(seed).standard_normal((ROWS[signature], 256), np.float32) * GAINS


@pytest.mark.parametrize(
    ("folders", "counts"),
    [
        ({"prefill": "."}, [8, 0]),
        ({"decode": "."}, [0, 8]),
        ({"prefill": "a", "decode": "b"}, [8, 8]),
        ({"prefill": "prefill", "decode": "decode"}, [8, 8]),
    ],
)
def test_every_signature_is_quantized_with_one_copy_of_the_weights(
    model_file, run_linnet, run_model, tmp_path, folders, counts
):
    graphs = {name: Graph([op("FULLY_CONNECTED", feed(sample(name, 0)), const(WEIGHTS), None)]) for name in ROWS}
    source, small = model_file(Model(graphs["prefill"], graphs)), tmp_path / "int8.lnn"
    for signature, folder in folders.items():
        (tmp_path / "samples" / folder).mkdir(parents=True, exist_ok=True)
        for seed in range(8):
            np.save(tmp_path / "samples" / folder / f"{seed}.npy", sample(signature, seed))
    done = run_linnet("quantize", source, "--calibration", tmp_path / "samples", "-o", small, "--json")
    assert done.returncode == 0, done.stderr

    verdict = json.loads(done.stdout)
    assert [each["calibration_samples"] + each["held_out_samples"] for each in verdict["signatures"]] == counts
    assert [layer["reason"] for layer in verdict["layers"]] == [None if count else "no_samples" for count in counts]
    assert small.stat().st_size < 0.3 * WEIGHTS.nbytes
    for signature in ROWS:
        x = sample(signature, 100)
        (actual,) = run_model(small, [x], "--signature", signature)
        assert np.linalg.norm(actual - x @ WEIGHTS.T) < 0.1 * np.linalg.norm(x @ WEIGHTS.T)
