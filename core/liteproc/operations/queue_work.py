"""A worker on PostgreSQL: each job that the queue hands out becomes an errand, and ends with its outcome."""

from concurrent.futures import Future
from queue import SimpleQueue
from threading import Event, Thread

from liteproc.driving.driver import Driver
from liteproc.driving.errands import Errand, Errands, Outcome, Report
from liteproc.engine import Engine
from liteproc.stores.postgres import PostgresStore


def serve(engine: Engine, driver: Driver, jobs: int, report: Report) -> None:
    store = engine.store
    assert isinstance(store, PostgresStore)
    asked: SimpleQueue[Errand | Exception] = SimpleQueue()
    open_jobs: set[Future[bool]] = set()
    stop = Event()

    def look_at(run_id: str) -> Future[bool]:
        open_jobs.add(done := Future[bool]())
        asked.put(Errand(run_id, label=done))
        driver.wake()
        return done

    def hand_out() -> None:
        try:
            store.hand_out(look_at, jobs, stop)
        except Exception as error:
            asked.put(error)

    def errands() -> Errands:
        while True:
            item = None if asked.empty() else asked.get()
            if isinstance(item, Exception):
                raise item
            yield item

    def finish(outcome: Outcome) -> None:
        if outcome.errand:
            run = outcome.run
            unfinished = outcome.error or (run and (run.status == "running" or run.held_back))
            _resolve(outcome.errand.label, not unfinished)
            open_jobs.discard(outcome.errand.label)
        report(outcome)

    thread = Thread(target=hand_out, name="liteproc queue", daemon=True)
    thread.start()
    try:
        driver.drive(errands(), finish)
    finally:
        stop.set()
        while thread.is_alive():
            for done in tuple(open_jobs):
                _resolve(done, False)
            thread.join(0.05)


def _resolve(job: Future[bool], done: bool) -> None:
    if not job.done():
        job.set_result(done)
