"""A replay tells a recorded run twice, side by side: under its own definition, and under another.

Only the rules are at work. Each recorded result goes to the same visit of the other telling, as soon as that
can take it; what came from outside, such as a signal or a resume, arrives when it did.
"""

import os
from collections import deque
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from liteproc import events
from liteproc.engine import Engine
from liteproc.errors import InputError, NotFound
from liteproc.events import Event, Started
from liteproc.graph import Graph
from liteproc.operations.queries import PAGE, pages
from liteproc.proving.course import Visit
from liteproc.proving.differences import Difference, Telling, compare, summarise
from liteproc.proving.rebuild import Rebuilt, rebuild
from liteproc.proving.scenarios import graph_in
from liteproc.rules.state import Token
from liteproc.rules.waits import TIMED_OUT
from liteproc.stores.contract import Head, Query

type Addressed = (
    events.Began
    | events.Progressed
    | events.Completed
    | events.Failed
    | events.Abandoned
    | events.Answered
    | events.Returned
)

SPARE_STEPS = 10_000  # So that an edit that makes a loop endless does not take a million steps a run to show.


class Replayed(Struct):
    ok: bool
    process: str
    runs: int
    summary: str
    differences: list[Difference]


def replay_named(engine: Engine, name: str, last: int, against: str | None) -> Replayed | Rebuilt:
    if last < 0:
        raise InputError("--last is a number of runs, or 0 for all")
    one = engine.locate(name) if "/" in name and not os.path.isfile(name) else None
    if one and one.pruned:
        raise InputError(f"run {one.id} was pruned, and its records with it")
    if against:
        key = one.process if one else engine.catalog.find(name).key if os.path.isfile(name) else name
        graph = graph_in(engine.catalog, os.path.abspath(against), key := key.partition("@")[0])
    else:
        key = (graph := engine.catalog.find(one.process if one else name)).key
    if one and graph.machine:
        return rebuild(engine, one, graph)
    heads = [one] if one else list(islice(pages(engine, Query(process=key, limit=PAGE)), last or None))
    if not heads:
        raise NotFound(f"no runs of {key} in {engine.store.location}, so there is nothing to replay")
    differences = [difference for head in heads if (difference := _replay(engine, head, graph))]
    return Replayed(not differences, key, len(heads), summarise(differences, len(heads)), differences)


def _replay(engine: Engine, head: Head, graph: Graph) -> Difference | None:
    recorded = (record.event for record in engine.store.records(head.id))
    start = next(recorded)
    assert isinstance(start, Started)
    then = Telling(engine.catalog.load(start.definition), head.id, start)
    now = _Understudy(replace(graph), then)
    for event in (start, *recorded):
        if (resumed := events.adoption(event)) and resumed.definition:
            then.graph = engine.catalog.load(resumed.definition)
        now.shadow(event)
    return compare(then, now)


class _Understudy(Telling):
    """The telling under the other definition."""

    def __init__(self, graph: Graph, original: Telling) -> None:
        super().__init__(graph, original.run.id, original.run.start)
        self._original = original
        self._max_steps = graph.max_steps
        self._early: dict[Visit, deque[Addressed]] = {}  # Results for visits that cannot take them yet.
        self._lag_ms = 0  # Time spent in sleeps and backoffs that the recorded run did not have.

    def shadow(self, event: Event) -> None:
        """Apply a recorded event to the original, and its counterpart to this."""
        original = self._original
        visit = original.visit_of(token) if (token := _taker(original, event)) else None
        was_due = original.run.due
        original.apply(event)
        if self.graph.flow == "first":
            self.graph.max_steps = min(self._max_steps, 2 * original.run.steps + SPARE_STEPS)
        at, due = event.at + self._lag_ms, self.run.due
        if due is not None and due <= at and not (was_due is not None and was_due <= event.at):
            self.apply(events.Ticked(due))  # The edit has brought a timer forward.
        if isinstance(event, Addressed.__value__):
            if visit:
                self._early.setdefault(visit, deque()).append(event)
            else:
                self.apply(
                    events.Ticked(at) if isinstance(event, events.Answered) else events.Abandoned(at, 0)
                )
        else:
            self.apply(replace(self._without_adoption(event), at=at))
        self._catch_up()

    def _without_adoption(self, event: Event) -> Event:
        if isinstance(event, events.Recovered) and event.resumed:
            return replace(event, resumed=self._without_adoption(event.resumed))
        if isinstance(event, events.Resumed):
            task = event.from_task if event.from_task in self.graph.nodes else None
            return replace(event, definition=None, version=None, from_task=task)
        return event

    def _catch_up(self) -> None:
        run, original = self.run, self._original.run
        while not run.final:
            if run.held_back and not original.held_back:
                self.apply(events.Admitted(run.now))
            elif taken := next(self._takeable(), None):
                self._hand_over(*taken)
            elif len(run.timers) > len(original.timers) and not run.suspended:
                due = min(run.timers.values())
                self._lag_ms += max(0, due - run.now)
                self.apply(events.Ticked(due))
            else:
                return

    def _takeable(self) -> Iterator[tuple[Visit, Token]]:
        for token in self.run.tokens.values() if len(self._early) > len(self.run.tokens) else self._awaited():
            if (visit := self.visit_of(token)) in self._early and _takes(token, self._early[visit][0]):
                yield visit, token

    def _awaited(self) -> Iterator[Token]:
        tokens = (self.run.tokens.get(self.course.tokens.get(visit, 0)) for visit in self._early)
        return filter(None, tokens)

    def _hand_over(self, visit: Visit, token: Token) -> None:
        event = self._early[visit].popleft()
        if not self._early[visit]:
            del self._early[visit]
        node, was = self.graph.nodes[token.node], self._original.graph.nodes.get(token.node)
        event = replace(event, token=token.id, at=event.at + self._lag_ms)
        limit_ms = node.timeout_ms if was and was.timeout_ms != node.timeout_ms else None
        match event:
            case events.Began() if not node.ask_on_crash:
                return
            case events.Returned() if token.child:
                event = replace(event, child=token.child.id)
            case events.Completed() | events.Failed() if limit_ms and event.duration_ms > limit_ms:
                event = events.Failed(event.at, token.id, TIMED_OUT, limit_ms, answered=False)
        self.apply(event)


def _taker(telling: Telling, event: Event) -> Token | None:
    """The token that a result is for, unless the result is stale."""
    token = telling.run.tokens.get(getattr(event, "token", 0))
    if isinstance(event, events.Returned) and not (token and token.child and token.child.id == event.child):
        return None
    return token if token and _takes(token, event) else None


def _takes(token: Token, event: Event) -> bool:
    if isinstance(event, events.Returned):
        return bool(
            token.child and token.outbound is None and (token.phase == "calling" or not event.failure)
        )
    return token.phase == ("waiting" if isinstance(event, events.Answered) else "working")
