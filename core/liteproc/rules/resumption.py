"""How a stopped run goes on: after a failure, a person's correction, or the death of its owner."""

from liteproc.errors import InputError, suggest
from liteproc.events import Cancelled, Doubt, Failure, Recovered, Resumed, Stopped, Suspended
from liteproc.graph import Call, Graph, Node, Parallel, UserTask, Variables, WaitFor
from liteproc.rules import entities
from liteproc.rules.forks import loops, revive
from liteproc.rules.outcomes import refuse, succeed
from liteproc.rules.routes import ask_child, dismiss, wind_up
from liteproc.rules.state import Run, Token, Undo
from liteproc.rules.turn import Turn

MAX_DEATHS = 3
MAX_ENTITY_DEATHS = 10  # A busy entity meets every kill, and its failure blocks a queue.


def has_effect(run: Run, event: Resumed) -> bool:
    if _corrects(event) or event.settle:
        return not run.final
    stuck = {"calling", "pending"} if event.by_hand else {"calling"}
    lifted = run.suspended and (event.by_hand or run.suspended == "interrupt")
    return bool(lifted) or any(
        token.phase in stuck or _has_failed(run, token) for token in run.tokens.values()
    )


def _corrects(event: Resumed) -> bool:
    return bool(event.variables or event.from_task or event.definition)


def _has_failed(run: Run, token: Token) -> bool:
    """Not so if a retry of all its branches is due: that has its own time and count."""
    return token.phase == "failed" and all(parent.phase != "backoff" for parent in run.above(token))


def check_resume(graph: Graph, run: Run, event: Resumed) -> None:
    """Raise InputError if the request cannot be met. `graph` is the one that the run would go on under."""
    phases = {token.phase for token in run.tokens.values()}
    doubt = event.doubt
    if doubt and doubt.run == run.id and not any(_settles(event, run, each) for each in run.tokens.values()):
        raise InputError(f'"{doubt.visit}" is no longer in doubt. Resume the run without --{event.settle}')
    if event.settle == "skip" and not (run.transition and "failed" in phases):
        raise InputError(f"run {run.id} is no entity with a failed signal. Resume it without --skip")
    standing = [] if event.from_task else list(run.tokens.values())
    needed = [
        *(each.node for each in standing),
        *(undo.node for undo in run.undo),
        *filter(None, [run.state]),
    ]
    if gone := next((name for name in needed if name not in graph.nodes), None):
        raise InputError(
            f'the edited definition has no "{gone}", which the run needs. Restore it, or use --from'
        )
    if changed := next((token.node for token in standing if not _fits(token, graph.nodes[token.node])), None):
        raise InputError(
            f'"{changed}" is under way, and the edit makes it another kind of task. Restore it, or use --from'
        )
    if event.from_task:
        _check_rewind(graph, run, event.from_task, edited=event.definition is not None)


def _settles(event: Resumed, run: Run, token: Token) -> bool:
    return token.began and event.doubt == Doubt(run.id, run.visit_name(token))


def _fits(token: Token, node: Node) -> bool:
    """Whether the node can finish what the token has begun."""
    if token.role == "element" and not node.for_each:
        return False
    if loops(token, node):
        return token.fork.loops if token.fork else not (token.open_child or token.phase == "waiting")
    if token.fork:
        return isinstance(node.action, Parallel) and not token.fork.loops
    if token.phase == "waiting" and token.details is not None:
        return isinstance(node.action, WaitFor if "signal" in token.details else UserTask)
    return not token.open_child or isinstance(node.action, Call)


def _check_rewind(graph: Graph, run: Run, task: str, edited: bool) -> None:
    if graph.flow != "first":
        raise InputError(f"--from goes back in a process, and {graph.key} is a graph app or a state machine")
    if task not in graph.nodes:
        raise InputError(f'{graph.key} has no task "{task}".{suggest(task, graph.nodes)}')
    if owner := graph.nodes[task].owner:
        raise InputError(f'"{task}" is part of "{owner}". Go back to that')
    if run.ending:
        raise InputError("--from cannot cross a compensated task, and this run is being undone. Resume it")
    if task not in run.entries and not edited:
        raise InputError(f'the run has not come to "{task}". It can go back to: {", ".join(run.entries)}')
    if task in run.entries and (crossed := run.undo[run.entries[task][1] :]):
        name = graph.nodes[crossed[-1].node].owner
        raise InputError(f'--from cannot cross "{name}", which has a compensation. Cancel the run to undo it')
    if doubt := next((token for token in run.tokens.values() if token.began), None):
        raise InputError(f'"{doubt.node}" is in doubt. Settle it first, with --redo or --done')


def on_resume(turn: Turn, event: Resumed) -> None:
    run = turn.run
    if event.by_hand or run.suspended == "interrupt":
        run.suspended = None
    if event.definition and event.version is not None:
        run.definition, run.version = event.definition, event.version
    if event.from_task:
        _rewind(turn, event.from_task)
    if event.variables and event.settle != "done":
        _override(turn, event.variables)
    if run.steps > turn.graph.max_steps:
        run.steps = 1
    passed_on = Resumed(event.at, event.variables, event.by_hand, event.settle, event.doubt)
    for token in list(run.tokens.values()):
        if token.id in run.tokens:
            _resume_token(turn, token, passed_on)
    if turn.graph.machine:
        entities.index(run, turn.graph.machine)


