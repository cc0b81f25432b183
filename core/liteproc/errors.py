"""What can go wrong, by whose move it is next. Every message says where, what, and what to do about it."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

type Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value inside a document."""


class Fault(Struct, frozen=True):
    """One thing wrong in a file."""

    file: str
    line: int | None
    place: Place
    message: str
    warning: bool = False

    def __str__(self) -> str:
        where = self.file if self.line is None else f"{self.file}:{self.line}"
        parts = where, "warning" if self.warning else "", spell_place(self.place), self.message
        return ": ".join(part for part in parts if part)


class Error(Exception):
    """The base of everything that liteproc raises on purpose."""


class InputError(Error):
    """A request or its data is wrong. Nothing was changed."""


class NotFound(InputError):
    """No such process, run or handler."""


class DocumentError(InputError):
    """A definition or a data file has faults."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = faults


class EvaluationError(Error):
    """An expression, template or pipe is malformed, or has no value for this data."""


class RunOwned(Error):
    """Another live process is running the run."""

    @staticmethod
    def of(run_id: str) -> RunOwned:
        return RunOwned(f"another live process is running run {run_id}. See: liteproc show {run_id}")


class Skipped(RunOwned):
    """Another run holds the overlap key, and the policy is to skip."""


class StoreError(Error):
    """State could not be read or written."""


class JournalDamaged(StoreError):
    """A stored record is not what was written."""


class TaskError(Exception):
    """Raised by a handler to fail its task with a code, and to steer the next attempt."""

    def __init__(
        self,
        message: str,
        code: int | str | None = None,
        retry: bool = True,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.retry = retry
        self.retry_after = retry_after


def spell_place(place: Place) -> str:
    """Spell ("tasks", 0, "name") as tasks[0].name."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")


def suggest(name: str, known: Iterable[str]) -> str:
    """Return ' Did you mean "…"?' for the closest known name, or nothing if none is close."""
    from difflib import get_close_matches

    wanted = name.casefold()
    folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(wanted, folded, n=1) or [
        candidate for candidate in folded if wanted and candidate.startswith(wanted)
    ]
    return f' Did you mean "{folded[close[0]]}"?' if close else ""
