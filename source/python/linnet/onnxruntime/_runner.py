"""Runs one model for any number of threads at once, as an ONNX Runtime session does."""

import itertools
import os
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import linnet
from linnet.onnxruntime import _errors
from linnet.onnxruntime._description import Description
from linnet.onnxruntime._options import RunOptions

Conversion: TypeAlias = Callable[[NDArray[Any]], Any]


class _ThisThread(threading.local):
    run_options: RunOptions | None = None


_this_thread = _ThisThread()


def _is_terminated() -> bool:
    return _this_thread.run_options is not None and _this_thread.run_options.terminate


class Runner:
    """A linnet.Session runs for one thread at a time. So this makes more of them, which share the model's weights,
    for as long as threads overlap and there are cores to spare. After that, threads take turns."""

    def __init__(self, model: linnet.Model, description: Description, threads: int) -> None:
        self._create = partial(linnet.Session, model, threads=threads, should_cancel=_is_terminated)
        first = self._create()
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._most_sessions = max(cores // threads, 1) if threads > 0 else 1
        self._sessions, self._idle = [first], [first]
        self._overlaps = itertools.count(1)
        self._inputs = [(info.name, info.dtype, info.shape == ()) for info in model.inputs]
        self._conversions = _conversions(model, description)

    def run(self, feed: Mapping[str, Any], run_options: RunOptions | None) -> list[Any]:
        """All the outputs, in the model's order."""
        inputs = [_as_input(feed[name], dtype, is_scalar) for name, dtype, is_scalar in self._inputs]
        _this_thread.run_options = run_options
        session, is_mine = self._take_session()
        try:
            outputs: list[Any] = session.run(inputs)
        finally:
            if is_mine:
                self._idle.append(session)
        for index, convert in self._conversions:
            outputs[index] = convert(outputs[index])
        return outputs

    def _take_session(self) -> tuple[linnet.Session, bool]:
        """Each step here is atomic, so it needs no lock."""
        try:
            return self._idle.pop(), True
        except IndexError:
            overlap = next(self._overlaps)
        if overlap >= self._most_sessions:
            return self._sessions[overlap % len(self._sessions)], False
        session = self._create()
        self._sessions.append(session)
        return session, True


def _as_input(value: Any, dtype: str, is_scalar: bool) -> Any:
    """Lists and plain numbers take the input's type. An array keeps its own, and the session checks that."""
    if type(value) in (list, tuple, bool, int, float):
        value = np.array(value, dtype)
    # ONNX Runtime does not check the shape of a scalar input, and scripts give it as [1].
    if is_scalar and isinstance(value, np.ndarray) and value.size == 1:
        return value.reshape(())
    return value


def _conversions(model: linnet.Model, description: Description) -> list[tuple[int, Conversion]]:
    """Linnet gives tensors of numbers in place of maps and strings. These turn them back."""
    conversions: list[tuple[int, Conversion]] = []
    for index, output in enumerate(description.outputs):
        if output.name in description.map_keys:
            conversions.append((index, _maps_with(description.map_keys[output.name])))
        elif output.type == "tensor(string)":
            conversions.append((index, _strings_of(model)))
        elif "string" in output.type or "seq(" in output.type or "map(" in output.type:
            raise _errors.NotImplemented(f"Linnet cannot give output {output.name!r} as {output.type}", "unsupported")
    return conversions


def _maps_with(keys: list[str] | list[int]) -> Conversion:
    column_of = {key: column for column, key in enumerate(keys)}
    ordered = sorted(column_of)  # type: ignore[type-var]
    columns = [column_of[key] for key in ordered]
    return lambda rows: [dict(zip(ordered, row, strict=True)) for row in rows[:, columns].tolist()]


def _strings_of(model: linnet.Model) -> Conversion:
    table = np.array(model.metadata["strings"].decode(errors="replace").split("\n"), object)
    return lambda numbers: np.asarray(table[numbers], object)
