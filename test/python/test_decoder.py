"""An imported decoder gives transformers' logits however its tokens are cut into runs, and keeps its vocabulary."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray
from tiny_models import ROWS, TOKENS, divergence, model_of, recorded_logits

import linnet
from compare.language.checkpoints import write_gguf
from linnet.text import Tokenizer


def feed(
    session: linnet.Session, tokens: NDArray[np.int32], start: int, rows: NDArray[np.int32]
) -> NDArray[np.float32]:
    return session.run([tokens, np.array(start, np.int32), np.array(len(TOKENS), np.int32), rows])[0]


@pytest.mark.parametrize("precision", ["strict-fp32", "fp32"])
@pytest.mark.parametrize("cuts", [range(len(TOKENS) + 1), [0, 3, 7, 10, 39, 40]], ids=["tokens", "chunks"])
@pytest.mark.parametrize("name", ["llama-3", "qwen3-Q8_0", "gemma3-Q4_0-Q8_0", "qwen2-Q4_K-Q6_K"])
def test_chunking_and_rewinding(tmp_path: Path, name: str, cuts: list[int], precision: str) -> None:
    session = linnet.Session(write_gguf(model_of(name), tmp_path / "model.gguf"), precision=precision)
    logits = []
    for start, end in pairwise(cuts):
        # Other tokens first, which the next run takes back.
        feed(session, TOKENS[start:][::-1].copy(), start, ROWS[:0])
        logits.append(feed(session, TOKENS[start:end], start, ROWS[(start <= ROWS) & (end > ROWS)] - start))
    assert divergence(recorded_logits(name), np.concatenate(logits)) < 0.005
    if precision == "strict-fp32":
        np.testing.assert_allclose(np.concatenate(logits), recorded_logits(name), rtol=0, atol=1e-3)


@pytest.mark.parametrize("file", sorted(Path(__file__).parents[1].glob("compatibility/version_*/language_*.lnn")))
def test_saved_file_keeps_its_vocabulary_and_template(file: Path) -> None:
    start, end, th = 256, 257, 258
    tokenizer = Tokenizer(file)
    expected = [start, *b"user\n", th, *"é".encode(), end, *b"\n", start, *b"assistant\n"]
    assert tokenizer.encode_chat([{"role": "user", "content": "thé"}]) == expected
    assert tokenizer.end_tokens == [end]
