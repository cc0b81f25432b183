"""How a ready token starts its node's action."""

from liteproc.errors import EvaluationError, InputError
from liteproc.events import Failure
from liteproc.graph import (
    PENDING,
    Assign,
    Call,
    Command,
    Handler,
    Http,
    Node,
    Parallel,
    Sleep,
    UserTask,
    Variables,
    WaitFor,
)
from liteproc.rules import calls, forks, waits
from liteproc.rules.context import Context
from liteproc.rules.outcomes import (
    evaluation_failure,
    fail,
    give_up,
    go_on,
    mismatch,
    refuse,
    succeed,
    wanting,
)
from liteproc.rules.routes import TIMED_OUT, move
from liteproc.rules.state import Token
from liteproc.rules.turn import Turn

_WORK = frozenset((Handler, Command, Http))


def launch(turn: Turn, token: Token) -> None:
    run, node = turn.run, turn.graph.nodes[token.node]
    if token.doomed:
        if child := token.open_child:
            return calls.ask_again(turn, token, child)
        turn.drop(token)
    elif token.outbound is not None:
        go_on(turn, token, node)
    elif token.requeued:  # An error or a timeout led to pendingQueue, so there is no gateway to try again.
        move(turn, token, PENDING)
    elif token.fork:
        forks.advance(turn, token, node, token.fork)
    elif token.parent and run.is_too_late(token):
        give_up(turn, token, TIMED_OUT)
    else:
        try:
            _start(turn, token, node)
        except (EvaluationError, InputError) as error:
            refuse(turn, token, evaluation_failure(turn, error))


def _start(turn: Turn, token: Token, node: Node) -> None:
    run = turn.run
    variables = run.scopes[token.scope].variables
    looping = node.for_each and token.role != "element"
    if not token.scope:
        run.entries[token.node] = variables, len(run.undo)
    if run.steps > turn.graph.max_steps and token.role == "task":
        cause = f"the run has made {turn.graph.max_steps:,} steps, which is its maxSteps"
        return refuse(turn, token, Failure(f"{cause}. Does a loop never end?", "maxSteps"))
    if node.mandatory and not looping and None in map(variables.get, node.mandatory):
        return refuse(turn, token, _missing(node, variables))
    token.inbound = variables
    if turn.notes is not None:
        turn.note("started", token)
    if looping:
        return forks.split(turn, token, node)
    if node.input and token.input is None:
        token.input = node.input(Context(turn.graph, run, token))
        if activity := run.activities.get(token.node):
            activity.input = token.input
    if node.input_schema and (failure := mismatch(node.input_schema, token.input, "input")):
        return fail(turn, token, failure, retry=False)
    if type(node.action) in _WORK:
        token.phase = "working"
        run.working += 1
        turn.work.append(token)
    else:
        _act(turn, token, node)


def _missing(node: Node, variables: Variables) -> Failure:
    names = [name for name in node.mandatory if variables.get(name) is None]
    verb = "is" if len(names) == 1 else "are"
    return wanting(names, f"it needs {', '.join(names)}, which {verb} missing or null", None)


def _act(turn: Turn, token: Token, node: Node) -> None:
    """Do an action that needs nothing from the runner."""
    if node.timeout_ms is not None:
        turn.run.deadlines[token.id] = turn.run.now + node.timeout_ms
    match node.action:
        case None:
            succeed(turn, token, {})
        case Assign(values=values):
            succeed(turn, token, values.render(turn.context(token)))
        case Parallel():
            forks.split(turn, token, node)
        case Call() as action:
            calls.call(turn, token, action)
        case UserTask() as action:
            waits.ask_person(turn, token, action)
        case WaitFor() as action:
            waits.await_signal(turn, token, node, action)
        case Sleep() as action:
            waits.sleep(turn, token, node, action)
