"""The store's contract, kept in PostgreSQL. Reads have a connection of their own, so they delay no lease."""

import os
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import batched
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from liteproc.errors import InputError, JournalDamaged, StoreError
from liteproc.events import Mail
from liteproc.inputs.times import duration_ms
from liteproc.stores.contract import Head, LogEntry, Published, Query, Record, Store
from liteproc.stores.postgres import rows
from liteproc.stores.postgres.link import FLUSH, VERSION, Address, Connection, Link, Rows, prepare_schema
from liteproc.stores.postgres.owner import Owner
from liteproc.stores.postgres.rows import by_label, label
from liteproc.stores.postgres.search import LAST_CHARACTER, Search

if TYPE_CHECKING:
    from concurrent.futures import Future

PAGE = 500
FLUSH_IF_BEHIND = f"{FLUSH} WHERE pg_current_wal_insert_lsn() > pg_current_wal_flush_lsn()"
GAPS = """SELECT id FROM runs
    WHERE NOT pruned AND seq <> (SELECT count(*) FROM records WHERE run = id AND records.seq <= runs.seq)"""


class PostgresStore(Store):
    """An owner that is silent for `lease_s` loses its runs. An outage is waited out for `patience_s`."""

    def __init__(self, url: str, lease_s: float | None = None, patience_s: float | None = None) -> None:
        lease_s = lease_s or _setting_s("LITEPROC_LEASE", "8s")
        patience_s = patience_s or _setting_s("LITEPROC_PATIENCE", "30s")
        self.address = Address(url)
        self.location = self.address.location
        self.lease_s = lease_s
        self.owner = Owner(self.address, lease_s, patience_s)
        self.link = Link(self.address, patience_s, self._check_version)
        self.link.probe()  # A database that has never answered is more likely misspelt than restarting.

    def hand_out(self, look_at: Callable[[str], Future[bool]], jobs: int, stop: threading.Event) -> None:
        """Until `stop` is set, call `look_at` with each run that needs it. False means: again, shortly."""
        from liteproc.stores.postgres.jobs import Dispatcher

        Dispatcher(self, look_at, jobs, stop).run()

    def keep_definition(self, digest: str, content: bytes) -> None:
        self.owner.flushing(
            """INSERT INTO definitions VALUES ($1, $2)
            ON CONFLICT (digest) DO UPDATE SET content = $2 WHERE definitions.content <> $2""",
            label(digest),
            content,
        )

    def definition(self, digest: str) -> bytes | None:
        found = self._read("SELECT content FROM definitions WHERE digest = $1", label(digest))
        return found[0][0] if found else None

    def claim(self, ids: Collection[str]) -> dict[str, Head | None]:
        return self.owner.claim(ids)

    def release(self, ids: Collection[str]) -> None:
        self.owner.release(ids)

    def owned(self, ids: Collection[str]) -> set[str]:
        wanted = by_label(ids)
        sql = "SELECT run FROM leases WHERE run = ANY($1) AND owner IN (SELECT id FROM live_owners)"
        return {wanted[run] for (run,) in self.link.execute(sql, list(wanted))}

    def commit(self, process: str, record: Record) -> None:
        self.owner.commit(record)

    def post(self, mail: Sequence[Mail]) -> None:
        for some in batched(mail, PAGE, strict=False):
            # Flushed even if it is all known, perhaps from a commit that is not durable yet.
            self.owner.flushing(f"{FLUSH}, post($1)", rows.write(rows.mail_rows(some)))

    def discard(self, mail: Mail) -> None:
        self.owner.flushing("SELECT consume($1)", rows.write(rows.mail_key(mail.id, mail.to)))

    def log(self, process: str, entry: LogEntry) -> None:
        self.owner.log(entry)

    def sync(self) -> None:
        self.owner.sync()

    def heads(self, ids: Collection[str]) -> dict[str, Head]:
        found = self._read("SELECT id, head, pruned FROM runs WHERE id = ANY($1)", list(by_label(ids)))
        return {head.id: head for head in (rows.read_head(*row) for row in found)}

    def find(self, query: Query) -> list[Head]:
        search = Search(query)
        sql = f"SELECT id, head, pruned FROM runs WHERE {search.where} ORDER BY {search.order}"
        found = self._read(f"{sql} LIMIT ${len(search.values) + 1}", *search.values, query.limit)
        return [rows.read_head(*row) for row in found]

    def count(self, query: Query) -> int:
        search = Search(query)
        return int(self._read(f"SELECT count(*) FROM runs WHERE {search.where}", *search.values)[0][0])

    def records(self, run: str, after: int = 0) -> list[Record]:
        # From the head's count rather than the rows that are there, so that a missing one shows.
        found = self._read(
            """SELECT id, n, body, cursors FROM runs CROSS JOIN generate_series($2::bigint + 1, runs.seq) n
            LEFT JOIN (SELECT * FROM records WHERE run = $1 AND seq > $2) kept ON kept.seq = n
            WHERE id = $1 AND NOT pruned ORDER BY n""",
            label(run),
            after,
        )
        return [rows.read_record(*row) for row in found]

    def scan(self, process: str) -> Iterator[Record]:
        sql = "SELECT run, seq, body, cursors FROM records WHERE (run, seq) > ($1, $2) AND run = ANY($3)"
        query = Query(process=process, limit=PAGE)
        while heads := self.find(query):
            for row in self._pages(sql, ("", 0), [label(head.id) for head in heads]):
                with suppress(JournalDamaged):
                    yield rows.read_record(*row)
            query = replace(query, after=heads[-1])

    def logs(self, run: str, after_ns: int = 0) -> Iterator[LogEntry]:
        sql = "SELECT at_ns, body FROM logs WHERE at_ns > $1 AND run = $2"
        for at_ns, body in self._pages(sql, (after_ns,), label(run)):
            yield rows.read(LogEntry, body, f"liteproc.logs, run {run}, at_ns {at_ns}")

    def pending(self, to: Collection[str] | None = None) -> list[Mail]:
        which, values = ("true", []) if to is None else ("receiver = ANY($1)", [list(by_label(to))])
        sql = f"SELECT id, body FROM mail WHERE body IS NOT NULL AND {which} ORDER BY position"
        return [rows.read(Mail, body, f"liteproc.mail, id {key}") for key, body in self._read(sql, *values)]

    def known_mail(self, mail: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
        wanted = {(label(mail_id), label(to)): (mail_id, to) for mail_id, to in mail}
        found = self._read(
            """SELECT id, receiver FROM mail
            WHERE (id, receiver) IN (SELECT * FROM unnest($1::text[], $2::text[]))""",
            [mail_id for mail_id, _ in wanted],
            [to for _, to in wanted],
        )
        return {wanted[row] for row in found}

    def count_mail(self, id_prefix: str) -> int:
        prefix = rows.escape(id_prefix)
        start = prefix[: rows.LABEL_LENGTH]
        sql = "SELECT count(*) FROM mail WHERE id BETWEEN $1 AND $2 AND starts_with(whole_id, $3)"
        return int(self._read(sql, start, start + LAST_CHARACTER, prefix)[0][0])

    def published(
        self, topic: str | None = None, after: int | None = None, between: tuple[int, int] | None = None
    ) -> Iterator[Published]:
        which, name = ("NOT starts_with(topic, $2)", "$") if topic is None else ("topic = $2", label(topic))
        pruned = f"SELECT FROM pruned_topics WHERE cursor > $1 AND {which}"
        if after is not None and self._read(pruned, after, name):
            raise InputError(f"Some of what was published after cursor {after} has been pruned.")
        when = "AND at BETWEEN $3 AND $4" if between else ""
        sql = f"SELECT cursor, body FROM publications WHERE cursor > $1 AND {which} {when}"
        for cursor, body in self._pages(sql, (after or 0,), name, *between or ()):
            yield replace(
                rows.read(Published, body, f"liteproc.publications, cursor {cursor}"), cursor=cursor
            )

    def snapshot(self, run: str) -> bytes | None:
        found = self._read("SELECT content FROM snapshots WHERE run = $1", label(run))
        return found[0][0] if found else None

    def keep_snapshot(self, run: str, content: bytes) -> None:
        # Only under the lease, or it could describe a step that the next owner took differently.
        self.owner.link.execute(
            """INSERT INTO snapshots SELECT run, $2 FROM leases, set_config('synchronous_commit', 'off', true)
            WHERE run = $1 AND owner = $3 ON CONFLICT (run) DO UPDATE SET content = $2""",
            label(run),
            content,
            self.owner.id,
        )

    def prune(self, ids: Collection[str], forget_keys: bool = False) -> list[str]:
        gone: list[str] = []
        for some in batched(ids, PAGE, strict=False):
            mine = by_label(self.claim(some))
            try:
                found = self.owner.flushing(
                    "SELECT prune($1, $2, $3)", self.owner.id, list(mine), forget_keys
                )
                gone += (mine[run] for (run,) in found)
            finally:
                self.release(mine.values())
        return gone

    def check(self) -> list[str]:
        damage = [f"liteproc.records, run {run}: a record is missing." for (run,) in self._read(GAPS)]
        tables: list[tuple[str, str, tuple[Any, ...], type[Any]]] = [
            ("runs", "id", ("",), Head),
            ("records", "run, seq", ("", 0), Record),
            ("logs", "run, at_ns", ("", 0), LogEntry),
            ("mail", "receiver, id", ("", ""), Mail),
            ("publications", "cursor", (0,), Published),
        ]
        for table, key, first, kind in tables:
            column, last = "head" if kind is Head else "body", ", ".join(["$1", "$2"][: len(first)])
            sql = f"SELECT {key}, {column} FROM {table} WHERE ({key}) > ({last}) AND {column} IS NOT NULL"
            for *place, body in self._pages(sql, first):
                try:
                    rows.read(kind, body, f"liteproc.{table}, {key} {', '.join(map(str, place))}")
                except JournalDamaged as error:
                    damage.append(str(error))
        return damage

    def close(self) -> None:
        self.link.close()
        self.owner.close()

    def _check_version(self, connection: Connection) -> None:
        if (version := prepare_schema(connection)) > VERSION:
            raise StoreError(
                f"{self.location}: its state has format {version}, and this liteproc reads {VERSION}. "
                "Upgrade liteproc."
            )

    def _read(self, sql: str, *values: Any) -> Rows:
        """Commits are visible before they are durable, so flush whatever we may have seen."""

        def work(connection: Connection) -> Rows:
            # Unprepared, since a plan that was made while a table was small would be kept as it grows.
            if found := connection.execute(sql, values, prepare=False).fetchall():
                connection.execute(FLUSH_IF_BEHIND)
            return found

        return self.link.do(work)

    def _pages(self, sql: str, key: tuple[Any, ...], *values: Any) -> Iterator[tuple[Any, ...]]:
        """Read in the order of the first columns, whose last values are the first parameters."""
        order = ", ".join(str(column + 1) for column in range(len(key)))
        while True:
            page = self._read(f"{sql} ORDER BY {order} LIMIT {PAGE}", *key, *values)
            yield from page
            if len(page) < PAGE:
                return
            key = page[-1][: len(key)]


def _setting_s(name: str, default: str) -> float:
    try:
        seconds = duration_ms(os.environ.get(name) or default) / 1000
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not 1 <= seconds <= 86_400:
        raise InputError(f"{name} must be from 1s to 1d. Its default is {default}")
    return seconds
