"""What follows from a task's success or failure, whatever kind of task it is."""

from collections.abc import Collection
from math import ceil
from typing import TYPE_CHECKING

from msgspec.structs import replace

from liteproc.errors import EvaluationError, spell_place
from liteproc.events import Failure
from liteproc.graph import Call, Handler, Node, Retry, Variables
from liteproc.rules.context import Context
from liteproc.rules.routes import divert, end_path, follow_all, follow_first, halt
from liteproc.rules.state import Token, Undo
from liteproc.rules.turn import Turn

if TYPE_CHECKING:
    from liteproc.inputs.schemas import Schema

MAX_DELAY_MS = 365 * 86_400_000

_REPLYING = frozenset((Handler, Call))


def succeed(turn: Turn, token: Token, output: Variables, vouched: bool = False) -> None:
    """Keep the result, so that the task is never repeated, and go on."""
    run, node = turn.run, turn.graph.nodes[token.node]
    promised = (node.outputs or node.output_schema) and not (vouched or token.doomed)
    if promised and (failure := _broken_promise(token, node, output)):
        return fail(turn, token, failure, retry=False)
    token.outbound = output
    if run.deadlines or run.labels:
        turn.stop_waiting(token)
    if turn.notes is not None:
        turn.note("completed", token, values=output)
    if node.compensation and (token.role == "element" or not node.for_each) and not run.is_in_alert(token):
        usable = {name: value for name, value in output.items() if name not in token.masked}
        run.undo.append(Undo(node.compensation, run.scopes[token.scope].variables | usable))
    go_on(turn, token, node)


def _broken_promise(token: Token, node: Node, output: Variables) -> Failure | None:
    if node.for_each and token.role != "element":
        return None
    collected = node.for_each.collect if node.for_each else None
    if missing := [name for name in node.outputs if name not in output and name != collected]:
        return Failure(f"it did not set {', '.join(missing)}, which its outputs promise")
    return mismatch(node.output_schema, output, "output")


def mismatch(schema: Schema | None, value: object, what: str) -> Failure | None:
    if schema and (found := schema.mismatches(value)):
        causes = "; ".join(f"{spell_place((what, *place))}: {cause}" for place, cause in found[:5])
        return Failure(causes, 400)
    return None


def go_on(turn: Turn, token: Token, node: Node) -> None:
    """Put a kept result to use. After a fault here, a resume comes back to this point."""
    output = token.outbound or {}
    if token.doomed or token.role in ("compensation", "alert"):
        return turn.drop(token)
    if token.masked:
        names = ", ".join(token.masked)
        return refuse(turn, token, wanting(token.masked, f"its result holds a secret in {names}", "secret"))
    if token.role == "element":
        return end_path(turn, token, output)
    try:
        if not token.merged:
            merge(turn, token, node, output)
            if node.publishes:
                turn.publish(node.publishes, turn.context(token))
            token.merged = True
        if turn.graph.flow == "first":
            follow_first(turn, token, node)
        else:
            follow_all(turn, token, node)
            del turn.run.tokens[token.id]
    except EvaluationError as error:
        refuse(turn, token, evaluation_failure(turn, error))


def merge(turn: Turn, token: Token, node: Node, output: Variables) -> None:
    run = turn.run
    if activity := run.activities.get(token.node):
        activity.updated = run.now
        if type(node.action) in _REPLYING:
            activity.output = output
    if changes := node.merge(Context(turn.graph, run, token), output) if node.merge else output:
        scope = run.scopes[token.scope]
        scope.variables = scope.variables | changes
        scope.changes.update(changes)


def wanting(names: Collection[str], cause: str, code: str | None) -> Failure:
    """A failure that a person mends by giving these variables."""
    advice = " ".join(f"--var {name}=VALUE" for name in names)
    return Failure(f"{cause}. Resume with {advice}", code, details={"wants": list(names)})


def evaluation_failure(turn: Turn, error: Exception) -> Failure:
    return Failure(str(error), 500 if turn.graph.flow == "all" else None)


def refuse(turn: Turn, token: Token, failure: Failure) -> None:
    """Fail for a fault in the definition or the data, which no retry or error route is meant for."""
    token.refused = True
    give_up(turn, token, failure)


def give_up(turn: Turn, token: Token, failure: Failure) -> None:
    """Fail without a retry or a route of its own. An alert must not stand in the way of what it reports."""
    turn.note("failed", token, failure=failure)
    if token.role == "alert":
        turn.drop(token)
    else:
        halt(turn, token, failure)


def fail(turn: Turn, token: Token, failure: Failure, retry: bool = True, after_ms: int | None = None) -> None:
    """Try again if the node says so, or else take its route for the failure, or else halt."""
    run, node = turn.run, turn.graph.nodes[token.node]
    turn.stop_waiting(token)
    if failure.code is None and turn.graph.flow == "all":
        failure = replace(failure, code=500)
    if token.doomed:
        turn.note("failed", token, failure=failure)
        return turn.drop(token)
    if token.parent and run.is_too_late(token):
        return give_up(turn, token, failure)
    policy = next((policy for policy in node.retries if _covers(policy.on, failure)), None)
    if retry and policy and token.tries < policy.attempts:
        return _back_off(turn, token, failure, max(_delay_ms(turn, token, policy), after_ms or 0))
    if token.role != "task":
        return give_up(turn, token, failure)
    turn.note("failed", token, failure=failure)
    if route := next((route for route in node.on_error if _covers(route.on, failure)), None):
        divert(turn, token, route.target, failure)
    elif turn.graph.flow == "all":
        _fail_activity(turn, token, node, failure)
    else:
        halt(turn, token, failure)


def _covers(on: frozenset[str], failure: Failure) -> bool:
    return not on or str(failure.code) in on or not on.isdisjoint(failure.kinds)


def _delay_ms(turn: Turn, token: Token, policy: Retry) -> int:
    try:
        delay = policy.delay_ms * float(policy.backoff) ** (token.tries - 1)
    except OverflowError:
        delay = MAX_DELAY_MS if policy.delay_ms else 0
    delay = min(delay, MAX_DELAY_MS if policy.max_delay_ms is None else policy.max_delay_ms)
    return ceil(delay * (1 - policy.jitter * turn.context(token).random()) if policy.jitter else delay)


def _back_off(turn: Turn, token: Token, failure: Failure, delay_ms: int) -> None:
    due = turn.run.now + min(delay_ms, MAX_DELAY_MS)
    turn.note("retrying", token, failure=failure, due=due)
    token.failure = failure
    token.attempt += 1
    token.tries += 1
    if delay_ms or token.fork:
        token.phase = "backoff"
        turn.run.timers[token.id] = due
    else:
        turn.ready(token)


def _fail_activity(turn: Turn, token: Token, node: Node, failure: Failure) -> None:
    """An error that a transition catches stays on the job. One that none catches can be resumed."""
    run = turn.run
    assert failure.code is not None
    token.code = failure.code
    activity = run.activities[token.node]
    activity.failure, activity.updated = failure, run.now
    earlier, run.verdict = run.verdict, failure
    try:
        if follow_all(turn, token, node):
            run.ended_at = token.node
            return turn.drop(token)
    except EvaluationError as error:
        failure = evaluation_failure(turn, error)
    run.verdict = earlier
    halt(turn, token, failure)
