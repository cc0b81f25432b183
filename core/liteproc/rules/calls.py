"""Child runs. Parent and child share nothing but mail, so each can be owned, and can crash, on its own."""

from msgspec.structs import replace

from liteproc.errors import EvaluationError, InputError
from liteproc.events import Called, Caller, Failure, Resumed, Returned, Started
from liteproc.graph import Call
from liteproc.identity import derived_id, digest, keyed_id
from liteproc.inputs.values import show
from liteproc.rules.beginnings import computed_key
from liteproc.rules.forks import clear_failure
from liteproc.rules.outcomes import fail, mismatch, succeed
from liteproc.rules.routes import ask_child, caller_of
from liteproc.rules.state import Child, Token
from liteproc.rules.turn import Turn

MAX_DEPTH = 100


def call(turn: Turn, token: Token, action: Call) -> None:
    run = turn.run
    if token.child:
        resumed, token.resumed = token.resumed or Resumed(run.now), None
        return ask_child(turn, token, token.child, resumed)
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
    child = Child(child_id, callee.key, start.digest)
    ask_child(turn, token, child, None if key is None else Resumed(run.now), start)
    turn.note("waiting", token, values={"child": child_id})


def on_return(turn: Turn, event: Returned) -> None:
    token = turn.run.tokens.get(event.token)
    if not (token and token.child and token.child.id == event.child and token.outbound is None):
        return
    if event.failure:
        if token.phase == "calling":
            fail(turn, token, event.failure)
        return
    if token.phase == "failed":  # Someone has resumed the child itself.
        clear_failure(turn, token)
        turn.run.alerted = False
    turn.stop_waiting(token)
    token.phase, token.code = "calling", 200
    action = turn.graph.nodes[token.node].action
    name = action.output if isinstance(action, Call) else None
    succeed(turn, token, {name: event.output} if name else event.output)


def accept_caller(turn: Turn, event: Called) -> bool:
    """Owe the caller a result, unless it means another run that would have the same key."""
    run = turn.run
    if (event.process, event.digest) != (run.start.process, run.start.digest):
        message = f'the id "{run.start.key}" is taken by a job with another topic or input'
        _reply(turn, event.caller, Failure(message, 500))
        return False
    if event.caller not in run.callers:
        run.callers.append(event.caller)
    return True


def answer_callers(turn: Turn) -> None:
    """Tell of the run's end, or of a failure. After one that can be resumed, they are told again."""
    run = turn.run
    failure = run.error or (run.verdict if run.status == "cancelled" else None)
    if failure and turn.graph.flow == "first":
        message = f"{run.start.process} (run {run.id}) {run.status} at {run.task}: {failure.message}"
        failure = replace(failure, message=message)
    for caller in run.callers:
        _reply(turn, caller, failure)
    if run.final:
        run.callers = []


def _reply(turn: Turn, caller: Caller, failure: Failure | None) -> None:
    run = turn.run
    output = {} if failure else dict(run.scopes[0].changes)
    turn.send(caller.run, caller.process, Returned(run.now, caller.token, run.id, output, failure))
