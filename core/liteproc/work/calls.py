"""A call is an attempt at a Python handler in this process. Whatever that does, it ends in an event."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from types import CoroutineType
from typing import Any, NoReturn

from msgspec.structs import replace

from liteproc.errors import TaskError
from liteproc.events import Failed
from liteproc.task import Reply, Task
from liteproc.work.attempt import Attempt, Logbook, Manner, Outcome, Progress, Ticket, kinds_of
from liteproc.work.handlers import Function
from liteproc.work.results import BadResult, plain
from liteproc.work.secrets import Mask
from liteproc.work.task_log import current, storable

MAX_RETRY_AFTER_MS = 365 * 86_400_000

type Givens = tuple[dict[str, Any], dict[str, Any], dict[str, str]]
"""A task's variables, local settings and secrets."""

_forks: list[None] = []  # One for each fork that has led to this process.
os.register_at_fork(after_in_child=lambda: _forks.append(None))


class Call(Attempt):
    def __init__(
        self,
        ticket: Ticket,
        logbook: Logbook,
        mask: Mask,
        handler: Function,
        manner: Manner,
        task_class: Callable[..., Task],
        givens: Givens,
        progress: Progress,
    ) -> None:
        Attempt.__init__(self, ticket, logbook, mask)
        self.manner = manner
        self._handler = handler
        self._progress = progress
        self._task_class = task_class
        self._givens = givens
        self._forks = len(_forks)

    def work(self) -> Outcome:
        task = self._task_class(self, *self._givens)
        try:
            result = self._handler(task)
            if type(result) is CoroutineType:
                import asyncio

                result = asyncio.run(result)
            return self._returned(result, task)
        except BaseException as error:
            return self._raised(error)

    async def run_async(self) -> Outcome:
        import asyncio

        self.began = monotonic()
        try:
            with current.set(self.write):
                result = await self._handler(task := self._task_class(self, *self._givens))
                return self._returned(result, task)
        except BaseException as error:
            if len(_forks) != self._forks:  # Before asyncio is asked anything, since its loop is not ours.
                _end_fork(error)
            if isinstance(error, GeneratorExit) or ((this := asyncio.current_task()) and this.cancelling()):
                raise
            return self._raised(error)
        finally:
            if self._printed:
                self._printed.end()

    def report(self, data: dict[str, Any]) -> None:
        with current.set(None):
            self._progress(self.mask.value(plain(data, "the progress")))

    def _returned(self, result: Any, task: Task) -> Outcome:
        if len(_forks) != self._forks:
            _end_fork(None)
        if type(result) is dict or not isinstance(result, Reply):
            completed = self.completed(result)
        elif result.status == "success":
            completed = self.completed(result.data, self._code(result.code, 200))
        elif result.status == "error":
            data = plain(result.data)
            details = data["error"] if isinstance(data.get("error"), dict) else None
            return self.failed(
                str(data.get("message") or "unknown"), self._code(result.code, 500), details=details
            )
        else:
            raise BadResult(f'a Reply\'s status is "success" or "error", not {result.status!r}.')
        if task._mail or task._lookups:
            return replace(completed, mail=tuple(task._mail), lookups=tuple(task._lookups))
        return completed

    def _raised(self, error: BaseException) -> Failed:
        if len(_forks) != self._forks:
            _end_fork(error)
        if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
            raise error
        kinds, text = kinds_of(error), ""
        with suppress(Exception):  # Even its __str__ is the handler's code.
            text = str(error)
        if isinstance(error, BadResult):
            return self.failed(text, retry=False)
        if not isinstance(error, TaskError) or error.__cause__:
            self.write(_traceback(error))
        if isinstance(error, TaskError):
            code, retry = self._code(getattr(error, "code", None), None), bool(getattr(error, "retry", True))
            wait_ms = delay_ms(getattr(error, "retry_after", None))
            return self.failed(text or kinds[0], code, kinds=kinds, retry=retry, retry_after_ms=wait_ms)
        if isinstance(error, SystemExit):
            return self.failed(f"the handler called sys.exit({text}).", kinds=kinds)
        return self.failed(f"{kinds[0]}: {text}" if text else kinds[0], kinds=kinds)

    def _code[T](self, code: object, default: T) -> int | str | T:
        if code is None:
            return default
        if isinstance(code, int):
            return int(code) if code.bit_length() < 64 else hex(code)[:200]
        return storable(self.mask.text(f"{code}"))[:200]


def _end_fork(error: BaseException | None) -> NoReturn:
    """A process that a handler forked ends with the handler. It must never go on as a second runner."""
    status = error.code if isinstance(error, SystemExit) else error
    try:
        if not isinstance(status, int | None):
            sys.stderr.write(_traceback(status) if isinstance(status, BaseException) else f"{status}\n")
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status & 0xFF if isinstance(status, int) else status is not None)


def delay_ms(seconds: Any) -> int | None:
    """Read a wish for a delay, such as a Retry-After header. One that makes no sense is no wish."""
    try:
        seconds = seconds.total_seconds() if hasattr(seconds, "total_seconds") else float(seconds)
        return min(max(0, round(float(seconds) * 1000)), MAX_RETRY_AFTER_MS)
    except TypeError, ValueError, OverflowError:
        return None


def _traceback(error: BaseException) -> str:
    from traceback import TracebackException

    ours = os.path.dirname(os.path.dirname(__file__)) + os.sep
    trace = TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(ours)]
    return "".join(trace.format())
