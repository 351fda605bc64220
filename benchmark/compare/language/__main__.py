"""Measures Linnet beside llama.cpp on the same GGUF files. Prints tables, and writes language.json."""

import argparse
import dataclasses
import json
import sys
from fnmatch import fnmatch
from pathlib import Path

from compare.language.catalog import JOBS, Job, gguf_file
from compare.language.llama_cpp import INSTALLED, LlamaCpp
from compare.language.measure import Linnet, Measurement, Peer, Runtime, best_of, measure, read_bytes_per_s
from compare.report import figure, markdown_table


@dataclasses.dataclass(frozen=True)
class Row:
    model: str
    file_bytes: int
    job: Job
    linnet: Measurement
    llama_cpp: Measurement


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev compare language", description=__doc__)
    parser.add_argument("--models", nargs="+", default=["*"], metavar="PATTERN", help=f"of {', '.join(JOBS)}")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--prompt-tokens", type=int, help="default: 512, or 64 for the seeded model")
    parser.add_argument("--new-tokens", type=int, help="after the prompt; default: 128, or 16 for the seeded model")
    parser.add_argument("--rounds", type=int, default=3, help="fresh processes for each runtime and model")
    parser.add_argument("--linnet", type=Path, default=Path("build/release/bin/linnet"))
    parser.add_argument("--llama-cpp", type=Path, metavar="FOLDER", help="the programs of another build of llama.cpp")
    parser.add_argument("--output", type=Path, default=Path("build/compare"), help="folder for the JSON")
    return parser


def _speed_line(row: Row, bandwidth: float) -> dict[str, str]:
    line = {"model": row.model, "tokens": f"{row.job.prompt_tokens} + {row.job.new_tokens}"}
    for title, field in {"prompt": "prompt_tokens_per_s", "new": "new_tokens_per_s"}.items():
        ours, theirs = getattr(row.linnet, field), getattr(row.llama_cpp, field)
        line[f"{title}: Linnet"], line[f"{title}: llama.cpp"] = figure(ours), figure(theirs)
        line[f"{title}: ratio"] = f"{ours / theirs:.2f}x" if theirs else ""
    return line | {"share of bandwidth": f"{row.linnet.new_tokens_per_s * row.file_bytes / bandwidth:.0%}"}


def _start_line(row: Row) -> dict[str, str]:
    return {
        "model": row.model,
        "ms: Linnet": figure(row.linnet.first_token_ms),
        "ms: llama.cpp": figure(row.llama_cpp.first_token_ms),
        "MiB: file": figure(row.file_bytes / 2**20),
        "MiB: Linnet": figure(row.linnet.peak_mib),
        "MiB: llama.cpp": figure(row.llama_cpp.peak_mib),
    }


def main() -> None:
    parser = _parser()
    args = parser.parse_args()
    names = [name for name in JOBS if any(fnmatch(name, pattern) for pattern in args.models)]
    if not names:
        parser.error(f"--models matches none of {', '.join(JOBS)}")
    counts = {name: count for name in ["prompt_tokens", "new_tokens"] if (count := getattr(args, name)) is not None}
    if min(args.rounds, args.threads, counts.get("new_tokens", 1)) < 1:
        parser.error("--rounds, --threads and --new-tokens must be at least 1")
    llama_cpp = LlamaCpp(args.llama_cpp) if args.llama_cpp else INSTALLED
    runtimes: list[Runtime] = [Linnet(args.linnet, args.threads), Peer(llama_cpp, args.threads)]

    rows = []
    for name in names:
        print("Measuring", name, file=sys.stderr)
        model, job = gguf_file(name, llama_cpp), dataclasses.replace(JOBS[name], **counts)
        rounds = [[measure(runtime, model, job) for runtime in runtimes] for _ in range(args.rounds)]
        ours, theirs = (best_of(list(each)) for each in zip(*rounds, strict=True))
        rows.append(Row(name, model.stat().st_size, job, ours, theirs))
    bandwidth = read_bytes_per_s(args.threads)

    print(f"Threads: {args.threads}. They read {bandwidth / 1e9:.1f} GB of memory a second.")
    print("\nTokens a second\n\n" + markdown_table([_speed_line(row, bandwidth) for row in rows], {"model"}))
    print("\nTime and peak memory to the first token\n\n" + markdown_table([*map(_start_line, rows)], {"model"}))
    args.output.mkdir(parents=True, exist_ok=True)
    document = {"threads": args.threads, "read_bytes_per_s": bandwidth, "rows": [*map(dataclasses.asdict, rows)]}
    (args.output / "language.json").write_text(json.dumps(document, indent=2) + "\n")


if __name__ == "__main__":
    main()
