"""An entity takes its signals one at a time. A transition works on a draft, which nobody else sees.

The draft becomes the entity, and its signals to others are sent, in the turn that ends its last self-signal.
"""

from msgspec.structs import replace

from liteproc.events import Completed, Failure, Signalled, SignalWithdrawn
from liteproc.graph import Machine, Node
from liteproc.rules.labels import tag_text
from liteproc.rules.notes import Note
from liteproc.rules.outcomes import refuse
from liteproc.rules.state import Run, Scope, Token, Transition
from liteproc.rules.turn import Turn

DRAFT = -1  # The scope of a transition.


def on_signal(turn: Turn, signal: Signalled | SignalWithdrawn) -> None:
    run = turn.run
    if type(signal) is not Signalled or signal.due is not None:
        held = run.delayed.get(signal.sender or "")
        if held and held.due and held.due <= signal.at:  # Too late to take it back, tick or no tick.
            run.signals.append(replace(held, at=held.due))
    _accept(run, signal)


def _accept(run: Run, signal: Signalled | SignalWithdrawn) -> None:
    if not isinstance(signal, Signalled):
        run.delayed.pop(signal.sender, None)
    elif signal.due is None:
        run.signals.append(signal)
    else:
        run.delayed[signal.sender or ""] = signal


def pass_time(run: Run, until: int) -> None:
    """Queue the next delayed signal that is due. One at a time, since it may replace or cancel another."""
    due = {sender: signal.due for sender, signal in run.delayed.items() if signal.due and signal.due <= until}
    if due:
        run.signals.appendleft(run.delayed.pop(min(due, key=due.__getitem__)))


def take_signals(turn: Turn, machine: Machine) -> None:
    """Go through the signals until one needs its entry procedure, or there are none."""
    run = turn.run
    while not run.tokens:
        if not run.transition:
            if run.delayed:
                pass_time(run, run.signals[0].at if run.signals else run.now)
            if not run.signals:
                return
            _open(turn, machine, run.signals.popleft())
        elif run.transition.queue:
            _offer(turn, run.transition)
        else:
            _commit(turn, machine, run.transition)


def _open(turn: Turn, machine: Machine, signal: Signalled, attempt: int = 1) -> None:
    run = turn.run
    assert run.state is not None
    queue = [signal]
    if not run.created and machine.implicit_creation and _edge(turn.graph.nodes[run.state], signal) is None:
        queue.append(Signalled(signal.at, machine.implicit_creation, {}))
    run.transition = Transition(signal, run.visits, run.state, queue, signal, attempt)
    run.scopes[DRAFT] = Scope(run.variables)
    run.steps = 0


def _edge(node: Node, signal: Signalled) -> int | None:
    for number, edge in enumerate(node.edges):
        if signal.name in edge.events:
            return number
    return None


def _offer(turn: Turn, transition: Transition) -> None:
    run, state = turn.run, turn.graph.nodes[transition.state]
    transition.current = signal = transition.queue.pop()
    if (number := _edge(state, signal)) is None:
        return turn.ignore(signal, state.name)
    target = state.edges[number].target
    if turn.notes is not None:
        turn.notes.append(Note("routed", run.now, state.name, target=target, edge=number, signal=signal))
    transition.state, transition.moved = target, True
    run.steps += 1
    if turn.graph.nodes[target].action:
        token = turn.enter(target, DRAFT)
        token.attempt = transition.attempt
        if run.steps > turn.graph.max_steps:
            cause = f"{transition.signal.name} led through more than {turn.graph.max_steps:,} states"
            refuse(turn, token, Failure(f"{cause}, its maxSteps. Do the self-signals never end?", "maxSteps"))


def on_result(turn: Turn, token: Token, transition: Transition, result: Completed) -> None:
    run = turn.run
    if result.masked:
        return refuse(
            turn, token, Failure(f"its result holds a secret in {', '.join(result.masked)}", "secret")
        )
    if turn.notes is not None:
        turn.note("completed", token, values=result.output)
    del run.tokens[token.id]
    draft = run.scopes[DRAFT]
    draft.variables = draft.variables | result.output
    if not result.mail:
        return None
    own = []
    for mail in result.mail:
        if mail.to == run.id and isinstance(mail.event, Signalled) and mail.event.due is None:
            own.append(mail.event)
        else:
            transition.mail.append(mail)
    transition.queue += reversed(own)  # So that A then B, where A signals C, run as A, C, B.


def _commit(turn: Turn, machine: Machine, transition: Transition) -> None:
    run = turn.run
    variables = run.scopes.pop(DRAFT).variables
    run.transition = None
    if not transition.moved:
        return
    run.scopes[0].variables, run.state, run.created = variables, transition.state, True
    index(run, machine)
    for mail in transition.mail:
        if mail.to == run.id and isinstance(mail.event, Signalled | SignalWithdrawn):
            _accept(run, mail.event)
        else:
            turn.send(mail.to, mail.process, mail.event, mail.creates)
    if turn.notes is not None:
        turn.notes.append(Note("committed", run.now, run.state, signal=transition.signal))


def index(run: Run, machine: Machine) -> None:
    variables = run.variables
    if machine.tags:
        values = ((name, variables.get(name)) for name in machine.tags)
        pairs = ((name, one) for name, value in values for one in (value if type(value) is list else [value]))
        run.tags = tuple(dict.fromkeys((name, tag_text(one)) for name, one in pairs if one is not None))
    if machine.metric:
        metric = variables.get(machine.metric)
        run.metric = metric if type(metric) in (int, float) else None


def retry(turn: Turn, machine: Machine, transition: Transition, skip: bool) -> None:
    """Throw a failed transition's draft away, and take its signal again or set it aside."""
    run = turn.run
    run.tokens.clear()
    run.ready.clear()
    run.transition = None
    del run.scopes[DRAFT]
    if not skip:
        run.visits = transition.visits
        _open(turn, machine, transition.signal, transition.attempt + 1)
