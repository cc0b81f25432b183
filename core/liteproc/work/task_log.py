"""A task's log is whatever it prints: in whole lines, masked, and apart from the tasks beside it.

While routing is on, sys.stdout and sys.stderr hand text to the `current` task, if there is one. Text from
any other thread goes on to the real stream, without the secrets that tasks have been given.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from liteproc.work.secrets import Mask

if TYPE_CHECKING:
    import logging

MAX_ENTRY = 2**16
TAIL = 1000

type Write = Callable[[str], object]

current: ContextVar[Write | None] = ContextVar("liteproc task log", default=None)
os.register_at_fork(after_in_child=lambda: current.set(None))  # Only the runner may write to its store.


class Lines:
    """One stream of text, cut into entries."""

    def __init__(self, mask: Mask, emit: Write) -> None:
        self.tail = ""
        self._mask = mask
        self._emit = emit
        self._held = ""
        self._lock = threading.RLock()

    def write(self, text: str) -> None:
        with self._lock:
            for start in range(0, len(text), MAX_ENTRY):
                held = self._held = self._held + text[start : start + MAX_ENTRY]
                cut = held.rfind("\n") + 1
                if len(held) - cut >= MAX_ENTRY:
                    cut = len(held)
                if cut:
                    self._release(self._mask.safe_cut(held, cut))

    def end(self) -> None:
        with self._lock:
            self._release(len(self._held))

    def _release(self, cut: int) -> None:
        text, self._held = storable(self._mask.text(self._held[:cut])), self._held[cut:]
        self.tail = (self.tail + text[-TAIL:])[-TAIL:]
        while text:
            cut = len(text) if len(text) <= MAX_ENTRY else text.rfind("\n", 0, MAX_ENTRY) + 1 or MAX_ENTRY
            self._emit(text[:cut])
            text = text[cut:]


def storable(text: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class Router:
    """Stands in for a standard stream, or for its `buffer`."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.stream, name)
        return Router(found) if name == "buffer" else found

    def write(self, data: str | bytes) -> int:
        if (write := current.get()) is None:
            self.stream.write(_strays.text(data) if isinstance(data, str) else data)
        else:
            write(data if isinstance(data, str) else str(data, errors="replace"))
        return len(data)

    def writelines(self, lines: Iterable[str | bytes]) -> None:
        for line in lines:
            self.write(line)

    def isatty(self) -> bool:
        return current.get() is None and self.stream.isatty()


_users: set[object] = set()
_switching = threading.Lock()
_strays = Mask()


def hide_from_strays(mask: Mask) -> None:
    """A thread that a handler starts is no task's, and may print a secret or die with one in its error."""
    with _switching:
        _strays.include(mask.forms)


def start_routing(user: object) -> None:
    with _switching:
        _users.add(user)
        for name in ("stdout", "stderr"):
            if (stream := getattr(sys, name)) and not isinstance(stream, Router):
                _replace(name, stream, Router(stream))


def stop_routing(user: object) -> None:
    with _switching:
        _users.discard(user)
        if not _users:
            _strays.forms = []
        for name in ("stdout", "stderr"):
            if not _users and isinstance(router := getattr(sys, name), Router):
                _replace(name, router, router.stream)


def _replace(name: str, old: Any, new: Any) -> None:
    setattr(sys, name, new)
    if logging := sys.modules.get("logging"):  # Its handlers keep the stream that they were made with.
        for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
            for handler in getattr(logger, "handlers", ()):
                if vars(handler).get("stream") is old:
                    handler.stream = new


def task_logger(name: str, write: Write) -> logging.Logger:
    """Make a logger outside logging's registry, which would keep it for ever."""
    import logging

    logger = logging.Logger(name, logging.INFO)
    logger.addHandler(logging.StreamHandler(SimpleNamespace(write=write)))
    return logger