def _resume_token(turn: Turn, token: Token, event: Resumed) -> None:
    run = turn.run
    token.resumed = event if token.child else None
    match token.phase:
        case "failed" if run.transition and turn.graph.machine:
            run.deaths = 0
            entities.retry(turn, turn.graph.machine, run.transition, event.settle == "skip")
        case "failed" if _has_failed(run, token):
            run.deaths, run.alerted = 0, False
            revive(turn, token)
        case "pending" if event.by_hand:
            token.requeued = True
            turn.ready(token)
        case "doubtful" if event.settle == "redo" and _settles(event, run, token):
            token.began, token.attempt, run.deaths = False, token.attempt + 1, 0
            turn.ready(token)
        case "doubtful" if event.settle == "done" and _settles(event, run, token):
            token.began, token.phase = False, "ready"
            succeed(turn, token, event.variables, vouched=True)
        case "calling" if token.child:
            token.resumed = None
            token.ask += bool(event.variables)  # They are for the child, even if it has just failed.
            ask_child(turn, token, token.child, event)


def _rewind(turn: Turn, task: str) -> None:
    run = turn.run
    for token in run.tokens.values():
        if child := token.open_child:
            turn.send(child.id, child.process, Cancelled(run.now, "its parent went back", by_hand=False))
    for token in [token for token in run.tokens.values() if token.parent is None]:
        turn.drop(token)
    run.deaths, run.alerted = 0, False
    scope = run.scopes[0]
    scope.variables, _ = run.entries.get(task, (scope.variables, 0))
    scope.changes = {name: scope.variables[name] for name in scope.changes if name in scope.variables}
    turn.enter(task)


def _override(turn: Turn, given: Variables) -> None:
    """A person's values replace the stored ones wherever the run would read them."""
    run = turn.run

    def corrected(changes: Variables) -> Variables:
        return {name: given.get(name, value) for name, value in changes.items()}

    if trigger := run.activities.get(turn.graph.start):
        trigger.input = trigger.output = trigger.input | given
    for scope in run.scopes.values():
        scope.variables = corrected(scope.variables) if trigger else scope.variables | given
        scope.changes = corrected(scope.changes)
    run.entries = {task: (variables | given, undone) for task, (variables, undone) in run.entries.items()}
    run.undo = [Undo(undo.node, undo.variables | given) for undo in run.undo]
    for token in run.tokens.values():
        token.input = token.input if token.phase == "working" else None
        token.masked = tuple(name for name in token.masked if name not in given)
        if token.inbound is not None:
            token.inbound = token.inbound | given
        if token.outbound is not None:
            token.outbound = corrected(token.outbound) if token.role == "element" else token.outbound | given
        if token.fork and isinstance(turn.graph.nodes[token.node].action, Parallel):
            token.fork.results = [changes and corrected(changes) for changes in token.fork.results]


def abandon(turn: Turn, token: Token) -> None:
    """Work has ended without a result."""
    if token.began:
        token.phase = "doubtful"
        turn.note("doubtful", token)
    else:
        turn.note("stopped", token)
        turn.ready(token)


def on_recover(turn: Turn, event: Recovered) -> None:
    run = turn.run
    run.deaths += 1
    run.working, gave_up = 0, False
    limit = MAX_ENTITY_DEATHS if run.state else MAX_DEATHS
    for token in [token for token in run.tokens.values() if token.phase == "working"]:
        if run.deaths < limit or token.began:
            abandon(turn, token)
        else:
            cause = f"its runner died {limit} times in this task. Find out why, and then resume it"
            refuse(turn, token, Failure(cause, "crash"))
            gave_up = True
    if event.resumed and (not gave_up or _corrects(event.resumed)):
        on_resume(turn, event.resumed)


def on_stop(turn: Turn, _: Stopped) -> None:
    turn.run.deaths -= 1  # The next owner counts one.


def on_suspend(turn: Turn, event: Suspended) -> None:
    run = turn.run
    run.suspended = run.suspended or "interrupt" if event.by_interrupt else "request"
    for token in run.tokens.values():
        if token.phase == "calling" and token.child and not event.by_interrupt:
            turn.send(token.child.id, token.child.process, event)


def on_cancel(turn: Turn, event: Cancelled) -> None:
    run = turn.run
    run.suspended = None
    if not run.ending:
        verdict = Failure(event.reason or "it was cancelled", "cancelled")
        return wind_up(turn, "cancelled", verdict, run.task, event.by_hand)
    for token in list(run.tokens.values()) if event.by_hand else ():
        if token.doomed:
            dismiss(turn, token, by_hand=True)
        elif token.phase == "failed" and token.role == "compensation":
            run.deaths, run.alerted = 0, False
            revive(turn, token)
