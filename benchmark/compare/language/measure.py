"""Times Linnet and llama.cpp on one file, each in fresh processes."""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from compare.language.catalog import Job
from compare.language.llama_cpp import LlamaCpp, output_of

FIRST_PROMPT_TOKENS = 32


class Runtime(Protocol):
    def speeds(self, model: Path, job: Job) -> tuple[float, float]:
        """Tokens a second in a prompt, and in the new tokens that follow it."""

    def first_token_command(self, model: Path) -> list[str]: ...

    def idle_command(self) -> list[str]: ...


@dataclass(frozen=True)
class Linnet:
    program: Path
    threads: int

    def speeds(self, model: Path, job: Job) -> tuple[float, float]:
        counts = ["--prompt-tokens", job.prompt_tokens, "--new-tokens", job.new_tokens]
        result = json.loads(output_of(self._command("bench", model, *counts, "--runs", 1, "--json")))
        return result["prompt_tokens_per_s"], result["new_tokens_per_s"]

    def first_token_command(self, model: Path) -> list[str]:
        # Each digit is a token.
        return self._command("chat", model, "--continue", "7" * FIRST_PROMPT_TOKENS, "--max-tokens", 1)

    def idle_command(self) -> list[str]:
        return [str(self.program), "--version"]

    def _command(self, *arguments: object) -> list[str]:
        return [*map(str, [self.program, *arguments, "--threads", self.threads])]


@dataclass(frozen=True)
class Peer:
    llama_cpp: LlamaCpp
    threads: int

    def speeds(self, model: Path, job: Job) -> tuple[float, float]:
        """Each is the better of those with flash attention and without."""

        def best(*counts: object) -> float:
            command = self._command(model, *counts, "--flash-attn", "0,1", "--output", "json")
            return max(float(result["avg_ts"]) for result in json.loads(output_of(command)))

        prompt = best("-p", job.prompt_tokens, "-n", 0) if job.prompt_tokens else 0
        return prompt, best("-p", 0, "-n", job.new_tokens, "--n-depth", job.prompt_tokens)

    def first_token_command(self, model: Path) -> list[str]:
        return self._command(model, "-p", FIRST_PROMPT_TOKENS, "-n", 0, "--no-warmup")

    def idle_command(self) -> list[str]:
        return self.llama_cpp.command("bench", "--help")

    def _command(self, model: Path, *arguments: object) -> list[str]:
        return self.llama_cpp.command("bench", "-m", model, "-t", self.threads, "-r", 1, *arguments)


@dataclass(frozen=True)
class Measurement:
    prompt_tokens_per_s: float
    new_tokens_per_s: float
    first_token_ms: float
    peak_mib: float


def _cost(command: list[str]) -> tuple[float, float]:
    """A whole process's milliseconds and peak MiB."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        output_of(["time", "--format=%M", f"--output={report.name}", *command])
        return (time.perf_counter() - start) * 1e3, int(report.read()) / 1024


def measure(runtime: Runtime, model: Path, job: Job) -> Measurement:
    prompt, new = runtime.speeds(model, job)
    idle_ms, idle_mib = _cost(runtime.idle_command())
    first_ms, first_mib = _cost(runtime.first_token_command(model))
    return Measurement(prompt, new, first_ms - idle_ms, first_mib - idle_mib)


def best_of(rounds: list[Measurement]) -> Measurement:
    return Measurement(
        max(each.prompt_tokens_per_s for each in rounds),
        max(each.new_tokens_per_s for each in rounds),
        min(each.first_token_ms for each in rounds),
        min(each.peak_mib for each in rounds),
    )


def read_bytes_per_s(threads: int) -> float:
    """How fast that many threads read memory, by a dot product of two vectors that no cache holds."""
    pairs = np.ones((threads, 2, (1 << 26) // threads), np.float32)
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(5):
            start = time.perf_counter()
            list(pool.map(lambda pair: np.dot(*pair), pairs))
            seconds.append(time.perf_counter() - start)
    return float(pairs.nbytes / min(seconds))
