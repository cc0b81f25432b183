"""Crash testing plays a scenario once for each of its commits, and has the runner die just before that one.

A task whose result is lost runs again. That is harmless unless the runs then end otherwise than without it.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from liteproc.events import Completed
from liteproc.inputs.values import show
from liteproc.proving.course import unlike
from liteproc.proving.plays import Ending, Play
from liteproc.proving.sandbox import Lost
from liteproc.work.attempt import Outcome

_ID_OR_TIME = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{16,}(-\d+)?"
    r"|(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(\.\d+)?",
    re.IGNORECASE,
)


class Change(Struct, frozen=True):
    task: str | None  # None if the crash interrupted no task.
    difference: str


class Crashes(Struct):
    """Tasks of other processes are named as process/task."""

    points: int
    twice: list[str] = []
    in_doubt: list[str] = []
    changes: list[Change] = []


def crash_everywhere(play: Callable[[int | None], Play], calm: Ending, commits: int) -> Crashes:
    crashes, expected = Crashes(commits), _facts(calm)
    for point in range(commits):
        crashed = play(point)
        ending, lost = crashed.perform(checking=False), crashed.world.lost
        task = lost and "/".join(lost.occasion[0]).removeprefix(f"{crashed.world.scenario.graph.key}/")
        if lost and task:
            tasks = crashes.twice if lost.second else crashes.in_doubt if crashed.world.doubted else []
            tasks += [] if task in tasks else [task]
        if crashed.world.doubted or any(change.task == task for change in crashes.changes):
            continue
        found = _facts(ending)
        changed = unlike(expected, found)
        if changed and not (lost and _replied_otherwise(lost)):
            # What a real task leaves outside the scratch folder changes every play, crash or no crash.
            drifting = unlike(expected, _facts(play(None).perform(checking=False)))
            changed = [name for name in changed if name not in drifting]
        if changed:
            spelled = (
                f"{name} is {show(found.get(name))}, not {show(expected.get(name))}" for name in changed[:3]
            )
            crashes.changes.append(Change(task, "; ".join(spelled)))
    return crashes


def _replied_otherwise(lost: Lost) -> bool:
    return bool(lost.first and lost.second and _gist(lost.first) != _gist(lost.second))


def _gist(outcome: Outcome) -> Any:
    if not isinstance(outcome, Completed):
        return _steady(msgspec.to_builtins(getattr(outcome, "failure", None)))
    return _steady([outcome.output, outcome.code, [msgspec.to_builtins(mail.event) for mail in outcome.mail]])


def _facts(ending: Ending) -> dict[str, Any]:
    return {name: _steady(value) for name, value in _pairs(ending)}


def _pairs(ending: Ending) -> Iterator[tuple[str, Any]]:
    for address, run in ending.runs.items():
        of = f" of {address}" if address else ""
        yield from ((f"the {field}{of}", run[field]) for field in ("status", "task", "code"))
        yield from ((f"{name}{of}", value) for name, value in run["variables"].items())
        # Counted, since a crash may reorder parallel tasks.
        yield from ((f"the number of visits to {task}{of}", n) for task, n in Counter(run["path"]).items())
    yield "the first step that fails", next((fault.message for fault in ending.faults), None)


def _steady(value: Any) -> Any:
    """Blank out generated ids and readings of the real clock, which differ without doing harm."""
    match value:
        case dict():
            return {name: _steady(part) for name, part in value.items()}
        case list() | tuple():
            return [_steady(part) for part in value]
        case str():
            return _ID_OR_TIME.sub("…", value)
        case int() | float() if any(abs(value // 1000**n - int(time.time())) < 86_400 for n in range(4)):
            return "…"
    return value
