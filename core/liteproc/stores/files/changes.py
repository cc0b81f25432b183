"""What some lines mean for the index, gathered so that a run costs one row however many records it has.

A run's lines may lie in several segments, which are read in no particular order. The outcome is the same.
"""

from msgspec import Struct
from msgspec.structs import replace

from liteproc.events import Mail, Recovered, Resumed, Started, Tag, adoption
from liteproc.stores.contract import Head, Record
from liteproc.stores.files.lines import Note

type Place = tuple[int, int, int, int]
"""Where a record is: its seq, segment, offset and length."""

_NAMING = frozenset((Started, Resumed, Recovered))  # The events that may name a definition.


class Entry(Struct, array_like=True, gc=False):
    """All that the index knows of a run."""

    head: Head
    places: list[Place]  # The latest. Earlier ones have a table of their own.
    count: int = 0  # Of its records. Unless that equals its seq, some are missing.
    defined: int = 0  # The seq that named its definition.
    tags: tuple[Tag, ...] = ()


class Trail(Struct, gc=False):
    """A run's new records."""

    last: Record
    places: list[Place]
    start: Started | None = None
    redefined: tuple[int, Resumed] | None = None

    def note_definition(self, record: Record) -> None:
        if type(record.event) is Started:
            self.start = replace(record.event, input={})  # The index has no use for it.
        elif (resumed := adoption(record.event)) and record.seq > (self.redefined or (0,))[0]:
            self.redefined = record.seq, resumed


class Letter(Struct, gc=False):
    mail: Mail | None  # None once it is consumed.
    stamp: int = 0
    sender: str | None = None


class Changes:
    def __init__(self) -> None:
        self.bytes = 0
        self.trails: dict[str, Trail] = {}
        self.tombstones: dict[str, Head] = {}
        self.letters: dict[tuple[str, str], Letter] = {}  # By id and receiver.
        self.unread: dict[str, dict[str, Letter]] = {}  # Those that are not consumed, by receiver and id.
        self.publications: list[tuple[int, int, str, str, int, int, int]] = []
        self.horizons: list[tuple[str, int]] = []
        self.logs: dict[tuple[str, int], tuple[int, int, int]] = {}  # Run and segment to time, start and end.
        self.last_stamp = 0

    def add_record(self, record: Record, segment: int, offset: int, length: int, stamp: int) -> None:
        self.bytes += length
        trail = self.trails.get(record.run)
        if trail is None:
            trail = self.trails[record.run] = Trail(record, [])
        elif record.seq > trail.last.seq:
            trail.last = record
        trail.places.append((record.seq, segment, offset, length))
        if type(record.event) in _NAMING:
            trail.note_definition(record)
        if record.consumed is not None:
            self._consume(record.consumed, record.run)
        if stamp:
            self.last_stamp = max(self.last_stamp, stamp + len(record.sent) + len(record.published))
            for number, mail in enumerate(record.sent):
                self._send(mail, stamp + number, record.run)
            for each in record.published:
                self.publications.append(
                    (each.cursor, record.event.at, each.topic, record.run, segment, offset, length)
                )

    def add_note(self, note: Note, segment: int, offset: int, length: int, stamp: int) -> None:
        self.bytes += length
        if note.log:
            _, start, _ = self.logs.get((note.run, segment), (0, offset, 0))
            self.logs[note.run, segment] = note.log.at_ns, start, offset + length
        if note.posted:
            self.last_stamp = max(self.last_stamp, stamp)
            self._send(note.posted, stamp, None)
        if note.pruned:
            self.tombstones[note.run] = note.pruned
        for receipt in note.receipts:
            self._consume(receipt, note.run)
        self.horizons += note.horizons.items()

    def _send(self, mail: Mail, stamp: int, sender: str | None) -> None:
        letter = self.letters.setdefault((mail.id, mail.to), Letter(mail, stamp))
        letter.sender = letter.sender or sender
        if letter.mail:
            self.unread.setdefault(mail.to, {})[mail.id] = letter

    def _consume(self, mail_id: str, to: str) -> None:
        self.letters.setdefault((mail_id, to), Letter(None)).mail = None
        if unread := self.unread.get(to):
            unread.pop(mail_id, None)
            if not unread:
                del self.unread[to]


def blank(run: str, process: str = "") -> Entry:
    """The entry of a run whose start has not been seen."""
    return Entry(Head(run, process, "", None, "", "", None, None, 0, 0, "failed"), [])


def extend(entry: Entry | None, trail: Trail) -> Entry:
    """Take a run's new records into its entry."""
    last, start = trail.last, trail.start
    if entry is None and start and not trail.redefined:  # The common case, which a batch spends its time on.
        head = Head(
            last.run, start.process, start.version, start.key, start.definition, start.digest, start.batch,
            start.caller.run if start.caller else None, start.at, last.seq, last.status, last.task, last.due,
            last.final, last.finished, last.error, last.metric,
        )  # fmt: skip
        return Entry(head, trail.places, len(trail.places), 1, last.tags)
    entry = entry or blank(last.run)
    entry.places += trail.places
    entry.count += len(trail.places)
    if entry.head.pruned:
        return entry
    fields: dict[str, object] = {}
    if start:
        fields |= {name: getattr(start, name) for name in ("process", "key", "digest", "batch")}
        fields |= {"started": start.at, "parent": start.caller.run if start.caller else None}
    namings: list[tuple[int, Started | Resumed] | None] = [(1, start) if start else None, trail.redefined]
    for seq, event in filter(None, namings):
        if seq > entry.defined:
            entry.defined = seq
            fields["definition"] = event.definition
        if event.version is not None and (seq == entry.defined or entry.head.version == ""):
            fields["version"] = event.version
    if last.seq > entry.head.seq:
        entry.tags = last.tags
        fields |= {name: getattr(last, name) for name in _LATEST}
    entry.head = replace(entry.head, **fields)
    return entry


_LATEST = "seq", "status", "task", "due", "final", "finished", "error", "metric"
