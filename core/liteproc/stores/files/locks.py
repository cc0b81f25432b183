"""How stores take turns: through kernel locks on the bytes of one file, which end when their process does.

A name, such as a run's id, is held by one store. The gate is shared by all who read or write journals, and is
closed to rewrite them. The mutex guards the board: a few numbers in the file that tell live stores what has
changed. Nothing on the board has to outlast them.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from struct import Struct
from threading import Condition, Lock, RLock

from liteproc.errors import StoreError
from liteproc.identity import blake2b
from liteproc.stores.files.disk import Disk

GATE, QUEUE, MUTEX, SEGMENTS, RUNS = 0, 1, 2, 2**40, 2**41  # Bytes, and where those for names begin.
REWRITES, TENANCIES, STAMP, CLOSING = range(4)  # The board.
CLOSING_TIME_S = 20

_BOARD = Struct("<4Q")


class _LockFile:
    """Kernel locks belong to a process, and closing any descriptor drops them all. So stores share one."""

    def __init__(self, file: int) -> None:
        self.file = file
        self.users = 0
        self.inside = 0  # Stores that share the gate.
        self.held: set[int] = set()
        self.guard = RLock()
        self.left = Condition(self.guard)
        self.mutex = Lock()


_files: dict[object, _LockFile] = {}
_files_guard = Lock()


class Locks:
    """One store's locks."""

    def __init__(self, disk: Disk, path: str) -> None:
        self._disk = disk
        self._path = path
        self._identity = disk.identity(path)
        self._mine: dict[int, dict[str, int]] = {SEGMENTS: {}, RUNS: {}}
        with _files_guard:
            if self._identity not in _files:
                _files[self._identity] = _LockFile(disk.open(path, write=True))
            self._shared = _files[self._identity]
            self._shared.users += 1
        self._file = self._shared.file

    def take(self, kind: int, names: Collection[str]) -> list[str]:
        """Hold those of the names that are free, and say which."""
        mine, held, lock, taken = self._mine[kind], self._shared.held, self._disk.lock, []
        with self._shared.guard:
            for name in names:
                byte = _byte(kind, name)
                if byte not in held and lock(self._file, byte):
                    held.add(byte)
                    mine[name] = byte
                    taken.append(name)
        return taken

    def give_up(self, kind: int, names: Collection[str]) -> None:
        mine, held = self._mine[kind], self._shared.held
        with self._shared.guard:
            freed = [mine.pop(name) for name in names if name in mine]
            held.difference_update(freed)
            if kind == RUNS and len(freed) > len(held) and max(held, default=0) < RUNS:
                self._disk.unlock(self._file, RUNS, 0)  # One call does for a whole batch.
            else:
                for byte in freed:
                    self._disk.unlock(self._file, byte)

    def is_held(self, kind: int, name: str) -> bool:
        byte = _byte(kind, name)
        with self._shared.guard:
            return byte in self._shared.held or self._disk.locked(self._file, byte)

    def enter(self) -> None:
        shared, disk, file = self._shared, self._disk, self._file
        with shared.guard:
            if not shared.inside:
                disk.lock(file, GATE, True, True)
            shared.inside += 1

    def leave(self) -> None:
        shared = self._shared
        with shared.guard:
            shared.inside -= 1
            if not shared.inside:
                self._disk.unlock(self._file, GATE)
                if shared.users > 1:
                    shared.left.notify_all()

    def give_way(self) -> None:
        """Step outside for whoever is closing the gate. The kernel would let busy stores starve them."""
        self.leave()
        try:
            with self._shared.guard:
                if not self._shared.inside:
                    self._disk.lock(self._file, QUEUE, shared=True, wait=True)
                    try:
                        self.announce(CLOSING, 0)  # It is over, even if they died.
                    finally:
                        self._disk.unlock(self._file, QUEUE)
        finally:
            self.enter()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Close the gate, from outside, once the others have left."""
        shared, disk, file = self._shared, self._disk, self._file
        deadline = time.monotonic() + CLOSING_TIME_S
        with shared.guard:
            try:
                if shared.left.wait_for(lambda: not shared.inside, CLOSING_TIME_S):
                    disk.lock(file, QUEUE, wait=True)
                    self.announce(CLOSING, 1)
                while shared.inside or not disk.lock(file, GATE):
                    if time.monotonic() > deadline:
                        raise StoreError(
                            f"{self._path}: another command is in the middle of a write and does not go on. "
                            "Continue or end any that is stopped, then try again."
                        )
                    time.sleep(0.002)
                yield
            finally:
                if not shared.inside:
                    disk.unlock(file, GATE, QUEUE + 1)

    @contextmanager
    def mutex(self) -> Iterator[None]:
        with self._shared.mutex:
            self._disk.lock(self._file, MUTEX, wait=True)
            try:
                yield
            finally:
                self._disk.unlock(self._file, MUTEX)

    def board(self) -> tuple[int, ...]:
        return _BOARD.unpack(self._disk.read(self._file, _BOARD.size, 0).ljust(_BOARD.size, b"\0"))

    def announce(self, field: int, number: int) -> None:
        self._disk.write(self._file, (number % 2**64).to_bytes(8, "little"), field * 8)

    def close(self) -> None:
        for kind, names in self._mine.items():
            self.give_up(kind, list(names))
        with _files_guard:
            self._shared.users -= 1
            if not self._shared.users:
                del _files[self._identity]
                self._disk.close(self._file)


def _byte(kind: int, name: str) -> int:
    """Two runs share a byte with a chance of 1 in 2**62."""
    number = int.from_bytes(blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest())
    return kind + (number >> (2 if kind == RUNS else 24))
