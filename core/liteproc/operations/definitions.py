"""What can be told from definitions: their faults, their pictures, and the handlers that they need."""

import os
from typing import TYPE_CHECKING, Any, Literal, get_args

from liteproc.engine import Engine, Folder
from liteproc.errors import Fault, InputError
from liteproc.formats import Kind, format_of
from liteproc.inputs.values import either, show

if TYPE_CHECKING:
    from liteproc.diagrams import DiagramFormat, Marks
    from liteproc.graph import Graph
    from liteproc.rules.notes import Note


def validate(engine: Engine, *processes: Folder) -> list[Fault]:
    """Every error and warning of these processes, or of all on the path."""
    return engine.catalog.validate([os.fspath(process) for process in processes])


def schema(engine: Engine, kind: Kind | Literal["scenarios"] = "process") -> dict[str, Any]:
    """The JSON Schema of a kind of file, for editors."""
    if kind == "scenarios":
        from liteproc.proving.scenario_schema import SCHEMA

        return SCHEMA
    if kind not in (kinds := get_args(Kind.__value__)):
        raise InputError(f"no schema {show(kind)}. Use {either([*kinds, 'scenarios'])}")
    return format_of(kind).schema()


def stubs(engine: Engine, *processes: Folder) -> str:
    """The source of a handlers.py, with a typed skeleton for each handler of these processes."""
    from liteproc.stubs import stubs

    return stubs(*(engine.catalog.find(os.fspath(process)) for process in processes))


def diagram(
    engine: Engine, process: Folder | None = None, format: DiagramFormat = "text", *, run: str | None = None
) -> str:
    """A picture of a process or, with its path marked, of the definition that a run has."""
    from liteproc.diagrams import draw

    if run:
        graph, marks = _path_of(engine, run)
        if process and graph.key != process and graph.key != engine.catalog.find(os.fspath(process)).key:
            raise InputError(f"{run} is a run of {graph.key}, and not of {process}")
        return draw(graph, format, marks)
    if not process:
        raise InputError("name a process to draw, or a run with --run")
    return draw(engine.catalog.find(os.fspath(process)), format)


def _path_of(engine: Engine, name: str) -> tuple[Graph, Marks]:
    from liteproc.diagrams import Marks

    head, marks = engine.locate(name), Marks()
    if head.pruned:
        raise InputError(f"run {head.id} was pruned, and its path with it")
    notes: list[Note] = []
    for graph, run, _ in engine.histories.retell(head.id, notes):  # noqa: B007  The last of them are wanted.
        for note in notes:
            marks.visited.update(filter(None, (note.task, note.target)))
            if note.target:
                marks.taken.add((note.task, note.target))
        notes.clear()
    marks.failed.update(token.node for token in run.tokens.values() if token.phase == "failed")
    marks.waiting.update(token.node for token in run.tokens.values() if token.phase not in _SETTLED)
    if run.task and not (run.final and run.status != "failed"):
        (marks.failed if run.status == "failed" and not marks.failed else marks.waiting).add(run.task)
    marks.waiting.difference_update(marks.failed)
    return graph, marks


_SETTLED = "failed", "joining", "pending"
