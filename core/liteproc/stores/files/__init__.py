"""Runs in flat files: journals hold the truth, and an SQLite index finds things in them."""

from liteproc.stores.files.disk import Disk
from liteproc.stores.files.store import FileStore

__all__ = ["Disk", "FileStore", "memory_store"]


def memory_store() -> FileStore:
    """A store that touches no file, and is gone with the process."""
    from liteproc.stores.files.memory import MemoryDisk

    return FileStore("/memory", MemoryDisk())
