"""A run's story: each visit to a task with its time and result, and why the run went where it did."""

from collections import deque
from typing import Any, Literal

from msgspec import Struct

from liteproc import events, views
from liteproc.engine import Engine
from liteproc.graph import Graph
from liteproc.inputs.times import iso
from liteproc.operations.queries import at_most
from liteproc.rules.notes import Note
from liteproc.views import RunInfo, error_of

type StepStatus = Literal[
    "running", "waiting", "completed", "retrying", "failed", "doubtful", "stopped", "undone"
]
"""Undone is for a state that an entity passed through, in a transition that then failed."""


class Route(Struct, frozen=True, omit_defaults=True):
    target: str
    gateway: str | None = None
    label: str | None = None
    condition: str | None = None
    values: dict[str, Any] = {}  # Those that decided it.


class Step(Struct, tag="step", tag_field="type"):
    """One attempt at a task or, for an entity, one state being entered."""

    task: str
    started: str
    offset_ms: int  # From the run's start.
    status: StepStatus = "running"
    element: int | None = None
    attempt: int = 1
    duration_ms: int | None = None
    output: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    routes: list[Route] = []
    signal: dict[str, Any] | None = None  # What led an entity here.
    by: str | None = None  # Who answered.


class Remark(Struct, frozen=True, tag="remark", tag_field="type"):
    """Something that happened to the run from outside."""

    time: str
    what: str
    values: dict[str, Any] = {}


class Story(Struct, frozen=True):
    run: RunInfo
    file: str | None
    history: list[Step | Remark]
    left_out: int = 0  # Earlier entries.


def show(engine: Engine, run: str, *, limit: int = 200) -> Story:
    """A run with the last `limit` entries of its history, or all of them for 0."""
    head = engine.locate(run)
    info = views.with_children(engine, views.read(engine, head))
    if head.pruned:
        return Story(info, None, [])
    teller, notes = _Teller(head.started, at_most(limit)), list[Note]()
    for graph, _, record in engine.histories.retell(head.id, notes):
        teller.hear(record.event)
        for note in notes:
            teller.note(graph, note)
        notes.clear()
    if info.status != "running":
        teller.stop()
    return Story(info, graph.file, list(teller.history), teller.count - len(teller.history))


class _Teller:
    def __init__(self, started: int, limit: int | None) -> None:
        self.history: deque[Step | Remark] = deque(maxlen=limit)
        self.count = 0
        self._started = started
        self._open: dict[int, Step] = {}  # By token.
        self._last: Step | None = None
        self._entered: Step | None = None
        self._abandoned: int | None = None  # The token whose work the present event ends.
        self._draft: list[Step] = []  # The steps of an entity's transition, until it commits.

    def _add[T: Step | Remark](self, entry: T) -> T:
        self.history.append(entry)
        self.count += 1
        return entry

    def _step(self, note: Note, task: str) -> Step:
        return self._add(
            Step(task, iso(note.at), note.at - self._started, "running", note.element, note.attempt)
        )

    def stop(self) -> None:
        """No process is running the run, so none of its steps is under way."""
        for step in self._open.values():
            step.status = "stopped" if step.status == "running" else step.status

    def hear(self, event: events.Event) -> None:
        self._abandoned = None
        match event:
            case events.Abandoned(token=token) if token in self._open:
                self._abandoned, step = token, self._open[token]
                step.duration_ms = event.at - self._started - step.offset_ms
            case events.Answered(token=token, by=by) if token in self._open:
                self._open[token].by = self._open[token].by or by
            case events.Progressed(token=token, data=data) if token in self._open:
                self._open[token].output = data
            case events.Recovered(resumed=resumed):
                self._add(Remark(iso(event.at), "taken up by a new process"))
                if resumed:
                    self.hear(resumed)
            case events.Resumed():
                ways = event.settle and f"--{event.settle}", event.from_task and f"--from {event.from_task}"
                words = "resumed", *ways, event.definition and "--latest"
                self._add(Remark(iso(event.at), " ".join(filter(None, words)), event.variables))
            case events.Suspended():
                self._add(Remark(iso(event.at), "suspended"))
            case events.Cancelled(reason=reason):
                self._add(Remark(iso(event.at), f"cancelled: {reason}" if reason else "cancelled"))

    def note(self, graph: Graph, note: Note) -> None:
        match note.kind:
            case "kept" | "ignored" if note.signal:
                self._add(
                    Remark(iso(note.at), f"{note.kind} {note.signal.name} at {note.task}", note.signal.data)
                )
            case "routed" if note.signal and note.target:
                step = self._step(note, note.target)
                step.signal = {"name": note.signal.name, "data": note.signal.data, "from": note.signal.sender}
                self._draft.append(step)
                if graph.nodes[note.target].action:
                    self._entered = step
                else:
                    step.status, step.duration_ms = "completed", 0
            case "committed":
                self._draft.clear()
            case "routed":
                self._route(graph, note)
            case "started" if note.token == self._abandoned:
                pass  # The rules offer the work again at once, but its runner is leaving.
            case "stopped" if note.token not in self._open:
                pass
            case "started":
                step, self._entered = self._entered or self._step(note, note.task), None
                self._open[note.token], step.attempt = step, note.attempt
            case "waiting" if note.token in self._open:
                self._open[note.token].status = "waiting"
            case "completed" | "retrying" | "failed" | "doubtful" | "stopped":
                step = self._last = self._open.pop(note.token, None) or self._step(note, note.task)
                step.status, step.duration_ms = note.kind, step.duration_ms or note.duration_ms
                step.output, step.error = note.values, error_of(note.failure)
                while note.kind == "failed" and self._draft:
                    if (earlier := self._draft.pop()).status == "completed":
                        earlier.status = "undone"

    def _route(self, graph: Graph, note: Note) -> None:
        step = self._last
        if (
            step is None
            or (step is not self.history[-1] and step.task != note.task)
            or isinstance(self.history[-1], Remark)
        ):
            step = self._last = self._step(note, note.task)  # Its gateway is tried again, after a resume.
            step.status = "completed"
        node, target = graph.nodes[note.task], note.target or ""
        if note.edge is None:
            return step.routes.append(Route(target, label="on timeout" if _timed_out(note) else "on error"))
        edge = node.edges[note.edge]
        tested = edge.when or (node.edges[0].when if graph.flow == "first" and len(node.edges) == 2 else None)
        step.routes.append(
            Route(
                target,
                node.gateway or None,
                edge.label or None,
                tested.text if tested else None,
                note.values or {},
            )
        )


def _timed_out(note: Note) -> bool:
    return note.failure is not None and note.failure.code == "timeout"
