"""Keeping the store in hand: what it holds in figures, removing what is old, and moving it to PostgreSQL."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from liteproc.callers import busy_callers
from liteproc.engine import POSTGRES, Engine
from liteproc.errors import InputError, JournalDamaged, NotFound
from liteproc.events import Completed, Failed
from liteproc.graph import Graph, Variables
from liteproc.inputs.times import duration_ms
from liteproc.operations.queries import PAGE, pages, process_key
from liteproc.stores.contract import Head, Query

if TYPE_CHECKING:
    from liteproc.stores.postgres.migrate import Migrated

MAX_ERRORS = 20


class TaskStats(Struct, frozen=True):
    """Of the attempts of a handler, a command or a request."""

    task: str
    completed: int
    failed: int
    mean_ms: float
    median_ms: int
    p95_ms: int
    max_ms: int


class ErrorStats(Struct, frozen=True):
    task: str | None
    code: int | str | None
    message: str  # Of the newest. Those that differ only in their numbers are counted together.
    runs: int


class Stats(Struct, frozen=True):
    process: str
    runs: int
    statuses: dict[str, int]
    errors: list[ErrorStats]  # The most common.
    tasks: list[TaskStats]


def stats(engine: Engine, process: str) -> Stats:
    """Counts by status, failed runs by error, and durations by task."""
    graph = _known_graph(engine, process)
    statuses, errors = Counter[str](), Counter[tuple[Any, ...]]()
    messages: dict[tuple[Any, ...], str] = {}
    for head in pages(engine, Query(process=graph.key, limit=10 * PAGE), busy_callers(engine.store)):
        statuses["damaged" if head.damage else head.status] += 1
        if head.error:
            kind = (
                head.task,
                head.error.code,
                "".join(char for char in head.error.message if not char.isdigit()),
            )
            errors[kind] += 1
            messages.setdefault(kind, head.error.message)
    common = [
        ErrorStats(kind[0], kind[1], messages[kind], count) for kind, count in errors.most_common(MAX_ERRORS)
    ]
    return Stats(graph.key, statuses.total(), dict(statuses), common, _task_stats(engine, graph))


def _known_graph(engine: Engine, process: str) -> Graph:
    """The process on the path or, failing that, as its newest run had it."""
    try:
        return engine.catalog.find(process)
    except InputError:
        for head in engine.store.find(Query(process=process, limit=1)):
            return engine.catalog.load(head.definition)
        raise


def _task_stats(engine: Engine, graph: Graph) -> list[TaskStats]:
    durations, failures = defaultdict[str, Counter[int]](Counter), Counter[str]()
    for record in engine.store.scan(graph.key):
        if record.about and isinstance(record.event, Completed | Failed):
            durations[record.about][record.event.duration_ms] += 1
            failures[record.about] += isinstance(record.event, Failed)
    order = [name for name in dict.fromkeys([*graph.nodes, *durations]) if name in durations]
    return [_summed(name, durations[name], failures[name]) for name in order]


def _summed(task: str, durations: Counter[int], failed: int) -> TaskStats:
    count = durations.total()

    def quantile(share: float) -> int:
        seen = 0
        return next(ms for ms in sorted(durations) if (seen := seen + durations[ms]) >= share * count)

    mean = round(sum(ms * times for ms, times in durations.items()) / count, 1)
    return TaskStats(task, count - failed, failed, mean, quantile(0.5), quantile(0.95), max(durations))


def measures(
    engine: Engine,
    process: str,
    *,
    key: str | None = None,
    data: Variables | None = None,
    range: str | None = None,
    start: str | None = None,
    end: str | None = None,
    sparse: bool = False,
    ids: Sequence[str] | None = None,
) -> dict[str, Any] | None:
    """A graph's measures by key and time, or None if it has none. With `ids`, those facets' jobs."""
    from liteproc import measures

    graph = _known_graph(engine, process)
    if not measures.has_measures(graph):
        return None
    window: dict[str, Any] = {"key": key, "data": data, "range": range, "start": start, "end": end}
    if ids is not None:
        return measures.ids(engine.store, graph, facets=ids, sparse=sparse, now_ms=engine.clock(), **window)
    return measures.measure(engine.store, graph, sparse=sparse, now_ms=engine.clock(), **window)


def prune(
    engine: Engine,
    older_than: str | float,
    *,
    process: str | None = None,
    forget_keys: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """Remove final runs that finished longer ago than this, or than their `expire`. Return their ids."""
    age_ms, now, process = duration_ms(older_than), engine.clock(), process_key(engine, process)

    def is_old(head: Head) -> bool:
        try:
            keep_ms = None if head.pruned else engine.catalog.load(head.definition).keep_ms
        except JournalDamaged:
            return False  # Its definition is lost, and may have said to keep it.
        return (head.finished or now) + (age_ms if keep_ms is None else keep_ms) <= now

    heads = pages(engine, Query(process=process, final=True, with_pruned=forget_keys, limit=10 * PAGE))
    parents = {head.id: head.parent for head in heads if not head.damage and is_old(head)}
    busy = engine.store.owned(parents) | {mail.to for mail in engine.store.pending()}
    parents = {run_id: parent for run_id, parent in parents.items() if run_id not in busy}
    others = engine.store.heads({parent for parent in parents.values() if parent and parent not in parents})
    kept = {run_id for run_id, head in others.items() if not head.pruned}
    while children := {run_id for run_id, parent in parents.items() if parent in kept and run_id not in kept}:
        kept |= children
    doomed = [run_id for run_id in parents if run_id not in kept]
    return doomed if dry_run or not doomed else engine.store.prune(doomed, forget_keys)


def migrate(engine: Engine, to: str) -> Migrated:
    """Copy the state to PostgreSQL. It can be repeated, and deletes nothing."""
    if not to.startswith(POSTGRES):
        raise InputError("state moves to PostgreSQL, which is named as postgresql://user@host/database")
    if not engine.store.count(Query(with_pruned=True)):
        raise NotFound(f"there are no runs in {engine.store.location}. Name the folder with --state-dir")
    from liteproc.stores.postgres import PostgresStore
    from liteproc.stores.postgres.migrate import migrate

    with closing(PostgresStore(to)) as target:
        return migrate(engine.store, target)
