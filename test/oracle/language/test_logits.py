"""Imported decoders give the logits that transformers gives for the same numbers."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from tiny_models import CASES, GEMMA3, LINEAR, LLAMA3, STRICT, WIDE_LLAMA, RunLinnet, divergence, model_of
from tiny_models import linnet_logits as logits
from tiny_models import recorded_logits as recorded

from compare.language.checkpoints import FLOAT_TYPES, Checkpoint, Tensor, finish, gguf_writer, write_folder, write_gguf

TOLERANCE = 1e-3
MOST_DIVERGENCE = 0.005
GGUF_CASES = [name for name, case in CASES.items() if case.fits_gguf]
FOLDER_CASES = [name for name, case in CASES.items() if case.layers in list(FLOAT_TYPES)]


def assert_matches(run_linnet: RunLinnet, model: Path, name: str, *options: str) -> None:
    np.testing.assert_allclose(logits(run_linnet, model, [*STRICT, *options]), recorded(name), rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("name", GGUF_CASES)
def test_gguf(run_linnet: RunLinnet, tmp_path: Path, name: str) -> None:
    model = write_gguf(model_of(name), tmp_path / "model.gguf")
    assert_matches(run_linnet, model, name)
    assert divergence(recorded(name), logits(run_linnet, model)) < MOST_DIVERGENCE


@pytest.mark.parametrize("name", FOLDER_CASES)
def test_folder(run_linnet: RunLinnet, tmp_path: Path, name: str) -> None:
    assert_matches(run_linnet, write_folder(model_of(name), tmp_path), name)


@pytest.mark.parametrize("name", ["llama-3", "gemma3-Q4_0-Q8_0"])
def test_reference_backend(run_linnet: RunLinnet, tmp_path: Path, name: str) -> None:
    assert_matches(run_linnet, write_gguf(model_of(name), tmp_path / "model.gguf"), name, "--backend", "reference")


@pytest.mark.parametrize("name", ["BF16", "Q8_0", "Q4_0", "qwen2-Q4_K-Q6_K"])
def test_threads_change_no_bit(run_linnet: RunLinnet, tmp_path: Path, name: str) -> None:
    model = write_gguf(model_of(name), tmp_path / "model.gguf")
    np.testing.assert_array_equal(*(logits(run_linnet, model, ["--threads", threads]) for threads in [1, 3]))


@pytest.mark.parametrize("name", ["Q4_0", "Q5_K", "qwen2-Q4_K-Q6_K"])
def test_converting_keeps_quantized_weights_as_they_are(run_linnet: RunLinnet, tmp_path: Path, name: str) -> None:
    source, converted = write_gguf(model_of(name), tmp_path / "model.gguf"), tmp_path / "model.lnn"
    assert run_linnet("convert", source, "--weights", "int4", "-o", converted).returncode == 0
    np.testing.assert_array_equal(logits(run_linnet, converted), logits(run_linnet, source))
    assert converted.stat().st_size < 1.1 * source.stat().st_size


@pytest.mark.parametrize(
    ("weights", "layers", "tables"),
    [("fp16", Type.F16, Type.F16), ("int8", Type.Q8_0, Type.Q8_0), ("int4", Type.Q4_0, Type.Q8_0)],
)
def test_compressing_is_as_good_as_the_gguf_package(
    run_linnet: RunLinnet, tmp_path: Path, weights: str, layers: Type, tables: Type
) -> None:
    given = model_of("BF16")
    theirs = {
        name: Tensor.of(tensor.numbers(), layers if ".layers." in name else tables) if tensor.data.ndim == 2 else tensor
        for name, tensor in given.tensors.items()
    }
    peer, converted = write_gguf(Checkpoint(WIDE_LLAMA, theirs), tmp_path / "model.gguf"), tmp_path / "model.lnn"
    assert run_linnet("convert", write_folder(given, tmp_path), "--weights", weights, "-o", converted).returncode == 0
    ours, peers = (divergence(recorded("BF16"), logits(run_linnet, model, STRICT)) for model in [converted, peer])
    assert ours < 1.5 * peers + 1e-9
    assert converted.stat().st_size < 1.1 * peer.stat().st_size


def test_weights_that_a_format_cannot_hold_stay_as_they_are(run_linnet: RunLinnet, tmp_path: Path) -> None:
    """The norm before them makes up for their size."""
    model = model_of("llama")
    factors = {"lm_head.weight": 2.0**30, "model.norm.weight": 2.0**-30}
    tensors = {name: Tensor(each.data * factors.get(name, 1), each.type) for name, each in model.tensors.items()}
    folder, converted = write_folder(Checkpoint(model.config, tensors), tmp_path), tmp_path / "model.lnn"
    assert run_linnet("convert", folder, "--weights", "int8", "-o", converted).returncode == 0
    assert divergence(recorded("llama"), logits(run_linnet, converted)) < MOST_DIVERGENCE


def test_gguf_with_the_yarn_factor_of_deepseek_r1(run_linnet: RunLinnet, tmp_path: Path) -> None:
    """It comes from `attn_factor` in config.json. Neither transformers nor llama.cpp applies it."""
    writer = gguf_writer(model_of("qwen3-yarn"), tmp_path / "model.gguf")
    writer.add_rope_scaling_yarn_attn_factor(0.878)
    assert_matches(run_linnet, finish(writer), "qwen3-yarn")


def test_gguf_in_several_files(run_linnet: RunLinnet, tmp_path: Path) -> None:
    first = finish(gguf_writer(model_of("qwen3"), tmp_path / "model.gguf", tensors_per_file=10))
    assert first.name == "model-00001-of-00003.gguf"
    assert_matches(run_linnet, first, "qwen3")


def test_folder_in_shards_with_a_config_saved_on_windows(run_linnet: RunLinnet, tmp_path: Path) -> None:
    write_folder(model_of("qwen2"), tmp_path, shards=3)
    (tmp_path / "config.json").write_text(json.dumps(CASES["qwen2"].config, indent=2), "utf-8-sig", newline="\r\n")
    assert_matches(run_linnet, tmp_path, "qwen2")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("llama-3", {"rope_parameters": LLAMA3 | {"rope_theta": 500}}),
        (
            "gemma3-linear-capped",
            {
                "layer_types": ["sliding_attention"] * 5 + ["full_attention", "sliding_attention"],
                "rope_parameters": {
                    "full_attention": LINEAR | {"rope_theta": 500},
                    "sliding_attention": {"rope_type": "default", "rope_theta": 10000},
                },
            },
        ),
    ],
)
def test_config_of_transformers_5(
    run_linnet: RunLinnet, tmp_path: Path, name: str, settings: dict[str, object]
) -> None:
    config = {key: value for key, value in CASES[name].config.items() if not key.startswith("rope_")} | settings
    assert_matches(run_linnet, write_folder(dataclasses.replace(model_of(name), config=config), tmp_path), name)


def test_decoder_of_a_model_that_takes_pictures(run_linnet: RunLinnet, tmp_path: Path) -> None:
    tensors = {f"language_model.{name}": tensor for name, tensor in model_of("gemma3").tensors.items()}
    tensors["vision_tower.vision_model.post_layernorm.bias"] = Tensor(np.zeros(4, np.float32), Type.F32)
    config = {"model_type": "gemma3", "text_config": GEMMA3, "vision_config": {"hidden_size": 4}}
    assert_matches(run_linnet, write_folder(Checkpoint(config, tensors), tmp_path), "gemma3")


def test_tied_matrix_that_is_stored_twice_is_kept_once(run_linnet: RunLinnet, tmp_path: Path) -> None:
    model = model_of("qwen3")
    tensors = model.tensors | {"lm_head.weight": model.tensors["model.embed_tokens.weight"]}
    twice = dataclasses.replace(model, tensors=tensors)
    for name, checkpoint in {"once": model, "twice": twice}.items():
        folder = write_folder(checkpoint, tmp_path / name)
        assert run_linnet("convert", folder, "-o", tmp_path / f"{name}.lnn").returncode == 0
    assert (tmp_path / "twice.lnn").read_bytes() == (tmp_path / "once.lnn").read_bytes()
