"""Answering, suspending and cancelling. Each is mail, so it reaches a run that another process is running."""

import time
from collections.abc import Iterator, Sequence

from liteproc import views
from liteproc.driving.errands import Errand
from liteproc.engine import Engine
from liteproc.errors import InputError, RunOwned, suggest
from liteproc.events import Answered, Cancelled, Event, Mail, Suspended
from liteproc.graph import Call, Graph, UserTask, Variables
from liteproc.identity import digest, random_id
from liteproc.inputs.times import iso
from liteproc.operations.choices import is_named, open_question
from liteproc.operations.queries import get
from liteproc.operations.running import WAIT, Duration, drive, given_values, spell_mismatches
from liteproc.rules.notes import Note
from liteproc.rules.step import step
from liteproc.stores.contract import Head
from liteproc.views import RunInfo

# How long to watch another owner read our mail, and then act on it. The mail is safe either way.
READING_S = 0.5
ACTING_S = 3


def suspend(engine: Engine, run: str) -> RunInfo:
    """Let the tasks that are under way finish, and start no more until `resume`."""
    return _tell(engine, engine.locate(run), Suspended(engine.clock()), WAIT, 0)


def cancel(engine: Engine, run: str, *, reason: str | None = None, wait: Duration = WAIT) -> RunInfo:
    """Stop a run's tasks, and compensate those that have finished."""
    head = engine.locate(run)
    if head.status == "cancelled":
        return views.read(engine, head)
    result = _tell(engine, head, Cancelled(engine.clock(), reason), wait, ACTING_S)
    if result.status == "completed":
        raise InputError(f"run {head.id} completed before the cancel reached it")
    return result


def _tell(engine: Engine, head: Head, event: Event, wait: Duration, acting_s: float) -> RunInfo:
    mail = Mail(random_id(), head.id, head.process, event)
    [outcome] = drive(engine, [Errand(head.id, mail=mail)], wait)
    if not (outcome.run or outcome.error) and _is_read(engine, mail, READING_S):
        until = time.monotonic() + acting_s
        while engine.store.owned([head.id]) and time.monotonic() < until:
            time.sleep(0.02)
    return views.result_of(engine, outcome)


def _is_read(engine: Engine, mail: Mail, within_s: float) -> bool:
    until = time.monotonic() + within_s
    while any(other.id == mail.id for other in engine.store.pending([mail.to])):
        if time.monotonic() > until:
            return False
        time.sleep(0.02)
    return True


def complete(
    engine: Engine,
    run: str,
    values: Variables | None = None,
    *,
    assignments: Sequence[str] = (),
    task: str | None = None,
    by: str | None = None,
    wait: Duration = WAIT,
) -> RunInfo:
    """Answer a user task of the run or of its children, and go on. The same answer again is harmless."""
    head = engine.locate(run)
    if head.pruned:
        raise InputError(f"run {head.id} is {head.status}, and was pruned")
    errands = [Errand(head.id)]
    if not (asked := open_question(engine, head.id, task)):
        _check_repeat(engine, head.id, task, values, assignments)
        return _go_on(engine, errands, wait)
    graph, state, token = asked
    answer = Answered(
        engine.clock(), token.id, _filled(graph, token.node, values, assignments), by or _user()
    )
    mail = Mail(f"{state.start.nonce}.answer.{token.id}", state.id, state.start.process, answer)
    sent = next((other.event for other in engine.store.pending([state.id]) if other.id == mail.id), None)
    deadline = state.deadlines.get(token.id)
    if isinstance(sent, Answered):
        _check_same(token.node, sent, answer.values)
    elif deadline is not None and answer.at >= deadline:
        raise InputError(f"the deadline of {token.node} passed at {iso(deadline)}, so it takes no answer")
    else:
        _rehearse(engine, state.id, answer)
    _go_on(engine, [Errand(state.id, mail=mail), *errands], wait)
    if _is_read(engine, mail, ACTING_S):  # Of two answers at once, only one is taken.
        taken = (
            record.event for record in engine.store.records(state.id, state.seq) if record.consumed == mail.id
        )
        if isinstance(first := next(taken, None), Answered):
            _check_same(token.node, first, answer.values)
    return get(engine, head.id)


def _rehearse(engine: Engine, run_id: str, answer: Answered) -> None:
    """A task takes only one answer, so refuse one that its own outputs or gateway would fail on."""
    graph, copy = engine.histories.read(run_id)
    step(graph, copy, answer)
    if (token := copy.tokens.get(answer.token)) and token.phase == "failed" and token.failure:
        raise InputError(f"{token.node} cannot go on with this answer: {token.failure.message}")


def _go_on(engine: Engine, errands: list[Errand], wait: Duration) -> RunInfo:
    outcomes = drive(engine, errands, wait)
    for outcome in outcomes:
        if outcome.error and not isinstance(outcome.error, RunOwned):
            raise outcome.error
    return get(engine, errands[-1].id)


def _filled(graph: Graph, task: str, values: Variables | None, assignments: Sequence[str]) -> Variables:
    action = graph.nodes[task].action
    form = action.form if isinstance(action, UserTask) else None
    given = given_values(values, assignments, form and form.source)
    if form and (found := form.mismatches(given)):
        raise InputError(f"the form of {task} refuses this answer: {spell_mismatches(found)}")
    return given


def _closed_tasks(engine: Engine, run_id: str) -> Iterator[tuple[Graph, Note, Answered | None]]:
    """The user tasks that a run and its children are past, each with its answer unless it timed out."""
    notes: list[Note] = []
    for graph, _, record in engine.histories.retell(run_id, notes):
        for note in notes:
            node, event = graph.nodes.get(note.task), record.event
            action = node and node.action
            if isinstance(action, Call) and note.kind == "waiting" and note.values:
                children = engine.store.heads([note.values["child"]]).values()
                for child in (head for head in children if not head.pruned):
                    yield from _closed_tasks(engine, child.id)
            elif isinstance(action, UserTask):
                if note.kind == "completed" and isinstance(event, Answered) and event.token == note.token:
                    yield graph, note, event
                elif note.failure and note.failure.code == "timeout":
                    yield graph, note, None
        notes.clear()


def _check_repeat(
    engine: Engine, run_id: str, task: str | None, values: Variables | None, assignments: Sequence[str]
) -> None:
    """Raise unless this is the answer that was given last."""
    closed = [each for each in _closed_tasks(engine, run_id) if is_named(task, each[1].task, each[1].visit)]
    if closed:
        graph, note, answer = max(reversed(closed), key=lambda each: each[1].at)
        if answer is None:
            raise InputError(f"the deadline of {note.task} has passed, so it takes no answer")
        return _check_same(note.task, answer, _filled(graph, note.task, values, assignments))
    graph, run = engine.histories.read(run_id)
    hint = suggest(task, graph.nodes) if task and task not in graph.nodes else ""
    standing = f"{run.status} at {run.task}" if run.task else run.status
    lack = f"{task} does not wait" if task else "no task waits"
    raise InputError(f"{lack} for an answer: run {run.id} is {standing}.{hint}")


def _check_same(task: str, earlier: Answered, values: Variables) -> None:
    if digest(earlier.values) != digest(values):
        raise InputError(
            f"{task} was answered differently by {earlier.by} at {iso(earlier.at)}, and that stands"
        )


def _user() -> str:
    from getpass import getuser

    try:
        return getuser()
    except OSError:
        return "unknown"
