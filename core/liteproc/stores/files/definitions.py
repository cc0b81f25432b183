"""Definitions, each kept once under its digest. A checksum line follows the content, to tell damage by."""

from zlib import crc32

from liteproc.errors import JournalDamaged
from liteproc.stores.files.disk import Disk
from liteproc.stores.files.journals import Journals
from liteproc.stores.files.segments import file_name

FOLDER = ".definitions"


def read(disk: Disk, root: str, digest: str) -> bytes | None:
    return _read(disk, _path(root, digest))


def keep(journals: Journals, digest: str, content: bytes) -> None:
    disk, root = journals.disk, journals.root
    path = _path(root, digest)
    # The mark follows the syncs. Without it, the file's writer may have died before they were done.
    mark = f"{root}/{FOLDER}/.{file_name(digest)}.synced"
    stored = content + _checksum(content)
    if disk.stat(mark) and _bytes(disk, path) == stored:
        return
    disk.make_directory(f"{root}/{FOLDER}")
    with journals.locks.mutex():
        disk.remove(mark)
        disk.replace(path, [stored])
        disk.sync_directory(root)
        disk.close(disk.open(mark, write=True))


def check(disk: Disk, root: str) -> list[str]:
    faults = []
    for name in disk.names(f"{root}/{FOLDER}"):
        try:
            if not name.startswith("."):
                _read(disk, f"{root}/{FOLDER}/{name}")
        except JournalDamaged as error:
            faults.append(str(error))
    return faults


def _path(root: str, digest: str) -> str:
    return f"{root}/{FOLDER}/{file_name(digest)}.json"


def _checksum(content: bytes) -> bytes:
    return b'\n{"crc":"%08x"}\n' % crc32(content)


def _bytes(disk: Disk, path: str) -> bytes | None:
    if not (found := disk.stat(path)):
        return None
    with disk.opened(path) as file:
        return disk.read(file, found[1], 0)


def _read(disk: Disk, path: str) -> bytes | None:
    if (stored := _bytes(disk, path)) is None:
        return None
    content = stored[: -len(_checksum(b""))]
    if stored != content + _checksum(content):
        raise JournalDamaged(
            f"{path}: the definition does not match its checksum. "
            "Restore it from a backup, or start a run of the same definition, which stores it again."
        )
    return content
