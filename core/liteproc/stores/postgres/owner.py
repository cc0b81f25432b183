"""An owner holds leases on runs and writes their records, all over one connection.

Claims and releases are flushed at once. Records and log entries are not, so a server crash can forget them:
the owner keeps them until the next flush, and sends them again whenever it reconnects.
"""

import os
import threading
import time
from collections.abc import Collection, KeysView
from contextlib import suppress
from itertools import count
from typing import Any

from liteproc.errors import RunOwned, StoreError
from liteproc.stores.contract import Head, LogEntry, Record
from liteproc.stores.postgres import rows
from liteproc.stores.postgres.link import BY_INDEX, FLUSH, Address, Connection, Link, Rows, execute

APPEND = "SELECT append($1, $2, $3, $4)"
LOG = """INSERT INTO logs SELECT $1, $2, $3 FROM set_config('synchronous_commit', 'off', true)
    ON CONFLICT DO NOTHING"""
RELEASE_OTHERS = "SELECT release($1, ARRAY(SELECT run::text FROM leases WHERE owner = $1 AND run <> ALL($2)))"
LEAVE = "WITH gone AS (DELETE FROM owners WHERE id = $1) SELECT release($1, $2)"
REFUSED = [(False,)]
SYNC_DELAY_S = 0.03


class Owner:
    def __init__(self, address: Address, lease_s: float, patience_s: float) -> None:
        self.id = int.from_bytes(os.urandom(8)) >> 1
        self.link = Link(address, patience_s, self._greet)
        self._location = address.location
        self._lease_s = lease_s
        self._heads: dict[str, Head | None] = {}  # Of the runs that we believe we own.
        self._unsynced: list[tuple[str, str, tuple[Any, ...]]] = []  # Run, SQL and values.
        self._lost: set[str] = set()
        self._keeper = threading.Thread(target=self._keep, name="liteproc-lease", daemon=True)
        self._stirred = threading.Event()
        self._closed = threading.Event()

    def claim(self, ids: Collection[str]) -> dict[str, Head | None]:
        with self.link.lock:
            wanted = rows.by_label(run for run in ids if run not in self._heads)
            if not wanted:
                return {}
            found = self.flushing("SELECT * FROM claim($1, $2, $3)", self.id, self._lease_s, list(wanted))
            heads = {run: head and rows.read_head(run, head, pruned) for run, head, pruned in found}
            claimed = {wanted[run]: heads[run] for run in wanted if run in heads}
            self._heads |= claimed
            return claimed

    @property
    def runs(self) -> KeysView[str]:
        return self._heads.keys()

    def release(self, ids: Collection[str]) -> None:
        with self.link.lock:
            if mine := [run for run in ids if run in self._heads]:
                try:
                    self.flushing("SELECT release($1, $2)", self.id, list(rows.by_label(mine)))
                finally:
                    for run in mine:
                        self._heads.pop(run, None)

    def commit(self, record: Record) -> None:
        with self.link.lock:
            run, before = record.run, self._heads.get(record.run)
            if run not in self._heads or record.seq != (before.seq if before else 0) + 1:
                raise RunOwned(f"Record {record.seq} of run {run} was refused: it is not this owner's next.")
            after = rows.advance(before, record)
            values = self.id, rows.write(rows.change(before, after, record)), rows.write(record)
            tries = count()
            if self.link.do(lambda to: execute(to, APPEND, next(tries) > 0, *values)) == REFUSED:
                raise RunOwned(f"Run {run} has passed to another owner, since this one fell silent.")
            self._heads[run] = after
            self._remember(run, APPEND, True, *values)

    def log(self, entry: LogEntry) -> None:
        values = rows.label(entry.run), entry.at_ns, rows.write(entry)
        with self.link.lock:
            self.link.execute(LOG, *values)
            self._remember(entry.run, LOG, *values)

    def sync(self) -> None:
        with self.link.lock:
            if self._unsynced:
                self.flushing(FLUSH)
            if self._lost:
                lost, self._lost = ", ".join(sorted(self._lost)), set()
                raise StoreError(
                    f"{self._location}: the server crashed before it had saved the last step of {lost}, and "
                    "the lease ran out meanwhile. The next owner repeats that step."
                )

    def flushing(self, sql: str, *values: Any, patient: bool = True) -> Rows:
        """Make a change that is durable when it returns, along with all before it."""

        def work(connection: Connection) -> Rows:
            found = execute(connection, sql, *values)
            if self._unsynced and sql != FLUSH:  # If it changed nothing, it flushed nothing.
                execute(connection, FLUSH)
            self._unsynced.clear()
            return found

        return self.link.do(work, patient)

    def close(self) -> None:
        with self.link.lock:
            if self._closed.is_set():
                return
            self._closed.set()
            self._stirred.set()
            try:
                self.sync()
                if self._keeper.ident:
                    with suppress(StoreError):  # Our leases end with our session in any case.
                        self.flushing(LEAVE, self.id, list(rows.by_label(self._heads)), patient=False)
            finally:
                self._heads.clear()
                self.link.close()

    def _remember(self, run: str, sql: str, *values: Any) -> None:
        self._unsynced.append((run, sql, values))
        self._stirred.set()

    def _greet(self, connection: Connection) -> None:
        """Carry on in a new session from wherever the last one broke off."""
        if self._closed.is_set() and not self._unsynced:
            raise StoreError(f"{self._location}: the store is closed.")
        connection.execute(BY_INDEX)
        # Shared, since the server may not have noticed yet that the last session is gone.
        execute(connection, "SELECT pg_advisory_lock_shared($1), renew($1, $2)", self.id, self._lease_s)
        for run, sql, values in self._unsynced:
            if execute(connection, sql, *values) == REFUSED:
                self._lost.add(run)
        if self._keeper.ident is None:
            self._keeper.start()
        else:  # A claim or a release may have been cut short.
            execute(connection, RELEASE_OTHERS, self.id, list(rows.by_label(self._heads)))

    def _keep(self) -> None:
        """Renew the lease, and flush what nobody asked to have flushed."""
        period_s = self._lease_s / 8
        renewed = time.monotonic()
        while not self._closed.is_set():
            if self._stirred.wait(period_s):
                self._closed.wait(SYNC_DELAY_S)
            # Waiting out trouble, or reporting it, is left to whoever next needs the database.
            with self.link.lock, suppress(StoreError):
                if self._closed.is_set():
                    return
                self._stirred.clear()
                if time.monotonic() - renewed >= period_s:
                    self.flushing("SELECT renew($1, $2)", self.id, self._lease_s, patient=False)
                    renewed = time.monotonic()
                elif self._unsynced:
                    self.flushing(FLUSH, patient=False)
