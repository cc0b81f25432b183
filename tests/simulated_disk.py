"""A disk that fails on cue, the same way for the same seed. It has no background thread.

    disk = SimulatedDisk(seed)
    disk.fail_at(17, "power")
    with suppress(Crash, StoreError):
        work(FileStore("/state", disk))
    disk.reboot()
    check(FileStore("/state", disk))

Run the work once without `fail_at` to learn from `disk.operations` how many places there are to fail at.
Stores from before a reboot are dead: open new ones.
"""

import errno
import os
import sqlite3
from contextlib import closing
from random import Random

from liteproc.stores.files.memory import MemoryDisk

FAULTS = "kill", "power", "full"
SECTOR = 64  # Smaller than a real one, so that short records tear too.


class Crash(BaseException):
    """The process has died. Whatever it tries from here on fails with this as well."""


class SimulatedDisk(MemoryDisk):
    threads = False

    def __init__(self, seed=0):
        super().__init__()
        self.operations = 0  # Writes, syncs and changes to directories.
        self.writes = 0
        self.syncs = 0
        self.fault = None  # The one that has struck, if any.
        self._random = Random(seed)
        self._cue = None
        self._inodes = {}  # By descriptor.
        self._synced = {}  # By inode: the content that is safe.
        self._unsynced = {}  # By inode: the (offset, content) of later writes. No content is a truncation.
        self._synced_names = {"/": {}}
        self._older_databases = {}
        self._connections = []

    def fail_at(self, operation, fault):
        """Strike at that operation, counted from 1.

        "kill" ends the process, perhaps halfway through a write. "power" also drops or tears the unsynced.
        "full" lets nothing grow until the reboot. "error" fails the next sync of a file, as Linux does: what
        it should have saved is then never saved, unless it is written again.
        """
        self._cue = operation, fault

    def reboot(self, lose_power=False):
        """End every process, with its locks, and make the disk work again."""
        for connection in self._connections:
            connection.close()
        if lose_power or self.fault == "power":
            self._lose_power()
        self._connections.clear()
        self.files.clear()
        self.boot = object()
        self.fault = self._cue = None

    def fresh_name(self):
        return self._random.randbytes(6).hex()

    def stat(self, path):
        self._be_alive()
        return super().stat(path)

    def make_directory(self, path):
        if not self.stat(path):
            self._operate(grows=True)
            super().make_directory(path)

    def open(self, path, write=False):
        if not self.stat(path) and write:
            self._operate(grows=True)
        file = super().open(path, write)
        self._inodes[file] = self.stat(path)[0]
        return file

    def close(self, file):
        self.files.pop(file, None)

    def read(self, file, length, offset):
        self._be_alive(file)
        return super().read(file, length, offset)

    def write(self, file, content, offset):
        self._be_alive(file)
        self.writes += 1
        try:
            self._operate(grows=offset + len(content) > len(self.files[file]))
        except Crash, OSError:
            content = content[: self._random.choice([0, self._random.randrange(len(content))])]
            raise
        finally:
            super().write(file, content, offset)
            self._unsynced.setdefault(self._inodes[file], []).append((offset, content))

    def truncate(self, file, size):
        self._be_alive(file)
        self._operate()
        super().truncate(file, size)
        self._unsynced.setdefault(self._inodes[file], []).append((size, None))

    def sync(self, file):
        self._be_alive(file)
        self._operate()
        self.syncs += 1
        inode = self._inodes[file]
        changes = self._unsynced.pop(inode, [])
        if self.fault == "error":
            self.fault = None
            self._unsynced[inode] = [change for change in changes if change[1] is None]
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        for change in changes:
            _apply(self._synced.setdefault(inode, bytearray()), *change)

    def sync_directory(self, path):
        self._operate()
        self.syncs += 1
        self._synced_names[path] = dict(self.directories[path])

    def rename(self, source, target):
        self._operate()
        names = self.directories[os.path.dirname(source)]
        names[os.path.basename(target)] = names.pop(os.path.basename(source))

    def remove(self, path):
        if self.stat(path):
            self._operate()
            super().remove(path)

    def lock(self, file, byte, shared=False, wait=False):
        self._be_alive(file)
        return True

    def connect(self, path):
        self._be_alive()
        self._connections.append(super().connect(path))
        if path not in self._older_databases or self._random.random() < 0.5:
            self._older_databases[path] = self._image(path)
        return self._connections[-1]

    def _be_alive(self, file=None):
        if self.fault in ("kill", "power") or (file is not None and file not in self.files):
            raise Crash(self.fault)

    def _operate(self, grows=False):
        self._be_alive()
        self.operations += 1
        if self._cue and self._cue[0] == self.operations:
            self.fault = self._cue[1]
            self._be_alive()
        if grows and self.fault == "full":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _lose_power(self):
        self.directories = dict(self._recall("/"))
        self._synced_names = {path: dict(names) for path, names in self.directories.items()}
        inodes = sorted(inode for names in self.directories.values() for inode in names.values())
        self._synced = {inode: self._tear(inode) for inode in inodes}
        self._unsynced = {}
        self.contents = {inode: bytearray(content) for inode, content in self._synced.items()}
        for path in list(self.databases):  # SQLite may lose its last transactions.
            image = self._random.choice([None, self._older_databases.get(path), self._image(path)])
            self.remove_database(path)
            if image and os.path.dirname(path) in self.directories:
                with closing(sqlite3.connect(":memory:")) as source, closing(super().connect(path)) as target:
                    source.deserialize(image)
                    source.backup(target)
        self._older_databases = {}

    def _recall(self, path):
        """The directories that are left from here down. Each name is as it was synced, or as it was last."""
        versions = [self._synced_names.get(path, {}), self.directories[path]]
        chosen = {name: self._random.choice(versions).get(name) for name in sorted(versions[0] | versions[1])}
        names = {name: inode for name, inode in chosen.items() if inode}
        for name, inode in list(names.items()):
            if list(names.values()).count(inode) > 1 and name not in versions[1]:
                del names[name]  # A rename is atomic.
        yield path, names
        for name in names:
            if (below := os.path.join(path, name)) in self.directories:
                yield from self._recall(below)

    def _image(self, path):
        database = self.databases[path][1]
        return database.serialize() if database.execute("PRAGMA page_count").fetchone()[0] else None

    def _tear(self, inode):
        content = self._synced.get(inode, bytearray())
        chance = self._random.choice([0, 0, 0.5, 0.9, 1])
        for offset, written in self._unsynced.get(inode, []):
            if written is None:
                if self._random.random() < chance:
                    _apply(content, offset, None)
                continue
            for start in range(0, len(written), SECTOR):
                sector = written[start : start + SECTOR]
                if self._random.random() < chance:
                    _apply(content, offset + start, sector)
                elif chance and offset + start >= len(content) and self._random.random() < 0.3:
                    _apply(content, offset + start, self._random.randbytes(len(sector)))
        return content


def _apply(content, offset, written):
    if written is None:
        del content[offset:]
    else:
        content.extend(bytes(max(0, offset - len(content))))
        content[offset : offset + len(written)] = written
