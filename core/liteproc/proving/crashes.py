"""Crash testing plays a scenario once for each of its commits, and has the runner die just before that one.

A task whose result is lost runs again. That is harmless unless the runs then end otherwise than without it.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from liteproc.events import Completed
from liteproc.inputs.values import show
from liteproc.proving.course import unlike
from liteproc.proving.plays import Ending, Play
from liteproc.proving.sandbox import Work, World
from liteproc.proving.scenarios import TaskName
from liteproc.work.attempt import Outcome

_ID_OR_TIME = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{16,}(-\d+)?"
    r"|(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(\.\d+)?",
    re.IGNORECASE,
)


class Change(Struct, frozen=True):
    tasks: list[str]  # Several, if they ran side by side and it could be any of them.
    difference: str


class Crashes(Struct):
    """Tasks of other processes are named as process/task."""

    points: int
    twice: list[str]
    in_doubt: list[str]
    changes: list[Change]


def crash_everywhere(play: Callable[[int | None], Play], calm: Ending, world: World) -> Crashes:
    """`calm` and `world` are those of the play without a crash."""

    def names(tasks: Iterable[TaskName]) -> list[str]:
        own = world.scenario.graph.key
        return list(dict.fromkeys(task if key == own else f"{key}/{task}" for key, task in tasks))

    expected, twice, in_doubt, changes = _facts(calm), [], [], []
    for point in range(world.commits):
        found = _facts((crashed := play(point)).perform(checking=False))
        repeated = [work for work in crashed.world.lost if work.second]
        twice += [work.occasion[0] for work in repeated]
        in_doubt += crashed.world.doubted
        changed = [] if crashed.world.doubted else unlike(expected, found)
        culprits = list(filter(_replied_otherwise, repeated))
        if changed and not culprits:
            # What a real task leaves outside the scratch folder changes every play, crash or no crash.
            drifting = unlike(expected, _facts(play(None).perform(checking=False)))
            changed = [name for name in changed if name not in drifting]
        if changed:
            told = (f"{name} is {show(found.get(name))}, not {show(expected.get(name))}" for name in changed)
            blamed = names(work.occasion[0] for work in culprits or repeated)
            changes.append(Change(blamed, "; ".join(islice(told, 3))))
    return Crashes(world.commits, names(twice), names(in_doubt), _narrowest(changes))


def _narrowest(changes: list[Change]) -> list[Change]:
    """Leave out each that another, with fewer suspects or the same, explains."""
    kept: list[Change] = []
    for change in sorted(changes, key=lambda change: len(change.tasks)):
        if not any(set(other.tasks) <= set(change.tasks) for other in kept):
            kept.append(change)
    return kept


def _replied_otherwise(work: Work) -> bool:
    return bool(work.first and work.second and _gist(work.first) != _gist(work.second))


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
        visits = Counter[str](run["path"])
        yield from ((f"the number of visits to {task}{of}", n) for task, n in visits.items())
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
