"""An attempt is one go at one task's work. It ends in an event, and all that it reports is masked."""

import threading
from collections.abc import Callable
from time import monotonic, time_ns
from typing import Any, Literal

from msgspec import Struct

from liteproc.events import Abandoned, Completed, Failed, Failure
from liteproc.stores.contract import LogEntry
from liteproc.work.results import BadResult, plain
from liteproc.work.secrets import Mask
from liteproc.work.task_log import Lines, current, storable

MAX_MESSAGE = 4000

type Manner = Literal["function", "coroutine", "blocking"]
"""Where an attempt runs: on any thread, on an event loop, or on a thread that may wait."""

type Outcome = Completed | Failed | Abandoned
type Progress = Callable[[dict[str, Any]], None]


class Ticket(Struct, frozen=True, gc=False):
    """Whose attempt it is."""

    process: str
    run: str
    task: str
    token: int
    attempt: int
    nonce: str  # Of the run.
    timeout_ms: int | None

    @property
    def idempotency_key(self) -> str:
        return idempotency_key(self.nonce, self.token)


def idempotency_key(nonce: str, token: int) -> str:
    return f"{nonce}-{token}"


class Logbook:
    """Where attempts get the time, and leave their logs in order."""

    def __init__(self, log: Callable[[str, LogEntry], None], clock: Callable[[], int]) -> None:
        self.clock = clock
        self._log = log
        self._last_ns = 0
        self._lock = threading.RLock()

    def add(self, ticket: Ticket, text: str) -> None:
        with self._lock, current.set(None):  # Whoever shows the entry is not the task printing again.
            at_ns = self._last_ns = max(time_ns(), self._last_ns + 1)
            self._log(
                ticket.process, LogEntry(ticket.run, at_ns, ticket.task, ticket.token, ticket.attempt, text)
            )


class Attempt:
    manner: Manner = "blocking"
    stopping = False
    _printed: Lines | None = None

    def __init__(self, ticket: Ticket, logbook: Logbook, mask: Mask) -> None:
        self.ticket = ticket
        self.logbook = logbook
        self.mask = mask
        self.began = 0.0

    def run(self) -> Outcome:
        self.began = monotonic()
        outer = current.set(self.write)
        try:
            return self.work()
        except BadResult as error:
            return self.failed(str(error), retry=False)
        finally:
            current.reset(outer)
            if self._printed:
                self._printed.end()

    async def run_async(self) -> Outcome:
        raise TypeError(f"a {self.manner} attempt is run with run()")

    def stop(self) -> None:
        """Ask, from any thread, for work outside this process to end."""
        self.stopping = True

    def work(self) -> Outcome:
        raise NotImplementedError

    def write(self, text: str) -> None:
        (self._printed or vars(self).setdefault("_printed", self.lines())).write(text)

    def lines(self) -> Lines:
        ticket, add = self.ticket, self.logbook.add
        return Lines(self.mask, lambda text: add(ticket, text))

    def duration_ms(self) -> int:
        return int((monotonic() - self.began) * 1000)

    def completed(self, result: Any, code: int | str = 200) -> Completed:
        output = plain(result)
        masked: tuple[str, ...] = ()
        if self.mask.forms:
            raw, output = output, self.mask.value(output)
            masked = tuple(name for name in output if name not in raw or output[name] != raw[name])
        return Completed(self.logbook.clock(), self.ticket.token, output, self.duration_ms(), code, masked)

    def failed(
        self,
        message: str,
        code: int | str | None = None,
        *,
        kinds: tuple[str, ...] = (),
        details: dict[str, Any] | None = None,
        retry: bool = True,
        retry_after_ms: int | None = None,
        answered: bool = True,
    ) -> Failed:
        message = storable(self.mask.text(message))  # Masked first: half a secret would not be found.
        if len(message) > MAX_MESSAGE:
            message = message[:MAX_MESSAGE] + "…"
        failure = Failure(message, code, kinds, self.mask.value(details))
        at, token = self.logbook.clock(), self.ticket.token
        return Failed(at, token, failure, self.duration_ms(), retry, retry_after_ms, answered)

    def cut_short(self, default_timeout_ms: int = 0) -> Abandoned | Failed:
        """The outcome of work that was stopped, on request or else by its timeout."""
        if self.stopping:
            return Abandoned(self.logbook.clock(), self.ticket.token)
        message = (
            f"timed out after {(self.ticket.timeout_ms or default_timeout_ms) / 1000:g} s, and was stopped."
        )
        return self.failed(message, "timeout", kinds=("TimeoutError",), answered=False)


class Refusal(Attempt):
    """Work that cannot begin."""

    manner = "function"

    def __init__(self, ticket: Ticket, logbook: Logbook, mask: Mask, reason: str) -> None:
        super().__init__(ticket, logbook, mask)
        self._reason = reason

    def work(self) -> Outcome:
        return self.failed(self._reason, retry=False)


def kinds_of(error: BaseException) -> tuple[str, ...]:
    return tuple(kind.__name__ for kind in type(error).__mro__[:-1])
