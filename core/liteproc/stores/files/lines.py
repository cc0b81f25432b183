"""The journal's format: lines of JSON, each a record or a note, each with a checksum of all that follows it.

A line also says how much of its file was synced when it was written. It thereby vouches for those bytes: if
they turn out bad, that is damage. Bad bytes that nothing vouches for are a torn tail.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from zlib import crc32

from msgspec import DecodeError, Struct, field, json

from liteproc.errors import StoreError
from liteproc.events import Mail, Stored
from liteproc.stores.contract import Head, LogEntry, Record
from liteproc.stores.files.disk import Disk

FORMAT = 1
CHECKED_FROM = len(b'{"crc":"12345678",')
BLOCK_BYTES = 1 << 18

_OPENING = rb'\{"crc":".{8}","run":'


class Note(Stored, frozen=True):
    """Whatever is not a record. A record can be read as a note too, and then has a `seq`."""

    run: str  # Empty if it is about no run.
    format: int = 0
    log: LogEntry | None = None
    posted: Mail | None = None
    pruned: Head | None = None
    receipts: tuple[str, ...] = ()  # Mail to the run that counts as consumed.
    horizons: dict[str, int] = field(default_factory=dict)  # By topic, the last cursor that was pruned.
    seq: int = 0
    stamp: int = 0  # Of the line's first piece of mail. Stamps put mail in order.
    synced: int = 0


class Line(Struct, frozen=True, gc=False):
    offset: int
    text: bytes
    note: Note | None  # None if the text is bad.

    @property
    def is_seal(self) -> bool:
        return self.note is not None and not self.note.run and self.text == seal(self.note.synced)


encode = json.Encoder().encode


def frame(content: bytes, synced: int) -> bytes:
    """Make a line of a JSON object."""
    checked = b'%b,"synced":%d}\n' % (content[1:-1], synced)
    return b'{"crc":"%08x",%b' % (crc32(checked), checked)


def seal(size: int) -> bytes:
    """The line that a writer leaves to vouch for its last. Any line that takes its place is longer."""
    return frame(b'{"run":""}', size)


HEADER = frame(b'{"run":"","format":%d}' % FORMAT, 0)


def read_record(text: bytes) -> Record | None:
    try:
        return json.decode(text, type=Record) if is_sound(text) else None
    except DecodeError:
        return None


def is_sound(text: bytes) -> bool:
    return text[:CHECKED_FROM] == b'{"crc":"%08x",' % crc32(text[CHECKED_FROM:])


def check_format(disk: Disk, file: int, path: str) -> None:
    """A later format may have other checksums, so this one's are not consulted."""
    found = re.search(rb'"format": ?(\d+)', disk.read(file, 128, 0).partition(b"\n")[0])
    if found and int(found[1]) > FORMAT:
        raise StoreError(
            f"{path}: written in state format {int(found[1])}, and this liteproc reads format {FORMAT}. "
            "Upgrade liteproc."
        )


def read_lines(disk: Disk, file: int, start: int, end: int, durable: int = 0) -> Iterator[Line]:
    """Sound lines and damaged ones, but no torn tail. The first `durable` bytes are known to be synced."""
    if end > len(HEADER):
        durable = max(durable, len(HEADER))  # Nothing follows a header until that is synced.
    while True:
        for line in _parse(disk, file, start, end):
            if not line.note and line.offset >= durable:
                break
            yield line
        else:
            return
        start = line.offset
        vouched = map(_vouched, _parse(disk, file, start, end))
        if not (durable := next((size for size in vouched if size > start), 0)):
            return
        # A live writer may have been halfway through the bad line. Now it is past, so we look again.


def _vouched(line: Line) -> int:
    """Even a bad line's word counts, or a file that is damaged throughout would pass for one torn tail."""
    if line.note:
        return line.note.synced
    found = re.search(rb'"synced": ?(\d{1,15})\}\s*\Z', line.text[-64:])
    return int(found[1]) if found and int(found[1]) <= line.offset else 0


def _parse(disk: Disk, file: int, offset: int, end: int) -> Iterator[Line]:
    bad: list[bytes] = []
    for text in _split(disk, file, offset, end):
        note = _note(text)
        if bad and (note or re.match(_OPENING, text)):
            yield from _salvage(b"".join(bad), offset)
            bad.clear()
        if note:
            yield Line(offset, text, note)
        else:
            bad.append(text)
        offset += len(text)
    if bad:
        yield from _salvage(b"".join(bad), offset)


def _salvage(text: bytes, end: int) -> Iterator[Line]:
    """Damage may add a line break or remove one, so here lines are told by how they open."""
    starts = [0, *(found.start() for found in re.finditer(_OPENING, text) if found.start())]
    for start, stop in pairwise([*starts, len(text)]):
        yield Line(end - len(text) + start, text[start:stop], _note(text[start:stop]))


def _note(text: bytes) -> Note | None:
    try:
        return json.decode(text, type=Note) if is_sound(text) else None
    except DecodeError:
        return None


def _split(disk: Disk, file: int, offset: int, end: int) -> Iterator[bytes]:
    begun: list[bytes] = []
    while offset < end and (block := disk.read(file, min(BLOCK_BYTES, end - offset), offset)):
        offset += len(block)
        *whole, rest = block.split(b"\n")
        for text in whole:
            yield b"".join((*begun, text, b"\n"))
            begun.clear()
        begun.append(rest)
    if rest := b"".join(begun):
        yield rest
