"""A migration copies another store's state into PostgreSQL. It overwrites and deletes nothing on either side.

Each run is copied in one transaction, so a migration that is cut short leaves no run with half its history.
Pending mail comes last, when the target knows all that was consumed.
"""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched, repeat

from msgspec import Struct
from msgspec.structs import replace

from liteproc.errors import InputError, JournalDamaged
from liteproc.events import Event, Started, adoption
from liteproc.stores.contract import Head, Query, Record, Store
from liteproc.stores.postgres import rows
from liteproc.stores.postgres.link import Connection, execute
from liteproc.stores.postgres.owner import APPEND, LOG, REFUSED
from liteproc.stores.postgres.store import PAGE, PostgresStore

MARK = "INSERT INTO migrated SELECT unnest($1::text[]) ON CONFLICT DO NOTHING RETURNING mark"
SETTLE = """INSERT INTO mail (receiver, id, whole_id)
    SELECT receiver, id, whole_id FROM jsonb_populate_recordset(NULL::mail, $1) ON CONFLICT DO NOTHING"""
PRUNED_HEAD = "INSERT INTO runs SELECT * FROM jsonb_populate_record(NULL::runs, $1) ON CONFLICT DO NOTHING"


class Migrated(Struct):
    """What was new to the target."""

    runs: int = 0
    records: int = 0
    logs: int = 0
    mail: int = 0
    definitions: int = 0
    unchanged: int = 0  # Runs of which the target had everything already.
    passed_over: dict[str, str] = {}  # Why, by run id.


class PassedOver(Exception):
    """One run cannot be copied now."""


def migrate(source: Store, target: PostgresStore) -> Migrated:
    migration = Migration(source, target)
    query = Query(with_pruned=True, limit=PAGE)
    while page := source.find(query):
        migration.copy_runs(page)
        query = replace(query, after=page[-1])
    migration.copy_mail()
    migration.copy_pruned_cursor()
    return migration.done


