"""linnet.text beside transformers, on published vocabularies and chat templates.

Besides SmolLM2's, they are those among llama.cpp's sources, with the tokens that were recorded for them there.
"""

import sys
from dataclasses import replace
from pathlib import Path

import gguf
import pytest
import tokenizers
import transformers
from tiny_models import LLAMA

import linnet
from compare.language.catalog import smollm2_folder
from compare.language.checkpoints import finish, gguf_writer
from compare.language.seeded import seeded_model

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
from template_cases import CONVERSATIONS
from text_oracles import SAMPLES, random_texts

(PUBLISHED,) = Path("build/llama.cpp").glob("*/vendor/llama.cpp/models")
# One needs the escaping of HTML. transformers cannot render the tools of the other.
OTHER_TEMPLATES = {"meetkai-functionary-medium-v3.1", "llama-cpp-deepseek-r1"}
TEMPLATES = {path.stem: path for path in PUBLISHED.glob("templates/*.jinja") if path.stem not in OTHER_TEMPLATES}


@pytest.fixture(scope="module")
def ours() -> linnet.text.Tokenizer:
    return linnet.text.Tokenizer(smollm2_folder())


@pytest.fixture(scope="module")
def theirs() -> transformers.PreTrainedTokenizerBase:
    """AutoTokenizer would put GPT-2's splitting in the place of the one that the model was trained with."""
    return transformers.PreTrainedTokenizerFast.from_pretrained(smollm2_folder())


def test_smollm2(ours: linnet.text.Tokenizer, theirs: transformers.PreTrainedTokenizerBase) -> None:
    assert isinstance(theirs.backend_tokenizer.pre_tokenizer[0], tokenizers.pre_tokenizers.Digits)
    for text in random_texts(1500):
        tokens = theirs.encode(text)
        assert ours.encode(text, add_special=True, parse_special=True) == tokens
        assert ours.decode(tokens) == theirs.decode(tokens)
    messages = [{"role": "user", "content": text} for text in SAMPLES]
    expected = theirs.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    assert ours.encode_chat(messages) == expected


@pytest.mark.parametrize("name", sorted(TEMPLATES))
def test_template(ours: linnet.text.Tokenizer, theirs: transformers.PreTrainedTokenizerBase, name: str) -> None:
    source = TEMPLATES[name].read_text()
    changed = ours.with_chat_template(source)
    for messages, given in CONVERSATIONS:
        variables = dict(given)
        options = {"add_generation_prompt": variables.pop("add_generation_prompt", True)}
        try:
            expected = theirs.apply_chat_template(
                messages, chat_template=source, tokenize=False, **options, **variables
            )
        except Exception:
            with pytest.raises(linnet.Error):
                changed.render_chat(messages, **options, variables=variables)
        else:
            assert changed.render_chat(messages, **options, variables=variables) == expected


@pytest.mark.parametrize("name", ["gpt-2", "llama-bpe", "llama-spm", "qwen2"])
def test_vocabulary_of_a_gguf_file(tmp_path: Path, name: str) -> None:
    source = PUBLISHED / f"ggml-vocab-{name}.gguf"
    fields = gguf.GGUFReader(source).fields
    sizes = {"vocab_size": len(fields["tokenizer.ggml.tokens"].data), "tie_word_embeddings": True}
    model = replace(seeded_model(LLAMA | sizes, gguf.GGMLQuantizationType.Q4_0), vocabulary=None)
    writer = gguf_writer(model, tmp_path / "model.gguf")
    for key, field in fields.items():
        if key.startswith("tokenizer."):
            writer.add_key_value(key, field.contents(), *field.types)
    tokenizer = linnet.text.Tokenizer(finish(writer))

    texts = Path(f"{source}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    for text, line in zip(texts, Path(f"{source}.out").read_text().splitlines(), strict=True):
        tokens = list(map(int, line.split()))
        assert tokenizer.encode(text) == tokens
        assert tokenizer.decode(tokens) == text
