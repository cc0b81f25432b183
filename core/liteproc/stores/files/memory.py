"""A disk in memory. It has one process, so kernel locks have nobody to keep out."""

import errno
import os
import sqlite3
from itertools import count

from liteproc.stores.files.disk import PATIENCE_S, Disk

_numbers = count(1)


class MemoryDisk(Disk):
    def __init__(self) -> None:
        self.boot = next(_numbers)
        self.directories: dict[str, dict[str, int]] = {"/": {}}  # Path to names to inodes.
        self.contents: dict[int, bytearray] = {}  # By inode.
        self.files: dict[int, bytearray] = {}  # By descriptor.
        self.databases: dict[str, tuple[str, sqlite3.Connection]] = {}  # Each lasts while it is connected to.

    def __del__(self) -> None:
        for path in list(self.databases):
            self.remove_database(path)

    def identity(self, path: str) -> object:
        return "memory", self.boot, path

    def names(self, directory: str) -> list[str]:
        return sorted(self.directories.get(directory, ()))

    def stat(self, path: str) -> tuple[int, int] | None:
        folder, name = os.path.split(path)
        inode = self.directories.get(folder, {}).get(name) if name else 0
        return None if inode is None else (inode, len(self.contents.get(inode, b"")))

    def make_directory(self, path: str) -> None:
        folder, name = os.path.split(path)
        self.directories.setdefault(path, {})
        self.directories[folder].setdefault(name, next(_numbers))

    def open(self, path: str, write: bool = False) -> int:
        folder, name = os.path.split(path)
        names = self.directories.get(folder)
        if names is None or not (write or name in names):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        file = next(_numbers)
        self.files[file] = self.contents.setdefault(names.setdefault(name, file), bytearray())
        return file

    def close(self, file: int) -> None:
        del self.files[file]

    def read(self, file: int, length: int, offset: int) -> bytes:
        return bytes(self.files[file][offset : offset + length])

    def write(self, file: int, content: bytes, offset: int) -> None:
        stored = self.files[file]
        stored.extend(bytes(max(0, offset - len(stored))))
        stored[offset : offset + len(content)] = content

    def truncate(self, file: int, size: int) -> None:
        del self.files[file][size:]

    def sync(self, file: int) -> None:
        pass

    def sync_directory(self, path: str) -> None:
        pass

    def rename(self, source: str, target: str) -> None:
        self.remove(target)
        names = self.directories[os.path.dirname(source)]
        names[os.path.basename(target)] = names.pop(os.path.basename(source))

    def remove(self, path: str) -> None:
        folder, name = os.path.split(path)
        self.contents.pop(self.directories[folder].pop(name, 0), None)

    def lock(self, file: int, byte: int, shared: bool = False, wait: bool = False) -> bool:
        return True

    def unlock(self, file: int, byte: int, length: int = 1) -> None:
        pass

    def locked(self, file: int, byte: int) -> bool:
        return False

    def connect(self, path: str) -> sqlite3.Connection:
        if path not in self.databases:
            address = f"file:/liteproc-{next(_numbers)}?vfs=memdb"
            self.databases[path] = address, _connect(address)
        return _connect(self.databases[path][0])

    def remove_database(self, path: str) -> None:
        if path in self.databases:
            self.databases.pop(path)[1].close()


def _connect(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, timeout=PATIENCE_S, autocommit=True, check_same_thread=False, uri=True)
