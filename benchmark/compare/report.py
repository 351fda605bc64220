"""A comparison as Markdown tables and as JSON."""

import dataclasses
import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from compare.results import Metric, Row, geometric_mean

REASON_WIDTH = 200


def _speedups(rows: Sequence[Row], metric: Metric) -> dict[str, list[float | None]]:
    return {
        "vs_fastest_peer": [row.advantage(metric, row.peers) for row in rows],
        "vs_own_runtime": [row.advantage(metric, [row.own_runtime]) for row in rows],
    }


def _shares(rows: Sequence[Row], metric: Metric) -> dict[str, list[float | None]]:
    return {"share_of_best_peer": [ratio and 1 / ratio for ratio in _speedups(rows, metric)["vs_fastest_peer"]]}


def _figure(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _table(rows: Sequence[Row], titles: Sequence[str], metric: Metric, ratios: dict[str, list[float | None]]) -> str:
    columns = {"model": [*(row.case.name for row in rows), "geometric mean"]}
    for title in titles:
        figures = [_figure(metric(row.measurements[title])) if title in row.measurements else "-" for row in rows]
        columns[title] = [*figures, ""]
    for name, values in ratios.items():
        columns[name.replace("_", " ")] = [f"{x:.2f}x" if x else "-" for x in [*values, geometric_mean(values)]]
    alignment = ["left"] + ["right"] * (len(columns) - 1)
    table: str = tabulate(columns, "keys", "pipe", disable_numparse=True, colalign=alignment)
    return table


def as_markdown(rows: Sequence[Row], titles: Sequence[str], run_time: Metric) -> str:
    sections = ["Run time in ms, and Linnet's speed-up", _table(rows, titles, run_time, _speedups(rows, run_time))]
    costs: dict[str, Metric] = {
        "Load to first result in ms": lambda measurement: measurement.first_result_ms,
        "The same, with Linnet's cache": lambda measurement: (
            measurement.cached_result_ms or measurement.first_result_ms
        ),
        "Growth of peak memory in MiB": lambda measurement: measurement.memory_mib,
    }
    for heading, metric in costs.items():
        sections += [heading, _table(rows, titles, metric, _shares(rows, metric))]

    models_by_reason: dict[str, list[str]] = {}
    for row in rows:
        for title, reason in row.failures.items():
            models_by_reason.setdefault(f"{title}: {textwrap.shorten(reason, REASON_WIDTH)}", []).append(row.case.name)
    if models_by_reason:
        lines = [f"- {reason} ({', '.join(names)})" for reason, names in sorted(models_by_reason.items())]
        sections += ["Not measured", "\n".join(lines)]
    return "\n\n".join(sections)


def as_json(rows: Sequence[Row], run_time: Metric) -> dict[str, object]:
    speedups = _speedups(rows, run_time)
    return {
        "geometric_mean": {name: geometric_mean(values) for name, values in speedups.items()},
        "models": {
            row.case.name: {
                **{name: values[index] for name, values in speedups.items()},
                "measurements": {title: dataclasses.asdict(each) for title, each in row.measurements.items()},
                "failures": row.failures,
            }
            for index, row in enumerate(rows)
        },
    }
