"""A language model in Hugging Face's terms, and its two forms on disk: a folder, and a GGUF file."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
import safetensors.numpy
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

FLOAT_TYPES = {Type.F32: np.dtype(np.float32), Type.F16: np.dtype(np.float16), Type.BF16: np.dtype(ml_dtypes.bfloat16)}
GGUF_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
    "gemma3_text": gguf.MODEL_ARCH.GEMMA3,
}

# As transformers 4 writes config.json.
Config = Mapping[str, Any]


@dataclass(frozen=True)
class Tensor:
    data: NDArray[Any]  # numbers, or for a quantized type each row's bytes
    type: Type

    @staticmethod
    def of(numbers: NDArray[np.float32], stored: Type) -> "Tensor":
        data = numbers.astype(FLOAT_TYPES[stored]) if stored in FLOAT_TYPES else gguf.quantize(numbers, stored)
        return Tensor(data, stored)

    def numbers(self) -> NDArray[np.float32]:
        numbers: NDArray[Any] = self.data if self.type in FLOAT_TYPES else gguf.dequantize(self.data, self.type)
        return numbers.astype(np.float32)


@dataclass(frozen=True)
class Vocabulary:
    """A byte-level one, which splits words as SmolLM2's does."""

    tokens: list[str]
    merges: list[str]
    special: set[str]
    begin: int
    end: int
    chat_template: str


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    tensors: dict[str, Tensor] = field(repr=False)
    vocabulary: Vocabulary | None = field(default=None, repr=False)


def head_size(config: Config) -> int:
    size: int = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    return size


def read_folder(folder: Path) -> Checkpoint:
    """Its matrices become F16, and its vectors F32."""
    config = json.loads((folder / "config.json").read_text())
    tensors = {}
    for name, numbers in safetensors.numpy.load_file(folder / "model.safetensors").items():
        tensors[name] = Tensor.of(numbers, Type.F16 if numbers.ndim == 2 else Type.F32)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = Vocabulary(
        tokens=[token for token, _ in sorted(tokenizer["model"]["vocab"].items(), key=lambda item: item[1])],
        merges=[" ".join(merge) if isinstance(merge, list) else merge for merge in tokenizer["model"]["merges"]],
        special={added["content"] for added in tokenizer["added_tokens"] if added["special"]},
        begin=config["bos_token_id"],
        end=config["eos_token_id"],
        chat_template=json.loads((folder / "tokenizer_config.json").read_text())["chat_template"],
    )
    return Checkpoint(config, tensors, vocabulary)


def _write_tokenizer(vocabulary: Vocabulary, folder: Path) -> None:
    numbers = {token: number for number, token in enumerate(vocabulary.tokens)}
    exact = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    digits = {"type": "Digits", "individual_digits": True}
    tokenizer = {
        "added_tokens": [{"id": numbers[token], "content": token} | exact for token in sorted(vocabulary.special)],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [digits, byte_level]},
        "decoder": byte_level,
        "model": {"type": "BPE", "merges": vocabulary.merges, "vocab": numbers},
    }
    ends = {"bos_token": vocabulary.tokens[vocabulary.begin], "eos_token": vocabulary.tokens[vocabulary.end]}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps(ends))
    (folder / "chat_template.jinja").write_text(vocabulary.chat_template)


def write_folder(checkpoint: Checkpoint, folder: Path, shards: int = 1) -> Path:
    """Quantized tensors are stored as the float32 numbers that they stand for."""
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(checkpoint.config))
    if checkpoint.vocabulary:
        _write_tokenizer(checkpoint.vocabulary, folder)
    files = [f"model-{index + 1:05}-of-{shards:05}.safetensors" for index in range(shards)]
    files = files if shards > 1 else ["model.safetensors"]
    places = {name: files[index % shards] for index, name in enumerate(checkpoint.tensors)}
    for file in files:
        tensors = {name: tensor for name, tensor in checkpoint.tensors.items() if places[name] == file}
        arrays = {name: each.data if each.type in FLOAT_TYPES else each.numbers() for name, each in tensors.items()}
        safetensors.numpy.save_file(arrays, folder / file, metadata={"format": "pt"})
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder


def _llama3_divisors(config: Config) -> NDArray[np.float32]:
    scaling = config["rope_scaling"]
    speeds = config["rope_theta"] ** -np.linspace(0, 1, head_size(config) // 2, endpoint=False)
    turns = scaling["original_max_position_embeddings"] * speeds / (2 * math.pi)
    shares = np.interp(turns, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [1 / scaling["factor"], 1])
    return np.asarray(1 / shares, np.float32)


def _add_settings(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    if "head_dim" in config:
        writer.add_key_length(config["head_dim"])
        writer.add_value_length(config["head_dim"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if config["model_type"] == "gemma3_text":
        writer.add_sliding_window(config["sliding_window"])
    if limit := config.get("final_logit_softcapping"):
        writer.add_final_logit_softcapping(limit)
    if not (scaling := config.get("rope_scaling")):
        return
    if scaling["rope_type"] == "llama3":
        writer.add_tensor("rope_freqs.weight", _llama3_divisors(config))
        return
    writer.add_rope_scaling_type(gguf.RopeScalingType(scaling["rope_type"]))
    writer.add_rope_scaling_factor(scaling["factor"])
    if original := scaling.get("original_max_position_embeddings"):
        writer.add_rope_scaling_orig_ctx_len(original)


def _add_vocabulary(writer: gguf.GGUFWriter, vocabulary: Vocabulary) -> None:
    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary.tokens)
    writer.add_token_types([kinds[token in vocabulary.special] for token in vocabulary.tokens])
    writer.add_token_merges(vocabulary.merges)
    writer.add_bos_token_id(vocabulary.begin)
    writer.add_eos_token_id(vocabulary.end)
    writer.add_add_bos_token(False)
    writer.add_chat_template(vocabulary.chat_template)


def _as_gguf_has_it(name: str, tensor: Tensor, config: Config) -> NDArray[Any]:
    if config["model_type"] == "gemma3_text" and name.endswith("norm.weight"):
        return np.asarray(tensor.data + 1)
    if config["model_type"] == "llama" and (".q_proj." in name or ".k_proj." in name):
        # The two rows of each rotating pair become neighbours.
        rows = np.arange(len(tensor.data)).reshape(-1, 2, head_size(config) // 2)
        return tensor.data.take(rows.transpose(0, 2, 1).ravel(), axis=0)
    return tensor.data


def gguf_writer(checkpoint: Checkpoint, path: Path, tensors_per_file: int = 0) -> gguf.GGUFWriter:
    """A writer that holds the whole model, for `finish`."""
    config = checkpoint.config
    architecture = GGUF_ARCHITECTURES[config["model_type"]]
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture], split_max_tensors=tensors_per_file)
    _add_settings(writer, config)
    if checkpoint.vocabulary:
        _add_vocabulary(writer, checkpoint.vocabulary)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, tensor in checkpoint.tensors.items():
        data = _as_gguf_has_it(name, tensor, config)
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), data.view(np.uint8), raw_dtype=tensor.type)
    return writer


def finish(writer: gguf.GGUFWriter) -> Path:
    """Writes the files, and returns the first."""
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    first: Path = writer.format_shard_names(writer.path)[0]
    return first


def write_gguf(checkpoint: Checkpoint, path: Path) -> Path:
    return finish(gguf_writer(checkpoint, path))
