"""An entrant is one runtime, set up in one way, on one model file. Each measurement takes a fresh process."""

import dataclasses
import json
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from compare.cases import Case
from compare.conversion import converted_model
from compare.peers import Peer
from compare.processes import ask_worker, failure, run
from compare.results import Measurement, RuntimeFailedError
from compare.worker import MIN_RUNS


@dataclass(frozen=True)
class Conditions:
    """What is the same for every entrant."""

    linnet: Path
    threads: int
    isa: str | None
    seconds: float
    cache: Path  # the peers' converted models, kept between comparisons
    scratch: Path
    baseline: Path | None = None  # another build of the linnet command, which takes part as a peer


@dataclass(frozen=True, eq=False)
class PeerEntrant:
    peer: Peer
    variant: str
    case: Case
    conditions: Conditions

    def measure(self) -> Measurement:
        model = converted_model(self.peer, self.case, self.conditions.cache)
        request = {"variant": self.variant, "threads": self.conditions.threads, "seconds": self.conditions.seconds}
        reply = ask_worker(self.peer, self.case, self.conditions.isa, model=model, **request)
        if "failure" in reply:
            raise RuntimeFailedError(reply["failure"])
        return dataclasses.replace(Measurement(**reply), setup=f"{self.case.format}, {self.variant}")


@dataclass(frozen=True, eq=False)
class LinnetEntrant:
    case: Case
    conditions: Conditions

    def _linnet(self, *arguments: object) -> tuple[str, float]:
        """Returns the command's output and its peak memory in MiB.

        GNU time stands in between because a process inherits the peak of the one that starts it.
        """
        peak_file = self.conditions.scratch / "peak"
        done = run(["time", "-f", "%M", "-o", str(peak_file), str(self.conditions.linnet), *map(str, arguments)])
        if done.returncode != 0:
            raise failure(done)
        return done.stdout, int(peak_file.read_text()) / 1024

    @cached_property
    def _arguments(self) -> list[object]:
        """Converts the model, checks its outputs, and returns the arguments that run it so."""
        folder = Path(tempfile.mkdtemp(dir=self.conditions.scratch))
        arguments: list[object] = [folder / "model.lnn", "--threads", self.conditions.threads]
        if self.conditions.isa:
            arguments += ["--isa", self.conditions.isa]
        for spec in self.case.inputs:
            arguments += ["--input", self.case.folder / spec["file"]]
        self._linnet("convert", self.case.model, "-o", folder / "model.lnn")
        self._linnet("run", *arguments, "--output-dir", folder)
        outputs = [np.load(folder / f"output_{index}.npy") for index in range(len(self.case.outputs))]
        if mismatch := self.case.mismatch(outputs):
            raise RuntimeFailedError(mismatch)
        return arguments

    @cached_property
    def _cache(self) -> list[object]:
        """Fills a cache of packed weights, and returns the arguments that use it."""
        arguments: list[object] = ["--cache-dir", tempfile.mkdtemp(dir=self.conditions.scratch)]
        self._bench(1, *arguments)
        return arguments

    def _bench(self, runs: int, *options: object) -> tuple[dict[str, float], float]:
        output, peak = self._linnet("bench", *self._arguments, *options, "--json", "--runs", runs)
        return json.loads(output), peak

    def measure(self) -> Measurement:
        _, idle_peak = self._linnet("--help")
        cached, _ = self._bench(1, *self._cache)
        brief, peak = self._bench(1)
        if sweep := self.case.sweep:
            lengths = f"{sweep.size}={sweep.first}..{sweep.last}"
            timing = json.loads(self._linnet("bench", *self._arguments, "--json", "--sweep", lengths)[0])
            timing["median_ms"] = timing["min_ms"] = timing["mean_ms"]
        else:
            timing, _ = self._bench(max(MIN_RUNS, round(self.conditions.seconds * 1e3 / brief["min_ms"])))
        first_result, cached_result = (each["load_ms"] + each["first_run_ms"] for each in (timing, cached))
        return Measurement(timing["median_ms"], timing["min_ms"], first_result, peak - idle_peak, "lnn", cached_result)


Entrant = LinnetEntrant | PeerEntrant
