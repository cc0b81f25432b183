"""What every store promises.

A run is a sequence of records, written only by its owner. A record that was committed survives the death of
its writer; one that was synced survives power loss. Reads see every commit by anyone, and return only what
would survive power loss. A store may be used from several threads, and raises only `StoreError` for trouble
of its own.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct

from liteproc.events import Event, Failure, Mail, Publication, Status, Stored, Tag


class Record(Stored, frozen=True):
    """One event, with all that it caused and where it left the run. It is stored whole or not at all."""

    run: str
    seq: int  # From 1, without gaps. The first event is Started.
    event: Event
    status: Status  # Never "interrupted", which is "running" without an owner.
    task: str | None = None
    due: int | None = None  # The run's earliest timer.
    final: bool = False  # If so, `finished` is the time of the first final record.
    finished: int | None = None
    error: Failure | None = None
    tags: tuple[Tag, ...] = ()  # They replace those of earlier records.
    metric: int | float | None = None
    consumed: str | None = None  # The id of the mail that brought the event, whether posted first or not.
    sent: tuple[Mail, ...] = ()
    published: tuple[Publication, ...] = ()
    about: str | None = None  # The task whose result the event is.


class Head(Stored, frozen=True):
    """A run at a glance: its Started event and its last record."""

    id: str
    process: str
    version: int | str
    key: str | None
    definition: str  # This and `version` are those of the last Resumed event that names one, if any does.
    digest: str
    batch: str | None
    parent: str | None  # Started.caller.run
    started: int
    seq: int
    status: Status
    task: str | None = None
    due: int | None = None
    final: bool = False
    finished: int | None = None
    error: Failure | None = None
    metric: int | float | None = None
    pruned: bool = False  # Only this head is left.
    damage: str | None = None  # File, offset and cause. Other fields may then be blank or behind.


class Query(Struct, frozen=True, kw_only=True):
    """Which runs to find: those that meet every condition given, newest first unless `by_metric`."""

    process: str | None = None
    key: str | None = None
    id_part: str | None = None  # Ids that start with it or, failing any, contain it.
    statuses: tuple[Status, ...] = ()
    started_since: int | None = None
    due_by: int | None = None
    final: bool = False
    batch: str | None = None
    all_tags: tuple[Tag, ...] = ()
    any_tags: tuple[Tag, ...] = ()
    by_metric: bool = False  # Only runs that have one, by metric and then key, ascending.
    metric_min: tuple[int | float, bool] | None = None  # The bound, and whether it is included.
    metric_max: tuple[int | float, bool] | None = None
    after: Head | None = None  # The last of the page before.
    with_pruned: bool = False
    limit: int | None = None


class LogEntry(Stored, frozen=True):
    run: str
    at_ns: int  # Rises strictly within a run.
    task: str
    token: int
    attempt: int
    text: str


class Published(Struct, frozen=True):
    cursor: int
    at: int  # Of the record's event.
    topic: str
    run: str
    data: Any


class Store(ABC):
    location: str  # For messages, so without any password.

    @abstractmethod
    def keep_definition(self, digest: str, content: bytes) -> None:
        """Store it durably, unless it is there already, undamaged."""

    @abstractmethod
    def definition(self, digest: str) -> bytes | None: ...

    @abstractmethod
    def claim(self, ids: Collection[str]) -> dict[str, Head | None]:
        """Own those of the ids that nobody owns, this store included, and return their heads (None if new).

        Ownership ends with `release`, `close` or the owner's death. Any text will do as an id to lock on.
        """

    @abstractmethod
    def release(self, ids: Collection[str]) -> None: ...

    @abstractmethod
    def owned(self, ids: Collection[str]) -> set[str]:
        """Those that have a live owner. Asking never makes a claim fail."""

    @abstractmethod
    def commit(self, process: str, record: Record) -> None:
        """Append to an owned run. Its mail becomes pending, and its publications get their cursors."""

    def commit_all(self, process: str, records: Sequence[Record]) -> None:
        """Commit each in turn, or in fewer writes if the store can."""
        for record in records:
            self.commit(process, record)

    @abstractmethod
    def post(self, mail: Sequence[Mail]) -> None:
        """Make mail pending without owning its receiver. Mail that is known already is passed over."""

    @abstractmethod
    def discard(self, mail: Mail) -> None:
        """Count pending mail as consumed, when it has no receiver."""

    @abstractmethod
    def log(self, process: str, entry: LogEntry) -> None: ...

    @abstractmethod
    def sync(self) -> None:
        """Make all that this store wrote survive power loss. Unasked, that happens within 50 ms."""

    @abstractmethod
    def heads(self, ids: Collection[str]) -> dict[str, Head]:
        """The heads of those that exist, pruned or not."""

    @abstractmethod
    def find(self, query: Query) -> list[Head]: ...

    @abstractmethod
    def count(self, query: Query) -> int: ...

    @abstractmethod
    def records(self, run: str, after: int = 0) -> list[Record]:
        """The records past that `seq`, in order. Raises JournalDamaged rather than leave one out."""

    @abstractmethod
    def scan(self, process: str) -> Iterator[Record]:
        """Every sound record of a process's runs, in bounded memory and no promised order."""

    @abstractmethod
    def logs(self, run: str, after_ns: int = 0) -> Iterator[LogEntry]:
        """In order, in bounded memory."""

    @abstractmethod
    def pending(self, to: Collection[str] | None = None) -> list[Mail]:
        """Mail not yet consumed, for these runs or for all; from any one sender, in the order sent.

        Owners ask for this often, and it is cheap when there is none.
        """

    @abstractmethod
    def known_mail(self, mail: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
        """Those of the (id, to) pairs that are pending or were consumed."""

    @abstractmethod
    def count_mail(self, id_prefix: str) -> int:
        """How much known mail has an id that starts so."""

    @abstractmethod
    def published(
        self, topic: str | None = None, after: int | None = None, between: tuple[int, int] | None = None
    ) -> Iterator[Published]:
        """By cursor. Nothing ever turns up later with a cursor below one that was returned.

        No topic means all that do not begin with $. `between` bounds `at`, inclusively. Raises InputError
        if any that would have been returned for `after` were pruned.
        """

    @abstractmethod
    def snapshot(self, run: str) -> bytes | None:
        """The last one kept, if the store still has it: snapshots are only a cache."""

    @abstractmethod
    def keep_snapshot(self, run: str, content: bytes) -> None: ...

    @abstractmethod
    def prune(self, ids: Collection[str], forget_keys: bool = False) -> list[str]:
        """Remove final runs with their logs and publications, free their space, and say which went.

        A run stays if it is owned, or if mail from or to it is pending. One with a key or a batch leaves its
        head behind, unless `forget_keys`, which also takes ids that are pruned already.
        """

    @abstractmethod
    def check(self) -> list[str]:
        """Read everything, and describe each piece of damage with its place."""

    @abstractmethod
    def close(self) -> None: ...
