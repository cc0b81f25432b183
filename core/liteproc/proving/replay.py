"""A replay tells a recorded run twice, side by side: under its own definition, and under another.

Only the rules are at work. Each recorded result goes to the same visit of the other telling, as soon as that
can take it; what came from outside, such as a signal or a resume, arrives when it did.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from math import inf
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from liteproc import events
from liteproc.engine import Engine
from liteproc.errors import InputError, JournalDamaged, NotFound
from liteproc.events import Event, Started
from liteproc.graph import Graph
from liteproc.operations.queries import PAGE, at_most, pages
from liteproc.proving.course import Visit
from liteproc.proving.differences import Difference, Telling, compare, summarise
from liteproc.proving.rebuild import Rebuilt, rebuild
from liteproc.proving.scenarios import graph_in
from liteproc.rules.routes import TIMED_OUT
from liteproc.rules.state import Phase, Token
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


class _Result(Struct):
    visit: Visit
    phase: Phase  # In which the visit took it.
    event: Addressed  # The `ask` of a Returned is counted from the token's present one.


def replay_named(engine: Engine, name: str, last: int, against: str | None) -> Replayed | Rebuilt:
    most = at_most(last)
    one = engine.locate(name) if "/" in name and not os.path.isfile(name) else None
    if one and one.pruned:
        raise InputError(f"run {one.id} was pruned, and its records with it")
    if against:
        key = one.process if one else engine.catalog.find(name).key if os.path.isfile(name) else name
        graph = graph_in(engine.catalog, os.path.abspath(against), key := key.partition("@")[0])
    else:
        key = (graph := engine.catalog.find(one.process if one else name)).key
    if one and graph.machine and engine.catalog.load(one.definition).machine:
        return rebuild(engine, one, graph)
    heads = [one] if one else list(islice(pages(engine, Query(process=key, limit=PAGE)), most))
    if not heads:
        raise NotFound(f"no runs of {key} in {engine.store.location}, so there is nothing to replay")
    return _replay_all(engine, key, heads, graph)


def _replay_all(engine: Engine, key: str, heads: list[Head], graph: Graph) -> Replayed:
    differences, damage = [], []
    for head in heads:
        try:
            journal = [record.event for record in engine.store.records(head.id)]
            if head is heads[0] and engine.catalog.load(head.definition).flow != graph.flow:
                advice = "Name an edit of that"
                raise InputError(f"{graph.file} is in another format than the runs of {key}. {advice}")
            if found := replay_run(head.id, journal, engine.catalog.load, graph):
                differences.append(found)
        except JournalDamaged as error:
            damage.append(error)
    if not (runs := len(heads) - len(damage)):
        raise damage[0]
    passed_over = f"; {len(damage):,} passed over as damaged" if damage else ""
    return Replayed(not differences, key, runs, summarise(differences, runs) + passed_over, differences)


def replay_run(
    run_id: str, journal: Sequence[Event], load: Callable[[str], Graph], graph: Graph
) -> Difference | None:
    """`load` gives the definitions that the journal names."""
    start = journal[0]
    assert isinstance(start, Started)
    then = Telling(load(start.definition), run_id, start)
    now = _Understudy(replace(graph), then)
    for event in journal:
        if (resumed := events.adoption(event)) and resumed.definition:
            then.graph = load(resumed.definition)
        now.shadow(event)
    return compare(then, now)


class _Understudy(Telling):
    """The telling under the other definition."""

    def __init__(self, graph: Graph, original: Telling) -> None:
        super().__init__(graph, original.run.id, original.run.start)
        self._original = original
        self._max_steps = graph.max_steps
        self._early: dict[Visit, deque[_Result]] = {}  # Results for visits that cannot take them yet.
        self._lag_ms = 0  # Time spent in sleeps and backoffs that the recorded run did not have.

    def shadow(self, event: Event) -> None:
        """Apply a recorded event to the original, and its counterpart to this."""
        original, at, due = self._original, event.at + self._lag_ms, self.run.due
        brought_forward = due is not None and due <= at and (original.run.due or inf) > event.at
        result = _result(original, event)
        original.apply(event)
        if self.graph.flow == "first":
            self.graph.max_steps = min(self._max_steps, 2 * original.run.steps + SPARE_STEPS)
        if due and brought_forward:
            self.apply(events.Ticked(due))
        if result:
            self._early.setdefault(result.visit, deque()).append(result)
        elif isinstance(event, Addressed.__value__):
            self.apply(replace(event, at=at, token=0))  # It is stale, but still moves the clock.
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

    def _takeable(self) -> Iterator[tuple[Token, _Result]]:
        early, tokens = self._early, self.run.tokens
        # Through the shorter of the two, so that a long loop stays linear whether or not it has diverged.
        for visit in early if len(early) < len(tokens) else filter(None, map(self.visit_of, tokens.values())):
            token = tokens.get(self.course.tokens.get(visit, 0))
            if visit in early and token and token.phase == early[visit][0].phase:
                yield token, early[visit][0]

    def _hand_over(self, token: Token, result: _Result) -> None:
        (queue := self._early[result.visit]).popleft()
        if not queue:
            del self._early[result.visit]
        node, was = self.graph.nodes[token.node], self._original.graph.nodes.get(token.node)
        limit_ms = node.timeout_ms if was and was.timeout_ms != node.timeout_ms else None
        match event := replace(result.event, token=token.id, at=result.event.at + self._lag_ms):
            case events.Began() if not node.ask_on_crash:
                return
            case events.Returned(ask=ask) if token.child:
                event = replace(event, child=token.child.id, ask=None if ask is None else ask + token.ask)
            case events.Completed() | events.Failed() if limit_ms and event.duration_ms > limit_ms:
                event = events.Failed(event.at, token.id, TIMED_OUT, limit_ms, answered=False)
        self.apply(event)


def _result(telling: Telling, event: Event) -> _Result | None:
    """Readdress an event from its token to that token's visit, before it is applied."""
    token = telling.run.tokens.get(getattr(event, "token", 0))
    if not (token and (visit := telling.visit_of(token))):
        return None
    if isinstance(event, events.Returned):
        if not (token.child and token.child.id == event.child):
            return None
        event = replace(event, ask=None if event.ask is None else event.ask - token.ask)
    return _Result(visit, token.phase, cast("Addressed", event))
