"""A process's figures as tables: its runs, tasks and errors, and a graph's measures."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from liteproc.inputs.times import spell_duration
from liteproc.operations.upkeep import Stats, TaskStats
from liteproc_cli.output import Channel, counted, first_line, joined, spelt, tally


def print_counts(out: Channel, stats: Stats) -> None:
    out.line(joined([t"{stats.process:bold}  {counted(stats.runs, 'run')}", tally(stats.statuses)], ": "))
    _section(out, "task|>completed|>failed|>mean|>median|>p95|>max", map(_timed, stats.tasks))
    errors = [
        (f"{one.runs:,}", one.task or "", str(one.code or ""), first_line(one.message))
        for one in stats.errors
    ]
    _section(out, ">runs|failed at|code|error", errors)


def _timed(task: TaskStats) -> Sequence[str]:
    times = map(spell_duration, (task.mean_ms, task.median_ms, task.p95_ms, task.max_ms))
    return task.task, f"{task.completed:,}", f"{task.failed:,}", *times


def print_measures(out: Channel, found: dict[str, Any]) -> None:
    keys = "all keys" if found["key"] is None else found["key"]
    window = f"from {found['start']}" if "start" in found else f"up to {found['end']}"
    out.line("", t"{'Measures':bold}  {keys}, {found['range']} {window}")
    segments = found.get("segments", ())
    if "counts" in found:
        _section(out, "facet|>jobs", [(one["facet"], f"{one['count']:,}") for one in found["counts"]])
        if not found["counts"]:
            out.line("  No job is under a facet of an index measure.")
        listed = [one for segment in segments for one in segment["measures"]]
        _section(
            out, "time|facet|ids", [(one["time"], one["target"], " ".join(one["ids"])) for one in listed]
        )
    else:
        parts = [found | {"time": "in all"}, *(segment for segment in segments if segment["count"])]
        _section(out, "time|measure|type|>value", [row for part in parts for row in _measured(part)])


def _measured(part: dict[str, Any]) -> Iterator[Sequence[str]]:
    yield part["time"], "jobs", "", f"{part['count']:,}"
    yield from (("", one["target"], one["type"], spelt(one["value"])) for one in part["measures"])


def _section(out: Channel, headings: str, rows: Iterable[Sequence[str]]) -> None:
    if rows := list(rows):
        out.line("")
        out.table(rows, headings.split("|"), "  ")
