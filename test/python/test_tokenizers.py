"""linnet.text.Tokenizer against the tokenizers library."""

import json
import time
import unicodedata

import pytest
import tokenizers
from text_oracles import FAMILIES, SAMPLES, byte_level, random_texts, save, trained

import linnet
from linnet.text import Tokenizer


@pytest.fixture(scope="module", params=FAMILIES)
def pair(request, tmp_path_factory):
    oracle = trained(request.param)
    return Tokenizer(save(oracle, tmp_path_factory.mktemp("tokenizer"))), oracle


@pytest.fixture(scope="module")
def llama2():
    return trained("llama2")


def test_tokens_and_their_text_are_the_oracles(pair):
    ours, oracle = pair
    assert len(ours) == oracle.get_vocab_size()
    for text in random_texts(1500):
        tokens = oracle.encode(text).ids
        assert ours.encode(text, add_special=True, parse_special=True) == tokens, text
        for skip in [False, True]:
            assert ours.decode(tokens, skip_special=skip) == oracle.decode(tokens, skip_special_tokens=skip), text


def test_plain_text_becomes_added_tokens_but_no_special_ones(pair):
    ours, oracle = pair
    plain = tokenizers.Tokenizer.from_str(oracle.to_str())
    plain.encode_special_tokens = True
    tokens = ours.encode(SAMPLES[-1])
    assert tokens == plain.encode(SAMPLES[-1], add_special_tokens=False).ids
    assert oracle.token_to_id("<think>") in tokens
    assert oracle.token_to_id("<|end|>") not in tokens


@pytest.mark.parametrize("unit", ["a", " ", "\n ", "1", "<", "\u0323\u0307"])
def test_a_long_run_takes_time_in_proportion(pair, unit):
    start = time.process_time()
    pair[0].encode(unit * 50_000)
    assert time.process_time() - start < 1


def test_normal_form_c_is_pythons(tmp_path):
    oracle = byte_level(normalizer=tokenizers.normalizers.NFC())
    oracle.model = tokenizers.models.BPE(
        {c: i for i, c in enumerate(tokenizers.pre_tokenizers.ByteLevel.alphabet())}, []
    )
    ours = Tokenizer(save(oracle, tmp_path))
    changing = [c for c in map(chr, range(0x30000)) if unicodedata.normalize("NFD", c) != c or unicodedata.combining(c)]
    for text in ["".join(changing), "a".join(changing), "\u0323\u0301".join(changing), "\u11a8".join(changing)]:
        for form in [text, unicodedata.normalize("NFD", text)]:
            assert ours.decode(ours.encode(form)) == unicodedata.normalize("NFC", text)


def test_half_a_character_decodes_as_a_replacement(llama2, tmp_path):
    ours = Tokenizer(save(llama2, tmp_path))
    assert ours.decode([llama2.token_to_id(name) for name in ["<0xF0>", "<0x9F>", "a"]]) == "\ufffda"
    with pytest.raises(linnet.Error, match="token -1 is out of range"):
        ours.decode([-1])


@pytest.mark.parametrize(
    ("config", "spaces"), [({}, (1, 0)), ({"legacy": True}, (1, 1)), ({"add_prefix_space": False}, (0, 0))]
)
def test_the_llama_class_takes_its_prefix_from_the_configuration(llama2, tmp_path, config, spaces):
    ours = Tokenizer(save(llama2, tmp_path, tokenizer_class="LlamaTokenizer", **config))
    tokens = ours.encode("a</s>a", add_special=True, parse_special=True)
    assert ours.decode(tokens) == "<s>{}a</s>{}a".format(*(" " * count for count in spaces))


def test_the_other_files_of_a_folder(llama2, tmp_path):
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "listed"}]
    save(llama2, tmp_path, eos_token={"content": "</s>"}, chat_template=named)
    (tmp_path / "generation_config.json").write_bytes(b'\xef\xbb\xbf{\r\n"eos_token_id": [7, 9]\r\n}')
    ours = Tokenizer(tmp_path)
    assert ours.end_tokens == [7, 9, llama2.token_to_id("</s>"), llama2.token_to_id("<|end|>")]
    assert ours.chat_template == "listed"
    (tmp_path / "chat_template.jinja").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")
    assert Tokenizer(tmp_path).render_chat([]) == "a\nb"


def test_merges_may_be_strings(llama2, tmp_path):
    description = json.loads(llama2.to_str())
    description["model"]["merges"] = [" ".join(merge) for merge in description["model"]["merges"]]
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    assert Tokenizer(tmp_path).encode(SAMPLES[0], add_special=True) == llama2.encode(SAMPLES[0]).ids


SPLIT = {"type": "Split", "pattern": {"Regex": "[a-z]+"}, "behavior": "Isolated"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"normalizer": {"type": "Lowercase"}}, 'normalizer "Lowercase" is not supported'),
        ({"pre_tokenizer": {"type": "Whitespace"}}, 'pre-tokenizer "Whitespace" is not supported'),
        ({"pre_tokenizer": SPLIT}, r'pattern "\[a-z\]\+" is not supported'),
        ({"normalizer": None}, "neither byte-level nor"),
        ({"post_processor": {"type": "BertProcessing"}}, '"BertProcessing" is not supported'),
        ({"model": {"type": "Unigram", "vocab": [["a", -1.5], ["b", 0]]}}, '"Unigram" is not supported'),
        ({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": ["a a"]}}, 'merge 0, of "a" and "a", makes no token'),
        ({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": [["a"]]}}, "merges are damaged"),
        ({"model": {"type": "BPE", "vocab": {"a": 1 << 40}, "merges": []}}, "number must be from 0 to"),
        ({"model": {"type": "BPE", "vocab": {"a": 1.5}, "merges": []}}, "number must be from 0 to"),
        ({"model": {"type": "BPE", "vocab": {"a" * 2000: 1}, "merges": []}}, "more than 1024 bytes"),
        ({"model": {"type": "BPE", "vocab": {}, "merges": []}, "added_tokens": []}, "no tokens"),
        ({"padding": json.loads("[" * 99 + "]" * 99)}, "nested more than 64 deep"),
    ],
)
def test_what_is_unsupported_or_damaged_is_refused_by_name(llama2, tmp_path, change, message):
    (tmp_path / "tokenizer.json").write_text(json.dumps({**json.loads(llama2.to_str()), **change}))
    with pytest.raises(linnet.Error, match=f"tokenizer.json: .*{message}"):
        Tokenizer(tmp_path)


def test_errors_name_the_file(llama2, tmp_path):
    with pytest.raises(linnet.Error, match=r"tokenizer\.json"):
        Tokenizer(tmp_path)
    (save(llama2, tmp_path) / "tokenizer_config.json").write_text('{"bos_token": ')
    with pytest.raises(linnet.Error, match=r"tokenizer_config\.json: the JSON is damaged at byte 15"):
        Tokenizer(tmp_path)
