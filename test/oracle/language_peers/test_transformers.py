"""Linnet beside transformers itself: on the folders that it saves, and on a trained model."""

from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from record_logits import load, transformers_logits
from tiny_models import CASES, GEMMA3, ROWS, STRICT, RunLinnet, linnet_logits, model_of, recorded_logits

from compare.language.catalog import smollm2_folder
from compare.language.checkpoints import write_folder

TOLERANCE = 1e-3


@pytest.mark.parametrize("name", CASES)
def test_recorded_logits_and_saved_folder(run_linnet: RunLinnet, tmp_path: Path, name: str) -> None:
    model = load(write_folder(model_of(name), tmp_path / "written"))
    expected = transformers_logits(model)[ROWS]
    np.testing.assert_allclose(recorded_logits(name), expected, rtol=0, atol=TOLERANCE / 10)
    model.save_pretrained(tmp_path / "saved", max_shard_size="100KB")
    np.testing.assert_allclose(linnet_logits(run_linnet, tmp_path / "saved", STRICT), expected, rtol=0, atol=TOLERANCE)


def test_gemma3_that_takes_pictures(run_linnet: RunLinnet, tmp_path: Path) -> None:
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = transformers.Gemma3Config(text_config=GEMMA3, vision_config=vision, initializer_range=0.2)
    model = transformers.Gemma3ForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path)
    expected = transformers_logits(model)[ROWS]
    np.testing.assert_allclose(linnet_logits(run_linnet, tmp_path, STRICT), expected, rtol=0, atol=TOLERANCE)


def test_smollm2(run_linnet: RunLinnet, tmp_path: Path) -> None:
    folder, question = smollm2_folder(), "What is the capital of France?"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    chat = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)
    tokens = np.array(chat["input_ids"], np.int32)
    logits = linnet_logits(run_linnet, folder, STRICT, tokens, np.arange(len(tokens), dtype=np.int32))
    np.testing.assert_allclose(logits, transformers_logits(load(folder), tokens), rtol=0, atol=TOLERANCE)
    assert run_linnet("convert", folder, "--weights", "int8", "-o", tmp_path / "model.lnn").returncode == 0
    assert "Paris" in run_linnet("chat", tmp_path / "model.lnn", "--prompt", question, "--max-tokens", 20).stdout
