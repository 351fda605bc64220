"""Runs the programs of llama.cpp."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class LlamaCpp:
    programs: Path
    # A ggml library that was compiled for this processor, to take the place of the programs' own.
    kernels: Path | None = None

    def command(self, program: str, *arguments: object) -> list[str]:
        preload = ["env", f"LD_PRELOAD={self.kernels.resolve()}"] if self.kernels else []
        return [*preload, str(self.programs / f"llama-{program}"), *map(str, arguments)]

    def run(self, program: str, *arguments: object) -> str:
        return output_of(self.command(program, *arguments))

    def quantize(self, source: Path, destination: Path, kind: str) -> Path:
        self.run("quantize", source, destination, kind, os.cpu_count())
        return destination


# What need_llama_cpp in .ci/common.sh installs.
INSTALLED = LlamaCpp(Path("build/llama.cpp/conda/bin"), Path("build/llama.cpp/native/bin/libggml.so"))


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout
