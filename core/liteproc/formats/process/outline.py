"""The outline of a process: each of its tasks, where it is written, and what follows it.

A lane is a list of tasks that run in order: the process's own, or one branch of a `parallel`. An aside is an
action outside all lanes: a `compensate`, or `onFailure`.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from msgspec import Struct

from liteproc.errors import Place
from liteproc.graph import COMPENSATE, END, FAIL, PENDING

ON_FAILURE = "_onFailure"

type Fields = dict[str, Any]
type Lane = list[list[Step]]
"""Its steps by rank. Those of one rank share an executionOrder."""


class Step(Struct, eq=False):
    """A task or an aside."""

    name: str
    fields: Fields
    place: Place
    owner: str | None = None
    local: Fields = {}
    lane: int | None = None  # An index into Outline.lanes, or None for an aside.
    rank: int = 0
    sequel: str = END  # The next in order.
    branches: tuple[str, ...] = ()
    compensation: str | None = None

    def jumps(self) -> Iterator[tuple[Place, str]]:
        """The targets that it names, as written."""
        for field in ("nextTask", "onError", "exclusiveGateway", "userTask", "waitFor"):
            match self.fields.get(field):
                case str(target):
                    yield (*self.place, field), target
                case list(routes):
                    yield from _nexts(routes, (*self.place, field))
                case dict(part):
                    yield from _nexts(part.get("cases", []), (*self.place, field, "cases"))
                    for key in ("onTrue", "onFalse", "default", "onTimeout"):
                        if key in part:
                            yield (*self.place, field, key), part[key]


class Outline:
    def __init__(self, process: Fields) -> None:
        self.steps: list[Step] = []
        self.lanes: list[Lane] = []
        self.start = self._add_lane(_placed(process["serviceTasks"], ("serviceTasks",)), None)
        if "onFailure" in process:
            self._add_aside(ON_FAILURE, process["onFailure"], ("onFailure",), None)
        names = END, FAIL, COMPENSATE, PENDING, *(step.name for step in self.steps if step.lane is not None)
        self.targets = {name.casefold(): name for name in names}

    def resolve(self, target: str) -> str:
        """Spell a target as it was declared."""
        return self.targets.get(target.casefold(), target)

    def _add_lane(self, tasks: list[tuple[Place, Fields]], owner: str | None) -> str:
        """Add the tasks with all that they hold, and return the name of the first."""
        steps = [
            Step(task["name"], task, place, owner, task.get("localVariables", {}), len(self.lanes))
            for place, task in tasks
        ]
        if all("executionOrder" in step.fields for step in steps):
            lane = [list(peers) for _, peers in groupby(sorted(steps, key=_order), _order)]
        else:
            lane = [[step] for step in steps]
        self.lanes.append(lane)
        for rank, peers in enumerate(lane):
            for step in peers:
                step.rank = rank
                step.sequel = lane[rank + 1][0].name if rank + 1 < len(lane) else END
                self._add(step)
        return lane[0][0].name

    def _add_aside(self, name: str, fields: Fields, place: Place, owner: Step | None) -> None:
        local = (owner.local if owner else {}) | fields.get("localVariables", {})
        self._add(Step(name, fields, place, owner.name if owner else None, local))

    def _add(self, step: Step) -> None:
        self.steps.append(step)
        for place, branch in _placed(step.fields.get("parallel", []), (*step.place, "parallel")):
            tasks = _placed(branch, place) if isinstance(branch, list) else [(place, branch)]
            step.branches += (self._add_lane(tasks, step.name),)
        if "compensate" in step.fields:
            step.compensation = f"{step.name}.compensate"
            self._add_aside(step.compensation, step.fields["compensate"], (*step.place, "compensate"), step)


def _order(step: Step) -> Any:
    return step.fields["executionOrder"]


def _placed(items: list[Any], place: Place) -> list[tuple[Place, Any]]:
    return [((*place, index), item) for index, item in enumerate(items)]


def _nexts(choices: list[Fields], place: Place) -> Iterator[tuple[Place, str]]:
    return (((*at, "next"), choice["next"]) for at, choice in _placed(choices, place))
