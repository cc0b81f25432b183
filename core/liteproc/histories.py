"""A run's history is its records. Feeding them to the rules gives the run back, exactly as it stood."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_args

import msgspec

from liteproc.catalog import Catalog
from liteproc.errors import JournalDamaged
from liteproc.events import Started, adoption
from liteproc.graph import Graph
from liteproc.rules.beginnings import new_run
from liteproc.rules.notes import Note
from liteproc.rules.state import Run
from liteproc.rules.step import step
from liteproc.stores.contract import Head, Record, Store

SNAPSHOT_EVERY = 64  # Records of an entity.
MAX_KEPT = 1_000


class Histories:
    def __init__(self, store: Store, catalog: Catalog) -> None:
        self._store = store
        self._catalog = catalog
        self._kept: OrderedDict[str, tuple[Graph, Run]] = OrderedDict()

    def take(self, head: Head) -> tuple[Graph, Run]:
        """The run, for its new owner to change."""
        kept = self._kept.pop(head.id, None)
        if kept and kept[1].start.at == head.started and kept[1].seq <= head.seq:
            return kept if kept[1].seq == head.seq else self._catch_up(*kept)
        return self.read(head.id)

    def keep(self, graph: Graph, run: Run) -> None:
        """Remember a run that its owner is about to let go of."""
        self._kept[run.id] = graph, run
        if len(self._kept) > MAX_KEPT:
            self._kept.popitem(last=False)
        if run.state and not run.tokens and run.seq - run.snapshot_seq >= SNAPSHOT_EVERY:
            run.snapshot_seq = run.seq
            self._store.keep_snapshot(run.id, msgspec.json.encode(run, enc_hook=list))

    def read(self, run_id: str) -> tuple[Graph, Run]:
        if snapshot := self._store.snapshot(run_id):
            with suppress(msgspec.DecodeError):  # One of another release is only a cache that misses.
                run = msgspec.json.decode(snapshot, type=Run, dec_hook=_as_deque)
                return self._catch_up(self._catalog.load(run.definition), run)
        return deque(self.retell(run_id), maxlen=1)[0][:2]

    def retell(self, run_id: str, notes: list[Note] | None = None) -> Iterator[tuple[Graph, Run, Record]]:
        """The run after each of its records, with their notes added to `notes`."""
        records = self._store.records(run_id)
        if not records or not isinstance(start := records[0].event, Started):
            raise JournalDamaged(f"the start of run {run_id} is missing from {self._store.location}")
        graph = self._catalog.load(start.definition)
        run = new_run(graph, run_id, start)
        for record in records:
            graph = self._apply(graph, run, record, notes)
            yield graph, run, record

    def _catch_up(self, graph: Graph, run: Run) -> tuple[Graph, Run]:
        for record in self._store.records(run.id, run.seq):
            graph = self._apply(graph, run, record, None)
        return graph, run

    def _apply(self, graph: Graph, run: Run, record: Record, notes: list[Note] | None) -> Graph:
        if (resumed := adoption(record.event)) and resumed.definition:
            graph = self._catalog.load(resumed.definition)
        step(graph, run, record.event, notes)
        if (run.seq, run.status, run.task) != (record.seq, record.status, record.task):
            raise JournalDamaged(
                f"record {record.seq} of run {run.id} says {record.status} at {record.task}, but its events"
                f" lead to {run.status} at {run.task}. Use the release of liteproc that started the run"
            )
        return graph


def _as_deque(kind: Any, items: Any) -> deque[Any]:
    return deque(msgspec.convert(item, get_args(kind)[0]) for item in items)
