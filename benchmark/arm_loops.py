"""Prints how busy the inner loops of the aarch64 kernels keep the multipliers, by llvm-mca.

These figures come from a model of each core's pipelines, in which every load hits the cache. They are not
measurements. Run ./dev test-arm first, which builds the kernels. Exits with 1 if a loop spills a register, or a GEMM
misses its goal.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

GEMM_GOALS = {"cortex-a55": 0.7, "neoverse-n1": 0.9, "neoverse-v2": 0.9}
CORES = tuple(GEMM_GOALS)
MULTIPLY = re.compile(r"(fmla|smlal2?|sdot|smmla)\s+v\d+")
BRANCH = re.compile(r"(b\.\w+|cbn?z|tbn?z)\s.*?0x([0-9a-f]+) <")
EXIT = re.compile(r"(b|bl|blr|br|ret)(\s|$)")
ITERATIONS = 200
INDEPENDENT_SUMS = 24


@dataclass(frozen=True)
class Kernel:
    name: str
    objects: str
    file: str
    function: str
    cores: tuple[str, ...] = CORES


KERNELS = (
    Kernel("fp32 GEMM", "dense_baseline", "gemm", "multiply_tiles"),
    Kernel("fp16 GEMM", "half_fp16", "gemm", "multiply_tiles"),
    Kernel("int8 GEMM, NEON", "integer_baseline", "product", "multiply_tiles"),
    Kernel("int8 GEMM, SDOT", "integer_dotprod", "product", "multiply_tiles"),
    Kernel("int8 GEMM, SMMLA", "integer_i8mm", "product", "multiply_tiles", ("neoverse-v2",)),
    Kernel("fp32 depthwise 3x3", "dense_baseline", "depthwise", "WeightedSum, 3, 1,"),
    Kernel("fp32 depthwise 5x5", "dense_baseline", "depthwise", "WeightedSum, 5, 1,"),
    Kernel("int8 depthwise, NEON", "integer_baseline", "depthwise", "convolve"),
    Kernel("int8 depthwise, SDOT", "integer_dotprod", "depthwise", "convolve"),
)


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def multiplies(loop: list[str]) -> list[str]:
    return [line for line in loop if MULTIPLY.match(line)]


def innermost_loops(function: str) -> Iterator[list[str]]:
    """The straight runs of multiplying code that a conditional branch repeats."""
    lines = re.findall(r"^\s+([0-9a-f]+):\s+(.*?)\s*(?://.*)?$", function, re.MULTILINE)
    code = {int(address, 16): line for address, line in lines}
    loops = {}
    for end, line in code.items():
        if (branch := BRANCH.match(line)) and (start := int(branch[2], 16)) < end:
            body = [each for address, each in code.items() if start <= address <= end]
            if multiplies(body) and not any(EXIT.match(each) for each in body):
                loops[start, end] = body
    for (start, end), body in loops.items():
        if not any(start <= first and last < end for first, last in loops):
            yield body


def main_loop(build: Path, kernel: Kernel) -> list[str]:
    """Of all the tile sizes, the loop with the most multiplications."""
    (path,) = build.glob(f"source/CMakeFiles/linnet_runtime_{kernel.objects}.dir/**/{kernel.file}.cpp.o")
    listing = output_of("llvm-objdump-19", "--disassemble", "--demangle", "--no-show-raw-insn", "--mattr=+all", path)
    functions = [text for text in listing.split("\n\n") if kernel.function in text.partition("\n")[0]]
    return max((loop for text in functions for loop in innermost_loops(text)), key=lambda loop: len(multiplies(loop)))


def cycles(loop: list[str], core: str) -> float:
    source = "top:\n" + "\n".join(re.sub(r"0x[0-9a-f]+ <.*", "top", line) for line in loop)
    report = output_of("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}", text=source)
    return int(report.partition("Total Cycles:")[2].split()[0]) / ITERATIONS


def share_of_peak(loop: list[str], core: str) -> float:
    """The peak is the same model's rate for the loop's multiply instruction alone, on independent sums."""
    instruction = re.sub(r", v\d+", ", v0", multiplies(loop)[0])
    alone = [re.sub(r"v\d+", f"v{1 + number}", instruction, count=1) for number in range(INDEPENDENT_SUMS)]
    return len(multiplies(loop)) / cycles(loop, core) / (len(alone) / cycles(alone, core))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=Path("build/aarch64"))
    parser.add_argument("--show", action="store_true", help="print each loop's instructions")
    arguments = parser.parse_args()
    print("Share of multiply-accumulate throughput. A model (llvm-mca), not a measurement.\n")
    print(f"| inner loop | multiplies | instructions | spills | {' | '.join(CORES)} |")
    print("| --- " * (4 + len(CORES)) + "|")
    failed = False
    for kernel in KERNELS:
        loop = main_loop(arguments.build, kernel)
        spills = sum("[sp" in line for line in loop)
        shares = {core: share_of_peak(loop, core) for core in kernel.cores}
        failed |= spills > 0 or ("GEMM" in kernel.name and any(shares[core] < GEMM_GOALS[core] for core in shares))
        cells = [f"{shares[core]:.0%}" if core in shares else "" for core in CORES]
        print(f"| {kernel.name} | {len(multiplies(loop))} | {len(loop)} | {spills} | {' | '.join(cells)} |")
        if arguments.show:
            print("\n".join(loop))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
