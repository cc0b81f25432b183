"""Bringing the index up to the journals, by reading them. All of this happens inside a transaction."""

import os
from collections.abc import Iterable
from contextlib import suppress

from liteproc.stores.files.changes import Changes
from liteproc.stores.files.damage import KEPT_BYTES, Damage, describe
from liteproc.stores.files.disk import Disk
from liteproc.stores.files.index import Index
from liteproc.stores.files.lines import check_format, read_lines, read_record
from liteproc.stores.files.segments import fingerprint, segment_names

BULK_BYTES = 4 << 20  # So much journal goes into the index at a time.


def catch_up(disk: Disk, root: str, index: Index, names: Iterable[str]) -> None:
    """Index what is new in these segments, or start again if one is not the file that was indexed."""
    if all(_read_on(disk, root, index, name) for name in names):
        index.blame()
    else:
        index.execute("DELETE FROM snapshots")  # They may be ahead of what is left.
        rebuild(disk, root, index)


def rebuild(disk: Disk, root: str, index: Index) -> None:
    names = segment_names(disk, root)
    index.clear(names)
    for name in names:
        _read_on(disk, root, index, name)
    index.blame()


def _read_on(disk: Disk, root: str, index: Index, name: str) -> bool:
    path = f"{root}/{name}"
    if not (found := disk.stat(path)):
        return not index.segment(name)
    inode, size = found
    segment = index.segment(name) or index.add_segment(name)
    with disk.opened(path) as file:
        check_format(disk, file, path)
        end = segment.indexed
        if end and (inode, fingerprint(disk, file, end)) != (segment.inode, segment.fingerprint):
            return False
        changes = Changes()
        for line in read_lines(disk, file, end, size):
            if line.is_seal:
                continue  # The next tenant writes over it.
            note, where = line.note, (segment.number, line.offset, len(line.text))
            if note and not note.seq:
                changes.add_note(note, *where, note.stamp)
            elif note and (record := read_record(line.text)):
                changes.add_record(record, *where, note.stamp)
            elif not (damage := Damage(describe(path, line.offset), line.text[:KEPT_BYTES])).is_log:
                index.rows("INSERT INTO damage VALUES (?, ?, 0)", damage.message, damage.text)
            end = line.offset + len(line.text)
            if changes.bytes > BULK_BYTES:
                index.apply(changes)
                changes = Changes()
        if end > segment.indexed:
            disk.sync(file)  # Its writer may not have, and we are about to act on it.
            if not segment.indexed:
                sync_names(disk, path)
            index.apply(changes)
            index.advance(segment.number, inode, end, fingerprint(disk, file, end))
    return True


def sync_names(disk: Disk, path: str) -> None:
    """Of a file, its folder and the state directory: whoever made them may have died before doing so."""
    for _ in range(3):
        path = os.path.dirname(path)
        with suppress(PermissionError):  # A folder that we cannot read is not one that we wrote to.
            disk.sync_directory(path)
