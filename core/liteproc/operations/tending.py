"""Looking after runs that nobody is watching: once, or until stopped. Owned runs are passed over."""

from collections.abc import Callable, Iterable, Sequence
from time import monotonic

from msgspec import Struct

from liteproc import views
from liteproc.callers import busy_callers
from liteproc.driving.driver import Driver
from liteproc.driving.errands import Errand, Errands, Outcome
from liteproc.engine import Engine
from liteproc.errors import Error, RunOwned
from liteproc.events import Resumed, Status
from liteproc.inputs.times import duration_ms
from liteproc.operations.batches import checked_jobs
from liteproc.operations.queries import find_heads, process_key
from liteproc.operations.running import WAIT, Duration
from liteproc.stores.contract import Query
from liteproc.views import RunInfo

SCAN_EVERY_S = 0.25
RETRY_TROUBLE_S = 30


class Tended(Struct):
    """A run that was driven, or one that could not be. With no id, the store itself is in trouble."""

    id: str
    run: RunInfo | None
    error: Error | None = None


type OnRun = Callable[[Tended], None]


def tick(engine: Engine, *, jobs: int = 1, wait: Duration = 0, on_run: OnRun | None = None) -> list[Tended]:
    """Fire the timers that are due, deliver waiting signals, and resume interrupted runs."""
    return _tend(engine, map(Errand, _neglected(engine)), jobs, wait, on_run)


def resume_all(
    engine: Engine,
    *,
    process: str | None = None,
    statuses: Sequence[Status] = ("interrupted",),
    jobs: int = 1,
    wait: Duration = WAIT,
    on_run: OnRun | None = None,
) -> list[Tended]:
    """Resume every run with one of these statuses, the oldest first."""
    found = find_heads(
        engine, process_key(engine, process), statuses=statuses, callers=busy_callers(engine.store)
    )
    heads = [head for head in found if not head.final]
    errands = (
        Errand(head.id, resume=None if head.status == "running" else Resumed(engine.clock(), by_hand=True))
        for head in reversed(heads)
    )
    return _tend(engine, errands, jobs, wait, on_run)


def _tend(
    engine: Engine, errands: Iterable[Errand], jobs: int, wait: Duration, on_run: OnRun | None
) -> list[Tended]:
    tended: dict[str, Tended] = {}

    def report(outcome: Outcome) -> None:
        if one := _tended(outcome):
            tended[one.id] = one
            if on_run:
                on_run(one)

    Driver(engine, jobs=checked_jobs(jobs), wait_ms=duration_ms(wait)).drive(iter(errands), report)
    return list(tended.values())


def _tended(outcome: Outcome) -> Tended | None:
    if outcome.error:
        return None if isinstance(outcome.error, RunOwned) else Tended(outcome.id, None, outcome.error)
    return Tended(outcome.id, views.describe(outcome.run)) if outcome.run and outcome.moved else None


def _neglected(engine: Engine) -> list[str]:
    store = engine.store
    heads = store.find(Query(statuses=("running",))) + store.find(Query(due_by=engine.clock()))
    ids = dict.fromkeys([head.id for head in sorted(heads, key=lambda head: head.due or head.started)])
    ids |= dict.fromkeys(mail.to for mail in store.pending())
    owned = store.owned(ids)
    return [run_id for run_id in ids if run_id not in owned]


def work(engine: Engine, *, jobs: int = 4, grace: Duration = "30s", on_run: OnRun | None = None) -> None:
    """Do what `tick` does, as soon as it is due, until `stop`. Tasks then have `grace` to finish."""
    jobs, grace_ms = checked_jobs(jobs), duration_ms(grace) or 1
    troubled: dict[str, float] = {}  # Until when we keep quiet about each.

    def report(outcome: Outcome) -> None:
        one = _tended(outcome)
        if one and one.error:
            if troubled.get(one.id, 0) > monotonic():
                return
            troubled[one.id] = monotonic() + RETRY_TROUBLE_S
        if one and on_run:
            on_run(one)

    if engine.has_workers:
        from liteproc.operations.queue_work import serve

        serve(engine, jobs, grace_ms, report)
    else:
        Driver(engine, jobs=jobs, wait_ms=1000, grace_ms=grace_ms).drive(_scans(engine, troubled), report)


def _scans(engine: Engine, troubled: dict[str, float]) -> Errands:
    while True:
        next_scan = monotonic() + SCAN_EVERY_S
        for run_id in [run_id for run_id, until in troubled.items() if until <= monotonic()]:
            del troubled[run_id]
        yield from (Errand(run_id) for run_id in _neglected(engine) if run_id not in troubled)
        yield None
        while monotonic() < next_scan:
            yield None
