"""Sending signals: to a run, to an entity that may not exist yet, or to whichever jobs wait on a hook."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from liteproc import views
from liteproc.driving.errands import Errand, Fate
from liteproc.engine import Engine
from liteproc.errors import InputError, NotFound, suggest
from liteproc.events import Mail, Signalled
from liteproc.graph import Graph, Variables, WaitFor
from liteproc.identity import derived_id, random_id
from liteproc.inputs.schemas import Schema
from liteproc.inputs.values import show
from liteproc.operations.running import WAIT, Duration, drive, given_values
from liteproc.rules.labels import hook_labels
from liteproc.rules.turn import Turn
from liteproc.rules.waits import wants
from liteproc.stores.contract import Head, Query
from liteproc.views import RunInfo


class Delivery(Struct, frozen=True):
    run: RunInfo
    fate: Fate


def signal(
    engine: Engine,
    name: str,
    data: Variables | None = None,
    *,
    to: str | None = None,
    id: str | None = None,
    assignments: Sequence[str] = (),
    wait: Duration = WAIT,
) -> list[Delivery]:
    """Deliver a signal and drive its receiver on. Without `to`, it goes to each job that waits on this hook.

    With an `id`, a repeat changes nothing.
    """
    given = given_values(data, assignments)
    if assignments and (schemas := _schemas(engine, name, given, to)):
        given = given_values(data, assignments, {"allOf": [schema.source for schema in schemas]})
    event = Signalled(engine.clock(), name, given)
    errands = signal_errands(engine, event, to, random_id() if id is None else mail_id(id))
    return [Delivery(views.result_of(engine, one), one.signal_fate) for one in drive(engine, errands, wait)]


def _schemas(engine: Engine, name: str, data: Variables, to: str | None) -> Sequence[Schema]:
    """What the receiver says of a signal's data."""
    if to is None:
        heads = engine.store.find(Query(any_tags=hook_labels(name, data), limit=1))
    else:
        graph, receiver = _receiver(engine, to)
        if graph.machine:
            return graph.machine.events.get(name, ())
        heads = [receiver] if isinstance(receiver, Head) and not receiver.final else []
    for head in heads:
        graph, run = engine.histories.read(head.id)
        for token in run.tokens.values():
            action = graph.nodes[token.node].action
            if isinstance(action, WaitFor) and action.payload and token.details == {"signal": name}:
                return [action.payload]
    return ()


def mail_id(given: Any) -> str:
    return derived_id("signal", str(given))


def signal_errands(engine: Engine, event: Signalled, to: str | None, number: str) -> list[Errand]:
    """None at all is for a hook signal that was delivered before."""
    if to is None:
        heads = _waiting_on_hook(engine, event)
        if not heads and not engine.store.count_mail(number):
            advice = "To signal a run or an entity, name it with --to"
            raise NotFound(f"no job was waiting for this signal on {show(event.name)}. {advice}")
        return [Errand(head.id, mail=Mail(number, head.id, head.process, event)) for head in heads]
    graph, receiver = _receiver(engine, to)
    if isinstance(receiver, str):
        mail = engine.directory.address(graph, receiver, event, number)
    else:
        mail = Mail(number, receiver.id, receiver.process, event)
        _check_wanted(engine, graph, receiver, mail, event)
    return [Errand(mail.to, mail=mail)]


def _receiver(engine: Engine, to: str) -> tuple[Graph, Head | str]:
    """A run, or the key of an entity whose machine is on the path."""
    name, _, key = to.partition("/")
    trouble = None
    if key:
        try:
            if (graph := engine.directory.process(name)).machine:
                return graph, key
        except InputError as error:
            trouble = error  # A run that exists has its own definition.
    try:
        head = engine.locate(to)
    except NotFound as error:
        raise (
            NotFound(f"no run {show(to)} in {engine.store.location}, and {trouble}") if trouble else error
        ) from None
    return engine.catalog.load(head.definition), head


def _check_wanted(engine: Engine, graph: Graph, head: Head, mail: Mail, event: Signalled) -> None:
    if graph.machine:
        from liteproc.entry import check_signal

        check_signal(graph, event)
    elif not (names := {it.action.name for it in graph.nodes.values() if isinstance(it.action, WaitFor)}):
        raise InputError(f"{graph.key} has no task that waits for a signal")
    elif None not in names and event.name not in names:
        known = sorted(filter(None, names))
        hint = suggest(event.name, known) or f" It waits for: {', '.join(known)}."
        raise InputError(f"no task of {graph.key} waits for {show(event.name)}.{hint}")
    elif graph.flow == "all" and not (
        engine.store.known_mail([(mail.id, mail.to)]) or (not head.final and _would_take(engine, head, event))
    ):
        raise NotFound(f"no job was waiting for this signal: run {head.id} is {head.status}")


def _waiting_on_hook(engine: Engine, event: Signalled) -> list[Head]:
    heads = engine.store.find(Query(any_tags=hook_labels(event.name, event.data)))
    return [head for head in heads if not head.damage and _would_take(engine, head, event)]


def _would_take(engine: Engine, head: Head, event: Signalled) -> bool:
    graph, run = engine.histories.read(head.id)
    return any(wants(Turn(graph, run, None), token, event) for token in run.tokens.values())
