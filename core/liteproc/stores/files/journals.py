"""One store's view of a state directory: it appends to its own segments, and follows everybody else's.

The store is inside the gate from its first write until the next sync, and while it reads. Its own lines wait
in `changes` and reach the index in bulk. Those of others are found without asking every file each time: only
tenants write, and a new tenancy shows on the board. One thread at a time may use this.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from liteproc.stores.contract import Record
from liteproc.stores.files import indexing, segments
from liteproc.stores.files.changes import Changes
from liteproc.stores.files.disk import Disk
from liteproc.stores.files.index import NAME, Index
from liteproc.stores.files.lines import HEADER, Note, check_format, encode, frame
from liteproc.stores.files.locks import CLOSING, REWRITES, SEGMENTS, STAMP, TENANCIES, Locks
from liteproc.stores.files.segments import Writer, file_name, fingerprint, new_segment_name, segment_names

LOCK_FILE = ".lock"
MOST_WRITERS = 64  # macOS allows a process 256 descriptors.


class Journals:
    def __init__(self, disk: Disk, root: str) -> None:
        disk.make_directories(root)
        self.disk = disk
        self.root = root
        self.locks = Locks(disk, f"{root}/{LOCK_FILE}")
        self.changes = Changes()
        self.snapshots: dict[str, bytes] = {}  # They wait with the changes, so as never to be ahead.
        self.unsynced: list[Writer] = []
        self.syncs = 0
        self._index: Index | None = None
        self._writers: dict[str, Writer] = {}  # By process.
        self._followed: list[str] = []  # Segments that had other tenants when we last looked.
        self._rewrites = -1  # These two are the board as we last saw it.
        self._tenancies = -1
        self._last_stamp = 0
        self._inside = 0
        self._doubtful = False  # Whether `changes` may differ from what was written.

    @property
    def index(self) -> Index:
        if self._index is None:
            with self.locks.mutex():
                self._index = Index(self.disk, self.root)
        return self._index

    def enter(self) -> None:
        """Come inside the gate, where no segment is rewritten."""
        if not self._inside:
            self.locks.enter()
            try:
                board = self.locks.board()
                if board[CLOSING]:
                    self.locks.give_way()
                    board = self.locks.board()
                if board[REWRITES] != self._rewrites:
                    self._start_afresh(board[REWRITES])
            except BaseException:
                self.locks.leave()
                raise
        self._inside += 1

    def leave(self) -> None:
        self._inside -= 1
        if not self._inside:
            self.locks.leave()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep all other stores out."""
        self.sync(may_flush=False)
        with self.locks.alone():
            if (rewrites := self.locks.board()[REWRITES]) != self._rewrites:
                self._start_afresh(rewrites)
            self._inside += 1
            try:
                yield
            finally:
                self._inside -= 1
                if self.unsynced:  # They are inside the gate, which is about to open.
                    self._inside -= 1
                    self.unsynced.clear()
                    self._start_afresh(-1)

    def announce_rewrite(self) -> None:
        """Have every store let go of the files that it has open, before they are replaced."""
        self.locks.announce(REWRITES, self._rewrites + 1)
        self._start_afresh(self._rewrites + 1)

    def discard_index(self) -> None:
        with self.alone():
            self.announce_rewrite()
            self.disk.remove_database(f"{self.root}/{NAME}")

    def append(self, process: str, contents: Sequence[Record | Note]) -> None:
        """Write them all at once, or none."""
        writer = self._writers.get(process)
        if writer is None or writer.end == writer.synced:
            writer = self._begin_writing(process)
        for it in contents:
            if (it.sent or it.published) if isinstance(it, Record) else it.posted:
                # Under the mutex, so that no line can appear later with an earlier stamp.
                with self.locks.mutex():
                    return self._write(writer, contents, stamping=True)
        self._write(writer, contents, False)

    def keep_snapshot(self, run: str, content: bytes) -> None:
        self.snapshots[run] = content
        self.changes.bytes += len(content)

    def sync(self, may_flush: bool = True) -> None:
        if not self.unsynced:
            return
        for writer in self.unsynced:
            writer.sync()
        self.unsynced.clear()
        self.syncs += 1
        try:
            if may_flush and self.changes.bytes > indexing.BULK_BYTES:
                self.flush()
        finally:
            self.leave()

    def follow(self) -> None:
        """Bring all that other stores have committed into the index."""
        tenancies = self.locks.board()[TENANCIES]
        if tenancies != self._tenancies:
            self._survey()
            self._tenancies = tenancies
        elif self._followed:
            self._catch_up([name for name in self._followed if self._has_grown(name)])
        if self._doubtful:
            self.flush()

    def flush(self) -> None:
        """Bring all that this store has committed into the index."""
        if not (self.changes.bytes or self.snapshots or self._doubtful):
            return
        self.sync(may_flush=False)
        index, writers = self.index, list(self._writers.values())
        doubtful, self._doubtful = self._doubtful, True
        with index.transaction():
            known = [index.segment(writer.name) for writer in writers]
            if doubtful or any(
                not it or it.indexed != w.indexed for it, w in zip(known, writers, strict=True)
            ):
                # Another store has indexed some of our lines, and only the files can tell which.
                indexing.catch_up(self.disk, self.root, index, [writer.name for writer in writers])
            else:
                index.apply(self.changes, own=True)
                for it, writer in zip(filter(None, known), writers, strict=True):
                    index.advance(
                        it.number, it.inode, writer.end, fingerprint(self.disk, writer.file, writer.end)
                    )
            for snapshot in self.snapshots.items():
                index.rows("INSERT OR REPLACE INTO snapshots VALUES (?, ?)", *snapshot)
        for writer in writers:
            writer.indexed = writer.end
        self.changes, self.snapshots, self._doubtful = Changes(), {}, False

    def close(self) -> None:
        try:
            self.sync(may_flush=False)
            if self._writers or self.snapshots:
                self.enter()
                with suppress(sqlite3.Error):  # All is in the journals, where the next store will find it.
                    self._move_out()
        finally:
            self._start_afresh(-1)
            if self._inside:
                self.locks.leave()
            self.locks.close()

    def _write(self, writer: Writer, contents: Sequence[Record | Note], stamping: bool) -> None:
        lines, offset, stamp = [], writer.end, 0
        try:
            for content in contents:
                if stamping:
                    content, text, stamp = self._stamped(content)
                else:
                    text = encode(content)
                length = len(line := frame(text, writer.synced))
                if isinstance(content, Record):
                    self.changes.add_record(content, writer.number, offset, length, stamp)
                else:
                    self.changes.add_note(content, writer.number, offset, length, stamp)
                lines.append(line)
                offset += length
            writer.append(b"".join(lines))
        except BaseException:
            self._doubtful = True
            raise

    def _stamped(self, content: Record | Note) -> tuple[Record | Note, bytes, int]:
        """Stamps are microseconds, which JavaScript and jq can hold exactly."""
        shown = self.locks.board()[STAMP]
        shown = shown if shown < 2**53 else 0  # Power loss may leave anything on the board.
        stamp = last = max(time.time_ns() // 1000, shown + 1, self._last_stamp + 1)
        if isinstance(content, Record):
            last += len(content.sent) + len(content.published)
            numbered = enumerate(content.published, stamp)
            content = replace(content, published=tuple(replace(it, cursor=n) for n, it in numbered))
        self.locks.announce(STAMP, last)
        return content, b'%b,"stamp":%d}' % (encode(content)[:-1], stamp), stamp

    def _begin_writing(self, process: str) -> Writer:
        self.enter()
        try:
            writer = self._writers.get(process)
            if writer is None or writer.end > segments.FULL_BYTES:
                if writer or len(self._writers) >= MOST_WRITERS:
                    self._move_out()
                writer = self._writers[process] = self._move_in(file_name(process))
            if not self.unsynced:
                self._inside += 1
            if writer not in self.unsynced:
                self.unsynced.append(writer)
            return writer
        finally:
            self.leave()

    def _move_in(self, folder: str) -> Writer:
        """Become the tenant of a segment with room, or of a new one."""
        self.follow()
        disk, locks = self.disk, self.locks
        disk.make_directory(f"{self.root}/{folder}")
        names = [*segment_names(disk, self.root, folder), *(new_segment_name(disk, folder) for _ in range(2))]
        name = next(n for n in names if self._size(n) < segments.FULL_BYTES and locks.take(SEGMENTS, [n]))
        file = None
        try:
            file = disk.open(f"{self.root}/{name}", write=True)
            writer = Writer(disk, file, self._tidy(name, file))
            with locks.mutex():
                tenancies = locks.board()[TENANCIES]
                locks.announce(TENANCIES, tenancies + 1)
        except BaseException:
            if file is not None:
                disk.close(file)
            locks.give_up(SEGMENTS, [name])
            raise
        if tenancies == self._tenancies:
            self._tenancies += 1
        self._followed = [other for other in self._followed if other != name]
        return writer

    def _tidy(self, name: str, file: int) -> segments.Segment:
        """Index what the last tenant left, and cut off its torn tail."""
        check_format(self.disk, file, f"{self.root}/{name}")
        segment = self.index.segment(name)
        if self._size(name) and self._is_behind(name, segment):
            self._catch_up([name])
            segment = self.index.segment(name)
        if not segment or not segment.indexed:
            self.disk.truncate(file, 0)
            self.disk.write(file, HEADER, 0)
            self._catch_up([name])
            return self.index.segments()[name]
        if not segment.ends_at(self._size(name)):
            self.disk.truncate(file, segment.indexed)
            self.disk.sync(file)  # Otherwise a crash could bring the tail back among our lines.
        return segment

    def _move_out(self) -> None:
        self.flush()
        self.sync(may_flush=False)
        for writer in self._writers.values():
            writer.seal()
        self._drop_writers()

    def _drop_writers(self) -> None:
        while self._writers:
            _, writer = self._writers.popitem()
            self.disk.close(writer.file)
            self.locks.give_up(SEGMENTS, [writer.name])

    def _start_afresh(self, rewrites: int) -> None:
        """Forget all that we knew of the files. What we wrote to them will be read back."""
        self._drop_writers()
        if self._index:
            self._index.close()
        self._index, self.changes, self.snapshots, self._doubtful = None, Changes(), {}, False
        self._rewrites, self._tenancies = rewrites, -1

    def _survey(self) -> None:
        known = self.index.segments()
        own = {writer.name for writer in self._writers.values()}
        names = sorted({*segment_names(self.disk, self.root), *known} - own)
        # Tenants first: a segment that has none now will not grow before the board says so.
        self._followed = [name for name in names if self.locks.is_held(SEGMENTS, name)]
        self._catch_up([name for name in names if self._is_behind(name, known.get(name))])
        self._last_stamp = self.index.value("SELECT last FROM stamps") or 0

    def _is_behind(self, name: str, segment: segments.Segment | None) -> bool:
        found = self.disk.stat(f"{self.root}/{name}")
        return not (found and segment and found[0] == segment.inode and segment.ends_at(found[1]))

    def _has_grown(self, name: str) -> bool:
        """Whether its tenant has written more than padding."""
        segment = self.index.segment(name)
        if not self._is_behind(name, segment):
            return False
        with suppress(FileNotFoundError), self.disk.opened(f"{self.root}/{name}") as file:
            return not segment or self.disk.read(file, 1, segment.indexed) != b" "
        return True

    def _size(self, name: str) -> int:
        return (self.disk.stat(f"{self.root}/{name}") or (0, 0))[1]

    def _catch_up(self, names: list[str]) -> None:
        if names:
            with self.index.transaction():
                indexing.catch_up(self.disk, self.root, self.index, names)
