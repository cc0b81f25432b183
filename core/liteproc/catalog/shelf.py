"""A shelf is a folder or file that may hold definitions. A listing is what one file turned out to be.

Listings are remembered, in memory and in a cache file, for as long as the files behind them look unchanged.
The cache only saves time: if it is missing, damaged or cannot be written, the files are read.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from liteproc.errors import DocumentError
from liteproc.formats import Kind, format_of
from liteproc.identity import blake2b

SUFFIXES = ".json", ".yaml", ".yml"
_NEVER_DEFINITIONS = tuple(f".{role}{suffix}" for role in ("scenarios", "vars") for suffix in SUFFIXES)
_FOREIGN_FOLDERS = "node_modules", "__pycache__", "site-packages"
_CACHE_FORMAT = 1

type Stamp = tuple[int, int, int, int]


class Seen(Struct, array_like=True, gc=False):
    """A file as it was read."""

    file: str
    stamp: Stamp | None  # None if it was so new that another edit could leave the same stamp.
    digest: str


class Listing(Struct, array_like=True, eq=False, gc=False):
    file: str
    seen: list[Seen]  # The file, then those that it refers to. Empty if it must be read every time.
    kind: Kind | None = None  # None for a file that is no definition.
    offers: list[tuple[str, int | str]] = []
    readable: bool = False
    content: Raw = Raw(b"null")  # The prepared document, as JSON.


def digest_of(data: bytes) -> str:
    return blake2b(data, digest_size=12).hexdigest()


class Shelf:
    def __init__(self, root: str, cache_dir: str | None, deep: bool = True) -> None:
        self._root, self._deep = root, deep
        name = f"definitions-{digest_of(os.fsencode(f'{_CACHE_FORMAT} {deep} {root}'))}"
        self._cache = None if cache_dir is None else os.path.join(cache_dir, name)
        self._listings = self._recall()
        self._changed = False

    def definitions(self) -> dict[tuple[int, int], Listing]:
        """Those that are there now, by device and inode. An unchanged one is the same object as before."""
        found = {}
        for file, status in self._files():
            if (identity := (status.st_dev, status.st_ino)) not in found:
                found[identity] = self._listing(file, status)
        if self._changed or len(found) != len(self._listings):
            self._listings = {listing.file: listing for listing in found.values()}
            self._remember()
        return {identity: listing for identity, listing in found.items() if listing.kind}

    def _files(self) -> Iterator[tuple[str, os.stat_result]]:
        if os.path.isfile(self._root):
            yield self._root, os.stat(self._root)
        folders = [self._root]
        visited: set[tuple[int, int]] = set()
        for folder in folders:
            try:
                status = os.stat(folder)
                entries = {entry.name: entry for entry in os.scandir(folder)}
            except OSError:
                continue
            if (status.st_dev, status.st_ino) in visited or ("pyvenv.cfg" in entries and visited):
                continue
            visited.add((status.st_dev, status.st_ino))
            for name in sorted(name for name in entries if name.isprintable() and name[0] != "."):
                entry, lower = entries[name], name.lower()
                with suppress(OSError):  # It has just gone, or is a link that leads in a circle.
                    if entry.is_dir():
                        folders += [entry.path] if self._deep and name not in _FOREIGN_FOLDERS else []
                    elif lower.endswith(SUFFIXES) and not lower.endswith(_NEVER_DEFINITIONS):
                        yield from [(entry.path, entry.stat())] if entry.is_file() else []

    def _listing(self, file: str, status: os.stat_result) -> Listing:
        known = self._listings.get(file)
        with suppress(OSError):
            if known and known.seen and self._unchanged(known, status):
                return known
        try:
            listing = _read(file, status, named=file == self._root)
        except OSError:
            listing = Listing(file, [], "process")
        self._changed |= bool(listing.seen or known is None or known.seen)
        return listing

    def _unchanged(self, listing: Listing, status: os.stat_result) -> bool:
        for index, seen in enumerate(listing.seen):
            status = os.stat(seen.file) if index else status
            if seen.stamp != _stamp(status):
                if not seen.digest or (now := _see(seen.file, status)[0]).digest != seen.digest:
                    return False
                self._changed |= now.stamp != seen.stamp
                seen.stamp = now.stamp
        return True

    def _recall(self) -> dict[str, Listing]:
        if self._cache:
            with suppress(OSError, msgspec.DecodeError), open(self._cache, "rb") as stream:
                checksum, content = stream.readline(), stream.read()
                if checksum == b"%d\n" % crc32(content):
                    return {one.file: one for one in msgspec.json.decode(content, type=list[Listing])}
        return {}

    def _remember(self) -> None:
        self._changed = False
        if self._cache is None:
            return
        content = msgspec.json.encode(list(self._listings.values()))
        draft = f"{self._cache}.{os.urandom(6).hex()}"
        try:
            _make_private(os.path.dirname(os.path.abspath(draft)))
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
                stream.write(b"%d\n%b" % (crc32(content), content))
            os.replace(draft, self._cache)
        except OSError:
            with suppress(OSError):
                os.unlink(draft)


def _make_private(folder: str) -> None:
    """os.makedirs would give its mode to the last folder only, and the others may come to hold state."""
    if not os.path.exists(folder):
        _make_private(os.path.dirname(folder))
        os.makedirs(folder, 0o700, exist_ok=True)


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _settled(status: os.stat_result, at_ns: int) -> bool:
    """Whether the clock that stamps the file had moved on by then. Some file systems' tick is 2 s."""
    return at_ns - status.st_ctime_ns > (50_000_000 if status.st_ctime_ns % 10**9 else 2_100_000_000)


def _see(file: str, status: os.stat_result) -> tuple[Seen, bytes]:
    from liteproc.inputs.documents import MAX_BYTES

    stamp = _stamp(status) if _settled(status, time.time_ns()) else None
    with open(file, "rb") as stream:
        data = stream.read(min(status.st_size, MAX_BYTES) + 1)
    return Seen(file, stamp, digest_of(data)), data


def _read(file: str, status: os.stat_result, named: bool) -> Listing:
    from liteproc.catalog import recognition
    from liteproc.inputs.documents import parse

    began_ns = time.time_ns()
    if status.st_size > recognition.HEAD_BYTES and not named:
        with open(file, "rb") as stream:
            if not recognition.likely_kind(recognition.head_text(stream.read(recognition.HEAD_BYTES)), True):
                return Listing(file, [Seen(file, _stamp(status) if _settled(status, began_ns) else None, "")])
    seen, data = _see(file, status)
    head = recognition.head_text(data)
    if not (likely := recognition.likely_kind(head, False)) and not named:
        return Listing(file, [seen])
    try:
        document = parse(data, file)
    except DocumentError:
        if not named and not recognition.meant_as_definition(head):
            return Listing(file, [seen])
        return Listing(file, [seen], likely or "process", recognition.guessed_offers(head))
    if (kind := recognition.kind_of(document.value)) is None:
        return Listing(file, [seen])
    try:
        document = format_of(kind).prepare(document)
    except DocumentError:
        return Listing(file, [], kind, format_of(kind).offers(document.value))
    parts = []
    for part in document.files[1:]:
        # A part is read again for its digest, which says nothing if it may have changed in between.
        seen_part = _see(part, os.stat(part))[0]
        parts.append(seen_part if _settled(os.stat(part), began_ns) else Seen(part, None, ""))
    offers = recognition.intended_offers(document.value, format_of(kind).offers(document.value))
    return Listing(file, [seen, *parts], kind, offers, True, Raw(msgspec.json.encode(document.value)))
