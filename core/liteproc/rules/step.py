"""The rules: from a run and an event to the next run and what to do.

They have no clock, disk or chance of their own, so the same events always give the same run. The run is
advanced in place, because copying it would make a long loop quadratic.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from liteproc import events
from liteproc.errors import EvaluationError
from liteproc.graph import Graph
from liteproc.rules import beginnings, calls, entities, outcomes, resumption, waits
from liteproc.rules.launches import launch
from liteproc.rules.notes import Note
from liteproc.rules.standing import start_aftermath, take_stock
from liteproc.rules.state import Run, Token
from liteproc.rules.turn import Turn


def step(
    graph: Graph, run: Run, event: events.Event, notes: list[Note] | None = None, explains: bool = True
) -> Turn:
    """Apply an event. One that no longer applies, such as a stale timer or a late reply, changes nothing."""
    turn = Turn(graph, run, notes, explains)
    run.seq += 1
    if event.at > run.now:
        run.now = event.at
    if run.final:
        if isinstance(event, events.Called) and calls.accept_caller(turn, event):
            calls.answer_callers(turn)
        return turn
    _RULES[type(event)](turn, event)
    if run.transition and run.working and type(event) is events.Signalled:
        return turn  # It has only joined a busy entity's queue.
    _go_as_far_as_possible(turn)
    take_stock(turn)
    return turn


def _go_as_far_as_possible(turn: Turn) -> None:
    run, machine = turn.run, turn.graph.machine
    while not run.suspended:
        if machine and not (run.tokens or run.ending):
            entities.take_signals(turn, machine)
        if not run.ready:
            if run.working or not start_aftermath(turn):
                return
        elif run.overlap and run.held_back:
            return
        elif (token := run.tokens.get(run.ready.popleft())) and token.phase == "ready":
            launch(turn, token)
    if run.ending and not run.tokens:
        start_aftermath(turn)  # It waits for the resume. Without it, the run would seem to be over.


def _take_back(turn: Turn, number: int, duration_ms: int = 0) -> Token | None:
    """The token whose work has ended."""
    token = turn.run.tokens.get(number)
    if not token or token.phase != "working":
        return None
    turn.run.working -= 1
    turn.about, turn.duration_ms, token.phase = token, duration_ms, "ready"
    return token


def _on_completed(turn: Turn, event: events.Completed) -> None:
    if token := _take_back(turn, event.token, event.duration_ms):
        run = turn.run
        run.deaths = 0
        token.began = False
        token.code, token.masked = event.code, event.masked
        if run.transition:
            entities.on_result(turn, token, run.transition, event)
        else:
            outcomes.succeed(turn, token, event.output)


def _on_failed(turn: Turn, event: events.Failed) -> None:
    if token := _take_back(turn, event.token, event.duration_ms):
        turn.run.deaths = 0
        if token.began and not event.answered:
            token.failure = event.failure
            return resumption.abandon(turn, token)
        token.began = False
        outcomes.fail(turn, token, event.failure, event.retry, event.retry_after_ms)


def _on_abandoned(turn: Turn, event: events.Abandoned) -> None:
    if token := _take_back(turn, event.token):
        resumption.abandon(turn, token)


def _on_began(turn: Turn, event: events.Began) -> None:
    turn.run.tokens[event.token].began = True


def _on_progress(turn: Turn, event: events.Progressed) -> None:
    token = turn.run.tokens.get(event.token)
    if not token or token.phase != "working":
        return
    token.details = event.data
    if turn.graph.flow == "all" and not turn.run.ending:
        # A pipe that cannot read this reply is tried again on the last one, and fails the job then.
        with suppress(EvaluationError):
            outcomes.merge(turn, token, turn.graph.nodes[token.node], event.data)


def _on_tick(turn: Turn, event: events.Event) -> None:
    waits.pass_time(turn, event.at)


def _on_signal(turn: Turn, event: events.Signalled) -> None:
    if turn.graph.machine:
        return entities.on_signal(turn, event)
    _on_tick(turn, event)
    waits.on_signal(turn, event)


def _on_answer(turn: Turn, event: events.Answered) -> None:
    _on_tick(turn, event)
    waits.on_answer(turn, event)


def _on_call(turn: Turn, event: events.Called) -> None:
    if not calls.accept_caller(turn, event):
        return
    if event.resumed:
        _on_resume(turn, event.resumed)
    elif turn.run.status == "failed":
        calls.answer_callers(turn)


def _on_resume(turn: Turn, event: events.Resumed) -> None:
    turn.run.status = "running"  # So that a renewed failure is announced anew.
    resumption.on_resume(turn, event)


def _on_admitted(turn: Turn, _: events.Admitted) -> None:
    turn.run.admitted = True


_RULES: dict[type, Callable[[Turn, Any], None]] = {
    events.Started: beginnings.on_start,
    events.Began: _on_began,
    events.Progressed: _on_progress,
    events.Completed: _on_completed,
    events.Failed: _on_failed,
    events.Abandoned: _on_abandoned,
    events.Ticked: _on_tick,
    events.Signalled: _on_signal,
    events.SignalWithdrawn: entities.on_signal,
    events.Answered: _on_answer,
    events.Called: _on_call,
    events.Returned: calls.on_return,
    events.Resumed: _on_resume,
    events.Suspended: resumption.on_suspend,
    events.Cancelled: resumption.on_cancel,
    events.Admitted: _on_admitted,
    events.Stopped: resumption.on_stop,
    events.Recovered: resumption.on_recover,
}
