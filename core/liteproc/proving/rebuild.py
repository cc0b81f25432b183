"""An entity is rebuilt by giving its stored signals, self-signals included, to today's entry procedures.

They see the time and the lookups that were recorded, and nothing that they signal is sent.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, NoReturn

from msgspec import Struct
from msgspec.structs import replace

from liteproc.engine import Engine
from liteproc.entry import Entry, EntryTask
from liteproc.errors import InputError
from liteproc.events import Completed, Recovered, Resumed, Signalled, Started
from liteproc.graph import Graph, Variables
from liteproc.inputs.times import iso
from liteproc.inputs.values import show
from liteproc.proving.course import unlike
from liteproc.rules.beginnings import new_run
from liteproc.rules.context import Context
from liteproc.rules.notes import Note
from liteproc.rules.state import Run
from liteproc.rules.step import step
from liteproc.stores.contract import Head
from liteproc.work.workshop import Workshop


class Divergence(Struct, frozen=True):
    number: int  # Among the entity's signals, from 1.
    signal: str
    at: str
    differences: list[str]


class Rebuilt(Struct):
    ok: bool
    entity: str
    signals: int
    first: Divergence | None
    final: list[str]
    state: str | None
    variables: Variables


class _Taken(Struct):
    """One signal, as the entity took it."""

    signal: Signalled
    at: int
    state: str
    result: Completed | None = None
    attempt: int = 1


class _Recorded:
    """Surroundings that give the recorded lookups, in order."""

    def __init__(self, result: Completed | None) -> None:
        self._lookups = iter(result.lookups if result else ())

    def mail(self, *_: object) -> NoReturn:
        raise AssertionError("a replaying task sends nothing")

    def look_up(self, machine: str, **conditions: Any) -> list[Any]:
        for found in self._lookups:
            return list(found)
        raise InputError(f"it looks up {machine}, which it did not do when this signal was recorded")


def rebuild(engine: Engine, head: Head, graph: Graph) -> Rebuilt:
    assert graph.machine
    graph = replace(graph, machine=replace(graph.machine, implicit_creation=None))  # That was recorded too.
    story = _story(engine, head.id)
    stored = next(story)
    assert isinstance(stored, Run)
    step(graph, run := new_run(graph, head.id, stored.start), stored.start)
    state, variables, count, first = run.state, run.variables, 0, None
    engine.workshop.check(graph)
    with closing(Workshop(lambda *_: None, engine.clock)) as workshop:
        for item in story:
            if isinstance(item, _Taken):
                count += 1
                state, variables = item.state, variables | (item.result.output if item.result else {})
                trouble = _take(workshop, graph, run, item)
                if not first and (differences := trouble or _differences(run, state, variables)):
                    first = Divergence(count, item.signal.name, iso(item.at), differences)
            elif isinstance(item, Resumed):
                variables = variables | item.variables
                step(graph, run, Resumed(item.at, item.variables))
    final = _differences(run, stored.state, stored.variables)
    return Rebuilt(
        not (first or final), f"{head.process}/{head.key}", count, first, final, run.state, run.variables
    )


def _story(engine: Engine, run_id: str) -> Iterator[Run | Resumed | _Taken]:
    """The entity, which advances as this is read. Then the signals of whole transitions, and corrections."""
    notes: list[Note] = []
    draft: list[Resumed | _Taken] = []
    for _, run, record in engine.histories.retell(run_id, notes):
        event = record.event.resumed if isinstance(record.event, Recovered) else record.event
        if isinstance(event, Started):
            yield run
        elif isinstance(event, Resumed) and event.variables:
            # An entry procedure that has no result yet will run again, and see the correction.
            draft.insert(len(draft) - bool(draft and _is_open(draft[-1])), event)
        for note in notes:
            if note.kind in ("routed", "ignored") and note.signal:
                draft.append(_Taken(note.signal, note.at, note.target or note.task))
            elif note.kind == "completed" and isinstance(taken := draft[-1], _Taken):
                assert isinstance(event, Completed)
                taken.result, taken.attempt = event, note.attempt
            elif note.kind == "failed":
                draft = [item for item in draft if isinstance(item, Resumed)]
            if note.kind == "committed" or (note.kind == "ignored" and sum(map(_is_signal, draft)) == 1):
                yield from draft
                draft = []
        notes.clear()
    yield from (item for item in draft if isinstance(item, Resumed))


def _is_signal(item: Resumed | _Taken) -> bool:
    return isinstance(item, _Taken)


def _is_open(item: Resumed | _Taken) -> bool:
    return isinstance(item, _Taken) and not item.result


def _take(workshop: Workshop, graph: Graph, run: Run, taken: _Taken) -> list[str]:
    """Feed one signal to the rules. If its entry procedure fails, say so and set the signal aside."""
    if taken.result:
        run.visits = taken.result.token - 1  # So that the idempotency key is the recorded one.
    for token in step(graph, run, Signalled(taken.at, taken.signal.name, taken.signal.data)).work:
        token.attempt = taken.attempt
        entry = Entry(graph, run.start.key or run.id, taken.signal, taken.at, _Recorded(taken.result), True)
        attempt = workshop.prepare(Context(graph, run, token), lambda _: None, partial(EntryTask, entry))
        step(graph, run, replace(attempt.run(), at=taken.at))
        if failure := run.error:
            step(graph, run, Resumed(taken.at, settle="skip"))
            return [f"{token.node} fails: {failure.message}"]
    return []


def _differences(run: Run, state: str | None, stored: Variables) -> list[str]:
    def spelled(variables: Variables, name: str) -> str:
        return show(variables[name]) if name in variables else "not set"

    moved = [] if run.state == state else [f"the state is {run.state}, but {state} is stored"]
    return moved + [
        f"{name} is {spelled(run.variables, name)}, but {spelled(stored, name)} is stored"
        for name in unlike(run.variables, stored)
    ]
