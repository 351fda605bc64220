"""Language models with seeded weights, in any of GGUF's types."""

import itertools
import math
from collections.abc import Iterator

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from compare.language.checkpoints import FLOAT_TYPES, Checkpoint, Config, Tensor, Vocabulary, head_size

CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

# Where a block's float16 factors lie, and values for them that give random bytes a mean of about 0 and a
# deviation of about 1.
BLOCK_FACTORS = {
    Type.Q8_0: {0: 1 / 74},
    Type.Q4_0: {0: 1 / 4.6},
    Type.Q4_1: {0: 1 / 4.6, 2: -7.5 / 4.6},
    Type.Q5_0: {0: 1 / 9.2},
    Type.Q5_1: {0: 1 / 9.2, 2: -15.5 / 9.2},
    Type.Q4_K: {0: 1 / 260, 2: 7.5 / 260},
    Type.Q5_K: {0: 1 / 530, 2: 15.5 / 530},
    Type.Q6_K: {208: 1 / 1370},
}
VECTOR_DEVIATION = 0.2

# NumPy promises that this generator's numbers never change.
Random = np.random.RandomState


def _matrix(random: Random, rows: int, columns: int, stored: Type) -> Tensor:
    """Its product with a vector is about as large as that vector."""
    deviation = 1 / math.sqrt(columns)
    if stored in FLOAT_TYPES:
        return Tensor(random.normal(0, deviation, (rows, columns)).astype(FLOAT_TYPES[stored]), stored)
    length, size = gguf.GGML_QUANT_SIZES[stored]
    count = rows * columns // length
    halves = random.randint(0, 1 << 16, (count, size // 2), np.uint16).view(np.float16)
    # Either sign, so that no type has a bias.
    spread = deviation * random.uniform(0.5, 1.5, count) * random.choice([-1, 1], count)
    for offset, factor in BLOCK_FACTORS[stored].items():
        halves[:, offset // 2] = spread * factor
    return Tensor(halves.view(np.uint8).reshape(rows, -1), stored)


def _layer_shapes(config: Config) -> Iterator[tuple[str, tuple[int, ...]]]:
    kind, width, inner = config["model_type"], config["hidden_size"], config["intermediate_size"]
    queries, keys = (config[name] * head_size(config) for name in ["num_attention_heads", "num_key_value_heads"])
    attention = {"q": (queries, width), "k": (keys, width), "v": (keys, width), "o": (width, queries)}
    for name, shape in attention.items():
        yield f"self_attn.{name}_proj.weight", shape
        if config.get("attention_bias") or (kind == "qwen2" and name != "o"):
            yield f"self_attn.{name}_proj.bias", shape[:1]
    for name, shape in {"gate": (inner, width), "up": (inner, width), "down": (width, inner)}.items():
        yield f"mlp.{name}_proj.weight", shape
        if config.get("mlp_bias"):
            yield f"mlp.{name}_proj.bias", shape[:1]
    for name in ["input", "post_attention", *(["pre_feedforward", "post_feedforward"] * (kind == "gemma3_text"))]:
        yield f"{name}_layernorm.weight", (width,)
    for name in ["q", "k"] * (kind in {"qwen3", "gemma3_text"}):
        yield f"self_attn.{name}_norm.weight", (head_size(config),)


def _shapes(config: Config) -> Iterator[tuple[str, tuple[int, ...]]]:
    table = (config["vocab_size"], config["hidden_size"])
    yield "model.embed_tokens.weight", table
    for layer in range(config["num_hidden_layers"]):
        yield from ((f"model.layers.{layer}.{name}", shape) for name, shape in _layer_shapes(config))
    yield "model.norm.weight", table[1:]
    if not config["tie_word_embeddings"]:
        yield "lm_head.weight", table


def _vocabulary(size: int) -> Vocabulary:
    """Token n is byte n. Two special tokens and one merge follow, and the rest only fill the table."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    stand_ins = iter(range(0x100, 0x200))
    tokens = [chr(byte if byte in visible else next(stand_ins)) for byte in range(0x100)]
    special = ["<|im_start|>", "<|im_end|>"]
    tokens += [*special, "th"]
    tokens += [f"[{number}]" for number in range(len(tokens), size)]
    begin, end = map(tokens.index, special)
    return Vocabulary(tokens, ["t h"], set(special), begin, end, CHAT_TEMPLATE)


def seeded_model(config: Config, layers: Type | list[Type], tables: Type | None = None) -> Checkpoint:
    """The matrices of layers take their types in turn. Those with a row for each token may have another."""
    types = itertools.cycle(layers if isinstance(layers, list) else [layers])
    random = Random(0)
    tensors = {}
    for name, shape in _shapes(config):
        if len(shape) == 2:
            tensors[name] = _matrix(random, *shape, next(types) if ".layers." in name or tables is None else tables)
        else:
            mean = name.endswith("norm.weight") and config["model_type"] != "gemma3_text"
            tensors[name] = Tensor(random.normal(mean, VECTOR_DEVIATION, shape).astype(np.float32), Type.F32)
    return Checkpoint(config, tensors, _vocabulary(config["vocab_size"]))
