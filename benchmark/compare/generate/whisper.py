"""Whisper as two ONNX files, in the layout that Hugging Face's Optimum publishes.

The decoder is "merged": an If chooses between its first step, which makes the keys and values of the encoder's
states, and a later one, which is given them. Each function writes a model and returns inputs for it.
"""

import functools
import io
from pathlib import Path
from typing import Any

import onnx
import onnx.compose
import torch
import transformers
from onnx import helper
from torch import Tensor, nn

from compare.cases import Array

REPOSITORY = "openai/whisper-tiny"
PROMPT = [50258, 50259, 50359, 50363]  # Transcribe English, without times.
STATES = "encoder_hidden_states"
PAST, PRESENT = "past_key_values", "present"


@functools.cache
def _network() -> Any:
    network = transformers.WhisperForConditionalGeneration.from_pretrained(REPOSITORY, attn_implementation="eager")
    return network.eval().requires_grad_(False)


def _free_axes(name: str) -> dict[int, str]:
    if name.startswith((PAST, PRESENT)):
        return {0: "batch", 2: "frames" if ".encoder." in name else f"{name.partition('.')[0]}_length"}
    return {0: "batch", 1: "tokens"} if name in ("input_ids", "logits") else {0: "batch"}


def _traced(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> onnx.ModelProto:
    file = io.BytesIO()
    axes = {name: _free_axes(name) for name in [*inputs, *outputs]}
    names = {"input_names": list(inputs), "output_names": outputs}
    torch.onnx.export(module, tuple(inputs.values()), file, dynamic_axes=axes, opset_version=17, dynamo=False, **names)
    return onnx.load_from_string(file.getvalue())


def export_encoder(features: Array, path: Path) -> list[Array]:
    encoder = _network().model.encoder
    onnx.save(_traced(encoder, {"input_features": torch.from_numpy(features)}, ["last_hidden_state"]), path)
    return [features]


class _Step(nn.Module):
    """One step of the decoder. It takes the encoder's states or else a past, and returns what is new."""

    def __init__(self, sources: tuple[str, ...]) -> None:
        super().__init__()
        self.network = _network()
        layers = range(self.network.config.decoder_layers)
        self.entries = [(layer, source) for layer in layers for source in sources]

    def names(self, prefix: str) -> list[str]:
        return [f"{prefix}.{layer}.{source}.{part}" for layer, source in self.entries for part in ("key", "value")]

    def forward(self, ids: Tensor, *given: Tensor) -> list[Tensor]:
        caches = {"decoder": transformers.DynamicCache(), "encoder": transformers.DynamicCache()}
        states = given[0]
        if len(given) > 1:
            for index, (keys, values) in enumerate(zip(given[::2], given[1::2], strict=True)):
                layer, source = divmod(index, 2)
                cache = list(caches.values())[source]
                cache.update(keys, values, layer)
                # Updating concatenates, which the trace would keep as a copy.
                cache.layers[layer].keys, cache.layers[layer].values = keys, values
            config = self.network.config
            states = torch.empty(1, config.max_source_positions, config.d_model)
        both = transformers.EncoderDecoderCache(*caches.values())
        hidden = self.network.model.decoder(ids, encoder_hidden_states=states, past_key_values=both, use_cache=True)[0]
        kept = [caches[source].layers[layer] for layer, source in self.entries]
        return [self.network.proj_out(hidden), *(part for each in kept for part in (each.keys, each.values))]


def _as_branch(
    model: onnx.ModelProto, name: str, outputs: list[str], weights: dict[Any, onnx.TensorProto]
) -> onnx.GraphProto:
    """Moves the model's weights into `weights`, where equal ones are kept once. An output that it lacks is empty."""
    graph = onnx.compose.add_prefix_graph(model.graph, f"{name}/", rename_inputs=False)
    shared = {each.name: weights.setdefault((*each.dims, each.raw_data), each).name for each in graph.initializer}
    for node in graph.node:
        node.input[:] = [shared.get(each, each) for each in node.input]
    results = [f"{name}/{each}" for each in outputs]
    made = {each.name for each in graph.output}
    config = _network().config
    heads = config.decoder_attention_heads
    empty = helper.make_tensor("empty", onnx.TensorProto.FLOAT, [0, heads, 1, config.d_model // heads], [])
    fillers = [helper.make_node("Constant", [], [each], each, value=empty) for each in results if each not in made]
    infos = [helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, None) for each in results]
    return helper.make_graph([*graph.node, *fillers], name, [], infos)


def export_merged_decoder(features: Array, path: Path) -> list[Array]:
    """The inputs are those of the token after the prompt."""
    first, later = _Step(("decoder", "encoder")), _Step(("decoder",))
    prompt = {"input_ids": torch.tensor([PROMPT]), STATES: _network().model.encoder(torch.from_numpy(features))[0]}
    logits, *cache = first(*prompt.values())
    token = {"input_ids": logits[:, -1:].argmax(-1)} | dict(zip(first.names(PAST), cache, strict=True))
    outputs = ["logits", *first.names(PRESENT)]
    steps = {
        "else_branch": _traced(first, prompt, outputs),
        "then_branch": _traced(later, token, ["logits", *later.names(PRESENT)]),
    }

    weights: dict[Any, onnx.TensorProto] = {}
    branches: dict[str, Any] = {name: _as_branch(model, name, outputs, weights) for name, model in steps.items()}
    flag = helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])
    inputs = {each.name: each for model in steps.values() for each in model.graph.input} | {flag.name: flag}
    whole = steps["else_branch"]
    choice = helper.make_node("If", [flag.name], outputs, "step", **branches)
    graph = helper.make_graph([choice], "decoder", list(inputs.values()), whole.graph.output, list(weights.values()))
    onnx.save(helper.make_model(graph, opset_imports=whole.opset_import, ir_version=whole.ir_version), path)
    values = prompt | token | {flag.name: torch.tensor([True])}
    return [values[name].numpy() for name in inputs]
