"""linnet.text.Generator on a small decoder. test/text has the rules of streaming and sampling."""

import gc
import signal
import threading

import numpy as np
import pytest
from gguf import GGMLQuantizationType

import linnet
from compare.language.catalog import BILLION
from compare.language.checkpoints import write_gguf
from compare.language.seeded import seeded_model
from linnet.text import Generator, LanguageModel

SIZES = {"vocab_size": 271, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "tie_word_embeddings": False}
TOKENS = (np.arange(300) ** 2 * 7 % 256).tolist()
QUESTION = {"role": "user", "content": "Why? 🐦"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    checkpoint = seeded_model(BILLION | SIZES | HEADS, GGMLQuantizationType.F32)
    return write_gguf(checkpoint, tmp_path_factory.mktemp("decoder") / "model.gguf")


@pytest.fixture(scope="module")
def model(path):
    return LanguageModel(path)


@pytest.fixture
def generator(model):
    return Generator(model, context=400, threads=1, precision="strict-fp32")


def logits_of_one_run(model, tokens):
    session = linnet.Session(model.model, threads=1, backends=["reference"], precision="strict-fp32")
    inputs = [tokens, 0, len(tokens), range(len(tokens))]
    return session.run([np.array(each, np.int32) for each in inputs])[0]


def test_chunks_and_rewinding_give_the_logits_of_one_run(model, generator):
    expected = logits_of_one_run(model, TOKENS)
    assert generator.logits().size == 0
    for start, end in [(0, 300), (200, 201), (201, 202), (5, 140), (0, 1)]:
        generator.rewind(start)
        generator.feed(TOKENS[start:end])
        assert generator.tokens == TOKENS[:end]
        np.testing.assert_allclose(generator.logits(), expected[end - 1], rtol=0, atol=1e-3)


def test_each_greedy_token_has_the_highest_logit(model, generator):
    reply = generator.complete(TOKENS[:9], max_tokens=12)
    logits = logits_of_one_run(model, TOKENS[:9] + reply.tokens)[8:-1, : len(model.tokenizer)]
    np.testing.assert_allclose(logits[range(12), reply.tokens], logits.max(axis=1), rtol=0, atol=1e-3)
    assert (reply.reason, reply.prompt_tokens) == ("max_tokens", 9)


def test_a_chat_streams_its_text_and_reuses_its_cache(model, generator):
    pieces = []
    first = generator.chat([QUESTION], temperature=1, seed=3, max_tokens=20, callback=pieces.append)
    assert "".join(pieces) == first.text == model.tokenizer.decode(first.tokens, skip_special=True)
    messages = [QUESTION, {"role": "assistant", "content": "So."}, QUESTION]
    second = generator.chat(messages, max_tokens=8)
    assert second.cached_tokens >= first.prompt_tokens
    assert second.tokens == Generator(model, precision="strict-fp32").chat(messages, max_tokens=8).tokens


def test_a_stop_may_be_one_text(generator):
    text = generator.chat([QUESTION], max_tokens=12).text
    reply = generator.chat([QUESTION], stop=text[3:5])
    assert (reply.text, reply.reason) == (text[: text.index(text[3:5])], "stop_text")


def test_it_is_usable_after_each_way_of_stopping(generator):
    expected = generator.chat([QUESTION], max_tokens=5).tokens
    assert generator.chat([QUESTION], callback=lambda _: False).reason == "callback"
    with pytest.raises(ZeroDivisionError):
        generator.chat([QUESTION], callback=lambda _: 1 / 0)
    # A process that a shell starts in the background ignores Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        generator.chat([QUESTION], callback=lambda _: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, handler)
    with pytest.raises(linnet.Error, match="callback cannot use the generator"):
        generator.chat([QUESTION], callback=lambda _: generator.rewind(0))

    def cancel_from_another_thread(_):
        thread = threading.Thread(target=generator.cancel)
        thread.start()
        thread.join()

    with pytest.raises(linnet.Error) as cancelled:
        generator.chat([QUESTION], callback=cancel_from_another_thread)
    with pytest.raises(linnet.Error) as full:
        generator.chat([QUESTION] * 50)
    assert (cancelled.value.code, full.value.code) == ("cancelled", "context_full")
    assert generator.chat([QUESTION], max_tokens=5).tokens == expected


def test_a_saved_model_keeps_its_tokenizer(model, path, tmp_path):
    model.model.save(tmp_path / "model.lnn")
    tokenizer, saved = linnet.text.Tokenizer(tmp_path / "model.lnn"), Generator(tmp_path / "model.lnn")
    gc.collect()
    assert tokenizer.encode_chat([QUESTION]) == model.tokenizer.encode_chat([QUESTION])
    assert saved.chat([QUESTION], max_tokens=5).tokens == Generator(path).chat([QUESTION], max_tokens=5).tokens


def test_another_template(model):
    generator = Generator(model.with_chat_template("{{ greeting }}"))
    generator.chat([], variables={"greeting": "Hi"}, max_tokens=1)
    assert generator.tokens == list(b"Hi")
