"""Reading back what the index points to. Every line is checked again."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from liteproc.errors import InputError, JournalDamaged
from liteproc.stores.contract import LogEntry, Published, Record
from liteproc.stores.files.damage import ADVICE, Damage, describe
from liteproc.stores.files.journals import Journals
from liteproc.stores.files.lines import check_format, read_lines, read_record

PAGE = 256


def records(journals: Journals, run: str, after: int) -> list[Record]:
    head = journals.index.heads([run]).get(run)
    if head is None or head.pruned:
        return []
    if head.damage:
        raise JournalDamaged(f"{head.damage}. {ADVICE}")
    return list(_records_at(journals, [place[1:] for place in journals.index.places(run, after)]))


def log_page(journals: Journals, run: str, after_ns: int) -> list[LogEntry]:
    """The next entries, from one stretch of one segment."""
    index = journals.index
    rows = index.rows(
        "SELECT segment, start, stop FROM logs WHERE run = ?1 AND last_ns > ?2 "
        "AND NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1 AND pruned) ORDER BY last_ns LIMIT 1",
        run,
        after_ns,
    )
    entries = []
    for segment, start, stop in rows:
        path = f"{journals.root}/{index.segment_name(segment)}"
        with journals.disk.opened(path) as file:
            for line in read_lines(journals.disk, file, start, stop, stop):
                if not line.note and Damage("", line.text).named == run:
                    raise JournalDamaged(f"{describe(path, line.offset)}. {ADVICE}")
                if line.note and (entry := line.note.log) and entry.run == run and entry.at_ns > after_ns:
                    entries.append(entry)
    return entries


def last_cursor(journals: Journals) -> int:
    """A cursor up to which the index has every publication that there will ever be."""
    with journals.locks.mutex():
        journals.follow()
        cursor: int = journals.index.value("SELECT max(cursor) FROM publications") or 0
    return cursor


def refuse_pruned(journals: Journals, topic: str | None, after: int) -> None:
    test, values = _topic_test(topic)
    if horizon := journals.index.value(
        f"SELECT max(cursor) FROM horizons WHERE cursor > ? AND {test}", after, *values
    ):
        raise InputError(
            f"Events after cursor {after} were pruned. "
            f"Go on after {horizon}, or leave the cursor out to read all that are left."
        )


def published_page(
    journals: Journals, topic: str | None, cursors: tuple[int, int], between: tuple[int, int]
) -> list[Published]:
    test, values = _topic_test(topic)
    rows = journals.index.rows(
        "SELECT cursor, segment, start, length FROM publications "
        f"WHERE cursor > ? AND cursor <= ? AND at BETWEEN ? AND ? AND {test} "
        f"AND NOT EXISTS (SELECT 1 FROM runs WHERE id = +run AND pruned) ORDER BY cursor LIMIT {PAGE}",
        *cursors,
        *between,
        *values,
    )
    return [
        Published(each.cursor, record.event.at, each.topic, record.run, each.data)
        for row, record in zip(rows, _records_at(journals, [row[1:] for row in rows]), strict=True)
        for each in record.published
        if each.cursor == row[0]
    ]


def open_segment(journals: Journals, name: str) -> tuple[int, int]:
    """A descriptor and how much of it is indexed. The two stay true even if the segment is then rewritten."""
    segment = journals.index.segment(name)
    return journals.disk.open(f"{journals.root}/{name}"), segment.indexed if segment else 0


def _topic_test(topic: str | None) -> tuple[str, list[str]]:
    return ("substr(topic, 1, 1) != '$'", []) if topic is None else ("topic = ?", [topic])


def _records_at(journals: Journals, places: Sequence[tuple[int, int, int]]) -> Iterator[Record]:
    disk = journals.disk
    for segment, some in groupby(places, lambda place: place[0]):
        path = f"{journals.root}/{journals.index.segment_name(segment)}"
        with disk.opened(path) as file:
            check_format(disk, file, path)
            for _, offset, length in some:
                if not (record := read_record(disk.read(file, length, offset))):
                    raise JournalDamaged(f"{describe(path, offset)}. {ADVICE}")
                yield record
