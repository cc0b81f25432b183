"""A worker on PostgreSQL: each job that the queue hands out becomes an errand, and ends with its outcome.

It works in shifts. Trouble with the database ends a shift, which leaves its runs as a crash would, and the
next shift begins when the database answers again.
"""

from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread
from time import sleep
from typing import override

from liteproc.driving.driver import MAX_OPEN, Driver
from liteproc.driving.errands import Errand, Errands, Outcome, Report
from liteproc.engine import Engine
from liteproc.errors import StoreError
from liteproc.stores.postgres import PostgresStore
from liteproc.stores.postgres.jobs import POLL_S


def serve(engine: Engine, jobs: int, grace_ms: int, report: Report) -> None:
    store = engine.store
    assert isinstance(store, PostgresStore)
    while True:
        shift = Shift(engine, store, jobs, grace_ms)
        with engine.driving(shift):  # So that it hears of a stop while the database is away, too.
            try:
                return shift.work(report)
            except StoreError as error:
                report(Outcome("", None, error=error))
            shift.wait_for_database()
        if shift.dismissed:
            return None


class Shift(Driver):
    dismissed = False

    def __init__(self, engine: Engine, store: PostgresStore, jobs: int, grace_ms: int) -> None:
        super().__init__(engine, jobs=jobs, wait_ms=int(POLL_S * 1000), grace_ms=grace_ms)
        self._postgres = store
        self._asked: SimpleQueue[Errand | Exception] = SimpleQueue()
        self._open_jobs: set[Future[bool]] = set()
        self._over = Event()
        self._queue = Thread(target=self._hand_out, args=(jobs,), name="liteproc queue", daemon=True)

    @override
    def stop(self, suspend: bool) -> bool:
        self.dismissed = True
        return super().stop(suspend)

    @override
    def _fit_window(self, round_s: float) -> None:
        self._window = MAX_OPEN  # The queue has already measured out how much to take on.

    def work(self, report: Report) -> None:
        def finish(outcome: Outcome) -> None:
            if outcome.errand:
                run = outcome.run
                unfinished = outcome.error or (run and (run.status == "running" or run.held_back))
                self._resolve(outcome.errand.label, not unfinished)
            report(outcome)

        self._queue.start()
        try:
            self.drive(self._asked_errands(), finish)
        finally:
            self._over.set()
            while self._queue.is_alive():
                for job in tuple(self._open_jobs):
                    self._resolve(job, False)
                self._queue.join(0.05)

    def wait_for_database(self) -> None:
        """And let go of each run that the trouble left claimed, unless its handler is still at work."""
        while not self.dismissed:
            sleep(POLL_S)
            with suppress(StoreError):
                self._postgres.link.probe()
                at_work = {run_id for run_id, held in self._ledger.held.items() if held.is_at_work()}
                return self._postgres.release(self._postgres.owner.runs - at_work)

    def _hand_out(self, jobs: int) -> None:
        try:
            self._postgres.hand_out(self._look_at, jobs, self._over)
        except Exception as error:
            self._asked.put(error)

    def _look_at(self, run_id: str) -> Future[bool]:
        job = Future[bool]()
        if self.dismissed:  # It would lie here all through the grace period.
            job.set_result(False)
        else:
            self._open_jobs.add(job)
            self._asked.put(Errand(run_id, label=job))
            self.wake()
        return job

    def _asked_errands(self) -> Errands:
        while True:
            item = None if self._asked.empty() else self._asked.get()
            if isinstance(item, Exception):
                raise item
            yield item

    def _resolve(self, job: Future[bool], done: bool) -> None:
        self._open_jobs.discard(job)
        job.set_result(done)
