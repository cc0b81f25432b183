"""A durable process runner. `Runner` does all that the command does; `Task` is what a handler is given."""

from importlib import import_module
from typing import TYPE_CHECKING

from liteproc.errors import (
    DocumentError,
    Error,
    InputError,
    JournalDamaged,
    NotFound,
    RunOwned,
    Skipped,
    StoreError,
    TaskError,
)
from liteproc.task import Reply, Task, handler

if TYPE_CHECKING:
    from liteproc.entry import Entity, EntryTask
    from liteproc.runner import Runner
    from liteproc.views import RunInfo

__version__ = "0.1.0"
__all__ = [
    "DocumentError",
    "Entity",
    "EntryTask",
    "Error",
    "InputError",
    "JournalDamaged",
    "NotFound",
    "Reply",
    "RunInfo",
    "RunOwned",
    "Runner",
    "Skipped",
    "StoreError",
    "Task",
    "TaskError",
    "handler",
]

# A handler in a process of its own imports this package, and should not pay for the engine.
_HOMES = {"Entity": "entry", "EntryTask": "entry", "Runner": "runner", "RunInfo": "views"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'liteproc' has no attribute '{name}'")
    return getattr(import_module(f"liteproc.{_HOMES[name]}"), name)
