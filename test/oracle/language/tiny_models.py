"""Tiny seeded decoders, for each architecture, each variant of it and each type of weight."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, Protocol

import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

from compare.language.checkpoints import Checkpoint, Config
from compare.language.seeded import BLOCK_FACTORS, seeded_model

# record_logits.py makes this file.
RECORDED_LOGITS = Path(__file__).with_name("transformers_logits.npz")
TOKENS = np.arange(40, dtype=np.int32) ** 2 * 7 % 271
ROWS = np.array([0, 9, 39], np.int32)
STRICT = ("--precision", "strict-fp32")

LLAMA = {
    "model_type": "llama",
    "vocab_size": 271,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
    "tie_word_embeddings": False,
}
# The K-quants need rows of 256.
WIDE_LLAMA = LLAMA | {"hidden_size": 256, "intermediate_size": 512, "tie_word_embeddings": True}
QWEN2 = LLAMA | {"model_type": "qwen2"}
QWEN3 = LLAMA | {"model_type": "qwen3", "head_dim": 32, "tie_word_embeddings": True}
GEMMA3 = QWEN3 | {
    "model_type": "gemma3_text",
    "num_hidden_layers": 7,
    "num_key_value_heads": 1,
    "query_pre_attn_scalar": 32,
    "sliding_window": 8,
}
LINEAR = {"rope_type": "linear", "factor": 8.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}


@dataclass(frozen=True)
class Case:
    config: Config
    layers: Type | list[Type] = Type.F32
    tables: Type | None = None
    fits_gguf: bool = True


CASES = {
    "llama": Case(LLAMA),
    "llama-biases": Case(LLAMA | {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 4}),
    "llama-linear": Case(LLAMA | {"rope_scaling": LINEAR, "head_dim": 24}),
    "llama-3": Case(LLAMA | {"rope_scaling": LLAMA3, "tie_word_embeddings": True}),
    "qwen2": Case(QWEN2),
    "qwen2-window": Case(
        QWEN2 | {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}, fits_gguf=False
    ),
    "qwen2-unused-window": Case(QWEN2 | {"use_sliding_window": False, "sliding_window": 5, "max_window_layers": 0}),
    "qwen3": Case(QWEN3),
    "qwen3-yarn": Case(QWEN3 | {"rope_scaling": YARN}),
    "gemma3": Case(GEMMA3),
    "gemma3-linear-capped": Case(GEMMA3 | {"rope_scaling": LINEAR, "final_logit_softcapping": 3.0}),
    "gemma3-own-numbers": Case(
        GEMMA3 | {"query_pre_attn_scalar": 12, "sliding_window_pattern": 2, "rope_local_base_freq": 90.0},
        fits_gguf=False,
    ),
    **{stored.name: Case(WIDE_LLAMA, stored) for stored in [Type.F16, Type.BF16, *BLOCK_FACTORS]},
    "qwen2-Q4_K-Q6_K": Case(WIDE_LLAMA | {"model_type": "qwen2", "tie_word_embeddings": False}, Type.Q4_K, Type.Q6_K),
    "every-block-type": Case(
        WIDE_LLAMA | {"num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 16, "intermediate_size": 32},
        [Type.Q4_K, Type.Q5_K, Type.Q6_K, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0],
        Type.Q4_0,
    ),
    "qwen3-Q8_0": Case(QWEN3, Type.Q8_0),
    "gemma3-Q4_0-Q8_0": Case(GEMMA3, Type.Q4_0, Type.Q8_0),
}


class RunLinnet(Protocol):
    def __call__(self, *arguments: object) -> CompletedProcess[str]: ...


@cache
def model_of(name: str) -> Checkpoint:
    case = CASES[name]
    return seeded_model(case.config, case.layers, case.tables)


def recorded_logits(name: str) -> NDArray[np.float32]:
    with np.load(RECORDED_LOGITS) as recorded:
        return recorded[name]


def linnet_logits(
    run_linnet: RunLinnet,
    model: Path,
    options: Sequence[object] = (),
    tokens: NDArray[np.int32] = TOKENS,
    rows: NDArray[np.int32] = ROWS,
) -> NDArray[np.float32]:
    inputs = {"tokens": tokens, "position": 0, "capacity": len(tokens), "logit_rows": rows}
    with tempfile.TemporaryDirectory() as scratch:
        for name, value in inputs.items():
            np.save(Path(scratch, name), np.asarray(value, np.int32))
        files = [f"{name}={scratch}/{name}.npy" for name in inputs]
        done = run_linnet("run", model, "--output-dir", f"{scratch}/out", *options, "--input", *files)
        assert done.returncode == 0, done.stderr
        return np.load(f"{scratch}/out/output_0.npy")


def log_softmax(logits: NDArray[Any]) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def divergence(expected: NDArray[Any], found: NDArray[Any]) -> float:
    """The mean KL divergence of rows of logits."""
    p, q = log_softmax(expected), log_softmax(found)
    return float((np.exp(p) * (p - q)).sum(-1).mean())
