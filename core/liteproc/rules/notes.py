"""Notes tell a run's story. They are never stored: feeding its events to the rules again tells it anew."""

from typing import Any, Literal

from msgspec import Struct

from liteproc.events import Failure, Signalled

type Kind = Literal[
    "started",
    "waiting",
    "completed",
    "retrying",
    "failed",
    "doubtful",
    "stopped",
    "routed",
    "kept",  # A signal that no task waits for yet.
    "ignored",  # A signal that changes nothing.
    "committed",  # An entity's transition. What was routed since the last one counts only from here.
]


class Note(Struct, frozen=True):
    kind: Kind
    at: int
    task: str
    token: int = 0
    attempt: int = 1
    element: int | None = None
    duration_ms: int | None = None
    visit: str = ""  # As `Run.visit_name` gives it.
    failure: Failure | None = None
    due: int | None = None
    target: str | None = None
    edge: int | None = None  # Its index among the node's edges. None on an error's or a timeout's route.
    values: dict[str, Any] | None = None  # What decided a route, what a task gave, or what it waits for.
    signal: Signalled | None = None
