"""Definitions, each kept once under its digest. A checksum line follows the content, to tell damage by."""

from contextlib import suppress
from zlib import crc32

from liteproc.errors import JournalDamaged
from liteproc.stores.files.disk import Disk
from liteproc.stores.files.indexing import sync_names
from liteproc.stores.files.journals import Journals
from liteproc.stores.files.segments import file_name

FOLDER = ".definitions"


def read(disk: Disk, root: str, digest: str) -> bytes | None:
    content = _read(disk, _path(root, digest))
    if content is not None:
        _settle(disk, root, digest)
    return content


def keep(journals: Journals, digest: str, content: bytes) -> None:
    disk, root = journals.disk, journals.root
    path, stored = _path(root, digest), content + _checksum(content)
    if _bytes(disk, path) != stored:
        disk.make_directory(f"{root}/{FOLDER}")
        with journals.locks.mutex():
            disk.remove(_mark(root, digest))
            disk.replace(path, [stored])
    _settle(disk, root, digest)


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


def _mark(root: str, digest: str) -> str:
    return f"{root}/{FOLDER}/.{file_name(digest)}.synced"


def _settle(disk: Disk, root: str, digest: str) -> None:
    """Its writer may have died before syncing its name. An empty file marks that as done, to do it once."""
    if not disk.stat(mark := _mark(root, digest)):
        sync_names(disk, _path(root, digest))
        with suppress(OSError):
            disk.close(disk.open(mark, write=True))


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
