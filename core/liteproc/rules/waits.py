"""Waiting for people, signals and time. A deadline is judged by the event's clock, whenever it is applied."""

from typing import Any

from liteproc.errors import EvaluationError
from liteproc.events import Answered, Cancelled, Failure, Signalled
from liteproc.graph import Node, Sleep, UserTask, WaitFor
from liteproc.rules.forks import revive_children
from liteproc.rules.labels import ASSIGNEE, hook_label, tag_text
from liteproc.rules.notes import Note
from liteproc.rules.outcomes import fail, give_up, merge, mismatch, succeed
from liteproc.rules.routes import TIMED_OUT, divert, recall_child
from liteproc.rules.state import Token
from liteproc.rules.turn import Turn


def sleep(turn: Turn, token: Token, node: Node, action: Sleep) -> None:
    _merge_on_entry(turn, token, node)
    turn.run.timers[token.id] = due = turn.run.now + action.duration_ms(turn.context(token))
    token.phase = "sleeping"
    turn.note("waiting", token, due=due)


def ask_person(turn: Turn, token: Token, action: UserTask) -> None:
    context = turn.context(token)
    fields = ("prompt", action.prompt), ("assignee", action.assignee)
    details = {name: template.render(context) for name, template in fields if template}
    _wait(turn, token, action, details)
    if details.get("assignee") is not None:
        turn.run.labels[token.id] = ASSIGNEE, tag_text(details["assignee"])


def await_signal(turn: Turn, token: Token, node: Node, action: WaitFor) -> None:
    _merge_on_entry(turn, token, node)
    run, context = turn.run, turn.context(token)
    name = tag_text(action.signal(context))
    if turn.graph.flow == "all":
        run.labels[token.id] = hook_label(name, action.correlation(context) if action.correlation else "")
    _wait(turn, token, action, {"signal": name})
    namesakes = (signal for signal in run.signals if signal.name == name)
    if early := next((signal for signal in namesakes if wants(turn, token, signal)), None):
        run.signals.remove(early)
        _take(turn, token, early)


def _merge_on_entry(turn: Turn, token: Token, node: Node) -> None:
    if turn.graph.flow == "all":
        merge(turn, token, node, {})


def _wait(turn: Turn, token: Token, action: UserTask | WaitFor, details: dict[str, Any]) -> None:
    run = turn.run
    if action.deadline_ms:
        deadline = run.now + action.deadline_ms(turn.context(token))
        run.deadlines[token.id] = min(deadline, run.deadlines.get(token.id, deadline))
    token.phase, token.details = "waiting", details
    turn.note("waiting", token, due=run.deadlines.get(token.id), values=details)


def wants(turn: Turn, token: Token, signal: Signalled) -> bool:
    if not (token.phase == "waiting" and token.details and token.details.get("signal") == signal.name):
        return False
    action = turn.graph.nodes[token.node].action
    assert isinstance(action, WaitFor)
    context = turn.context(token)
    context.signal = signal.data
    try:
        return not action.when or action.when.test(context)
    except EvaluationError:
        return False  # A stranger's signal that the condition cannot read is not this run's.


def _take(turn: Turn, token: Token, signal: Signalled) -> None:
    action = turn.graph.nodes[token.node].action
    assert isinstance(action, WaitFor)
    if failure := mismatch(action.payload, signal.data, "signal"):
        return fail(turn, token, failure, retry=False)
    if activity := turn.run.activities.get(token.node):
        activity.signal = signal.data
    succeed(turn, token, signal.data)


def on_signal(turn: Turn, signal: Signalled) -> None:
    run = turn.run
    if taker := next((token for token in run.tokens.values() if wants(turn, token, signal)), None):
        return _take(turn, taker, signal)
    if turn.graph.flow == "all":
        return turn.ignore(signal, run.task or "")
    run.signals.append(signal)
    if turn.notes is not None:
        turn.notes.append(Note("kept", run.now, run.task or "", signal=signal))


def on_answer(turn: Turn, answer: Answered) -> None:
    token = turn.run.tokens.get(answer.token)
    if token and token.phase == "waiting":
        succeed(turn, token, answer.values)


def pass_time(turn: Turn, until: int) -> None:
    """Fire the timers and deadlines that are due, the earliest first."""
    run = turn.run
    clocks = run.timers, run.deadlines
    due = [(at, kind, number) for kind in (0, 1) for number, at in clocks[kind].items() if at <= until]
    for at, kind, number in sorted(due):
        if clocks[kind].get(number) == at:
            del clocks[kind][number]
            (_expire if kind else _wake)(turn, run.tokens[number])


def _wake(turn: Turn, token: Token) -> None:
    if token.phase == "sleeping":
        return succeed(turn, token, {})
    revive_children(turn, token)
    turn.ready(token)


def _expire(turn: Turn, token: Token) -> None:
    action = turn.graph.nodes[token.node].action
    if token.fork or token.child:
        token.overdue = True
        return _interrupt(turn, token)
    if not isinstance(action, UserTask | WaitFor):
        return fail(turn, token, TIMED_OUT)
    awaited = "answer" if isinstance(action, UserTask) else "signal"
    failure = Failure(f"no {awaited} came before its deadline", "timeout")
    turn.stop_waiting(token)
    if not action.on_timeout:
        fail(turn, token, failure)
    else:
        turn.note("failed", token, failure=failure)
        divert(turn, token, action.on_timeout, failure)


def _interrupt(turn: Turn, token: Token) -> None:
    """Break off all below a token. It fails once that has stopped, so that no retry overlaps it."""
    if token.phase == "working":
        turn.asides.stop.append(token.id)
    elif token.phase == "calling" and token.child:
        token.overdue = True
        turn.stop_waiting(token)
        recall_child(turn, token, token.child, Cancelled(turn.run.now, "its parent timed out", by_hand=False))
    elif token.phase in ("backoff", "sleeping", "waiting", "pending"):
        give_up(turn, token, TIMED_OUT)
    for child in turn.children(token):
        _interrupt(turn, child)
