"""Sending signals: to a run, to an entity that may not exist yet, or to whichever jobs wait on a hook."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from liteproc import views
from liteproc.driving.errands import Errand, Fate
from liteproc.engine import Engine
from liteproc.errors import InputError, NotFound
from liteproc.events import Mail, Signalled
from liteproc.graph import Graph, Variables, WaitFor
from liteproc.identity import derived_id, random_id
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
    schema = None
    if assignments and to:
        from liteproc.entry import data_schema

        schema = data_schema(_receiver(engine, to)[0], name)
    event = Signalled(engine.clock(), name, given_values(data, assignments, schema))
    errands = signal_errands(engine, event, to, random_id() if id is None else mail_id(id))
    return [Delivery(views.result_of(engine, one), one.signal_fate) for one in drive(engine, errands, wait)]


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
    elif not any(isinstance(node.action, WaitFor) for node in graph.nodes.values()):
        raise InputError(f"{graph.key} has no task that waits for a signal")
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
