"""The engine is what all operations share: one store, one catalog, and the means of doing work."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from itertools import count
from typing import TYPE_CHECKING, Self

from liteproc.catalog import Catalog
from liteproc.errors import DocumentError, InputError, NotFound, StoreError
from liteproc.events import Started
from liteproc.graph import Graph, Variables
from liteproc.histories import Histories
from liteproc.identity import digest, random_id
from liteproc.inputs.values import show
from liteproc.stores.contract import Head, LogEntry, Query, Store

if TYPE_CHECKING:
    from liteproc.driving.crew import Crew
    from liteproc.driving.driver import Driver
    from liteproc.driving.pace import Pace
    from liteproc.entry import Directory
    from liteproc.rules.notes import Note
    from liteproc.rules.state import Run
    from liteproc.work.workshop import Workshop

type Folder = str | os.PathLike[str]

POSTGRES = "postgresql://", "postgres://"
SHORTEST_ID = 4


class Engine:
    def __init__(
        self,
        path: Sequence[Folder] | Folder | None = None,
        state_dir: Folder | None = None,
        store: str | Store | None = None,
        *,
        clock: Callable[[], int] = lambda: time.time_ns() // 1_000_000,
        observer: Callable[[Run, Note], None] | None = None,
        echo: Callable[[LogEntry], None] | None = None,
    ) -> None:
        """`store` is "memory" or a PostgreSQL URL; without one, state is in files under `state_dir`.

        `clock` gives milliseconds since the epoch. `observer` hears of each step once it is on disk, and
        `echo`, on any thread, of whatever tasks print.
        """
        self.clock = clock
        self.observer = observer
        self.echo = echo
        self.stopped_by: int | None = None  # A signal's number.
        self._nonce, self._starts = random_id()[:16], count()
        self._drivers: set[Driver] = set()
        store = store or (None if state_dir else os.environ.get("LITEPROC_STORE"))
        self.state_dir = None if store else _state_dir(state_dir)
        self.store = store if isinstance(store, Store) else _open(store, self.state_dir)
        self.has_workers = isinstance(store, str) and store.startswith(POSTGRES)
        folders = [path] if isinstance(path, str | os.PathLike) else path
        self.catalog = Catalog(folders, self.store, self.state_dir and os.path.join(self.state_dir, ".cache"))
        self.catalog.relocating = self.has_workers
        self.histories = Histories(self.store, self.catalog)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for name in ("crew", "workshop"):
            if part := vars(self).pop(name, None):
                part.close()
        self.store.close()

    @cached_property
    def workshop(self) -> Workshop:
        from liteproc.work.workshop import Workshop

        return Workshop(self._log, self.clock)

    @cached_property
    def crew(self) -> Crew:
        from liteproc.driving.crew import Crew

        return Crew()

    @cached_property
    def pace(self) -> Pace:
        from liteproc.driving.pace import Pace

        return Pace()

    @cached_property
    def directory(self) -> Directory:
        from liteproc.entry import Directory

        return Directory(self)

    def _log(self, process: str, entry: LogEntry) -> None:
        with suppress(StoreError):  # The task's result will meet the same trouble, and stop the run.
            self.store.log(process, entry)
        if self.echo:
            with suppress(OSError):  # Nobody is listening any more, which is no fault of the task's.
                self.echo(entry)

    def runnable(self, process: Folder) -> Graph:
        """The process of this name, with its handlers found."""
        try:
            graph = self.catalog.find(name := os.fspath(process))
            self.workshop.check(graph)
        except DocumentError, NotFound:
            # That stopped at the first kind of fault. Only now is a whole review worth its time.
            if errors := [fault for fault in self.catalog.validate([name]) if not fault.warning]:
                raise DocumentError(errors) from None
            raise
        return graph

    def new_start(
        self, graph: Graph, given: Variables, key: str | None = None, batch: str | None = None
    ) -> Started:
        now, nonce = self.clock(), f"{self._nonce}{next(self._starts):04x}"
        today = _local_date(now // 1000)
        return Started(
            now, graph.key, graph.version, graph.definition, given, digest(given), nonce, today, key, batch
        )

    def key_conflict(self, run_id: str, start: Started, other: Head | Started) -> InputError | None:
        """Why a start is no repeat of the run that has its key."""
        if (start.process, start.digest) != (other.process, other.digest):
            cause = "with other input" if start.process == other.process else f"as {other.process}"
            advice = "Use another key, or change that run with `liteproc resume --var`"
        elif (
            start.definition == other.definition
            or self.has_workers
            or (folder := self.catalog.load(other.definition).folder)
            == self.catalog.load(start.definition).folder
        ):
            return None
        else:
            cause = f"from the definition in {folder}"
            advice = "Use another key or state directory or, if it has moved, `liteproc resume --latest`"
        return InputError(f"the key {show(start.key)} belongs to run {run_id}, started {cause}. {advice}")

    def locate(self, name: str) -> Head:
        """The run that an id, a part of one, or process/key names."""
        if not isinstance(name, str):
            raise InputError(f"a run is named by text, such as its `id`, and not by {type(name).__name__}")
        splits = [(name[:at], name[at + 1 :]) for at, char in enumerate(name[:200]) if char == "/"]
        for process, key in splits:
            for head in self.store.find(Query(process=process, key=key, with_pruned=True, limit=1)):
                return head
        # A key without its process must not hit some other run, whose id happens to hold it.
        keyed = self.store.find(Query(key=name, with_pruned=True, limit=1))
        if not splits and len(name) >= SHORTEST_ID:
            match self.store.find(Query(id_part=name.lower(), with_pruned=True, limit=6)):
                case [head] if not keyed or head.id == name:
                    return head
                case [_, _, *_] as heads if not keyed:
                    raise InputError(f"{show(name)} is part of several ids: {', '.join(h.id for h in heads)}")
        advice = (
            f"Name a run as process/key, or by {SHORTEST_ID} or more characters of its id, as `list` shows"
        )
        if keyed:
            advice = f"Did you mean {show(f'{keyed[0].process}/{name}')}?"
        raise NotFound(f"no run {show(name)} in {self.store.location}. {advice}")

    @contextmanager
    def driving(self, driver: Driver) -> Iterator[None]:
        self._drivers.add(driver)
        try:
            yield
        finally:
            self._drivers.discard(driver)

    def stop(self, suspend: bool = False) -> None:
        """From any thread, end the calls that are driving runs. Those are left interrupted, or suspended."""
        if any([driver.stop(suspend) for driver in tuple(self._drivers)]):  # noqa: C419  Stop them all.
            raise KeyboardInterrupt

    @contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        """SIGINT suspends runs; SIGTERM and SIGHUP interrupt them. With none, each is a KeyboardInterrupt."""
        import signal

        def on_signal(number: int, _: object) -> None:
            self.stopped_by = number
            if not self._drivers:
                raise KeyboardInterrupt
            self.stop(suspend=number == signal.SIGINT)

        wanted = [signal.SIGINT, signal.SIGTERM]
        wanted += (
            [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
        )  # As nohup asks.
        before = {number: signal.signal(number, on_signal) for number in wanted}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _state_dir(given: Folder | None) -> str:
    if not (folder := given or os.environ.get("LITEPROC_STATE_DIR")):
        from platformdirs import user_state_dir

        folder = user_state_dir("liteproc")
    return os.path.abspath(os.path.expanduser(folder))


def _open(store: str | None, state_dir: str | None) -> Store:
    if store and store.startswith(POSTGRES):
        from liteproc.stores.postgres import PostgresStore

        return PostgresStore(store)
    if store and store != "memory":  # It is not quoted, since it may hold a password.
        raise InputError(
            "a store is postgresql://… or memory. For flat files, name a state directory instead"
        )
    from liteproc.stores.files import FileStore, memory_store

    return FileStore(state_dir) if state_dir else memory_store()


@lru_cache(maxsize=1)
def _local_date(second: int) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(second))
