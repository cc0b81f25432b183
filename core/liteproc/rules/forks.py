"""Parallel branches, and the elements of a loop. Each has its own variables, and reports to its parent."""

from typing import Any

from liteproc.errors import EvaluationError
from liteproc.graph import ForEach, Node, Parallel, Variables
from liteproc.inputs.values import show
from liteproc.rules.labels import tag_text
from liteproc.rules.outcomes import fail, refuse, succeed, wanting
from liteproc.rules.routes import TIMED_OUT
from liteproc.rules.state import Fork, Token
from liteproc.rules.turn import Turn


def loops(token: Token, node: Node) -> ForEach | None:
    return node.for_each if token.role != "element" else None


def split(turn: Turn, token: Token, node: Node) -> None:
    items: Any
    if loop := loops(token, node):
        if not isinstance(items := loop.items(turn.context(token)), list):
            raise EvaluationError(f"it can only go through a list, but was given {show(items)}")
    else:
        assert isinstance(node.action, Parallel)
        items = list(node.action.branches)
    token.fork = Fork(items, [None] * len(items), loop is not None)
    advance(turn, token, node, token.fork)


def advance(turn: Turn, token: Token, node: Node, fork: Fork) -> None:
    """Start what may start. Once nothing is under way, join or fail."""
    loop = loops(token, node)
    token.phase = "joining"
    if node.timeout_ms is not None and not (loop or token.overdue):
        turn.run.deadlines.setdefault(token.id, turn.run.now + node.timeout_ms)
    width = loop.concurrency if loop else len(fork.items)
    while fork.open < width and fork.started < len(fork.items) and not fork.failed:
        _start_next(turn, token, fork, loop)
    if fork.open > fork.failed:
        return
    overdue, token.overdue = token.overdue, False
    if fork.failed:
        _fail(turn, token, fork, overdue)
    elif loop:
        succeed(turn, token, {loop.collect: fork.results} if loop.collect else {})
    else:
        _join(turn, token, fork)


def _fail(turn: Turn, token: Token, fork: Fork, overdue: bool) -> None:
    first = max(turn.children(token), key=lambda child: child.refused)
    assert first.failure
    if first.refused:
        return refuse(turn, token, first.failure)
    # Each element has had its own retries.
    fail(turn, token, TIMED_OUT if overdue else first.failure, retry=not fork.loops)


def _start_next(turn: Turn, token: Token, fork: Fork, loop: ForEach | None) -> None:
    scope, item = turn.run.scopes[token.scope], fork.items[fork.started]
    variables = scope.variables | {loop.name: item} if loop and loop.name else scope.variables
    child = turn.enter_apart(token.node if loop else item, variables, token.id, fork.started)
    child.role = "element" if loop else "task"
    turn.run.scopes[child.scope].error = scope.error
    fork.started += 1
    fork.open += 1


def _join(turn: Turn, token: Token, fork: Fork) -> None:
    joined: Variables = {}
    disputed: dict[str, None] = {}
    for changes in fork.results:
        for name, value in changes.items():
            other = joined.setdefault(name, value)
            if other is not value and (other != value or tag_text(other) != tag_text(value)):  # True == 1
                disputed[name] = None
    if not disputed:
        return succeed(turn, token, joined)
    cause = f"its branches set {', '.join(disputed)} to different values"
    refuse(turn, token, wanting(disputed, cause, "conflict"))


def clear_failure(turn: Turn, token: Token) -> None:
    """Count a failed token as under way again, and so those above it that failed because of it."""
    token.failure, token.refused = None, False
    if token.parent and (fork := (parent := turn.run.tokens[token.parent]).fork):
        fork.failed -= 1
        if parent.phase == "failed":
            clear_failure(turn, parent)
            turn.ready(parent)


def revive(turn: Turn, token: Token) -> None:
    """Give a failed token, or the failed ones below it, a fresh set of attempts."""
    token.tries = 1
    if token.fork and token.fork.failed:
        return revive_children(turn, token)
    clear_failure(turn, token)
    if token.inbound is not None and token.outbound is None:
        token.attempt += 1
    if activity := turn.run.activities.get(token.node):
        activity.failure, token.code = None, 200
    turn.ready(token)


def revive_children(turn: Turn, token: Token) -> None:
    for child in turn.children(token):
        if child.phase == "failed":
            revive(turn, child)
