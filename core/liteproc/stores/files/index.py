"""The index: where things are in the journals, and each run at a glance.

It is only a cache. It holds nothing that was not synced, and takes in each line once, in the same transaction
that moves its segment's `indexed` past it. So it may lose its last transactions, or be deleted.
"""

import math
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import batched
from typing import Any

from msgspec import json
from msgspec.structs import replace

from liteproc.stores.contract import Head
from liteproc.stores.files.changes import Changes, Entry, Place, blank, extend
from liteproc.stores.files.damage import Damage
from liteproc.stores.files.disk import Disk
from liteproc.stores.files.lines import encode
from liteproc.stores.files.segments import Segment

NAME = ".index-1.sqlite"  # Other tables need another name.
PLACES_PER_ROW = 64
CLOSELY_STUDIED = 100  # Further damaged lines are taken to be of the runs that they name.
SHORT_LOG_BYTES = 1 << 18

_SETTINGS = "PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA cache_size = -16000"
_SCHEMA = """
CREATE TABLE segments (number INTEGER PRIMARY KEY AUTOINCREMENT, name UNIQUE, inode, done, fingerprint);
CREATE TABLE runs (
    id TEXT UNIQUE, process, started, status, final, pruned, entry, key, batch, due, metric);
CREATE INDEX by_start ON runs (started) WHERE pruned = 0;
CREATE INDEX by_process ON runs (process, started) WHERE pruned = 0;
CREATE INDEX by_status ON runs (status, started) WHERE pruned = 0 AND status != 'completed';
CREATE INDEX by_key ON runs (key) WHERE key IS NOT NULL;
CREATE INDEX by_batch ON runs (batch, started) WHERE batch IS NOT NULL;
CREATE INDEX by_due ON runs (due) WHERE due IS NOT NULL;
CREATE INDEX by_metric ON runs (metric, coalesce(key, ''), id) WHERE metric IS NOT NULL;
CREATE TABLE places (run, last, places);
CREATE INDEX places_by_run ON places (run, last);
CREATE TABLE tags (name, value, run TEXT, PRIMARY KEY (name, value, run)) WITHOUT ROWID;
CREATE TABLE logs (run, last_ns, segment, start, stop, PRIMARY KEY (run, last_ns)) WITHOUT ROWID;
CREATE TABLE mail (id TEXT, receiver TEXT, stamp, sender, content, PRIMARY KEY (id, receiver)) WITHOUT ROWID;
CREATE INDEX pending ON mail (receiver) WHERE content IS NOT NULL;
CREATE TABLE publications (cursor INTEGER PRIMARY KEY, at, topic, run, segment, start, length);
CREATE INDEX by_topic ON publications (topic);
CREATE TABLE horizons (topic PRIMARY KEY, cursor) WITHOUT ROWID;
CREATE TABLE stamps (one INTEGER PRIMARY KEY, last);
CREATE TABLE damage (message, text, blamed);
CREATE TABLE snapshots (run PRIMARY KEY, content);
PRAGMA user_version = 1;
"""
_DERIVED = "runs", "places", "tags", "logs", "mail", "publications", "horizons", "stamps", "damage"

decode_entry = json.Decoder(Entry).decode
_decode_places = json.Decoder(list[Place]).decode


