"""A stream is rows from a file, a pipe or Python, each of which becomes an errand for one driver.

A row without a key is named by its stream, its values and its number among equal rows. So two equal rows both
count, and reading the stream again repeats neither.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from queue import Queue
from threading import Thread
from typing import Any

from msgspec import Struct

from liteproc import views
from liteproc.driving.driver import Driver
from liteproc.driving.errands import Errand, Errands, Outcome
from liteproc.engine import Engine, Folder
from liteproc.errors import InputError, RunOwned, Skipped, StoreError
from liteproc.graph import Variables
from liteproc.identity import derived_id
from liteproc.inputs.rows import Row, Rows
from liteproc.operations.running import given_values
from liteproc.views import RunInfo

type Source = Folder | Iterable[Variables]

MAX_PROBLEMS = 1_000

_REFUSALS: dict[type, str] = {Skipped: "skipped", RunOwned: "running"}


class Summary(Struct):
    """Every row is counted once under `statuses`: as rejected or skipped, or else as its run stands.

    A signal is counted by its fate, or as failed if its receiver is.
    """

    rows: int = 0
    statuses: dict[str, int] = {}
    repeated: int = 0  # Rows that had been done before.
    problems: list[tuple[int, str]] = []  # The first of them, by line.
    stopped_early: bool = False
    share_read: float | None = None  # Of a file.


class RowResult(Struct, gc=False):
    line: int
    status: str
    problem: str | None
    summary: Summary  # So far.
    _engine: Engine
    _outcome: Outcome | None

    @property
    def run(self) -> RunInfo | None:
        if not self._outcome or (self._outcome.error and not self._outcome.head):
            return None
        if self._outcome.error and self._outcome.head:
            return views.outline(self._outcome.head, owned=True)
        return views.result_of(self._engine, self._outcome)


class Stream:
    def __init__(
        self,
        engine: Engine,
        source: Source,
        on_row: Callable[[RowResult], None] | None,
        schema: Any = None,
        expected: Collection[str] = (),
    ) -> None:
        self._engine = engine
        self._on_row = on_row
        self._file = Rows(source, schema, expected) if isinstance(source, str | os.PathLike) else None
        self._source = source
        self.summary = Summary()
        self.open = 0
        self.failures = 0
        self.detaches = False
        self.is_repeatable = self._file.size is not None if self._file else isinstance(source, Sequence)

    def name(self, given: str | None, purpose: str) -> str | None:
        """What identifies its rows. None if they are always new."""
        if given is None and self._file and self.is_repeatable:
            given = os.path.abspath(self._file.name)
        return None if given is None else derived_id(purpose, given)[:16]

    def rows(self) -> Iterator[Row]:
        if self._file:
            return iter(self._file)
        assert not isinstance(self._source, str | os.PathLike)
        return (_row(line, values) for line, values in enumerate(self._source, 1))

    def refuse_gaps(self, before: int, still_there: int) -> None:
        if still_there < before:
            source = self._file.name if self._file else "the input"
            raise InputError(
                f"{before - still_there:,} of the {before:,} rows that were run before are gone from"
                f" {source}, so a row like an old one could be a repeat or new."
                " If all its rows are new, give a new --batch NAME"
            )

    def drive(
        self,
        driver: Driver,
        errands_of: Callable[[int, Variables], Sequence[Errand]],
        has_room: Callable[[], bool | None] = lambda: True,
    ) -> Summary:
        """`has_room` says False to pause, and None to read no further."""
        driver.drive(self._errands(driver, errands_of, has_room), self._count_outcome)
        return self.summary

    def _errands(
        self,
        driver: Driver,
        errands_of: Callable[[int, Variables], Sequence[Errand]],
        has_room: Callable[[], bool | None],
    ) -> Errands:
        live = self._file and not self.is_repeatable
        self.summary.stopped_early = True
        for row in _as_they_come(self.rows(), driver.wake) if live else self.rows():
            while (room := has_room()) is False:
                yield None
            if room is None:
                return
            if row is None:
                yield None
                continue
            try:
                if row.values is None:
                    raise InputError(row.problem)
                errands = errands_of(row.line, row.values)
            except InputError as error:
                self._count(row.line, "rejected", str(error), None)
                continue
            if not errands:
                self.summary.repeated += 1
                self._count(row.line, "repeated", None, None)
            for errand in errands:
                errand.label = row.line if errand is errands[0] else None
                self.open += 1
                yield errand
        self.summary.stopped_early = False

    def _count_outcome(self, outcome: Outcome) -> None:
        errand, error = outcome.errand, outcome.error
        if errand:
            self.open -= 1
        if not errand or errand.label is None:
            if isinstance(error, InputError | StoreError) and len(self.summary.problems) < MAX_PROBLEMS:
                self.summary.problems.append((0, f"run {outcome.id}: {error}"))
        elif error:
            self._count(errand.label, _REFUSALS.get(type(error), "rejected"), str(error), outcome)
        else:
            if errand.repeated and (errand.mail or not outcome.moved):
                self.summary.repeated += 1
            if (run := outcome.run or outcome.head) and run.error:
                self.failures += outcome.moved
                problem = f"run {outcome.id} failed at {run.task}: {run.error.message}"
                self._count(errand.label, "failed", problem, outcome)
            else:
                self._count(
                    errand.label, outcome.signal_fate if errand.mail else self._status(outcome), None, outcome
                )

    def _status(self, outcome: Outcome) -> str:
        run = outcome.run or outcome.head
        status = views.status_of(run, owned=not outcome.run) if run else "running"
        return "detached" if self.detaches and status == "interrupted" else status

    def _count(self, line: int, status: str, problem: str | None, outcome: Outcome | None) -> None:
        summary = self.summary
        summary.rows += 1
        summary.statuses[status] = summary.statuses.get(status, 0) + 1
        if problem and len(summary.problems) < MAX_PROBLEMS:
            summary.problems.append((line, problem))
        if self._on_row:
            if self._file and self._file.size:
                summary.share_read = self._file.position / self._file.size
            self._on_row(RowResult(line, status, problem, summary, self._engine, outcome))


class Numbering:
    """Tells equal rows apart."""

    def __init__(self) -> None:
        self._seen: dict[int, int] = {}

    def number(self, digest: str) -> int:
        short = int(digest, 16)  # Half the memory of its text.
        number = self._seen[short] = self._seen.get(short, 0) + 1
        return number


def _row(line: int, values: Variables) -> Row:
    try:
        return Row(line, given_values(values))
    except InputError as error:
        return Row(line, None, str(error))


def _as_they_come(rows: Iterator[Row], wake: Callable[[], None]) -> Iterator[Row | None]:
    """Read a pipe on a thread, so that runs go on while it is silent. None says that it is."""
    queue: Queue[Row | Exception | None] = Queue(1024)

    def put(item: Row | Exception | None) -> None:
        queue.put(item)
        if queue.qsize() <= 1:
            wake()

    def read() -> None:
        try:
            for row in rows:
                put(row)
            put(None)
        except Exception as error:
            put(error)

    Thread(target=read, name="liteproc input", daemon=True).start()
    while True:
        if queue.empty():
            yield None
        elif isinstance(item := queue.get(), Row):
            yield item
        elif item:
            raise item
        else:
            return
