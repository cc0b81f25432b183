"""The store contract on flat files: one thread at a time, errors in users' words, and syncs unasked."""

import errno
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from threading import RLock, Thread

from msgspec import DecodeError

from liteproc.errors import InputError, StoreError
from liteproc.events import Mail
from liteproc.stores.contract import Head, LogEntry, Published, Query, Record, Store
from liteproc.stores.files import definitions, mailbox, queries, reading
from liteproc.stores.files.damage import describe
from liteproc.stores.files.disk import Disk
from liteproc.stores.files.journals import LOCK_FILE, Journals
from liteproc.stores.files.lines import Line, Note, read_lines, read_record
from liteproc.stores.files.locks import RUNS
from liteproc.stores.files.segments import file_name, segment_names

TICK_S = 0.02  # What is still unsynced after two of these is synced unasked.

_TROUBLE = OSError, sqlite3.Error, DecodeError, UnicodeError


class FileStore(Store):
    def __init__(self, directory: str, disk: Disk | None = None) -> None:
        self.location = os.path.abspath(directory)
        self._disk = disk or Disk()
        self._guard = RLock()
        self._journals: Journals | None = None
        self._owned: dict[str, int] = {}  # Id to last seq.
        self._syncing = not self._disk.threads  # Whether there is no need to start the background thread.

    def keep_definition(self, digest: str, content: bytes) -> None:
        self._do(lambda journals: definitions.keep(journals, digest, content))

    def definition(self, digest: str) -> bytes | None:
        try:
            return definitions.read(self._disk, self.location, digest)
        except OSError as error:
            raise self._explain(error) from error

    def claim(self, ids: Collection[str]) -> dict[str, Head | None]:
        with self._guard:
            taken = self._do(lambda journals: journals.locks.take(RUNS, ids))
            try:
                heads = self.heads(taken)
            except BaseException:
                self.release(taken)
                raise
            self._owned |= dict.fromkeys(taken, 0) | {run: head.seq for run, head in heads.items()}
            return dict.fromkeys(taken) | heads

    def release(self, ids: Collection[str]) -> None:
        with self._guard:
            for run in ids:
                self._owned.pop(run, None)
            if self._journals:
                self._do(lambda journals: journals.locks.give_up(RUNS, ids))

    def owned(self, ids: Collection[str]) -> set[str]:
        if not self._exists():
            return set()
        return self._do(lambda journals: {run for run in ids if journals.locks.is_held(RUNS, run)})

    def commit(self, process: str, record: Record) -> None:
        self.commit_all(process, (record,))

    def commit_all(self, process: str, records: Sequence[Record]) -> None:
        with self._guard:
            owned, taken = self._owned, 0
            try:
                for record in records:
                    if owned.get(record.run) != record.seq - 1:
                        raise StoreError(
                            f"Record {record.seq} is not the next of run {record.run}, or we do not own it."
                        )
                    owned[record.run] = record.seq
                    taken += 1
                self._append(process, records)
            except BaseException:
                for record in records[:taken]:
                    owned[record.run] -= 1
                raise

    def post(self, mail: Sequence[Mail]) -> None:
        with self._guard:
            known = self.known_mail([(each.id, each.to) for each in mail])
            for each in mail:
                if (each.id, each.to) not in known:
                    known.add((each.id, each.to))
                    self._append(each.process, [Note(each.to, posted=each)])

    def discard(self, mail: Mail) -> None:
        with self._guard:
            self._append(mail.process, [Note(mail.to, receipts=(mail.id,))])

    def log(self, process: str, entry: LogEntry) -> None:
        with self._guard:
            self._append(process, [Note(entry.run, log=entry)])

    def sync(self) -> None:
        with self._guard:
            try:
                if self._journals:
                    self._journals.sync()
            except _TROUBLE as error:
                self._recover(error)

    def heads(self, ids: Collection[str]) -> dict[str, Head]:
        return self._read(lambda journals: journals.index.heads(ids), {}, ids)

    def find(self, query: Query) -> list[Head]:
        return self._read(lambda journals: queries.find(journals.index, query), [])

    def count(self, query: Query) -> int:
        return self._read(lambda journals: queries.count(journals.index, query), 0)

    def records(self, run: str, after: int = 0) -> list[Record]:
        return self._read(lambda journals: reading.records(journals, run, after), [], [run])

    def scan(self, process: str) -> Iterator[Record]:
        sql = "SELECT id FROM runs WHERE pruned = 2"
        pruned: set[str] = self._read(lambda journals: {run for (run,) in journals.index.rows(sql)}, set())
        for _, line in self._lines(file_name(process)):
            if (
                line.note
                and line.note.seq
                and (record := read_record(line.text))
                and record.run not in pruned
            ):
                yield record

    def logs(self, run: str, after_ns: int = 0) -> Iterator[LogEntry]:
        def read(journals: Journals) -> list[LogEntry]:
            return reading.log_page(journals, run, after_ns)

        while page := self._read(read, list[LogEntry]()):
            yield from page
            after_ns = page[-1].at_ns

    def pending(self, to: Collection[str] | None = None) -> list[Mail]:
        return self._read(lambda journals: mailbox.pending(journals, to), [], ())

    def known_mail(self, mail: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
        return self._read(lambda journals: mailbox.known(journals, mail), set(), ())

    def count_mail(self, id_prefix: str) -> int:
        sql, bounds = (
            "SELECT count(*) FROM mail WHERE id >= ? AND id < ?",
            (id_prefix, id_prefix + queries.LAST_CHARACTER),
        )
        return self._read(lambda journals: int(journals.index.value(sql, *bounds)), 0)

    def published(
        self, topic: str | None = None, after: int | None = None, between: tuple[int, int] | None = None
    ) -> Iterator[Published]:
        last = self._read(reading.last_cursor, 0)
        cursor = min(after or 0, 2**62)

        def read(journals: Journals) -> list[Published]:
            if after is not None:
                reading.refuse_pruned(journals, topic, cursor)
            return reading.published_page(journals, topic, (cursor, last), between or (-(2**62), 2**62))

        while page := self._read(read, list[Published]()):
            yield from page
            cursor = page[-1].cursor

    def snapshot(self, run: str) -> bytes | None:
        def read(journals: Journals) -> bytes | None:
            sql = "SELECT content FROM snapshots WHERE run = ?"
            return journals.snapshots.get(run) or journals.index.value(sql, run)

        return self._read(read, None, [run])

    def keep_snapshot(self, run: str, content: bytes) -> None:
        self._read(lambda journals: journals.keep_snapshot(run, content), None, ())

    def prune(self, ids: Collection[str], forget_keys: bool = False) -> list[str]:
        from liteproc.stores.files.pruning import prune

        def prune_alone(journals: Journals) -> list[str]:
            with journals.alone():
                return prune(journals, ids, forget_keys)

        return self._do(prune_alone) if self._exists() else []

    def check(self) -> list[str]:
        if self._read(lambda journals: journals.index.value("PRAGMA integrity_check(1)"), "ok") != "ok":
            self._do(Journals.discard_index)
        faults = [describe(path, line.offset) for path, line in self._lines(None) if not line.note]
        faults += self._read(lambda journals: journals.index.gaps(), [])
        if self._exists():
            faults += self._do(lambda _: definitions.check(self._disk, self.location))
        return list(dict.fromkeys(faults))

    def close(self) -> None:
        with self._guard:
            journals, self._journals = self._journals, None
            self._owned.clear()
            try:
                if journals:
                    journals.close()
            except _TROUBLE as error:
                raise self._explain(error) from error

    def _exists(self) -> bool:
        """Merely reading creates nothing."""
        disk, root = self._disk, self.location
        try:
            return bool(self._journals or disk.stat(f"{root}/{LOCK_FILE}") or segment_names(disk, root))
        except OSError as error:
            raise self._explain(error) from error

    def _do[T](self, work: Callable[[Journals], T]) -> T:
        with self._guard:
            try:
                self._journals = self._journals or Journals(self._disk, self.location)
                return work(self._journals)
            except _TROUBLE as error:
                journals = self._recover(error)
            try:
                return work(journals)
            except _TROUBLE as error:
                raise self._explain(error) from error

    def _read[T](self, read: Callable[[Journals], T], nothing: T, runs: Collection[str] | None = None) -> T:
        """Read from an index that has every commit. Of our own, only those to `runs` matter, if given."""

        def read_inside(journals: Journals) -> T:
            journals.enter()
            try:
                journals.follow()
                if runs is None or not journals.changes.trails.keys().isdisjoint(runs):
                    journals.flush()
                return read(journals)
            finally:
                journals.leave()

        return self._do(read_inside) if self._exists() else nothing

    def _lines(self, folder: str | None) -> Iterator[tuple[str, Line]]:
        for name in self._read(lambda _: segment_names(self._disk, self.location, folder), list[str]()):
            file, indexed = self._read(partial(reading.open_segment, name=name), (-1, 0))
            try:
                for line in read_lines(self._disk, file, 0, indexed, indexed):
                    yield f"{self.location}/{name}", line
            except OSError as error:
                raise self._explain(error) from error
            finally:
                self._disk.close(file)

    def _append(self, process: str, contents: Sequence[Record | Note]) -> None:
        journals = self._journals or self._do(lambda journals: journals)
        try:
            journals.append(process, contents)
        except _TROUBLE as error:
            self._recover(error)  # If that helps, the trouble came before the write.
            self._do(lambda journals: journals.append(process, contents))
        if not self._syncing:
            self._syncing = True
            Thread(
                target=self._sync_unasked, args=[journals.syncs], name="liteproc sync", daemon=True
            ).start()

    def _sync_unasked(self, syncs: int) -> None:
        """Sync whenever a whole tick has gone by without one, and end when there is nothing to do."""
        while True:
            time.sleep(TICK_S)
            with self._guard:
                journals = self._journals
                if not journals or (journals.syncs == syncs and not journals.unsynced):
                    self._syncing = False
                    return
                if journals.syncs == syncs:
                    with suppress(StoreError):  # The next sync that is asked for meets it too.
                        self.sync()
                syncs = journals.syncs

    def _recover(self, error: Exception) -> Journals:
        """Throw away an index that is corrupt. Any other trouble is raised."""
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        corrupt = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or isinstance(error, DecodeError)
        if not (corrupt and self._journals):
            raise self._explain(error) from error
        try:
            self._journals.discard_index()
        except _TROUBLE as second:
            raise self._explain(second) from second
        return self._journals

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, UnicodeEncodeError):
            return InputError(
                f"{error.object[error.start : error.end]!a} is not valid Unicode, and cannot be stored."
            )
        where = getattr(error, "filename", None) or self.location
        cause = getattr(error, "strerror", None) or error
        full = getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if full or getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
            return StoreError(
                f"{where}: {cause}. Free some space, then resume: nothing stored so far is lost."
            )
        return StoreError(
            f"{where}: {cause}. Check its permissions and free space, or use another --state-dir."
        )