class Index:
    def __init__(self, disk: Disk, root: str) -> None:
        """Only one store at a time may be opening it."""
        self._disk = disk
        self._path = f"{root}/{NAME}"
        self._database = disk.connect(self._path)
        self.execute = self._database.execute
        try:
            self._database.executescript(_SETTINGS)
            if not self.value("PRAGMA user_version"):
                self._database.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {_SCHEMA} COMMIT")
        except BaseException:
            self._database.close()
            raise

    def close(self) -> None:
        # A checkpoint costs several syncs, and a short log costs the next command less.
        _, size = self._disk.stat(f"{self._path}-wal") or (0, 0)
        self._database.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, size < SHORT_LOG_BYTES)
        self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            self.execute("BEGIN IMMEDIATE")
            yield
            self.execute("COMMIT")
        finally:
            if self._database.in_transaction:
                self.execute("ROLLBACK")

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def among(self, sql: str, keys: Collection[str]) -> list[Any]:
        """The rows of a query whose `{}` stands for a list of keys."""
        return [
            row
            for some in batched(keys, 512, strict=False)
            for row in self.rows(sql.format(marks(some)), *some)
        ]

    def segments(self) -> dict[str, Segment]:
        return {row[1]: Segment(*row) for row in self.rows("SELECT * FROM segments")}

    def segment(self, name: str) -> Segment | None:
        rows = self.rows("SELECT * FROM segments WHERE name = ?", name)
        return Segment(*rows[0]) if rows else None

    def segment_name(self, number: int) -> str:
        name: str = self.value("SELECT name FROM segments WHERE number = ?", number)
        return name

    def add_segment(self, name: str) -> Segment:
        return Segment(*self.rows("INSERT INTO segments VALUES (NULL, ?, 0, 0, 0) RETURNING *", name)[0])

    def advance(self, number: int, inode: int, indexed: int, fingerprint: int) -> None:
        sql = "UPDATE segments SET inode = ?, done = ?, fingerprint = ? WHERE number = ?"
        self.rows(sql, inode, indexed, fingerprint, number)

    def clear(self, names: Collection[str]) -> None:
        """Forget all but snapshots, and the numbers of these segments, which their tenants go on using."""
        for table in _DERIVED:
            self.execute(f"DELETE FROM {table}")
        self.among("DELETE FROM segments WHERE name IN ({})", self.segments().keys() - set(names))
        self.execute("UPDATE segments SET done = 0")

    def shrink(self) -> None:
        self._database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def entries(self, ids: Collection[str]) -> dict[str, Entry]:
        rows = self.among("SELECT id, entry FROM runs WHERE id IN ({})", ids)
        return {run: decode_entry(entry) for run, entry in rows}

    def heads(self, ids: Collection[str]) -> dict[str, Head]:
        """A run of which only a damaged line is left has a head too, so that it is never taken for new."""
        heads = {run: self.head(entry) for run, entry in self.entries(ids).items()}
        if len(heads) < len(ids):
            for row in self.rows("SELECT message, text FROM damage"):
                damage = Damage(*row)
                for run in ids:
                    if run not in heads and damage.may_be_of(run):
                        heads[run] = replace(blank(run).head, damage=damage.message)
        return heads

    def places(self, run: str, after: int) -> list[Place]:
        # One statement, since another store may move places from the entry to the table at any time.
        rows = self.rows(
            "SELECT entry, 1 FROM runs WHERE id = ?1 "
            "UNION ALL SELECT places, 0 FROM places WHERE run = ?1 AND last > ?2",
            run,
            after,
        )
        lists = (decode_entry(text).places if is_entry else _decode_places(text) for text, is_entry in rows)
        return sorted(place for places in lists for place in places if place[0] > after)

    def apply(self, changes: Changes, own: bool = False) -> None:
        """A store's `own` changes are in order, so runs that start in them need not be looked up."""
        trails, many = changes.trails, self._database.executemany
        known = self.entries([run for run, trail in trails.items() if not (own and trail.start)])
        old_tags = {(*tag, run) for run, entry in known.items() for tag in entry.tags}
        entries = {run: extend(known.get(run), trail) for run, trail in trails.items()}
        tags = {(*tag, run) for run, entry in entries.items() for tag in entry.tags}
        many("DELETE FROM tags WHERE name = ? AND value = ? AND run = ?", old_tags - tags)
        many("INSERT OR IGNORE INTO tags VALUES (?, ?, ?)", tags - old_tags)
        self._put(entries.values())
        self._change_heads(changes.tombstones)
        if changes.letters:
            many(
                "INSERT INTO mail VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                "sender = coalesce(sender, excluded.sender), "
                "content = CASE WHEN excluded.content IS NOT NULL THEN content END",
                [
                    (*pair, it.stamp, it.sender, it.mail and encode(it.mail))
                    for pair, it in changes.letters.items()
                ],
            )
        logs = [(run, at, segment, *span) for (run, segment), (at, *span) in changes.logs.items()]
        many("INSERT OR REPLACE INTO logs VALUES (?, ?, ?, ?, ?)", logs)
        many("INSERT OR REPLACE INTO publications VALUES (?, ?, ?, ?, ?, ?, ?)", changes.publications)
        many(
            "INSERT INTO horizons VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET cursor = max(cursor, excluded.cursor)",
            changes.horizons,
        )
        if stamp := max([changes.last_stamp, *(cursor for _, cursor in changes.horizons)]):
            sql = "INSERT INTO stamps VALUES (1, ?) ON CONFLICT DO UPDATE SET last = max(last, excluded.last)"
            self.rows(sql, stamp)

    def blame(self) -> None:
        """Mark the runs that new damage belongs to. That takes all runs, so it comes last."""
        if not self.value("SELECT 1 FROM damage WHERE NOT blamed LIMIT 1"):
            return
        runs = [run for (run,) in self.rows("SELECT id FROM runs")]
        messages: dict[str, str] = {}
        for ordinal, *row in self.execute("SELECT rowid, message, text FROM damage WHERE NOT blamed"):
            damage, suspects = Damage(*row), []
            if ordinal <= CLOSELY_STUDIED:
                damage, suspects = damage.mended(), runs
                self.rows("UPDATE damage SET text = ? WHERE rowid = ?", damage.text, ordinal)
            for run in damage.culprits(suspects):
                messages.setdefault(run, damage.message)
        entries = {run: blank(run) for run in messages} | self.entries(messages)
        heads = (entry.head for entry in entries.values() if not entry.head.pruned)
        self._change_heads({head.id: replace(head, damage=messages[head.id]) for head in heads})
        self.rows("DELETE FROM damage WHERE rowid > ?", CLOSELY_STUDIED)
        self.execute("UPDATE damage SET blamed = 1")

    def _change_heads(self, heads: dict[str, Head]) -> None:
        known = self.entries(heads)
        self._put([replace(known.get(run) or blank(run), head=head) for run, head in heads.items()])

    def _put(self, entries: Collection[Entry]) -> None:
        rows = []
        for entry in entries:
            head = entry.head
            if len(entry.places) > PLACES_PER_ROW:
                for some in batched(entry.places, PLACES_PER_ROW, strict=False):
                    self.rows("INSERT INTO places VALUES (?, ?, ?)", head.id, max(some)[0], encode(some))
                entry.places = []
            # Pruning has more to do (2) while records are left, or a head that is not to be kept.
            pruned = 0 if not head.pruned else 2 if entry.count or not keeps_head(head) else 1
            rows.append((
                head.id, head.process, head.started, head.status, int(head.final), pruned, encode(entry),
                head.key, head.batch, head.due and number(head.due), head.metric and number(head.metric),
            ))  # fmt: skip
        if rows:
            self._database.executemany(f"INSERT OR REPLACE INTO runs VALUES ({marks(rows[0])})", rows)

    def gaps(self) -> list[str]:
        heads = (self.head(decode_entry(entry)) for (entry,) in self.execute("SELECT entry FROM runs"))
        return [head.damage for head in heads if head.damage]

    def head(self, entry: Entry) -> Head:
        """With any damage that shows only as a gap among its records."""
        head = entry.head
        if entry.count == head.seq or head.pruned or head.damage:
            return head
        places = self.places(head.id, 0)
        seq, (_, segment, offset, _) = next(each for each in enumerate(places, 1) if each[0] != each[1][0])
        path = f"{self._path.removesuffix(NAME)}{self.segment_name(segment)}"
        return replace(head, damage=f"{path}: offset {offset}: record {seq} should come next, and does not")


def keeps_head(head: Head) -> bool:
    """Whether a pruned run has to be remembered, so that it does not run again."""
    return head.key is not None or head.batch is not None


def number(value: int | float) -> int | float:
    """The nearest that SQLite can hold."""
    if -(2**63) <= value < 2**63:
        return value
    return float(value) if abs(value) < 1e308 else math.inf if value > 0 else -math.inf


def marks(values: Collection[object]) -> str:
    return ",".join("?" * len(values))
