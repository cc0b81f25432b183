"""A scenario is a run on paper: its input, what its tasks reply, what happens to it, and what must follow.

Those of `order.json` are in `order.scenarios.yaml`. What stands at that file's top holds for each of them.
"""

import json
import os
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from msgspec import Struct

from liteproc.catalog import Catalog
from liteproc.errors import DocumentError, Fault, InputError, NotFound, Place, suggest
from liteproc.graph import PENDING, Call, Command, Graph, Handler, Http
from liteproc.inputs.documents import Document, read, refusal
from liteproc.inputs.schemas import Schema
from liteproc.inputs.times import duration_ms
from liteproc.inputs.values import show
from liteproc.proving.scenario_schema import SCHEMA

type TaskName = tuple[str, str]  # A process's key, and one of its nodes.
type Fields = dict[str, Any]

DEFAULT_NOW = "2030-01-07T09:00:00"

_SUFFIX = re.compile(r"\.scenarios\.(ya?ml|json)$", re.IGNORECASE)
_SCRATCH = re.compile(r"\{\{ *\$scratch *\}\}")
_SCHEMA = Schema(SCHEMA)


class Step(Struct, frozen=True):
    fields: Fields
    fault: Callable[[Place, str], Fault]  # Places a message in the step's own lines.


class Scenario(Struct, frozen=True):
    name: str
    file: str
    graph: Graph
    key: str | None
    now_ms: int
    mocks: dict[TaskName, list[Fields]]
    real: set[TaskName] | None  # None is every task that has no mock.
    steps: list[Step]  # The first, which has `start`, begins the run.


def find_files(catalog: Catalog, names: Sequence[str]) -> dict[str, str]:
    """The scenario files of these processes or of all on the path, each with its definition's file."""
    if not names:
        folders = dict.fromkeys(os.path.dirname(entry.file) for entry in catalog.entries())
        files = [file for folder in folders for file in _scenario_files(folder)]
        if not files:
            advice = "Write NAME.scenarios.yaml beside a definition"
            raise NotFound(f"no scenarios in {' or '.join(catalog.folders)}. {advice}")
    else:
        files = [file for name in names for file in _files_named(catalog, name)]
    return {file: _definition_beside(file) for file in files}


def _scenario_files(folder: str) -> list[str]:
    names = sorted(name for name in os.listdir(folder) if _SUFFIX.search(name) and name[0] != ".")
    return [os.path.join(folder, name) for name in names]


def _files_named(catalog: Catalog, name: str) -> list[str]:
    if _SUFFIX.search(name):
        return [read(os.path.abspath(name)).file]
    definition = os.path.abspath(name) if os.path.isfile(name) else catalog.find(name).file
    stem = os.path.splitext(definition)[0]
    if files := [file for file in _scenario_files(os.path.dirname(stem)) if _SUFFIX.sub("", file) == stem]:
        return files
    raise NotFound(f"{name} has no scenarios. Write them in {stem}.scenarios.yaml")


def _definition_beside(file: str) -> str:
    stem = _SUFFIX.sub("", file)
    for suffix in ".json", ".yaml", ".yml":
        if os.path.isfile(stem + suffix):
            return stem + suffix
    folder, name = os.path.split(stem)
    stems = (os.path.splitext(other)[0] for other in os.listdir(folder) if not _SUFFIX.search(other))
    raise refusal(file, f"there is no definition {name}.yaml or {name}.json beside it.{suggest(name, stems)}")


def load(catalog: Catalog, files: dict[str, str], scratch: str) -> list[Scenario]:
    """Raises DocumentError with the faults of all the files."""
    scenarios: list[Scenario] = []
    faults: list[Fault] = []
    for file, definition in files.items():
        try:
            reader = _Reader(catalog, read(file), definition, scratch)
            scenarios += map(reader.scenario, reader.top["scenarios"])
            faults += reader.faults
        except DocumentError as error:
            faults += error.faults
    if faults:
        raise DocumentError(list(dict.fromkeys(faults)))
    return scenarios


