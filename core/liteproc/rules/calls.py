"""Child runs. Parent and child share nothing but mail, so each can be owned, and can crash, on its own."""

from msgspec.structs import replace

from liteproc.errors import EvaluationError, InputError
from liteproc.events import Called, Failure, Resumed, Returned, Started
from liteproc.graph import Call
from liteproc.identity import derived_id, digest, keyed_id
from liteproc.inputs.values import show
from liteproc.rules.beginnings import computed_key
from liteproc.rules.forks import clear_failure
from liteproc.rules.outcomes import fail, mismatch, refuse, succeed
from liteproc.rules.routes import TIMED_OUT, ask_child, caller_of
from liteproc.rules.state import Child, Token
from liteproc.rules.turn import Turn

MAX_DEPTH = 100


def call(turn: Turn, token: Token, action: Call) -> None:
    run = turn.run
    if token.child:
        return ask_again(turn, token, token.child)
    callee, caller = turn.graph.callees[action.process], caller_of(turn, token)
    given = run.scopes[token.scope].variables if token.input is None else token.input
    if not isinstance(given, dict):
        raise EvaluationError(f"a child's input must be an object, but this is {show(given)}")
    if caller.depth > MAX_DEPTH:
        raise EvaluationError(f"calls are nested more than {MAX_DEPTH} deep, which is the limit")
    if failure := mismatch(callee.input_schema, given, "input"):
        return fail(turn, token, failure, retry=False)
    child_id = nonce = derived_id(run.start.nonce, token.id, token.attempt)
    start = Started(run.now, callee.key, callee.version, callee.definition, given, digest(given), nonce, "")
    start = replace(start, today=run.start.today, caller=caller)
    try:
        if (key := computed_key(callee, start)) is not None:
            child_id, start = keyed_id(callee, key), replace(start, key=key)
    except InputError as error:
        return fail(turn, token, Failure(str(error), 500), retry=False)
    if child_id in caller.lineage:
        cycle = Failure(f'the job "{key}" would wait for itself. Give the child another id', 500)
        return fail(turn, token, cycle, retry=False)
    child = Child(child_id, callee.key, start.digest)
    ask_child(turn, token, child, None if key is None else Resumed(run.now), start)
    turn.note("waiting", token, values={"child": child_id})


def ask_again(turn: Turn, token: Token, child: Child) -> None:
    """Have a child that failed go on."""
    resumed, token.resumed = token.resumed or Resumed(turn.run.now), None
    token.ask += 1
    ask_child(turn, token, child, resumed)


def on_return(turn: Turn, event: Returned) -> None:
    token = turn.run.tokens.get(event.token)
    if not (token and (child := token.open_child) and child.id == event.child):
        return
    recalled = token.doomed or token.overdue
    if event.failure and event.ask is not None:
        if token.phase == "calling" and event.ask == token.ask:
            (refuse if recalled else fail)(turn, token, event.failure)
    elif token.phase == "calling" or recalled or not event.failure:
        _take_result(turn, token, event)


def _take_result(turn: Turn, token: Token, event: Returned) -> None:
    """The child has ended for good."""
    if token.phase == "failed":  # Someone has resumed the child itself.
        clear_failure(turn, token)
        turn.run.alerted = False
    elif token.phase == "ready":
        turn.run.ready.remove(token.id)
    turn.stop_waiting(token)
    overdue, token.overdue, token.phase, token.code = token.overdue, False, "calling", 200
    if event.failure:
        if overdue or token.role == "compensation":  # Nothing could get past these, except a new child.
            token.child = None
        return fail(turn, token, TIMED_OUT if overdue else event.failure)
    action = turn.graph.nodes[token.node].action
    name = action.output if isinstance(action, Call) else None
    succeed(turn, token, {name: event.output} if name else event.output)


def accept_caller(turn: Turn, event: Called) -> bool:
    """Owe the caller a result, unless it has had one, or means another run that would have the same key."""
    run, caller = turn.run, event.caller
    if (event.process, event.digest) != (run.start.process, run.start.digest):
        failure = Failure(f'the id "{run.start.key}" is taken by a job with another topic or input', 500)
        turn.send(caller.run, caller.process, Returned(run.now, caller.token, run.id, failure=failure))
        return False
    if run.status == "failed" and caller in run.callers:
        return False  # The failure is on its way to it, and going on now would belie that.
    others = (other for other in run.callers if (other.run, other.token) != (caller.run, caller.token))
    run.callers = [*others, caller]
    return True


def answer_callers(turn: Turn) -> None:
    """Tell of the run's end, or of a failure. After one that can be resumed, they are told again."""
    run = turn.run
    failure = run.error or (run.verdict if run.status == "cancelled" else None)
    if failure and turn.graph.flow == "first":
        message = f"{run.start.process} (run {run.id}) {run.status} at {run.task}: {failure.message}"
        failure = replace(failure, message=message)
    output = {} if failure else dict(run.scopes[0].changes)
    for caller in run.callers:
        ask = None if run.final else caller.ask
        turn.send(caller.run, caller.process, Returned(run.now, caller.token, run.id, output, failure, ask))
    if run.final:
        run.callers = []
