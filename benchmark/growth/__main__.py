"""Times each job at a usual size and at ten times that, in Linnet and in ONNX Runtime or LiteRT.

    PYTHONPATH=benchmark:build/release/python build/venv-compare/bin/python -m growth [PATTERN ...]

Times are CPU time on one thread, and the least of a few runs after the first. Each job has a process of its own.
A job that misses a target is timed again, since other work on the computer can only add time.
"""

import argparse
import fnmatch
import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnxruntime
from ai_edge_litert.interpreter import Interpreter

import linnet

from . import flex_jobs, onnx_control_jobs, onnx_tool_jobs, onnx_transformer_jobs, stablehlo_jobs, tflite_app_jobs  # noqa: F401
from .jobs import JOBS, Case, Job

Run = Callable[[], object]
SCALES = (1, 10)
TIME_LIMIT_S = 60
MOST_ATTEMPTS = 3
MOST_TIMES_PEER = 3
# A job may grow this much faster than its size and its peer, since a larger one leaves the caches.
GROWTH_MARGIN = 2
# Below this, a call from Python decides the time.
NEGLIGIBLE_S = 100e-6


def in_linnet(case: Case, path: Path) -> Run:
    session = linnet.Session(path, threads=1)
    return lambda: session.run(case.inputs)


def in_onnxruntime(case: Case, _: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(case.content, options)
    feeds = {port.name: array for port, array in zip(session.get_inputs(), case.inputs, strict=True)}
    return lambda: session.run(None, feeds)


def in_litert(case: Case, _: Path) -> Run:
    interpreter = Interpreter(model_content=case.content, num_threads=1)
    interpreter.allocate_tensors()
    inputs = [port["index"] for port in interpreter.get_input_details()]
    outputs = [port["index"] for port in interpreter.get_output_details()]

    def run() -> object:
        for index, array in zip(inputs, case.inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def least_seconds(run: Run) -> float:
    run()
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.1:
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times)


def measure(position: int, peer: bool) -> list[float] | str:
    """The seconds at each scale, or why there are none."""
    job = JOBS[position]
    if peer and job.twin:
        job = next(other for other in JOBS if other.name == job.twin)
    runtime = {"onnx": in_onnxruntime, "tflite": in_litert}[job.format] if peer else in_linnet
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for scale in SCALES:
            case = job.make(scale)
            path = Path(folder, f"job_{scale}.{job.format}")
            path.write_bytes(case.content)
            try:
                times.append(least_seconds(runtime(case, path)))
            except Exception as error:
                return str(error).replace(str(path), "").splitlines()[0][:120]
    return times


def measure_apart(position: int, peer: bool) -> list[float] | str:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(measure, (position, peer)).get(TIME_LIMIT_S)
        except multiprocessing.TimeoutError:
            return f"no result in {TIME_LIMIT_S} s"


@dataclass
class Result:
    job: Job
    ours: list[float] | str
    peer: list[float] | str

    def faults(self) -> list[str]:
        if isinstance(self.ours, str):
            return [f"fails: {self.ours}"]
        small, large = self.ours
        growth, allowed = SCALES[1] / SCALES[0], float("inf")
        if not isinstance(self.peer, str):
            growth, allowed = max(growth, self.peer[1] / self.peer[0]), MOST_TIMES_PEER * self.peer[1]
        found = {"grows faster": large > GROWTH_MARGIN * growth * small, "slower": large > allowed}
        return [fault for fault, present in found.items() if present and large > NEGLIGIBLE_S]

    def line(self) -> str:
        def cells(times: list[float] | str) -> str:
            return f"{'-':>10}{'-':>10}" if isinstance(times, str) else "".join(f"{t * 1e3:10.3f}" for t in times)

        notes = self.faults() + ([f"no peer: {self.peer}"] if isinstance(self.peer, str) else [])
        notes += [f"the peer ran {self.job.twin}"] if self.job.twin else []
        return f"{self.job.format:7}{self.job.name:42}{cells(self.ours)}{cells(self.peer)}  {', '.join(notes)}".rstrip()


def result_of(position: int) -> Result:
    def least(first: list[float] | str, second: list[float] | str) -> list[float] | str:
        return second if isinstance(first, str) or isinstance(second, str) else list(map(min, first, second))

    result = Result(JOBS[position], "", "")
    for _ in range(MOST_ATTEMPTS):
        result.ours = least(result.ours, measure_apart(position, peer=False))
        result.peer = least(result.peer, measure_apart(position, peer=True))
        if not result.faults() or isinstance(result.ours, str):
            break
    return result


def operators_without_a_job() -> list[str]:
    page = (Path(__file__).parents[2] / "docs/operators.md").read_text()
    lists = "\n".join(re.findall(r"<!-- (?:onnx|tflite) -->(.*?)<!-- end -->", page, re.DOTALL))
    listed = re.findall(r"`([\w.]+)`", "\n".join(line for line in lists.splitlines() if line.startswith("`")))
    return sorted(set(listed) - {job.name.split()[0] for job in JOBS})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="the jobs to run, such as 'Sequence*'")
    patterns = parser.parse_args().patterns
    print(f"{'milliseconds':49}{'Linnet':>10}{'x10':>10}{'peer':>10}{'x10':>10}", flush=True)
    results = []
    for position, job in enumerate(JOBS):
        if any(fnmatch.fnmatchcase(job.name, pattern) for pattern in patterns):
            results.append(result_of(position))
            print(results[-1].line(), flush=True)
    faulty = [result.job.name for result in results if result.faults()]
    print(f"\n{len(faulty)} of {len(results)} jobs miss a target: {', '.join(faulty)}")
    print(f"{sum(isinstance(result.peer, str) for result in results)} have no peer, and are held only to their size")
    if missing := operators_without_a_job():
        print(f"No job is named after: {' '.join(missing)}")
    return bool(faulty or missing)


if __name__ == "__main__":
    sys.exit(main())
