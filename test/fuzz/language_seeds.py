"""Very small language models, for the fuzzers to start from.

`language_seeds.py FOLDER` writes some of them as cases for damage.py.
"""

import sys
import tempfile
from pathlib import Path

from gguf import GGMLQuantizationType as Type

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmark"))
from compare.language.checkpoints import Checkpoint, write_folder, write_gguf
from compare.language.seeded import BLOCK_FACTORS, seeded_model

SMALL = {
    "model_type": "llama",
    "vocab_size": 3,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
    "tie_word_embeddings": True,
}
STRETCHED = {"factor": 4.0, "original_max_position_embeddings": 16}
VARIANTS = {
    "llama": {"rope_scaling": STRETCHED | {"rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4}},
    "qwen2": {"use_sliding_window": True, "layer_types": ["sliding_attention"], "tie_word_embeddings": False},
    "qwen3": {"rope_scaling": STRETCHED | {"rope_type": "yarn"}, "head_dim": 16},
    "gemma3_text": {"head_dim": 16, "sliding_window": 2, "final_logit_softcapping": 3.0},
}


def _variant(kind: str) -> Checkpoint:
    config = SMALL | {"model_type": kind, "hidden_size": 4, "intermediate_size": 4} | VARIANTS[kind]
    return Checkpoint(config, seeded_model(config, Type.BF16).tensors)


def _with_vocabulary() -> Checkpoint:
    return seeded_model(SMALL | {"vocab_size": 259}, Type.Q4_0)


def write_seeds(root: Path) -> None:
    for name in ["gguf", "safetensors"]:
        (root / name).mkdir(parents=True, exist_ok=True)
    write_gguf(_with_vocabulary(), root / "gguf/vocabulary")
    for stored in [Type.F16, *BLOCK_FACTORS]:
        # Only the table has the type, since the K-quants need long rows.
        config = SMALL | {"hidden_size": 256, "head_dim": 2, "intermediate_size": 1}
        write_gguf(Checkpoint(config, seeded_model(config, Type.F16, stored).tensors), root / "gguf" / stored.name)
    for kind in VARIANTS:
        write_gguf(_variant(kind), root / "gguf" / kind)
        with tempfile.TemporaryDirectory() as scratch:
            folder = write_folder(_variant(kind), Path(scratch))
            files = [(folder / name).read_bytes() for name in ["config.json", "model.safetensors"]]
        (root / "safetensors" / kind).write_bytes(b"\0".join(files))


def write_damage_cases(root: Path) -> None:
    for name in ["gguf-chat", "gguf-tensors", "folder-chat"]:
        (root / name).mkdir(parents=True, exist_ok=True)
        if name.endswith("-chat"):
            (root / name / "prompt.txt").write_text("Is this the café?")
    write_gguf(_with_vocabulary(), root / "gguf-chat/model.gguf")
    # Without a vocabulary, the list of tensors lies near enough to the start to be damaged.
    write_gguf(_variant("gemma3_text"), root / "gguf-tensors/model.gguf")
    write_folder(_with_vocabulary(), root / "folder-chat/model", shards=2)


if __name__ == "__main__":
    write_damage_cases(Path(sys.argv[1]))
