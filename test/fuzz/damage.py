"""Runs damaged copies of models through the command line: damage.py LINNET FOLDER...

A folder holds one .tflite, .onnx or .gguf model, or a Hugging Face folder. Unless they are to be generated, it holds
the inputs as input_N.npy, or the start of a chat as prompt.txt. Each file of the model, and its .lnn, is cut short at
many lengths, and each byte of its start is flipped in turn. Every run must exit 0, or 1 with a message, within the
limits below.
"""

import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

MEMORY_BYTES = 4 << 30
SECONDS = 10
CUTS = 64
FLIPS = 2048
# A clock would count the time that other processes take, so it only catches a run that waits for ever.
CLOCK_SECONDS = 60 * SECONDS


def damaged_copies(content, rng):
    for length in sorted({len(content) - 1, *(len(content) * cut // CUTS for cut in range(CUTS))}):
        yield f"cut-to-{length}", content[:length]
    for position in range(min(len(content), FLIPS)):
        copy = bytearray(content)
        mask = rng.choice([0xFF, 1 << rng.randrange(8)])
        copy[position] ^= mask
        yield f"byte-{position}-xor-{mask}", bytes(copy)


def arguments_for(folder: Path) -> list[str | Path]:
    if (prompt := folder / "prompt.txt").exists():
        return ["chat", "--prompt", prompt.read_text(), "--max-tokens", "2"]
    inputs = sorted(folder.glob("input_*.npy"))
    return ["run", *(word for path in inputs for word in ["--input", path])] if inputs else ["inspect", "--plan"]


def outcome(linnet, model, arguments):
    command = ["prlimit", f"--as={MEMORY_BYTES}", f"--cpu={SECONDS}", linnet, arguments[0], model, *arguments[1:]]
    done = subprocess.run(command, capture_output=True, timeout=CLOCK_SECONDS, check=False)
    if done.returncode == 0:
        return "ran"
    return "refused" if done.returncode == 1 and done.stderr.strip() else f"exit status {done.returncode}"


def check(linnet, folder, scratch):
    """Returns how many copies failed."""
    files = [path for suffix in ["tflite", "onnx", "gguf"] for path in folder.glob(f"*.{suffix}")]
    (source,) = files or [config.parent for config in folder.glob("*/config.json")]
    arguments = arguments_for(folder)
    converted = scratch / "model.lnn"
    subprocess.run([linnet, "convert", source, "-o", converted], capture_output=True, check=True)
    counts = Counter()
    for model in [source, converted]:
        assert outcome(linnet, model, arguments) == "ran", model
        copy = scratch / f"damaged-{folder.name}{model.suffix}"
        (shutil.copytree if model.is_dir() else shutil.copyfile)(model, copy)
        for file in sorted(copy.iterdir()) if copy.is_dir() else [copy]:
            whole = file.read_bytes()
            for name, content in damaged_copies(whole, random.Random(folder.name)):
                file.write_bytes(content)
                result = outcome(linnet, copy, arguments)
                counts[result] += 1
                if result not in {"ran", "refused"}:
                    print(f"FAILED {folder.name} {file.name} {name}: {result}", flush=True)
            file.write_bytes(whole)
    print(folder.name, dict(counts), flush=True)
    return counts.total() - counts["ran"] - counts["refused"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch_folder:
        failures = sum(check(sys.argv[1], Path(folder), Path(scratch_folder)) for folder in sys.argv[2:])
    sys.exit(failures > 0)
