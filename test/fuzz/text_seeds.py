"""The first inputs of the fuzzers of linnet::text."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from template_cases import EXPRESSIONS, STATEMENTS
from text_oracles import FAMILIES, SAMPLES

TOKENS = ["a", "b", "Ġ", "▁", "ab", "Ġab", "▁ab", "<unk>", "<0xC3>", "<0xA9>"]
MERGES = [["a", "b"], ["Ġ", "ab"]]
CONFIG = {"eos_token": "</s>", "tokenizer_class": "LlamaTokenizer", "chat_template": "{{ messages[0].content }}</s>"}


def tokenizers():
    for index, (name, make) in enumerate(FAMILIES.items()):
        description = json.loads(make().to_str())
        description["model"].update(vocab={token: number for number, token in enumerate(TOKENS)}, merges=MERGES)
        description["added_tokens"] = [{"id": 11, "content": "</s>", "special": True, "lstrip": True, "rstrip": True}]
        files = [json.dumps(file, ensure_ascii=False) for file in [description, CONFIG, {"eos_token_id": [1]}]]
        yield name, "\0".join([*files, "ab abé </s> " + SAMPLES[index % len(SAMPLES)]])


def write_text_seeds(root):
    templates = enumerate([*(f"{{{{ {line} }}}}" for line in EXPRESSIONS), *STATEMENTS])
    for fuzzer, seeds in {"tokenizer": tokenizers(), "template": templates}.items():
        (root / fuzzer).mkdir(parents=True, exist_ok=True)
        for name, content in seeds:
            (root / fuzzer / str(name)).write_bytes(content.encode())
