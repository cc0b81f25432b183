"""A process's journal is a folder of segments. Each has at most one writer at a time, its tenant."""

import re
from contextlib import suppress
from zlib import crc32

from msgspec import Struct

from liteproc.identity import blake2b
from liteproc.stores.files.disk import Disk
from liteproc.stores.files.lines import seal

FULL_BYTES = 64 << 20
PADDED_AFTER_SYNCS = 32
PADDING_BYTES = 64 << 10


class Segment(Struct, frozen=True):
    """A segment as the index knows it."""

    number: int
    name: str  # Its path from the state directory.
    inode: int
    indexed: int  # So many bytes are synced, and are in the index.
    fingerprint: int  # Of the last of those bytes.

    def ends_at(self, size: int) -> bool:
        """Whether a file of that size has nothing more to index."""
        return size == self.indexed or size == self.indexed + len(seal(self.indexed))


def fingerprint(disk: Disk, file: int, end: int) -> int:
    start = max(0, end - 256)
    return crc32(disk.read(file, end - start, start))


def file_name(key: str) -> str:
    """A name that is never a path or hidden, and is the key's alone even where case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,79}", key):
        return key
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", key[:80])
    return f"{readable}+{blake2b(key.encode(), digest_size=8).hexdigest()}"


def segment_names(disk: Disk, root: str, folder: str | None = None) -> list[str]:
    """Those in one folder, or in all."""
    found = []
    for each in [folder] if folder else disk.names(root):
        if not each.startswith("."):
            with suppress(NotADirectoryError):
                found += [f"{each}/{name}" for name in disk.names(f"{root}/{each}") if _is_segment(name)]
    return found


def new_segment_name(disk: Disk, folder: str) -> str:
    return f"{folder}/journal-{disk.fresh_name()}.jsonl"


def _is_segment(name: str) -> bool:
    return name.startswith("journal-") and name.endswith(".jsonl")


class Writer:
    """A tenant's end of a segment. Whatever fails, the lines that it has appended stay sound."""

    __slots__ = ("disk", "end", "file", "indexed", "name", "number", "padded", "synced", "syncs")

    def __init__(self, disk: Disk, file: int, segment: Segment) -> None:
        self.disk = disk
        self.file = file
        self.name = segment.name
        self.number = segment.number
        self.indexed = self.synced = self.end = segment.indexed
        self.padded = self.syncs = 0

    def append(self, lines: bytes) -> None:
        offset = self.end
        try:
            self.disk.write(self.file, lines, offset)
            self.end = offset + len(lines)
        except BaseException:
            self.end, self.padded = offset, 0
            self.disk.truncate(self.file, offset)
            raise

    def sync(self) -> None:
        self.syncs += 1
        if self.end > self.padded and self.syncs > PADDED_AFTER_SYNCS:
            self._pad()
        try:
            self.disk.sync(self.file)
        except OSError:
            # Linux now takes those pages for clean, and the next sync would succeed without writing them.
            unsynced = self.disk.read(self.file, self.end - self.synced, self.synced)
            self.disk.write(self.file, unsynced, self.synced)
            raise
        self.synced = self.end

    def seal(self) -> None:
        with suppress(OSError):  # Half a seal is a torn tail, and costs nothing.
            if self.padded:
                self.disk.truncate(self.file, self.end)
            self.disk.write(self.file, seal(self.synced), self.end)

    def _pad(self) -> None:
        """A sync is much cheaper if the file has not grown. Spaces, unlike zeros, leave it valid JSON."""
        if self.end - self.synced < PADDING_BYTES // 8:
            self.padded = self.end + PADDING_BYTES
            with suppress(OSError):
                self.disk.write(self.file, b" " * PADDING_BYTES, self.end)
