"""A language model that is damaged, or that needs what Linnet lacks, is refused with the cause."""

import dataclasses
import json
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from tiny_models import LLAMA, RunLinnet, model_of

from compare.language.checkpoints import Checkpoint, Tensor, finish, gguf_writer, write_folder, write_gguf

KEY = "model.layers.1.self_attn.k_proj.weight"


def assert_refused(run_linnet: RunLinnet, model: Path, cause: str) -> None:
    converted = model.parent / "converted.lnn"
    done = run_linnet("convert", model, "-o", converted)
    assert done.returncode == 1
    assert str(model) in done.stderr
    assert cause in done.stderr
    assert not converted.exists()


def with_tensors(changes: dict[str, Tensor | None]) -> Checkpoint:
    tensors = model_of("llama").tensors | changes
    return Checkpoint(LLAMA, {name: tensor for name, tensor in tensors.items() if tensor})


def zeros(*shape: int) -> Tensor:
    return Tensor(np.zeros(shape, np.float32), Type.F32)


GGUF_SETTINGS: dict[str, Callable[[gguf.GGUFWriter], None]] = {
    'architecture "phi3" is not supported': lambda writer: writer.add_string("general.architecture", "phi3"),
    "mixture of experts": lambda writer: writer.add_expert_count(8),
    "both directions": lambda writer: writer.add_causal_attention(False),
    "only a part of each head": lambda writer: writer.add_rope_dimension_count(8),
    '"longrope"': lambda writer: writer.add_rope_scaling_type(gguf.RopeScalingType.LONGROPE),
    '"llama.block_count" must be whole and from 1 to 1024': lambda writer: writer.add_block_count(1 << 30),
    '"llama.attention.head_count" must be whole': lambda writer: writer.add_head_count(0),
    '"llama.rope.freq_base" must be one finite number': lambda writer: writer.add_rope_freq_base(float("nan")),
    "4 heads of queries cannot share 3": lambda writer: writer.add_head_count_kv(3),
    '"blk.2.attn_norm.weight" is missing': lambda writer: writer.add_block_count(3),
    '"blk.1.attn_k.weight" has no place': lambda writer: writer.add_block_count(1),
    "lists of lists": lambda writer: writer.add_array("nested", [[1], [2]]),
    "271 tokens, but 2 scores": lambda writer: writer.add_token_scores([0.0, 1.0]),
    'the merge "th" does not have two parts': lambda writer: writer.add_token_merges(["th"]),
    '"bert"': lambda writer: writer.add_tokenizer_model("bert"),
}


@pytest.mark.parametrize("cause", GGUF_SETTINGS)
def test_gguf_settings(run_linnet: RunLinnet, tmp_path: Path, cause: str) -> None:
    writer = gguf_writer(model_of("llama"), tmp_path / "model.gguf")
    GGUF_SETTINGS[cause](writer)
    assert_refused(run_linnet, finish(writer), cause)


def test_gguf_type(run_linnet: RunLinnet, tmp_path: Path) -> None:
    model = with_tensors({KEY: Tensor(np.zeros((32, 36), np.uint8), Type.IQ4_NL)})
    assert_refused(run_linnet, write_gguf(model, tmp_path / "m.gguf"), '"blk.1.attn_k.weight": its type is IQ4_NL')


def patched(content: bytes, after: bytes, skip: int, patch: bytes) -> bytes:
    start = content.index(after) + len(after) + skip
    return content[:start] + patch + content[start + len(patch) :]


GGUF_BYTES: dict[str, Callable[[bytes], bytes]] = {
    "ends too soon": lambda content: content[:500],
    "beyond the end of the file": lambda content: content[:-40],
    "version 4": lambda content: patched(content, b"GGUF", 0, struct.pack("<I", 4)),
    "big-endian": lambda content: patched(content, b"GGUF", 0, struct.pack(">I", 3)),
    "more than 65536 tensors": lambda content: patched(content, b"GGUF", 4, struct.pack("<Q", 1 << 60)),
    "more than 65536 settings": lambda content: patched(content, b"GGUF", 12, struct.pack("<Q", 1 << 60)),
    "more than 16777216 items": lambda content: patched(content, b"ggml.tokens", 8, struct.pack("<Q", 1 << 61)),
    "no tensor can be": lambda content: patched(content, b"token_embd.weight", 4, struct.pack("<QQ", 1 << 40, 1 << 40)),
    "not whole blocks": lambda content: patched(content, b"token_embd.weight", 20, struct.pack("<I", Type.Q4_K)),
    "overlaps": lambda content: patched(content, b"output_norm.weight", 16, struct.pack("<Q", 0)),
    "two tensors named": lambda content: content.replace(b"blk.1.ffn_up", b"blk.0.ffn_up"),
}


