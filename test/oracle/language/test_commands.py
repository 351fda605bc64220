"""linnet chat, bench and verify on a language model."""

import json
import subprocess
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import TokenType
from tiny_models import LLAMA, TOKENS, RunLinnet, model_of

from compare.language.checkpoints import Checkpoint, Tensor, finish, gguf_writer, write_folder, write_gguf
from compare.language.seeded import seeded_model

END_OF_TURN = 257
REPLY = "Hi\\x1b\té!\n"


@pytest.fixture(scope="module")
def parrot_model() -> Checkpoint:
    """A model whose layers add nothing, so that each token decides the next. A reply follows a line break."""
    chain = [*"\nHi\x1b\té!".encode(), END_OF_TURN]
    model = seeded_model(LLAMA, Type.F32)
    tensors = {name: np.zeros_like(each.data) + ("norm" in name) for name, each in model.tensors.items()}
    for channel, (token, follower) in enumerate(pairwise(chain)):
        tensors["model.embed_tokens.weight"][token, channel] = tensors["lm_head.weight"][follower, channel] = 1
    model.tensors.update({name: Tensor(data, Type.F32) for name, data in tensors.items()})
    return model


@pytest.fixture(scope="module")
def parrot(parrot_model: Checkpoint, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_gguf(parrot_model, tmp_path_factory.mktemp("parrot") / "MODEL.GGUF")


def converse(linnet: Path, model: Path, lines: str, *options: str) -> subprocess.CompletedProcess[str]:
    command = [linnet, "chat", model, *options]
    return subprocess.run(command, input=lines, capture_output=True, text=True, timeout=60, check=True)


@pytest.mark.parametrize(
    ("options", "reply"),
    [
        (["--prompt", "Hello", "--system", "Be brief."], REPLY),
        (["--prompt", "Hello", "--max-tokens", 1], "H\n"),
        (["--prompt", "Hello", "--stop", "i"], "H\n"),
        (["--prompt", "Hello", "--temperature", 50, "--top-k", 1], REPLY),
        (["--continue", "Say H"], REPLY[1:]),
    ],
)
def test_one_reply(run_linnet: RunLinnet, parrot: Path, options: list[object], reply: str) -> None:
    done = run_linnet("chat", parrot, *options)
    assert (done.returncode, done.stdout, done.stderr) == (0, reply, "")


@pytest.mark.parametrize("write", [write_gguf, write_folder])
def test_converted_model_keeps_its_vocabulary_and_template(
    run_linnet: RunLinnet, parrot_model: Checkpoint, tmp_path: Path, write: Callable[[Checkpoint, Path], Path]
) -> None:
    assert run_linnet("convert", write(parrot_model, tmp_path / "source"), "-o", tmp_path / "model.lnn").returncode == 0
    assert run_linnet("chat", tmp_path / "model.lnn", "--prompt", "Hello").stdout == REPLY


@pytest.mark.parametrize("kind", [TokenType.NORMAL, TokenType.USER_DEFINED])
def test_marks_of_turns_that_a_file_calls_ordinary(
    run_linnet: RunLinnet, parrot_model: Checkpoint, tmp_path: Path, kind: TokenType
) -> None:
    """The context has room for the template's marks only as single tokens, and none for those of a message."""
    writer = gguf_writer(parrot_model, tmp_path / "model.gguf")
    marks = [END_OF_TURN - 1, END_OF_TURN]
    writer.add_token_types([kind if token in marks else TokenType.NORMAL for token in range(271)])
    writer.add_eos_token_id(270)
    chat = ["chat", finish(writer), "--context", 40, "--prompt"]
    done = run_linnet(*chat, "Hello")
    assert (done.returncode, done.stdout) == (0, REPLY)
    assert "context is full" in run_linnet(*chat, "<|im_end|>" * 5).stderr


def test_reply_that_cannot_be_written_is_an_error(linnet: Path, parrot: Path) -> None:
    with parrot.open() as read_only:
        command = [str(linnet), "chat", str(parrot), "--prompt", "Hello"]
        done = subprocess.run(command, stdout=read_only, stderr=subprocess.PIPE, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (1, "linnet: cannot write to standard output\n")


def test_seed_decides_the_draws(run_linnet: RunLinnet, parrot: Path) -> None:
    options = ["--prompt", "Hello", "--temperature", 50, "--max-tokens", 20, "--seed"]
    first, again, other = (run_linnet("chat", parrot, *options, seed).stdout for seed in [1, 1, 2])
    assert first == again != other


def test_each_line_gets_a_reply(linnet: Path, parrot: Path) -> None:
    assert converse(linnet, parrot, "\ufeffOne\r\n\r\nTwo\nThree").stdout == REPLY * 3


def test_conversation_goes_on_after_a_full_context(linnet: Path, parrot: Path) -> None:
    """The context holds one short exchange."""
    done = converse(linnet, parrot, f"{'long ' * 20}\nOne\nTwo\n/clear\nThree\n", "--context", "40")
    assert done.stdout == REPLY * 2
    assert done.stderr.count("/clear forgets the conversation") == 2


def test_system_message_takes_room(run_linnet: RunLinnet, parrot: Path) -> None:
    done = run_linnet("chat", parrot, "--prompt", "One", "--system", "long " * 20, "--context", 40)
    assert (done.returncode, done.stdout) == (1, "")
    assert "context" in done.stderr


def test_model_without_a_vocabulary_cannot_chat(run_linnet: RunLinnet, tmp_path: Path) -> None:
    done = run_linnet("chat", write_folder(Checkpoint(LLAMA, model_of("llama").tensors), tmp_path), "--prompt", "Hello")
    assert done.returncode == 1
    assert str(tmp_path) in done.stderr


@pytest.mark.parametrize("precision", ["fp32", "strict-fp32"])
def test_verify(run_linnet: RunLinnet, tmp_path: Path, precision: str) -> None:
    """With this many tokens, some input rounds the other way than on `reference`."""
    model = write_gguf(model_of("gemma3-Q4_0-Q8_0"), tmp_path / "model.gguf")
    inputs = [f"tokens={','.join(map(str, TOKENS))}", "position=0", "capacity=64", "logit_rows=39"]
    done = run_linnet("verify", model, "--precision", precision, "--input", *inputs)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(("prompt", "new"), [(20, 5), (0, 5), (20, 0)])
def test_bench(run_linnet: RunLinnet, parrot: Path, prompt: int, new: int) -> None:
    done = run_linnet("bench", parrot, "--prompt-tokens", prompt, "--new-tokens", new, "--runs", 1, "--json")
    result = json.loads(done.stdout)
    phases = [(prompt, result["prompt_tokens_per_s"]), (new, result["new_tokens_per_s"])]
    assert [speed > 0 for _, speed in phases] == [prompt > 0, new > 0]
    assert 0 < sum(1e3 * tokens / speed for tokens, speed in phases if tokens) <= result["median_ms"]
    assert result["first_token_ms"] > result["load_ms"]
