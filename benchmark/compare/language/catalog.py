"""The models of the comparison. Each is made once, and kept as a GGUF file."""

from dataclasses import dataclass
from pathlib import Path

from gguf import GGMLQuantizationType as Type
from huggingface_hub import snapshot_download

from compare.language.checkpoints import read_folder, write_gguf
from compare.language.llama_cpp import LlamaCpp
from compare.language.seeded import seeded_model

FOLDER = Path("build/models/language")

# The sizes of Llama 3.2 1B: 1.24 billion weights.
BILLION = {
    "model_type": "llama",
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
    "tie_word_embeddings": True,
}


@dataclass(frozen=True)
class Job:
    prompt_tokens: int
    new_tokens: int


# The large model has a shorter job, so that it takes about as long.
JOBS = {
    "SmolLM2-135M-Q4_0": Job(512, 128),
    "SmolLM2-135M-Q8_0": Job(512, 128),
    "SmolLM2-135M-Q4_K_M": Job(512, 128),
    "seeded-1B-Q4_0": Job(64, 16),
}


def smollm2_folder() -> Path:
    folder = FOLDER / "SmolLM2-135M-Instruct"
    if not all((folder / name).exists() for name in ["model.safetensors", "tokenizer.json", "config.json"]):
        snapshot_download(f"HuggingFaceTB/{folder.name}", local_dir=folder, allow_patterns=["*.json", "*.safetensors"])
    return folder


def gguf_file(name: str, llama_cpp: LlamaCpp) -> Path:
    path, partial = FOLDER / f"{name}.gguf", FOLDER / f"{name}.partial"
    if path.exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    model, kind = name.rsplit("-", 1)
    if model == "seeded-1B":
        # llama-quantize gives the table this type.
        write_gguf(seeded_model(BILLION, Type[kind], Type.Q6_K), partial)
    elif kind == "F16":
        write_gguf(read_folder(smollm2_folder()), partial)
    else:
        llama_cpp.quantize(gguf_file(f"{model}-F16", llama_cpp), partial, kind)
    return partial.rename(path)