class Migration:
    def __init__(self, source: Store, target: PostgresStore) -> None:
        self.done = Migrated()
        self._source = source
        self._target = target
        self._definitions: set[str] = set()

    def copy_runs(self, page: list[Head]) -> None:
        passed_over = self.done.passed_over
        passed_over |= {head.id: f"it is damaged: {head.damage}" for head in page if head.damage}
        ids = [head.id for head in page if not head.damage]
        with _owning(self._source, ids) as here, _owning(self._target, list(here)) as there:
            for run in ids:
                try:
                    if run not in there:
                        raise PassedOver(
                            f"it has a live owner in the {'target' if run in here else 'source'}"
                        )
                    if head := here[run]:
                        self._copy_run(head, there[run])
                except JournalDamaged as error:
                    passed_over[run] = f"it is damaged: {error}"
                except PassedOver as reason:
                    passed_over[run] = str(reason)

    def copy_mail(self) -> None:
        for some in batched(self._source.pending(), PAGE, strict=False):
            receivers = {mail.to for mail in some}
            absent = self._source.heads(receivers).keys() - self._target.heads(receivers).keys()
            held_back = absent | self._source.owned(receivers) | (receivers & self.done.passed_over.keys())
            known = self._target.known_mail([(mail.id, mail.to) for mail in some])
            marks = {
                _mark("mail", mail.id, mail.to, mail.event.at): mail
                for mail in some
                if mail.to not in held_back and (mail.id, mail.to) not in known
            }
            for mail in marks.values():
                self._copy_definition(mail.creates or mail.event)
            with self._target.link.transaction() as connection:
                new = {mark for (mark,) in execute(connection, MARK, list(marks))}
                posted = rows.mail_rows(mail for mark, mail in marks.items() if mark in new)
                execute(connection, "SELECT post($1)", rows.write(posted))
            self.done.mail += len(posted)

    def copy_pruned_cursor(self) -> None:
        """Refuse the cursors that the source refuses, and never give out one that it has used."""

        def accepted(cursor: int) -> bool:
            try:
                next(iter(self._source.published(after=cursor)), None)
            except InputError:
                return False
            return True

        if not accepted(0):
            self._target.link.execute(
                """WITH raised AS (UPDATE cursors SET highest = greatest(highest, $1))
                INSERT INTO pruned_topics VALUES ('', $1)
                ON CONFLICT (topic) DO UPDATE SET cursor = greatest(pruned_topics.cursor, $1)""",
                bisect_left(range(2**63 - 1), True, key=accepted),
            )

    def _copy_run(self, head: Head, there: Head | None) -> None:
        if head.damage:
            raise JournalDamaged(head.damage)
        records = self._what_is_new(head, there)
        for record in records:
            self._copy_definition(record.event)
        with self._target.link.transaction() as connection:
            first_time = execute(connection, MARK, [_mark("run", head.id, head.started)])
            if there.pruned if there else not first_time:  # It has been pruned in the target.
                self.done.unchanged += 1
                return
            if head.pruned and not there:
                execute(connection, PRUNED_HEAD, rows.write(rows.run_row(head)))
            self._append(connection, there, records)
            self.done.logs += self._copy_logs(connection, head.id)
        self.done.records += len(records)
        if records or not there:
            self.done.runs += 1
        else:
            self.done.unchanged += 1

    def _what_is_new(self, head: Head, there: Head | None) -> list[Record]:
        records = self._source.records(head.id)
        if not there:
            return records
        pairs = zip(records, self._target.records(head.id), strict=False)
        if (
            (head.started, head.digest) != (there.started, there.digest)
            or any(_without_cursors(ours) != _without_cursors(theirs) for ours, theirs in pairs)
            or (head.seq > there.seq and (head.pruned or there.pruned))
        ):
            raise PassedOver("it has diverged: the source and the target have different histories of it")
        return records[there.seq :]

    def _append(self, connection: Connection, before: Head | None, records: list[Record]) -> None:
        sent = [mail for record in records for mail in record.sent]
        for record in records:
            after = rows.advance(before, record)
            change = rows.write(rows.change(before, after, replace(record, sent=())))
            if (
                execute(connection, APPEND, False, self._target.owner.id, change, rows.write(record))
                == REFUSED
            ):
                raise PassedOver("it has a live owner in the target")
            before = after
        if sent:
            pending = {(mail.id, mail.to) for mail in self._source.pending({mail.to for mail in sent})}
            settled = [rows.mail_key(mail.id, mail.to) for mail in sent if (mail.id, mail.to) not in pending]
            execute(connection, SETTLE, rows.write(settled))

    def _copy_logs(self, connection: Connection, run: str) -> int:
        label, count = rows.label(run), 0
        [(last_ns,)] = execute(connection, "SELECT coalesce(max(at_ns), 0) FROM logs WHERE run = $1", label)
        for entries in batched(self._source.logs(run, last_ns), PAGE, strict=False):
            connection.cursor().executemany(LOG, [(label, each.at_ns, rows.write(each)) for each in entries])
            count += len(entries)
        return count

    def _copy_definition(self, event: Event) -> None:
        naming = event if isinstance(event, Started) else adoption(event)
        digest = naming and (naming.definition or "").partition(":")[0]  # The rest picks a graph in it.
        if digest and digest not in self._definitions:
            if self._target.definition(digest) is None and (content := self._source.definition(digest)):
                self._target.keep_definition(digest, content)
                self.done.definitions += 1
            self._definitions.add(digest)


@contextmanager
def _owning(store: Store, ids: list[str]) -> Iterator[dict[str, Head | None]]:
    heads = store.claim(ids)
    try:
        yield heads
    finally:
        store.release(heads)


def _mark(*parts: str | int) -> str:
    return rows.label(rows.write(parts))


def _without_cursors(record: Record) -> Record:
    return rows.with_cursors(record, repeat(0))
