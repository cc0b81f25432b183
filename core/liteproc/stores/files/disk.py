"""All that the store asks of the operating system, so that memory or a simulation can stand in for it."""

import fcntl
import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from struct import Struct

PATIENCE_S = 120  # How long to wait for another process's turn at the index, which may be a rebuild.

_FLOCK = (
    (Struct("qqihh"), ("start", "length", "pid", "type", "whence"))
    if sys.platform == "darwin"
    else (Struct("hhqqi0q"), ("type", "whence", "start", "length", "pid"))
)


class Disk:
    """The real one. Files are known by descriptor, and are private to their owner."""

    threads = True  # Whether the store may sync in the background.

    def identity(self, path: str) -> object:
        """Equal for all the ways in which this process can name one file."""
        return os.getpid(), os.path.realpath(path)

    def fresh_name(self) -> str:
        return os.urandom(6).hex()

    def names(self, directory: str) -> list[str]:
        try:
            return sorted(os.listdir(directory))
        except FileNotFoundError:
            return []

    def stat(self, path: str) -> tuple[int, int] | None:
        """Inode and size."""
        try:
            found = os.stat(path)
        except FileNotFoundError:
            return None
        return found.st_ino % 2**63, found.st_size

    def make_directory(self, path: str) -> None:
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)

    def open(self, path: str, write: bool = False) -> int:
        return os.open(path, os.O_RDWR | os.O_CREAT if write else os.O_RDONLY, 0o600)

    def close(self, file: int) -> None:
        os.close(file)

    def read(self, file: int, length: int, offset: int) -> bytes:
        return os.pread(file, length, offset)

    def write(self, file: int, content: bytes, offset: int) -> None:
        written = os.pwrite(file, content, offset)
        while written < len(content):
            written += os.pwrite(file, content[written:], offset + written)

    def truncate(self, file: int, size: int) -> None:
        os.ftruncate(file, size)

    def sync(self, file: int) -> None:
        if sys.platform == "darwin":
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)  # Its fsync stops at the drive's cache.
        else:
            os.fdatasync(file)

    def sync_directory(self, path: str) -> None:
        with self.opened(path) as directory:
            os.fsync(directory)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(path)

    def lock(self, file: int, byte: int, shared: bool = False, wait: bool = False) -> bool:
        mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
        try:
            fcntl.lockf(file, mode, 1, byte)
        except BlockingIOError, PermissionError:
            return False
        return True

    def unlock(self, file: int, byte: int, length: int = 1) -> None:
        fcntl.lockf(file, fcntl.LOCK_UN, length, byte)

    def locked(self, file: int, byte: int) -> bool:
        """Whether another process holds the byte."""
        layout, fields = _FLOCK
        asked = {"type": fcntl.F_WRLCK, "whence": os.SEEK_SET, "start": byte, "length": 1, "pid": 0}
        answer = fcntl.fcntl(file, fcntl.F_GETLK, layout.pack(*(asked[field] for field in fields)))
        return bool(layout.unpack(answer)[fields.index("type")] != fcntl.F_UNLCK)

    def connect(self, path: str) -> sqlite3.Connection:
        if not self.stat(path):
            self.close(self.open(path, write=True))  # SQLite would let everybody read it.
        return sqlite3.connect(path, timeout=PATIENCE_S, autocommit=True, check_same_thread=False)

    def remove_database(self, path: str) -> None:
        for suffix in "-wal", "-shm", "":
            self.remove(path + suffix)

    @contextmanager
    def opened(self, path: str, write: bool = False) -> Iterator[int]:
        file = self.open(path, write)
        try:
            yield file
        finally:
            self.close(file)

    def make_directories(self, path: str) -> None:
        if not self.stat(path):
            parent = os.path.dirname(path)
            self.make_directories(parent)
            self.make_directory(path)
            self.sync_directory(parent)  # Otherwise a crash can forget that it exists.

    def replace(self, path: str, blocks: Iterable[bytes]) -> None:
        """Give a file new content, durably and all at once. Only one process may be doing so."""
        folder = os.path.dirname(path)
        draft = f"{folder}/.draft"
        self.remove(draft)
        try:
            with self.opened(draft, write=True) as file:
                size = 0
                for block in blocks:
                    self.write(file, block, size)
                    size += len(block)
                self.sync(file)
            self.rename(draft, path)
        except OSError:
            self.remove(draft)
            raise
        self.sync_directory(folder)
