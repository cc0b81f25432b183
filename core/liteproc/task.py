"""What a handler is given, and what it may give back besides a dict."""

import marshal
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

if TYPE_CHECKING:
    import logging

    from liteproc.events import Mail
    from liteproc.work.calls import Call


class Reply(Struct, frozen=True):
    """A graph worker's answer, for when its code or status matters."""

    data: dict[str, Any] | None = None
    code: int | str | None = None
    status: Literal["success", "error"] = "success"


def handler[F: Callable[..., Any]](name: str) -> Callable[[F], F]:
    """Offer a function in handlers.py under a name that is no Python identifier."""

    def register(function: F) -> F:
        vars(function).setdefault("liteproc_names", []).append(name)
        return function

    return register


class Task:
    """One attempt at one task. Changing `variables` or `local` changes nothing outside it."""

    # What an entry procedure signalled and read, to be stored with its result.
    _mail: Sequence[Mail] = ()
    _lookups: Sequence[Any] = ()

    def __init__(
        self, call: Call, variables: dict[str, Any], local: dict[str, Any], secrets: dict[str, str]
    ) -> None:
        self._call = call
        self.variables = private_copy(variables)
        self.local = private_copy(local) if local else local
        self.secrets = secrets

    @property
    def name(self) -> str:
        return self._call.ticket.task

    @property
    def run_id(self) -> str:
        return self._call.ticket.run

    @property
    def attempt(self) -> int:
        """From 1."""
        return self._call.ticket.attempt

    @property
    def idempotency_key(self) -> str:
        """The same in every attempt at this visit to the task, and in no other."""
        return self._call.ticket.idempotency_key

    def progress(self, data: dict[str, Any]) -> None:
        """Record how far the work has come. For a graph worker, this is a pending reply."""
        self._call.report(data)

    @cached_property
    def log(self) -> logging.Logger:
        """A logger that writes to this task's log, as `print` does, but from any thread."""
        from liteproc.work.task_log import task_logger

        return task_logger(self.name, self._call.write)


class PrivateCopy(dict[str, Any]):
    """A dict that copies each list or object on first sight, so data that nobody reads costs nothing."""

    __slots__ = ("_shared",)
    _shared: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        value = dict.__getitem__(self, name)
        if type(value) in (dict, list) and value is self._shared.get(name):
            value = self[name] = marshal.loads(marshal.dumps(value, 2))  # Version 2 keeps no aliases.
        return value

    def __iter__(self) -> Iterator[str]:
        # Overriding this makes dict(), ** and update() read through __getitem__.
        return dict.__iter__(self)

    def _copy_all(self) -> dict[str, Any]:
        return {name: self[name] for name in self}

    def get(self, name: str, default: Any = None, /) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def setdefault(self, name: str, default: Any = None, /) -> Any:
        dict.setdefault(self, name, default)
        return self[name]

    def pop(self, name: str, /, *default: Any) -> Any:
        self.get(name)
        return dict.pop(self, name, *default)

    def popitem(self) -> tuple[str, Any]:
        self._copy_all()
        return dict.popitem(self)

    def items(self) -> Any:
        self._copy_all()
        return dict.items(self)

    def values(self) -> Any:
        self._copy_all()
        return dict.values(self)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (self._copy_all(),)


def private_copy(shared: dict[str, Any]) -> dict[str, Any]:
    copy = PrivateCopy(shared)
    copy._shared = shared
    return copy
