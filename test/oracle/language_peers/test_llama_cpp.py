"""Linnet beside llama.cpp, on the same GGUF files. Run with -s to see the figures."""

import dataclasses
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray
from record_logits import load, transformers_logits
from tiny_models import CASES, WIDE_LLAMA, RunLinnet, linnet_logits, log_softmax, model_of

from compare.language.catalog import gguf_file, smollm2_folder
from compare.language.checkpoints import write_folder, write_gguf
from compare.language.llama_cpp import INSTALLED as LLAMA_CPP
from compare.language.seeded import seeded_model

TEXT = " ".join(" ".join(topics[name] for name in ["objects", "execmodel"]).split())
CONTEXT = 256
CHUNKS = 4
# llama-perplexity scores the second half of each chunk. It saves no log-probability further than this below the best.
SCORED = np.arange(CONTEXT // 2, CONTEXT - 1, dtype=np.int32)
DEPTH = 16

Tokens = NDArray[np.int32]


@dataclasses.dataclass(frozen=True)
class Scores:
    tokens: Tokens  # [chunks, context]
    logs: NDArray[np.float64]  # [chunks, scored, vocabulary]

    @staticmethod
    def of(tokens: Tokens, logits: list[NDArray[np.float32]]) -> "Scores":
        logs = log_softmax(np.stack(logits))
        return Scores(tokens, np.maximum(logs, logs.max(-1, keepdims=True) - DEPTH))

    def perplexity(self) -> float:
        return float(np.exp(-np.take_along_axis(self.logs, self.tokens[:, SCORED + 1, None], -1).mean()))

    def divergence_from(self, truth: "Scores") -> float:
        weights = np.exp(truth.logs) * (truth.logs > truth.logs.max(-1, keepdims=True) - DEPTH)
        # Each term is at least 0, so leaving out the unlikely tokens moves the sum very little.
        gaps = self.logs - truth.logs
        return float((weights * (np.expm1(gaps) - gaps)).sum(-1).mean())


def llama_cpp_scores(model: Path, scratch: Path) -> Scores:
    text, saved = scratch / "text.txt", scratch / "scores"
    text.write_text(TEXT)
    sizes = ["-c", CONTEXT, "-b", CONTEXT, "--chunks", CHUNKS, "-t", 1, "--no-warmup"]
    LLAMA_CPP.run("perplexity", "-m", model, "-f", text, *sizes, "--save-all-logits", saved)
    with saved.open("rb") as file:
        _, _, context, vocabulary, chunks = np.fromfile(file, np.int32, 5)
        tokens = np.fromfile(file, np.int32, chunks * context).reshape(chunks, context)
        row = [("scale", "f4"), ("lowest", "f4"), ("steps", "u2", vocabulary + vocabulary % 2)]
        rows = np.fromfile(file, row).reshape(chunks, len(SCORED))
    steps = rows["steps"][..., :vocabulary].astype(np.float64)
    return Scores(tokens, rows["lowest"][..., None] + rows["scale"][..., None] * steps)


def linnet_scores(run_linnet: RunLinnet, model: Path, tokens: Tokens, *options: str) -> Scores:
    return Scores.of(
        tokens, [linnet_logits(run_linnet, model, ["--threads", 1, *options], row, SCORED) for row in tokens]
    )


@cache
def true_scores(folder: Path, token_bytes: bytes) -> Scores:
    model, tokens = load(folder), np.frombuffer(token_bytes, np.int32).reshape(CHUNKS, CONTEXT)
    return Scores.of(tokens, [transformers_logits(model, row)[SCORED] for row in tokens])


def assert_as_good(run_linnet: RunLinnet, model: Path, original: Path, scratch: Path) -> None:
    theirs = llama_cpp_scores(model, scratch)
    ours = linnet_scores(run_linnet, model, theirs.tokens)
    unrounded = linnet_scores(run_linnet, model, theirs.tokens, "--precision", "strict-fp32")
    truth = true_scores(original, theirs.tokens.tobytes())
    print(
        f"\n{model.name}: perplexity {ours.perplexity():.4f}, llama.cpp's {theirs.perplexity():.4f};",
        f"divergence {ours.divergence_from(truth):.5f}, llama.cpp's {theirs.divergence_from(truth):.5f};",
        f"from rounding alone {ours.divergence_from(unrounded):.5f}",
    )
    assert ours.perplexity() == pytest.approx(theirs.perplexity(), rel=0.01)
    assert ours.divergence_from(truth) <= 1.05 * theirs.divergence_from(truth)
    assert ours.divergence_from(unrounded) < 0.005


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.fits_gguf and case.layers == Type.F32])
def test_files_mean_the_same_to_both(run_linnet: RunLinnet, tmp_path: Path, name: str) -> None:
    model = write_gguf(model_of(name), tmp_path / "model.gguf")
    theirs = llama_cpp_scores(model, tmp_path)
    assert linnet_scores(run_linnet, model, theirs.tokens).divergence_from(theirs) < 1e-5


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q4_K_M"])
def test_smollm2(run_linnet: RunLinnet, tmp_path: Path, kind: str) -> None:
    assert_as_good(run_linnet, gguf_file(f"SmolLM2-135M-{kind}", LLAMA_CPP), smollm2_folder(), tmp_path)


@pytest.mark.parametrize(("kind", "types"), [("Q4_K_M", {Type.Q4_K, Type.Q6_K}), ("Q5_K_M", {Type.Q5_K, Type.Q6_K})])
def test_k_quants(run_linnet: RunLinnet, tmp_path: Path, kind: str, types: set[Type]) -> None:
    """SmolLM2's rows are too short for them."""
    original = seeded_model(WIDE_LLAMA | {"num_hidden_layers": 4}, Type.F16)
    model = LLAMA_CPP.quantize(write_gguf(original, tmp_path / "F16.gguf"), tmp_path / f"{kind}.gguf", kind)
    assert {tensor.tensor_type for tensor in gguf.GGUFReader(model).tensors} == types | {Type.F32}
    assert_as_good(run_linnet, model, write_folder(original, tmp_path / "original"), tmp_path)
