"""Where a token goes from its node, and how a path stops: at its end, at a failure, or with the whole run."""

from typing import Any, Literal

from liteproc.errors import EvaluationError
from liteproc.events import Called, Caller, Cancelled, Failure, Resumed, Started
from liteproc.graph import END, FAIL, PENDING, Edge, Node
from liteproc.rules.context import Context
from liteproc.rules.state import Activity, Child, Token
from liteproc.rules.turn import Turn

TIMED_OUT = Failure("it did not finish within its timeout", "timeout")


def follow_first(turn: Turn, token: Token, node: Node) -> None:
    context = None
    for number, edge in enumerate(node.edges):
        if edge.when is None or edge.when.test(context := context or Context(turn.graph, turn.run, token)):
            if turn.notes is not None:
                _note_route(turn, token, number, node.edges[: number + 1])
            return move(turn, token, edge.target)
    values = _explain(turn, token, node.edges)
    raise EvaluationError(f"no case of the gateway is true, and it has no default. It saw: {values}")


def follow_all(turn: Turn, token: Token, node: Node) -> bool:
    """Take every edge that holds, and say whether there was one."""
    run, taken = turn.run, []
    for number, edge in enumerate(node.edges):
        if edge.when is None or edge.when.test(Context(turn.graph, run, token)):
            taken.append((number, edge))
    for number, edge in taken:  # Only now, so that a faulty condition leaves none half taken.
        if turn.notes is not None:
            _note_route(turn, token, number, (edge,))
        if edge.target not in run.activities:
            run.activities[edge.target] = Activity(run.now, run.now)
            turn.enter(edge.target)
    return bool(taken)


def _note_route(turn: Turn, token: Token, number: int, tried: tuple[Edge, ...]) -> None:
    draws = turn.run.draws
    values = _explain(turn, token, tried) if turn.explains else None
    turn.note("routed", token, target=tried[-1].target, edge=number, values=values)
    turn.run.draws = draws  # Telling the story must not change it.


def _explain(turn: Turn, token: Token, edges: tuple[Edge, ...]) -> dict[str, Any]:
    context = turn.context(token)
    return {name: value for edge in edges if edge.when for name, value in edge.when.explain(context).items()}


def divert(turn: Turn, token: Token, target: str, failure: Failure) -> None:
    """Leave by the route for an error or a timeout."""
    for child in turn.children(token):
        turn.drop(child)
    token.fork = token.child = None
    turn.run.scopes[token.scope].error = describe(failure, token.node)
    turn.note("routed", token, target=target, failure=failure)
    move(turn, token, target)


def describe(failure: Failure, task: str | None) -> dict[str, Any]:
    """A failure as $error shows it."""
    return {"message": failure.message, "code": failure.code, "task": task}


def move(turn: Turn, token: Token, target: str) -> None:
    run, nodes = turn.run, turn.graph.nodes
    if token.requeued and target == PENDING and target not in nodes:
        target = token.node
    if target in nodes:
        del run.tokens[token.id]
        run.steps += 1
        turn.enter(target, token.scope, token.parent, token.index)
    elif target == END:
        end_path(turn, token, run.scopes[token.scope].changes)
    elif target != PENDING:
        _end_run(turn, token, target)
    elif run.is_too_late(token):
        halt(turn, token, TIMED_OUT)
    else:
        token.phase = "pending"


def _end_run(turn: Turn, token: Token, target: str) -> None:
    run = turn.run
    cause = run.scopes[token.scope].error if token.outbound is None else None
    verdict = Failure(cause["message"], cause["code"]) if cause else _dead_end(turn, token, target)
    if run.is_in_alert(token):
        return halt(turn, token, verdict)  # The run still fails with its own error.
    run.undoes = target != FAIL
    wind_up(turn, "failed", verdict, token.node)


def _dead_end(turn: Turn, token: Token, target: str) -> Failure:
    gateway = turn.graph.nodes[token.node].gateway
    message = f'the gateway "{gateway}" led to {target}' if gateway else f"{token.node} led to {target}"
    if error := turn.run.scopes[token.scope].error:
        return Failure(f"{message}, after {error['task']} failed: {error['message']}", error["code"])
    return Failure(message)


def end_path(turn: Turn, token: Token, result: Any) -> None:
    run = turn.run
    del run.tokens[token.id]
    if token.scope:
        del run.scopes[token.scope]
    if token.parent and (fork := (parent := run.tokens[token.parent]).fork):
        fork.results[token.index] = result
        fork.open -= 1
        turn.ready(parent)


def halt(turn: Turn, token: Token, failure: Failure) -> None:
    """Leave the token failed, until a resume."""
    turn.stop_waiting(token)
    token.phase, token.failure = "failed", failure
    if token.parent and (fork := (parent := turn.run.tokens[token.parent]).fork):
        fork.failed += 1
        turn.ready(parent)


def wind_up(
    turn: Turn,
    ending: Literal["cancelled", "failed"],
    verdict: Failure,
    task: str | None,
    by_hand: bool = False,
) -> None:
    """Stop everything, for good."""
    run = turn.run
    run.ending, run.verdict, run.ended_at, run.alerted = ending, verdict, task, False
    for token in run.tokens.values():
        token.last_name = run.visit_name(token)
    for token in run.tokens.values():
        token.doomed, token.parent, token.fork = True, None, None
    for token in list(run.tokens.values()):
        dismiss(turn, token, by_hand)


def dismiss(turn: Turn, token: Token, by_hand: bool) -> None:
    """Work, children and doubts stay until they are answered: they may yet have to be undone."""
    turn.stop_waiting(token)
    if token.phase == "working":
        turn.asides.stop.append(token.id)
    elif child := token.open_child:
        recall_child(turn, token, child, Cancelled(turn.run.now, "its parent ended", by_hand))
    elif by_hand or token.phase != "doubtful":
        turn.drop(token)


def recall_child(turn: Turn, token: Token, child: Child, cancellation: Cancelled) -> None:
    """Have the token wait for its child to be wound up."""
    turn.send(child.id, child.process, cancellation)
    token.ask += 1
    ask_child(turn, token, child)


def ask_child(
    turn: Turn, token: Token, child: Child, resumed: Resumed | None = None, creates: Started | None = None
) -> None:
    """Have the token wait for its child's result."""
    token.phase, token.child = "calling", child
    called = Called(turn.run.now, caller_of(turn, token), child.process, child.digest, resumed)
    turn.send(child.id, child.process, called, creates)


def caller_of(turn: Turn, token: Token) -> Caller:
    run, start = turn.run, turn.run.start
    depth, lineage = (start.caller.depth + 1, start.caller.lineage) if start.caller else (1, ())
    if turn.graph.run_key:
        lineage = run.id, *lineage
    return Caller(run.id, start.process, token.id, token.node, depth, start.key, lineage, token.ask)
