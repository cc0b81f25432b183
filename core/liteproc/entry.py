"""What an entry procedure is given: a task that can also signal and read other entities."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING, Any, Protocol

import msgspec
from msgspec import Struct

from liteproc.catalog import Catalog
from liteproc.errors import InputError, NotFound, TaskError, suggest
from liteproc.events import Mail, Signalled, SignalWithdrawn, Started
from liteproc.graph import Graph
from liteproc.identity import keyed_id
from liteproc.inputs.times import duration_ms
from liteproc.inputs.values import show
from liteproc.rules.outcomes import mismatch
from liteproc.stores.contract import Head
from liteproc.task import Task, private_copy
from liteproc.work.results import plain

if TYPE_CHECKING:
    from datetime import datetime, timedelta

    from liteproc.engine import Engine
    from liteproc.rules.state import Run, Token

type Tags = Mapping[str, Any] | Iterable[tuple[str, Any]]

MACHINES_STAY_FRESH_S = 1
MAX_ADDRESSES = 10_000


class Event(Struct, frozen=True):
    name: str
    data: dict[str, Any]


class Entity(Struct, frozen=True):
    """Another entity, as its last whole transition left it."""

    address: str
    key: str
    state: str
    variables: dict[str, Any]


class Surroundings(Protocol):
    """All that an entry procedure can reach. A replay gives it recorded ones."""

    def mail(self, sender: Graph, to: str, event: Signalled | SignalWithdrawn) -> Mail: ...

    def look_up(self, machine: str, **conditions: Any) -> list[Any]:
        """Entities as plain data."""


class Entry(Struct, frozen=True):
    graph: Graph
    key: str
    signal: Signalled
    now_ms: int
    surroundings: Surroundings
    replaying: bool = False


class EntryTask(Task):
    """One event entering one state. Its signals are sent only if the whole transition succeeds."""

    def __init__(self, entry: Entry, *task: Any) -> None:
        Task.__init__(self, *task)
        self.key = entry.key
        self.event = Event(entry.signal.name, private_copy(entry.signal.data))
        self.replaying = entry.replaying
        self._entry = entry
        self._mail: list[Mail] = []
        self._lookups: list[Any] = []

    @property
    def _address(self) -> str:
        return f"{self._entry.graph.key}/{self.key}"

    @property
    def now(self) -> datetime:
        """When the state was entered. A replay sees the same time."""
        from datetime import UTC, datetime

        return datetime.fromtimestamp(self._entry.now_ms / 1000, UTC)

    def signal(
        self,
        name: str,
        data: dict[str, Any] | None = None,
        to: str | None = None,
        after: float | str | timedelta | None = None,
    ) -> None:
        """Signal this entity or another. A delayed signal replaces any earlier one to the same receiver."""
        now = self._entry.now_ms
        delay = after.total_seconds() if after is not None and hasattr(after, "total_seconds") else after
        delay_ms = duration_ms(max(delay, 0) if isinstance(delay, int | float) else delay or 0)
        due = now + delay_ms if delay_ms else None
        self._send(to, Signalled(now, name, plain(data, "the signal's data"), self._address, due))

    def cancel_signal(self, to: str | None = None, sender: str | None = None) -> None:
        """Withdraw the delayed signal between two entities, each of which is this one by default."""
        self._send(to, SignalWithdrawn(self._entry.now_ms, sender or self._address))

    def entity(self, address: str) -> Entity | None:
        machine, key = split_address(address)
        return next(iter(self._look_up(machine, key=key)), None)

    def entities(
        self,
        machine: str,
        tags: Tags | None = None,
        *,
        any_tags: Tags | None = None,
        metric_min: float | None = None,
        metric_max: float | None = None,
        metric_above: float | None = None,
        metric_below: float | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[Entity]:
        """Those with all of `tags` and any of `any_tags`. `after` is the last key of the page before."""
        bounds = {"min": metric_min, "max": metric_max, "above": metric_above, "below": metric_below}
        metric = {f"metric_{name}": bound for name, bound in bounds.items()}
        last = after and f"{machine}/{after}"
        return self._look_up(machine, tags=tags, any_tags=any_tags, limit=limit or 0, after=last, **metric)

    def _send(self, to: str | None, event: Signalled | SignalWithdrawn) -> None:
        if self.secrets and self._call.mask.value(said := [to, *_contents(event)]) != said:
            # Refused, since the receiver would take a mask for the value.
            raise TaskError("a signal cannot carry a secret. Its receiver can declare the same one", "secret")
        if not self.replaying:
            self._mail.append(self._entry.surroundings.mail(self._entry.graph, to or self._address, event))

    def _look_up(self, machine: str, **conditions: Any) -> list[Entity]:
        found = self._entry.surroundings.look_up(machine, **conditions)
        self._lookups.append(found)
        return [msgspec.convert(plain(entity), Entity) for entity in found]


class Directory:
    """The real surroundings: the machines on the path, and their entities in the store."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._machines: dict[tuple[str, str | None], tuple[float, Graph]] = {}
        self._addresses: dict[tuple[Graph, str], tuple[str, Started]] = {}  # As fresh as the machines.

    def task_class(self, graph: Graph, run: Run, token: Token) -> Callable[..., Task]:
        assert run.transition
        return partial(
            EntryTask, Entry(graph, run.start.key or run.id, run.transition.current, token.entered, self)
        )

    def process(self, name: str, beside: str | None = None) -> Graph:
        """The definition that a new entity of this name would start with."""
        found_at, graph = self._machines.get((name, beside), (0, None))
        if graph is None or monotonic() > found_at + MACHINES_STAY_FRESH_S:
            catalog = self._engine.catalog
            try:
                graph = catalog.find(name)
            except NotFound:
                if beside is None:
                    raise
                graph = (catalog := Catalog([beside], self._engine.store)).find(name)
            if graph.machine:
                catalog.keep(graph)
            self._machines[name, beside], self._addresses = (monotonic(), graph), {}
        return graph

    def mail(self, sender: Graph, to: str, event: Signalled | SignalWithdrawn) -> Mail:
        name, key = split_address(to)
        try:
            to_itself = name == sender.key and to == event.sender
            graph = sender if to_itself else self.process(name, sender.folder)
        except InputError:
            if name != sender.key:
                raise
            graph = sender  # Its file is gone or broken, which stops no entity.
        if not graph.machine:
            raise InputError(f"{name} is no state machine, and an entry procedure can only signal entities")
        return self.address(graph, key, event)

    def address(self, graph: Graph, key: str, event: Signalled | SignalWithdrawn, mail_id: str = "") -> Mail:
        if not (known := self._addresses.get((graph, key))):
            if len(self._addresses) >= MAX_ADDRESSES:
                self._addresses = {}
            known = self._addresses[graph, key] = keyed_id(graph, key), self._engine.new_start(graph, {}, key)
        if not isinstance(event, Signalled):
            return Mail(mail_id, known[0], graph.key, event)
        check_signal(graph, event)
        return Mail(mail_id, known[0], graph.key, event, known[1])

    def look_up(self, machine: str, **conditions: Any) -> list[Any]:
        from liteproc.operations.queries import find_heads

        limit = conditions.pop("limit", 0)  # Of entities, which not every head is.
        entities = filter(None, map(self._entity, find_heads(self._engine, machine, **conditions)))
        return [msgspec.structs.asdict(entity) for entity in islice(entities, limit or None)]

    def _entity(self, head: Head) -> Entity | None:
        if head.final:
            return None
        graph, run = self._engine.histories.read(head.id)
        if not run.state or (run.state == "_start" == graph.start):  # It was signalled, but never created.
            return None
        return Entity(f"{head.process}/{head.key}", head.key or head.id, run.state, run.variables)


def _contents(event: Signalled | SignalWithdrawn) -> list[Any]:
    return [event.name, event.data] if isinstance(event, Signalled) else [event.sender]


def split_address(address: str) -> tuple[str, str]:
    machine, _, key = str(address).partition("/")
    if not (machine and key):
        raise InputError(f"an entity is named as machine/id, such as account/7, and not as {show(address)}")
    return machine, key


def check_signal(graph: Graph, signal: Signalled) -> None:
    """Raise unless a machine knows the signal, and its data fits."""
    if graph.machine:
        known = graph.machine.events
        if (schemas := known.get(signal.name)) is None:
            hint = suggest(signal.name, known) or f" It knows: {', '.join(known)}."
            raise InputError(f"{graph.key} has no event {show(signal.name)}.{hint}")
        for schema in schemas:
            if failure := mismatch(schema, signal.data, "data"):
                raise InputError(f"{signal.name} to {graph.key}: {failure.message}")
