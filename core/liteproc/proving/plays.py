"""A play is one performance of a scenario in a sandbox, through the operations that the commands use."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from liteproc import views
from liteproc.engine import Engine
from liteproc.errors import Fault, InputError, NotFound, Place, suggest
from liteproc.graph import Call, Handler
from liteproc.identity import derived_id, keyed_id
from liteproc.inputs.times import duration_ms
from liteproc.inputs.values import clip, show
from liteproc.operations import running, signals, steering, tending
from liteproc.proving.course import Course, same
from liteproc.proving.sandbox import Crash, Places, Sandbox, Stuck, Theatre, World
from liteproc.proving.scenarios import Fields, Scenario, Step
from liteproc.rules.notes import Note
from liteproc.stores.contract import Query

type Route = tuple[str, str, int | None, str]  # The process, the task, its edge if it is one, and the target.

PATIENCE_MS = duration_ms(running.WAIT)


class Ending(Struct):
    """How a play left its world."""

    faults: list[Fault]
    runs: dict[str, Fields]  # As `expect` sees them: its own under "", and those with keys by process/key.
    routes: set[Route]


class Play:
    def __init__(
        self, theatre: Theatre, scenario: Scenario, places: Places, crash_at: int | None = None
    ) -> None:
        """With `crash_at`, the runner dies once, after that many commits."""
        self.world = World(scenario, places, crash_at)
        self._theatre = theatre
        self._scenario = scenario
        self._engine = Sandbox(theatre, self.world)
        graph, key = scenario.graph, scenario.key
        self._id = derived_id(scenario.name) if key is None else keyed_id(graph, key)
        self._routes: set[Route] = set()

    def perform(self, checking: bool = True) -> Ending:
        shutil.rmtree(self._theatre.scratch, ignore_errors=True)
        os.makedirs(self._theatre.scratch, exist_ok=True)
        try:
            with _calls_mocked(self._scenario):
                steps = [step for step in self._scenario.steps if checking or "expect" not in step.fields]
                faults = next(filter(None, map(self._take, count(), steps)), [])
                return Ending(faults, dict(self._named_runs()), self._routes)
        finally:
            self._engine.close()

    def _named_runs(self) -> Iterator[tuple[str, Fields]]:
        for head in self._engine.store.find(Query()):
            standing = self._standing(head.id)
            if head.id == self._id or head.key:
                yield "" if head.id == self._id else f"{head.process}/{head.key}", standing

    def _take(self, number: int, step: Step) -> list[Fault]:
        fields, refused = step.fields, step.fields.get("refused")
        if "expect" in fields:
            return [step.fault(*miss) for miss in self._misses(fields["expect"], self._id, ("expect",))]
        try:
            self._act(number, fields)
        except Stuck as error:
            return [step.fault((), str(error))]
        except InputError as error:
            return [] if refused and refused in str(error) else [step.fault((), f"it was refused: {error}")]
        return [step.fault(("refused",), "it was not refused")] if refused else []

    def _act(self, number: int, fields: Fields) -> None:
        run_id = self._id
        match fields:
            case {"wait": span}:
                return self._pass_time(self.world.now + duration_ms(span))
            case {"start": given}:
                self._command(lambda engine: self._start(engine, given))
            case {"answer": values}:
                task = fields.get("task")
                self._command(lambda e: steering.complete(e, run_id, values, task=task, by="test", wait=0))
            case {"signal": name}:
                to, data = fields.get("to", run_id), fields.get("data")
                if self._scenario.graph.machine and "to" not in fields:
                    to = f"{self._scenario.graph.key}/{self._scenario.key}"
                self._command(lambda e: signals.signal(e, name, data, to=to, id=str(number), wait=0), True)
            case {"resume": values}:
                options: Fields = {"from_task": fields.get("from"), "task": fields.get("task"), "wait": 0}
                options |= {fields["settle"]: True} if "settle" in fields else {}
                self._command(lambda engine: running.resume(engine, run_id, values, **options))
            case {"cancel": reason}:
                self._command(lambda engine: steering.cancel(engine, run_id, reason=reason, wait=0))
        self._sit_out_timers(self.world.now + PATIENCE_MS)

    def _start(self, engine: Engine, given: Fields) -> None:
        graph = self._scenario.graph
        engine.catalog.keep(graph)
        if given or not graph.machine:
            errand = running.start_errand(graph, engine.new_start(graph, given, self._scenario.key), self._id)
            self._id = errand.id
            views.result_of(engine, running.drive(engine, [errand], 0)[0])

    def _command(self, command: Callable[[Engine], object], harmless_twice: bool = False) -> None:
        """After a crash, do as a user would: let `tick` recover, and repeat a command that left no trace."""
        commits = self.world.commits
        try:
            command(self._engine)
        except Crash:
            self._engine.close()
            self.world.revive()
            self._engine = Sandbox(self._theatre, self.world)
            stored = self.world.commits > commits
            self._engine.observer = self.world.watch_recovery
            tending.tick(self._engine)
            self._engine.observer = None
            if harmless_twice or not stored:
                command(self._engine)

    def _pass_time(self, until: int) -> None:
        while dues := [head.due or 0 for head in self._engine.store.find(Query(due_by=until))]:
            later = [due for due in dues if due > self.world.now]
            commits, self.world.now = self.world.commits, max(self.world.now, min(dues))
            self._command(tending.tick)
            if self.world.commits == commits:  # What is due waits for an overlap key.
                self.world.now = min(later, default=until)
                if not later:
                    break
        self.world.now = until

    def _sit_out_timers(self, limit: int) -> None:
        """As `run` does, stay for sleeps and backoffs that end soon, but not for deadlines."""
        while True:
            heads = self._engine.store.find(Query(due_by=limit))
            timers = (
                due for head in heads for due in self._engine.histories.read(head.id)[1].timers.values()
            )
            if not self.world.now < (due := min(timers, default=0)) <= limit:
                return
            self._pass_time(due)

    def _standing(self, run_id: str) -> Fields:
        notes: list[Note] = []
        *_, (graph, run, _) = self._engine.histories.retell(run_id, notes)
        course = Course(graph.machine is not None)
        course.follow(notes)
        self._routes |= {(graph.key, *route) for route in course.taken}
        return {
            "status": run.status,
            "task": run.task,
            "path": course.path,
            "error": run.error and run.error.message,
            "code": run.error and run.error.code,
            "variables": run.variables,
        }

    def _misses(self, expected: Fields, name: str, place: Place) -> Iterator[tuple[Place, str]]:
        try:
            if expected.keys() != {"others"}:
                yield from _differences(expected, self._standing(self._engine.locate(name).id), place)
        except NotFound:
            yield place, "there is no such run or entity"
        for address, other in expected.get("others", {}).items():
            yield from self._misses(other, address, (*place, "others", address))


def _differences(expected: Fields, run: Fields, place: Place) -> Iterator[tuple[Place, str]]:
    for field, wanted in expected.items():
        found = run.get(field)
        if field == "variables":
            yield from _wrong_variables(wanted, run[field], (*place, field))
        elif field != "others" and not (wanted in (found or "") if field == "error" else same(wanted, found)):
            why = f" at {run['task']}: {run['error']}" if field == "status" and run["error"] else ""
            yield (*place, field), f"expected {_spelled(wanted, field)}, got {_spelled(found, field)}{why}"


def _wrong_variables(wanted: Fields, variables: Fields, place: Place) -> Iterator[tuple[Place, str]]:
    for name, value in wanted.items():
        if name not in variables:
            yield (*place, name), f"expected {show(value)}, but it is not set.{suggest(name, variables)}"
        elif not same(value, variables[name]):
            yield (*place, name), f"expected {_spelled(value)}, got {_spelled(variables[name])}"


def _spelled(value: Any, field: str = "") -> str:
    return (
        (" → ".join(value) or "nothing")
        if field == "path"
        else clip(json.dumps(value, ensure_ascii=False), 400)
    )


@contextmanager
def _calls_mocked(scenario: Scenario) -> Iterator[None]:
    """For the length of a play, a mocked call is a piece of work like any other."""
    calls = [
        (graph, node)
        for graph in scenario.graph.family()
        for node in graph.nodes.values()
        if isinstance(node.action, Call) and (graph.key, node.name) in scenario.mocks
    ]
    for graph, node in calls:
        graph.nodes[node.name] = replace(node, action=Handler(node.name))
    try:
        yield
    finally:
        for graph, node in calls:
            graph.nodes[node.name] = node
