"""Many runs, or many signals, from one stream of rows."""

from collections.abc import Callable
from itertools import batched

from liteproc.driving.driver import Driver
from liteproc.driving.errands import Errand
from liteproc.engine import Engine, Folder
from liteproc.errors import InputError, suggest
from liteproc.events import Signalled
from liteproc.graph import Variables
from liteproc.identity import derived_id, digest, random_id
from liteproc.inputs.times import duration_ms
from liteproc.inputs.values import show
from liteproc.operations.running import WAIT, Duration, start_errand
from liteproc.operations.signals import mail_id, signal_errands
from liteproc.operations.streams import Numbering, RowResult, Source, Stream, Summary
from liteproc.stores.contract import Query

MAX_JOBS = 5_000
SIGNAL_FIELDS = frozenset(("name", "to", "data", "id"))


def batch(
    engine: Engine,
    process: Folder,
    rows: Source,
    *,
    key_field: str | None = None,
    name: str | None = None,
    jobs: int = 1,
    stop_after_failures: int | None = None,
    wait: Duration = WAIT,
    detach: bool = False,
    on_row: Callable[[RowResult], None] | None = None,
) -> Summary:
    """A run for each row: dicts, a JSON Lines or CSV file, or "-". A repeat does new and unfinished rows.

    Rows are told apart by `key_field`, or else within the file's path, for which `name` stands in.
    """
    graph = engine.runnable(process)
    expected = [name for node in graph.nodes.values() for name in node.mandatory] + [key_field or ""]
    stream = Stream(
        engine, rows, on_row, graph.input_schema and graph.input_schema.source, set(expected) - {""}
    )
    stream_name = None if key_field or graph.run_key else stream.name(name, f"batch {graph.key}")
    if stream_name and stream.is_repeatable:
        _check_runs_remain(engine, stream, stream_name)
    numbering, started = Numbering(), []

    def errands_of(_: int, values: Variables) -> tuple[Errand]:
        start = engine.new_start(graph, values, _key(values, key_field) if key_field else None, stream_name)
        errand = start_errand(graph, start, stream_name and _run_id(start.digest, stream_name, numbering))
        if detach:
            started.append(errand.id)
        return (errand,)

    def has_room() -> bool | None:
        if stop_after_failures is None:
            return True
        # Every open run may yet fail, so no more are open than may.
        left = stop_after_failures - stream.failures
        return stream.open < max(jobs, left) if left > 0 else None

    if detach:
        from liteproc import background

        background.check(engine)
        stream.detaches = True
    engine.catalog.keep(graph)
    driver = Driver(
        engine, jobs=checked_jobs(jobs), wait_ms=duration_ms(wait), foreground=True, detach=detach
    )
    summary = stream.drive(driver, errands_of, has_room)
    if started and not engine.stopped_by:
        background.hand_over(engine, started, jobs, wait)
    return summary


def checked_jobs(jobs: int) -> int:
    if not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"--jobs is from 1 to {MAX_JOBS:,}, and not {jobs}")
    return jobs


def _key(values: Variables, field: str) -> str:
    value = values.get(field)
    if type(value) is str or type(value) is int:
        return str(value)
    if field not in values:
        raise InputError(f"it has no {show(field)}, which is the key field.{suggest(field, values)}")
    raise InputError(f"{field} is the key field, so it must be text or a whole number, and not {show(value)}")


def _run_id(content: str, stream: str, numbering: Numbering) -> str:
    return derived_id(stream, content, numbering.number(content))


def _check_runs_remain(engine: Engine, stream: Stream, name: str) -> None:
    if before := engine.store.count(Query(batch=name, with_pruned=True)):
        numbering = Numbering()
        ids = (
            _run_id(digest(row.values), name, numbering) for row in stream.rows() if row.values is not None
        )
        stream.refuse_gaps(
            before, sum(len(engine.store.heads(some)) for some in batched(ids, 500, strict=False))
        )


def signals(
    engine: Engine,
    rows: Source,
    *,
    name: str | None = None,
    jobs: int = 1,
    wait: Duration = WAIT,
    on_row: Callable[[RowResult], None] | None = None,
) -> Summary:
    """Deliver a signal for each row of `name`, `to`, `data` and `id`. A repeat delivers only the new ones."""
    stream = Stream(engine, rows, on_row, {"properties": {"data": {"type": "object"}}}, SIGNAL_FIELDS)
    stream_name = stream.name(name, "signals")
    if stream_name and stream.is_repeatable:
        _check_signals_remain(engine, stream, stream_name)
    numbering = Numbering()

    def errands_of(_: int, values: Variables) -> list[Errand]:
        event, to = _signal(values, engine.clock())
        return signal_errands(engine, event, to, _signal_id(values, stream_name, numbering))

    driver = Driver(engine, jobs=checked_jobs(jobs), wait_ms=duration_ms(wait), foreground=True)
    return stream.drive(driver, errands_of)


def _signal(values: Variables, now: int) -> tuple[Signalled, str | None]:
    if not SIGNAL_FIELDS.issuperset(values):
        field = next(field for field in values if field not in SIGNAL_FIELDS)
        hint = suggest(field, SIGNAL_FIELDS) or ' Its own values go in "data".'
        raise InputError(f"a signal has no field {show(field)}.{hint}")
    name, to, data = values.get("name"), values.get("to"), values.get("data")
    if type(name) is not str or not (to is None or type(to) is str):
        raise InputError('a signal needs a "name" and, unless it is for a hook, a "to", both as text')
    if not (data is None or type(data) is dict):
        raise InputError(f'"data" must be an object, and not {show(data)}')
    return Signalled(now, name, data or {}), to or None


def _signal_id(values: Variables, stream: str | None, numbering: Numbering) -> str:
    if values.get("id") not in (None, ""):
        return mail_id(values["id"])
    if not stream:
        return random_id()
    content = digest(values)
    return f"{stream}.{content}.{numbering.number(content)}."


def _check_signals_remain(engine: Engine, stream: Stream, name: str) -> None:
    if before := engine.store.count_mail(f"{name}."):
        numbering = Numbering()
        unnamed = (row.values for row in stream.rows() if row.values and row.values.get("id") in (None, ""))
        stream.refuse_gaps(
            before, sum(engine.store.count_mail(_signal_id(v, name, numbering)) for v in unnamed)
        )
