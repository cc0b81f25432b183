"""Where a run stands once a turn has gone as far as it can, and what is due when it ends or fails."""

from liteproc.errors import EvaluationError
from liteproc.events import Failure
from liteproc.graph import PENDING
from liteproc.rules.calls import answer_callers
from liteproc.rules.labels import OVERLAP
from liteproc.rules.outcomes import evaluation_failure, mismatch
from liteproc.rules.routes import describe
from liteproc.rules.state import Run, Token
from liteproc.rules.turn import Turn


def start_aftermath(turn: Turn) -> bool:
    """Start the next compensation, or else the alert, if it is time for one."""
    run = turn.run
    if run.ending and run.undoes and run.undo and not run.tokens:
        undo = run.undo.pop()
        token = turn.enter_apart(undo.node, undo.variables)
        token.role, failure, task = "compensation", run.verdict, run.ended_at
    elif turn.graph.on_failure and not run.alerted and not _active(run) and (found := _failure(run)):
        token = turn.enter_apart(turn.graph.on_failure, run.variables)
        token.role, (failure, task), run.alerted = "alert", found, True
    else:
        return False
    run.scopes[token.scope].error = describe(failure, task) if failure else None
    return True


def _active(run: Run) -> Token | None:
    """The first token that can go on without a resume after failure."""
    for token in run.tokens.values():
        if token.phase != "joining" and token.phase != "failed":
            return token
    return None


def _failure(run: Run) -> tuple[Failure, str | None] | None:
    """The cause, and its task, given that no token is active."""
    for token in run.tokens.values():
        if token.failure and not (token.fork and token.fork.failed):
            return token.failure, token.node
    return (run.verdict, run.ended_at) if run.verdict and run.ending != "cancelled" else None


def take_stock(turn: Turn) -> None:
    run = turn.run
    before = run.status
    run.error = run.due = None
    if token := _active(run):
        run.task = PENDING if token.phase == "pending" else token.node
        run.status = "running" if run.working else "suspended" if run.suspended else "waiting"
        if run.timers or run.deadlines:
            run.due = min((*run.timers.values(), *run.deadlines.values()))
    elif run.tokens and (found := _failure(run)):
        run.status, (run.error, run.task) = "failed", found
    elif run.state and not run.ending:
        run.status = "suspended" if run.suspended else "waiting"
        run.due = min(signal.due or 0 for signal in run.delayed.values()) if run.delayed else None
    else:
        _finish(turn)
    if run.status == "suspended":
        run.due = None
    if run.state:
        run.task = run.state
    elif run.overlap or run.labels or run.tags:
        _label(run)
    if run.final or (run.status == "failed" and (before != "failed" or turn.about)):
        announce(turn)


def _finish(turn: Turn) -> None:
    run = turn.run
    run.verdict = run.verdict or mismatch(turn.graph.output_schema, run.variables, "output")
    run.final, run.finished, run.task = True, run.now, run.ended_at if run.verdict else None
    run.status = run.ending or ("failed" if run.verdict else "completed")
    run.error = run.verdict if run.status == "failed" else None


def _label(run: Run) -> None:
    if run.overlap:
        busy = run.working or run.timers or any(token.phase == "calling" for token in run.tokens.values())
        run.admitted = run.admitted and bool(busy) and run.status in ("running", "waiting")
        if run.held_back:
            run.due = run.now  # So that a tick tries again.
    held = [(OVERLAP, run.overlap)] if run.overlap and run.admitted else []
    run.tags = tuple(dict.fromkeys([*held, *run.labels.values()]))


def announce(turn: Turn) -> None:
    run = turn.run
    if turn.graph.publishes:
        try:
            turn.publish(turn.graph.publishes, turn.context())
        except EvaluationError as error:
            run.status, run.error = "failed", run.error or evaluation_failure(turn, error)
    if run.callers:
        answer_callers(turn)
