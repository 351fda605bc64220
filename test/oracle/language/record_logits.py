"""Records what transformers computes for the tiny models, so that the tests need no PyTorch.

PYTHONPATH=benchmark build/venv-export/bin/python test/oracle/language/record_logits.py
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tiny_models import CASES, RECORDED_LOGITS, ROWS, TOKENS, model_of
from transformers import AutoModelForCausalLM

from compare.language.checkpoints import write_folder


def load(folder: Path) -> Any:
    model, faults = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not any(faults.values()), faults
    return model


def transformers_logits(model: Any, tokens: NDArray[np.int32] = TOKENS) -> NDArray[np.float32]:
    with torch.no_grad():
        return model(torch.tensor(tokens[None], dtype=torch.int64)).logits[0].numpy()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: write_folder(model_of(name), Path(scratch, name)) for name in CASES}
        np.savez(RECORDED_LOGITS, **{name: transformers_logits(load(folder))[ROWS] for name, folder in folders.items()})
