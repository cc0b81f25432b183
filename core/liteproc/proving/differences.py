"""A telling is a run under one definition. Where two differ in several ways, the cause is reported."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from liteproc.events import Event, Started
from liteproc.graph import Graph
from liteproc.proving.course import Course, Visit, unlike
from liteproc.rules.beginnings import new_run
from liteproc.rules.notes import Note
from liteproc.rules.outcomes import mismatch
from liteproc.rules.state import Run, Token
from liteproc.rules.step import step

type Kind = Literal["input", "branch", "unrecorded", "outcome", "path", "variables"]
type Finding = tuple[Kind, str | None, str]

_PHRASES: dict[Kind, str] = {
    "input": "would not be started with that input",
    "branch": "would take another branch at '{}'",
    "unrecorded": "reach a task with no recording",
    "outcome": "would end otherwise",
    "path": "would take another path at '{}'",
    "variables": "would end with other variables",
}


class Difference(Struct, frozen=True):
    run: str
    key: str | None
    kind: Kind
    at: str | None  # The gateway, task or state.
    detail: str


class Telling:
    def __init__(self, graph: Graph, run_id: str, start: Started) -> None:
        self.graph = graph
        self.run = new_run(graph, run_id, start)
        self.course = Course(graph.machine is not None)

    def apply(self, event: Event) -> None:
        notes: list[Note] = []
        step(self.graph, self.run, event, notes)
        self.course.follow(notes)

    def visit_of(self, token: Token) -> Visit | None:
        return self.course.visits.get((token.id, token.node))


def compare(then: Telling, now: Telling) -> Difference | None:
    findings = (found for look in (_input, _branch, _unrecorded, _ending) for found in look(then, now))
    finding = next(findings, None)
    return finding and Difference(then.run.id, then.run.start.key, *finding)


def _input(then: Telling, now: Telling) -> Iterator[Finding]:
    given = then.run.input
    failure = mismatch(now.graph.input_schema, given, "input") if given or not now.graph.machine else None
    if failure and not mismatch(then.graph.input_schema, given, "input"):
        yield "input", None, failure.message


def _branch(then: Telling, now: Telling) -> Iterator[Finding]:
    for visit, routes in now.course.exits.items():
        recorded = then.course.exits.get(visit, [])
        on_failure = any(note.failure for note in (*routes, *recorded))
        met = visit in then.course.exits or (on_failure and visit in then.course.tokens)
        if not met or _targets(routes) == _targets(recorded) or (not routes and now.graph.flow == "first"):
            continue
        node = now.graph.nodes[visit[0]]
        same_choice = [note.edge for note in routes] == [note.edge for note in recorded]
        # A task put in behind a gateway is no other decision. It will turn out to have no recording.
        inserted = same_choice and any(_is_new(target, then, now) for target in _targets(routes))
        if now.graph.machine or ((on_failure or any(edge.when for edge in node.edges)) and not inserted):
            at = node.name if on_failure else node.gateway or node.name
            yield "branch", at, f"to {_spelled(routes)} instead of {_spelled(recorded)}"


def _is_new(task: str, then: Telling, now: Telling) -> bool:
    return task in now.graph.nodes and task not in then.graph.nodes


def _targets(routes: list[Note]) -> list[str]:
    return [note.target for note in routes if note.target]


def _spelled(routes: list[Note]) -> str:
    return ", ".join(_targets(routes)) or "nowhere"


def _unrecorded(then: Telling, now: Telling) -> Iterator[Finding]:
    open_then = {(then.visit_of(token), token.phase) for token in then.run.tokens.values()}
    for token in now.run.tokens.values():
        visit = now.visit_of(token)
        wants_work = token.phase in ("working", "calling") and (visit, token.phase) not in open_then
        if wants_work or (token.phase == "waiting" and visit not in then.course.tokens):
            attempt = f" (attempt {token.attempt})" if token.attempt > 1 else ""
            yield "unrecorded", token.node, f"{token.node}{attempt} has no recorded result"


def _ending(then: Telling, now: Telling) -> Iterator[Finding]:
    if (was := _standing(then.run)) != (would := _standing(now.run)):
        cause = f": {now.run.error.message}" if now.run.error else ""
        yield "outcome", now.run.task, f"{would} instead of {was}{cause}"
    # Visits are compared by what follows each, since parallel ones may come in any order.
    for visit, routes in then.course.exits.items():
        if visit in now.course.exits and _targets(other := now.course.exits[visit]) != _targets(routes):
            yield "path", visit[0], f"to {_spelled(other)} instead of {_spelled(routes)}"
    for task, _, _ in sorted(then.course.tokens.keys() ^ now.course.tokens.keys(), key=str):
        yield "path", task, f"{task} would be visited more or less often"
    if names := unlike(then.run.variables, now.run.variables):
        yield "variables", None, f"{', '.join(names)} would differ"


def _standing(run: Run) -> str:
    for_good = " for good" if run.final and run.status == "failed" else ""
    return f"{run.status}{for_good} at {run.task}" if run.task else f"{run.status}{for_good}"


def summarise(differences: list[Difference], runs: int) -> str:
    counts = Counter(_PHRASES[each.kind].format(each.at) for each in differences).most_common()
    parts = [
        f"{count:,}{'' if n else f' of {runs:,}'} {phrase.replace('reach ', 'reaches ', count == 1)}"
        for n, (phrase, count) in enumerate(counts)
    ]
    return "; ".join(parts) or f"no difference in {runs:,} run{'s' * (runs != 1)}"
