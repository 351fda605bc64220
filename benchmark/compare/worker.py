"""The fresh process in which a peer converts or runs one model. It answers in a JSON file, since peers print."""

import dataclasses
import importlib
import json
import re
import statistics
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import Any

from compare.cases import Array, Case
from compare.peers import Loaded, Settings
from compare.results import Measurement, RuntimeFailedError

MIN_RUNS = 5
# A case's tolerance comes from its format's own runtime. Others round differently, and should drop out
# only when they are plainly wrong.
TOLERANCE_SLACK = 4.0


def last_line(text: str) -> str:
    """Where a runtime's message has many lines, the last one gives the cause. LiteRT logs more as it shuts down."""
    return next((line for line in reversed(text.strip().splitlines()) if not line.startswith("INFO:")), "")


def _memory_mib(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) / 1024


def _mean_of_single_runs(loaded: Loaded, series: list[dict[str, Array]]) -> float:
    if not loaded.feed:
        raise RuntimeFailedError("it is set up for one shape")
    total = 0.0
    for inputs in series:
        loaded.feed(inputs)
        start = time.perf_counter()
        loaded.run()
        total += time.perf_counter() - start
    return total / len(series)


def _measure(peer: ModuleType, model: Path, case: Case, settings: Settings, seconds: float) -> Measurement:
    inputs = case.load_inputs()
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak from the present size
    memory_before = _memory_mib("VmRSS")
    start = time.perf_counter()
    loaded = peer.load(model, case, inputs, settings)
    loaded.run()
    first_result = time.perf_counter() - start
    memory = _memory_mib("VmHWM") - memory_before
    if mismatch := case.mismatch(loaded.outputs(), TOLERANCE_SLACK):
        raise RuntimeFailedError(mismatch)
    if case.sweep:
        mean = _mean_of_single_runs(loaded, case.sweep.inputs(inputs))
        return Measurement(mean * 1e3, mean * 1e3, first_result * 1e3, memory)

    times: list[float] = []
    run, clock = loaded.run, time.perf_counter
    deadline = clock() + seconds
    while len(times) < MIN_RUNS or clock() < deadline:
        start = clock()
        run()
        times.append(clock() - start)
    return Measurement(statistics.median(times) * 1e3, min(times) * 1e3, first_result * 1e3, memory)


def _serve(request: dict[str, Any]) -> dict[str, Any]:
    peer = importlib.import_module(f"compare.peers.{request['peer']}")
    case = Case.read(Path(request["case"]))
    if "convert_into" in request:
        model = peer.convert(case, Path(request["convert_into"]))
        if not model.exists():
            raise RuntimeFailedError("its converter wrote no file")
        return {"model": str(model)}
    settings = Settings(request["threads"], request["variant"])
    return dataclasses.asdict(_measure(peer, Path(request["model"]), case, settings, request["seconds"]))


def main() -> None:
    request, reply_file = json.loads(sys.argv[1]), Path(sys.argv[2])
    try:
        reply = _serve(request)
    except Exception as error:  # each peer raises its own kinds, and every one belongs in the report
        reply = {"failure": last_line(str(error)) or type(error).__name__}
    reply_file.write_text(json.dumps(reply))


if __name__ == "__main__":
    main()
