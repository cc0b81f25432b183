"""A job says "look at this run". Procrastinate hands each to one worker, and the SQL functions enqueue them.

A job is only a reminder: the lease decides who may write, and the run's rows say what there is to do. So a
job may come twice, but is never removed unless the run was seen to or another job has taken its place.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import psycopg
from procrastinate import App, JobContext, PsycopgConnector, RetryStrategy
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from procrastinate.worker import Worker
from psycopg_pool import AsyncConnectionPool

from liteproc.errors import StoreError
from liteproc.events import Mail
from liteproc.stores.postgres import rows
from liteproc.stores.postgres.link import BY_INDEX, SETTINGS
from liteproc.stores.postgres.store import PostgresStore

POLL_S = 0.25  # Timers fire on the poll.
NOT_NOW_S = 0.5
BRISK_S = 0.25
MAX_SPARE = 16
OUR_JOBS = "SELECT id FROM procrastinate_jobs WHERE worker_id = %(worker)s AND status = 'doing'"

log = logging.getLogger("liteproc.jobs")
for name in "liteproc.jobs", "procrastinate", "psycopg.pool":
    # Otherwise Python prints a traceback for every connection that a restart breaks.
    logging.getLogger(name).addHandler(logging.NullHandler())


class Hand(JobManager):
    """Fetches a job for each slot. It takes spare ones, to share syncs, only while jobs end briskly.

    Otherwise slow jobs would queue up here while other workers stood idle.
    """

    def __init__(self, connector: PsycopgConnector, slots: int) -> None:
        super().__init__(connector)
        self.fetched_at: dict[int | None, float] = {}
        self._slots = slots
        self._spare = 0
        self._spare_until = 0.0

    async def fetch_job(self, *args: Any, **options: Any) -> Job | None:
        if time.monotonic() > self._spare_until:
            self._spare = 0
        if len(self.fetched_at) >= self._slots + self._spare:
            return None
        if job := await super().fetch_job(*args, **options):
            self.fetched_at[job.id] = time.monotonic()
        return job

    def drop(self, job: Job, done: bool) -> None:
        now = time.monotonic()
        if now - self.fetched_at.pop(job.id, now) > BRISK_S:
            self._spare //= 2
        elif done:
            self._spare, self._spare_until = min(self._spare + 1, MAX_SPARE), now + BRISK_S


class Dispatcher:
    _hand: Hand

    def __init__(
        self, store: PostgresStore, look_at: Callable[[str], Future[bool]], jobs: int, stop: threading.Event
    ) -> None:
        self._store = store
        self._look_at = look_at
        self._jobs = jobs
        self._stop = stop

    def run(self) -> None:
        """A Procrastinate worker ends when the database restarts, so start one after another."""
        while not self._stop.is_set():
            try:
                asyncio.run(self._work())
            except (ConnectorException, psycopg.Error) as error:
                cause = error.__cause__ or error
                # The second is how a worker that was paused learns that it has been struck off.
                if not isinstance(cause, psycopg.OperationalError | psycopg.errors.ForeignKeyViolation):
                    raise self._store.address.trouble(cause) from error
            self._wait_for_database()

    def _wait_for_database(self) -> None:
        deadline = time.monotonic() + self._store.link.patience_s
        while not self._stop.wait(POLL_S):
            try:
                return self._store.link.probe()
            except StoreError:
                if time.monotonic() > deadline:
                    raise

    async def _work(self) -> None:
        # Finishing a job that was rescued meanwhile fails, in a task that nobody awaits.
        asyncio.get_running_loop().set_exception_handler(lambda _, context: log.info("%s", context))
        app = App(connector=(connector := PsycopgConnector()))
        app.job_manager = self._hand = Hand(connector, self._jobs)
        app.task(name="look_at", pass_context=True, retry=RetryStrategy())(self._do)
        worker = Worker(
            app,
            queues=["liteproc"],
            concurrency=self._jobs + MAX_SPARE,
            fetch_job_polling_interval=POLL_S,
            update_heartbeat_interval=self._store.lease_s / 8,
            stalled_worker_timeout=self._store.lease_s,
            shutdown_graceful_timeout=1,
            delete_jobs="always",
            install_signal_handlers=False,
        )
        pool = AsyncConnectionPool(
            self._store.address.conninfo, min_size=1, max_size=3, timeout=2, open=False, configure=_configure
        )
        async with pool, app.open_async(pool):
            working = asyncio.create_task(worker.run())  # type: ignore[no-untyped-call]
            try:
                await self._watch(worker, working)
            finally:
                working.cancel()  # Procrastinate takes this as a request to stop in good order.
                with suppress(asyncio.CancelledError):
                    await working

    async def _watch(self, worker: Worker, working: asyncio.Task[None]) -> None:
        """Rescue beside the worker, not as one of its jobs, which would starve while every slot is busy."""
        manager, connector = worker.app.job_manager, worker.app.connector
        adrift: set[int | None] = set()
        # Waiting comes first, so that owners can reconnect after an outage before they are judged.
        while await self._lasts(working, self._store.lease_s / 6):
            await manager.prune_stalled_workers(self._store.lease_s)
            stalled = await manager.get_stalled_jobs(seconds_since_heartbeat=self._store.lease_s)
            # Ours too, if we failed to report its end. One sighting proves nothing: it may be just ending.
            ours = await connector.execute_query_all_async(OUR_JOBS, worker=worker.worker_id)
            before, adrift = adrift, {job["id"] for job in ours} - self._hand.fetched_at.keys()
            lost = [*(job.id for job in stalled), *(before & adrift)]
            await connector.execute_query_async("SELECT rescue(%(jobs)s::bigint[])", jobs=lost)

    async def _lasts(self, working: asyncio.Task[None], seconds: float) -> bool:
        for _ in range(10):
            await asyncio.wait([working], timeout=seconds / 10)
            if working.done() or self._stop.is_set():
                return False
        return True

    async def _do(self, context: JobContext, run: str) -> None:
        done = False
        try:
            try:
                run_id = await asyncio.to_thread(self._id_of, run) if rows.ESCAPE in run else run
                if run_id is None or run_id in self._store.owner.runs:
                    return  # Its release will leave whatever job it then needs.
                # Shielded, since the future is the engine's to resolve even if this worker ends.
                done = await asyncio.shield(asyncio.wrap_future(self._look_at(run_id)))
            except Exception:
                log.exception("Could not look at run %s", run)
            if not done:
                await context.app.connector.execute_query_async(
                    "SELECT replan(%(run)s, now() + make_interval(secs => %(wait)s))", run=run, wait=NOT_NOW_S
                )
        finally:
            self._hand.drop(context.job, done)

    def _id_of(self, run: str) -> str | None:
        """The id behind a label, from its run or from mail that waits for it."""
        for row in self._store.link.execute("SELECT id, head, pruned FROM runs WHERE id = $1", run):
            return rows.read_head(*row).id
        sql = "SELECT body FROM mail WHERE receiver = $1 AND body IS NOT NULL LIMIT 1"
        for (body,) in self._store.link.execute(sql, run):
            return rows.read(Mail, body, f"liteproc.mail, receiver {run}").to
        return None


async def _configure(connection: psycopg.AsyncConnection) -> None:
    # No open transactions for a paused worker to hold, and no flushes: a forgotten job only comes again.
    await connection.set_autocommit(True)
    await connection.execute(f"{SETTINGS} SET synchronous_commit = off")
    # Or each fetch would sort all the waiting jobs, until the planner heard that there are many.
    await connection.execute(f"{BY_INDEX} SET enable_sort = off")