class _Reader:
    def __init__(self, catalog: Catalog, document: Document, definition: str, scratch: str) -> None:
        if mismatches := _SCHEMA.mismatches(document.value):
            raise DocumentError([document.fault(*mismatch) for mismatch in mismatches])
        self._catalog = catalog
        self._document = document
        self._definition = definition
        escaped = json.dumps(scratch)[1:-1]
        self.top: Fields = json.loads(_SCRATCH.sub(lambda _: escaped, json.dumps(document.value)))
        self.faults: list[Fault] = []

    def scenario(self, name: str) -> Scenario:
        place, own = ("scenarios", name), self.top["scenarios"][name]
        setting = self.top | own

        def where(field: str) -> Place:
            return (*place, field) if field in own else (field,)

        graph = self._graph(setting.get("process"), where("process"))
        mocks = self._mocks(graph, self.top, ())
        real = self._real(graph, setting.get("real", False), where("real"))
        if real and "real" in own:  # It overrules the mocks that all scenarios share.
            mocks = {task: replies for task, replies in mocks.items() if task not in real}
        start = {"start": self.top.get("input", {}) | own.get("input", {}), "refused": own.get("refused")}
        steps = [self._step(graph, start, place)]
        steps += [self._step(graph, one, (*place, "steps", n)) for n, one in enumerate(own.get("steps", ()))]
        steps += [self._step(graph, {"expect": own["expect"]}, place)] if "expect" in own else []
        if not any(step.fields.get("expect") or step.fields.get("refused") for step in steps):
            self._fault(place, "it expects nothing, so it could never fail. Add expect")
        key = setting.get("key", 1 if graph.machine else None)
        now_ms = self._moment(setting.get("now", DEFAULT_NOW), where("now"))
        mocks |= self._mocks(graph, own, place)
        return Scenario(
            name, self._document.file, graph, key if key is None else str(key), now_ms, mocks, real, steps
        )

    def _fault(self, place: Place, message: str) -> None:
        self.faults.append(self._document.fault(place, message))

    def _graph(self, topic: str | None, place: Place) -> Graph:
        try:
            graph = graph_in(self._catalog, self._definition, topic)
        except DocumentError:
            raise
        except InputError as error:
            advice = "" if topic else ", in the field process"
            raise DocumentError([self._document.fault(place, f"{error}{advice}")]) from None
        if topic not in (None, graph.key):
            self._fault(place, f"these are the scenarios of {show(graph.key)}, and not of {show(topic)}")
        return graph

    def _moment(self, text: str, place: Place) -> int:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            self._fault(place, f"{show(text)} is not a time. Use 2031-03-09 or 2031-03-09T17:45Z")
            return 0
        return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)

    def _mocks(self, graph: Graph, fields: Fields, place: Place) -> dict[TaskName, list[Fields]]:
        return {
            task: replies if isinstance(replies, list) else [replies]
            for name, replies in fields.get("mocks", {}).items()
            for task in self._tasks(graph, name, (*place, "mocks", name))
        }

    def _real(self, graph: Graph, real: bool | list[str], place: Place) -> set[TaskName] | None:
        if isinstance(real, bool):
            return None if real else set()
        return {task for n, name in enumerate(real) for task in self._tasks(graph, name, (*place, n))}

    def _tasks(self, graph: Graph, name: str, place: Place) -> list[TaskName]:
        """What a name means: a task of this process or else of those that it calls, or process/task."""
        process, _, task = name.partition("/")
        family = graph.family()
        holders = [graph] if name in graph.nodes else [each for each in family if name in each.nodes]
        if holders or not task:
            task = name
        elif family := [each for each in family if each.key == process] or self._process(process, place):
            holders = [each for each in family if task in each.nodes]
        if family and not holders:
            hint = suggest(task, (node for each in family for node in each.nodes))
            self._fault(place, f"{family[0].key} has no task {show(task)}.{hint}")
        if not all(isinstance(each.nodes[task].action, Handler | Command | Http | Call) for each in holders):
            advice = "Answers, signals and time are steps"
            self._fault(place, f"{show(task)} is no handler, command, HTTP call or child. {advice}")
        return [(each.key, task) for each in holders]

    def _process(self, name: str, place: Place) -> list[Graph]:
        try:
            return [self._catalog.find(name)]
        except NotFound as error:
            self._fault(place, str(error))
            return []

    def _step(self, graph: Graph, fields: Fields, place: Place) -> Step:
        try:
            duration_ms(fields.get("wait", 0))
        except InputError as error:
            self._fault((*place, "wait"), str(error))
        expected = fields.get("expect", {})
        named: list[tuple[Place, Any]] = [(("task",), expected.get("task"))]
        named += [(("path", n), name) for n, name in enumerate(expected.get("path", ()))]
        for inside, name in named:
            if name not in (None, PENDING) and name not in graph.nodes:
                message = f"{graph.key} has no task {show(name)}.{suggest(name, graph.nodes)}"
                self._fault((*place, "expect", *inside), message)
        return Step(fields, partial(_fault_within, self._document, place))


def _fault_within(document: Document, place: Place, inside: Place, message: str) -> Fault:
    """The report names the scenario, so the place does not."""
    return Fault(document.file, document.fault((*place, *inside), "").line, inside[1:], message)


def graph_in(catalog: Catalog, file: str, topic: str | None) -> Graph:
    """The graph that a file defines or, if it has several, the one for this topic."""
    alone = Catalog([file])
    if not topic or len(entries := alone.entries()) < 2:
        return catalog.find(file)
    wanted = next((entry for entry in entries if entry.key == topic), None)
    return (
        catalog.find(f"{topic}@{wanted.version}")
        if wanted in catalog.entries() and wanted
        else alone.find(topic)
    )