@pytest.mark.parametrize("cause", GGUF_BYTES)
def test_damaged_gguf(run_linnet: RunLinnet, tmp_path: Path, cause: str) -> None:
    model = write_gguf(model_of("llama"), tmp_path / "model.gguf")
    model.write_bytes(GGUF_BYTES[cause](model.read_bytes()))
    assert_refused(run_linnet, model, cause)


def test_parts_of_a_split_gguf(run_linnet: RunLinnet, tmp_path: Path) -> None:
    first = finish(gguf_writer(model_of("llama"), tmp_path / "model.gguf", tensors_per_file=20))
    second = tmp_path / "model-00002-of-00002.gguf"
    assert_refused(run_linnet, second, "open the file whose name ends in -00001-of-00002.gguf")
    second.unlink()
    assert_refused(run_linnet, first, f"{second}: cannot open it")


def test_output_does_not_replace_a_gguf_file(run_linnet: RunLinnet, tmp_path: Path) -> None:
    source, other = (write_gguf(model_of("llama"), tmp_path / name) for name in ["a.gguf", "b.gguf"])
    assert "would replace a GGUF model" in run_linnet("convert", source, "-o", other).stderr
    assert other.read_bytes() == source.read_bytes()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json", "special_tokens_map.json"])
def test_output_does_not_replace_a_file_of_the_folder(run_linnet: RunLinnet, tmp_path: Path, name: str) -> None:
    folder = write_folder(model_of("llama"), tmp_path)
    (folder / "special_tokens_map.json").write_text("{}")
    assert "a file that the model was read from" in run_linnet("convert", folder, "-o", folder / name).stderr


CONFIGS: dict[str, dict[str, Any]] = {
    'architecture "gpt2" is not supported': {"model_type": "gpt2"},
    '"hidden_size" is missing': {"hidden_size": None},
    '"hidden_size" must be one finite number': {"hidden_size": "64"},
    '"hidden_act" asks for "relu"': {"hidden_act": "relu"},
    '"rope_scaling.type" asks for "dynamic"': {"rope_scaling": {"type": "dynamic", "factor": 2}},
    "only a part of each head": {"partial_rotary_factor": 0.5},
    "another tool has quantized": {"quantization_config": {"quant_method": "awq"}},
    "cannot rotate in pairs": {"head_dim": 15},
    "is [32,64], but the model's settings make it [64,64]": {"num_key_value_heads": 4},
    "nested": {"deep": json.loads("[" * 70 + "]" * 70)},
    "a key is longer": {"k" * 2000: 1},
}


@pytest.mark.parametrize("cause", CONFIGS)
def test_config(run_linnet: RunLinnet, tmp_path: Path, cause: str) -> None:
    model = dataclasses.replace(model_of("llama"), config=LLAMA | CONFIGS[cause])
    assert_refused(run_linnet, write_folder(model, tmp_path / "model"), cause)


TENSORS: dict[str, dict[str, Tensor | None]] = {
    f'"{KEY}" is missing': {KEY: None},
    '"lm_head.weight" is missing': {"lm_head.weight": None},
    '"score.weight" has no place': {"score.weight": zeros(2, 64)},
    "is [2048], but": {KEY: zeros(2048)},
    "is [0,64], but": {"model.embed_tokens.weight": zeros(0, 64)},
}


@pytest.mark.parametrize("cause", TENSORS)
def test_tensors(run_linnet: RunLinnet, tmp_path: Path, cause: str) -> None:
    assert_refused(run_linnet, write_folder(with_tensors(TENSORS[cause]), tmp_path / "model"), cause)


FILES: dict[str, tuple[str, Callable[[bytes], bytes] | None]] = {
    "without config.json": ("config.json", None),
    "config.json: the JSON is damaged": ("config.json", lambda content: content[:-1]),
    "config.json: it is not a JSON object": ("config.json", lambda _: b"[]"),
    "has neither model.safetensors nor": ("*.index.json", None),
    "does not lie in the folder": ("*.index.json", lambda content: content.replace(b'"model-', b'"../model-')),
    "00002.safetensors: cannot open it": ("model-00002-*", None),
    "not a safetensors file": ("model-00002-*", lambda _: b"<html></html>"),
    "git lfs pull": ("model-00002-*", lambda _: b"version https://git-lfs.github.com/spec/v1\n"),
    "beyond the end of the file": ("model-00002-*", lambda content: content[:-1]),
    'its type is "I32"': ("model-00002-*", lambda content: content.replace(b'"F32"', b'"I32"', 1)),
    "offsets do not span": ("model-00002-*", lambda content: content.replace(b'"F32"', b'"F16"', 1)),
}


@pytest.mark.parametrize("cause", FILES)
def test_damaged_folder(run_linnet: RunLinnet, tmp_path: Path, cause: str) -> None:
    folder = write_folder(model_of("llama"), tmp_path / "model", shards=2)
    pattern, damage = FILES[cause]
    (file,) = folder.glob(pattern)
    if damage:
        file.write_bytes(damage(file.read_bytes()))
    else:
        file.unlink()
    assert_refused(run_linnet, folder, cause)
