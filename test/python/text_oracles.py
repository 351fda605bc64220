"""What linnet.text is compared with: tokenizers of each family, and Jinja as transformers sets it up."""

import json
import random
from datetime import datetime
from pathlib import Path

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

# ruff: noqa: RUF001
SAMPLES = [
    "The linnet's song isn't loud, but they'll say it's sweet. WE'VE HEARD IT; I'D go, you'Re late, it'ſ odd.",
    "In 2024, 1234567 birds sang 3.14 times:\n\n1. at dawn\n  2. at dusk  42\t7 ½ ² Ⅷ ٣٤٥ ४२",
    "def sing(n):\r\n    if n <= 0:\r\n\t\treturn []  # done\n\n\n    return [*sing(n - 1)]...\n\n",
    "Коноплянка поёт на рассвете. Ο σπίνος τραγουδά. Der Hänfling singt; ça va très bien, señor.",
    "赤胸朱顶雀在黎明歌唱。ムネアカヒワが夜明けに歌う。홍방울새가 새벽에 노래한다.",
    "يغني الطائر عند الفجر. הציפור שרה עם שחר. पक्षी भोर में गाता है। นกร้องเพลงตอนรุ่งสาง",
    "🐦🎶 👩\u200d👩\u200d👧 🇫🇮 👍🏽 ❤\ufe0f 1\ufe0f\u20e3 a😀b",
    "e\u0301 A\u030a \u212b \u1100\u1161\u11a8 q\u0323\u0307 s\u0307\u0323 \u0958 \u0344 \u1e0b\u0323",
    " \u00a0\u2003\u3000\u2028\x85\x0b\x1c\x00\x04 ▁ ▁▁x <s> </s><|end|> <think>  <|pad|>  \ufeff\ufffd",
]
WORD_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}DIGITS|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def random_texts(count, seed=0):
    """The samples, and texts that are spliced from short pieces of them."""
    rng = random.Random(seed)

    def piece():
        sample = rng.choice([*SAMPLES, "  \n\n \r\n'' 11 '"])
        start = rng.randrange(len(sample))
        return sample[start : start + rng.choice([1, 1, 2, 3, 12])]

    return ["", *SAMPLES, *("".join(piece() for _ in range(rng.randrange(1, 12))) for _ in range(count))]


def byte_level(before=None, *, normalizer=None, prefix=False, whole_words=False):
    tokenizer = Tokenizer(models.BPE(ignore_merges=whole_words))
    last = pre_tokenizers.ByteLevel(add_prefix_space=prefix, use_regex=not isinstance(before, pre_tokenizers.Split))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([before, last]) if before else last
    tokenizer.normalizer = normalizer
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def words(digits):
    return pre_tokenizers.Split(Regex(WORD_PATTERN.replace("DIGITS", digits)), "isolated")


def sentencepiece(normalizer, pre_tokenizer, *, strips=True, bytes_too=True, fuses=True):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=fuses, byte_fallback=bytes_too))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    stages = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*stages, decoders.Strip(" ", 1)] if strips else stages)
    return tokenizer


MARK_SPACES = normalizers.Replace(" ", "▁")
FAMILIES = {
    "gpt2": byte_level,
    "gpt2-prefix": lambda: byte_level(prefix=True),
    "smollm2": lambda: byte_level(pre_tokenizers.Digits(individual_digits=True)),
    "llama3": lambda: byte_level(words("{1,3}"), whole_words=True),
    "qwen": lambda: byte_level(words(""), normalizer=normalizers.NFC()),
    "llama2": lambda: sentencepiece(normalizers.Sequence([normalizers.Prepend("▁"), MARK_SPACES]), None),
    "metaspace-first": lambda: sentencepiece(None, pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
    "metaspace-words": lambda: sentencepiece(None, pre_tokenizers.Metaspace(), bytes_too=False),
    "metaspace-unfused": lambda: sentencepiece(None, pre_tokenizers.Metaspace(), bytes_too=False, fuses=False),
    "gemma3": lambda: sentencepiece(MARK_SPACES, pre_tokenizers.Split(" ", "merged_with_previous"), strips=False),
}


def trained(family):
    """A small tokenizer of that family. Its merges are learnt without splitting, so that each wrong split shows."""
    tokenizer = FAMILIES[family]()
    is_byte_level = isinstance(tokenizer.decoder, decoders.ByteLevel)
    learner = Tokenizer(models.BPE())
    learner.normalizer = None if is_byte_level else MARK_SPACES
    learner.pre_tokenizer = pre_tokenizers.ByteLevel(False, use_regex=False) if is_byte_level else None
    # SmolLM2 lacks tokens for some bytes.
    alphabet = pre_tokenizers.ByteLevel.alphabet() if is_byte_level and family != "smollm2" else []
    byte_tokens = [] if is_byte_level else [f"<0x{byte:02X}>" for byte in range(256)]
    trainer = trainers.BpeTrainer(
        vocab_size=1500,
        special_tokens=["<unk>", *byte_tokens],
        initial_alphabet=alphabet,
        limit_alphabet=256 if is_byte_level else 120,
        max_token_length=6,
        show_progress=False,
    )
    learner.train_from_iterator([text.replace("\x04", "").replace("<", "") for text in random_texts(1500, 1)], trainer)
    learnt = json.loads(learner.to_str())["model"]
    description = json.loads(tokenizer.to_str())
    # Without its last merges, some tokens can be reached only as whole words.
    description["model"].update(vocab=learnt["vocab"], merges=learnt["merges"][:-300])
    tokenizer = Tokenizer.from_str(json.dumps(description))
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>", "<|end|>", AddedToken("<|pad|>", lstrip=True, rstrip=True)])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False), AddedToken("<th", normalized=False)])
    begin = [("<s>", tokenizer.token_to_id("<s>"))]
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=begin)
    return tokenizer


def save(tokenizer, folder, **config):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "eos_token": "</s>", **config}))
    return folder


def render_with_jinja(source, messages, **variables):
    def refuse(message):
        raise jinja2.TemplateError(message)

    def to_json(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
        return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = to_json
    environment.globals.update(raise_exception=refuse, strftime_now=lambda form: datetime.now().strftime(form))
    defaults = {"bos_token": "<s>", "eos_token": "</s>", "tools": None, "documents": None}
    return environment.from_string(source).render(
        {**defaults, "add_generation_prompt": True, **variables}, messages=messages
    )
