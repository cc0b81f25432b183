"""What the rules know about a run. All of it follows from the run's events.

A token is one visit to a node. A scope is the variables that some tokens share: the run has one, and so does
each parallel branch and each element of a loop.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, field

from liteproc.events import Caller, Failure, Mail, Resumed, Signalled, Started, Status, Tag
from liteproc.graph import Variables

type Phase = Literal[
    "ready",  # To start as soon as the run may go on.
    "working",  # With the runner.
    "backoff",
    "sleeping",
    "waiting",  # For a person or a signal.
    "calling",
    "joining",  # For its branches or elements.
    "pending",  # At pendingQueue.
    "doubtful",  # It began, must not run twice, and has no result.
    "failed",
]


def often_changed[T: Struct](struct: type[T]) -> type[T]:
    """Have its fields set directly, in a third of the time. With gc=False, msgspec's hook adds nothing."""
    for hook in "__setattr__", "__delattr__":
        setattr(struct, hook, getattr(object, hook))
    return struct


@often_changed
class Scope(Struct, gc=False):
    variables: Variables
    changes: dict[str, Any] = {}  # What was set here, to hand on at a join or to a caller.
    error: dict[str, Any] | None = None  # The last failure that was routed: $error.


class Fork(Struct):
    """The branches or elements of one token."""

    items: list[Any]
    results: list[Any]
    loops: bool
    started: int = 0
    open: int = 0
    failed: int = 0  # Of the open ones.


class Child(Struct, frozen=True):
    id: str
    process: str
    digest: str


@often_changed
class Token(Struct, gc=False):
    id: int
    node: str
    scope: int = 0
    parent: int | None = None
    index: int = 0  # Which of the parent's branches or elements.
    entered: int = 0
    role: Literal["task", "element", "compensation", "alert"] = "task"
    phase: Phase = "ready"
    attempt: int = 1
    tries: int = 1  # Attempts since it was last resumed, which is what retries are counted against.
    began: bool = False
    inbound: Variables | None = None
    input: Any = None
    outbound: Variables | None = None  # Once it is set, the task is not repeated.
    masked: tuple[str, ...] = ()
    merged: bool = False
    requeued: bool = False  # A person has sent it on from pendingQueue.
    overdue: bool = False  # Its timeout has passed, and its branches or its child have yet to stop.
    doomed: bool = False  # The run is ending. It stays only to learn whether there is something to undo.
    refused: bool = False  # It failed for a fault that no retry or error route is meant for.
    code: int | str = 200
    failure: Failure | None = None
    fork: Fork | None = None
    child: Child | None = None
    ask: int = 0  # Tells the child's answer to the last request from those to earlier ones.
    resumed: Resumed | None = None  # To pass on to the child.
    details: dict[str, Any] | None = None  # What it waits for, or its last progress.
    last_name: str | None = None  # Its visit's name when it was doomed, and cut off from its loops.

    @property
    def open_child(self) -> Child | None:
        """Its child run, until that has given a result."""
        return self.child if self.outbound is None else None


@often_changed
class Activity(Struct, gc=False):
    """What a graph app remembers of a node."""

    created: int
    updated: int
    input: Any = None
    output: Any = None
    signal: Any = None
    failure: Failure | None = None


class Undo(Struct, frozen=True):
    """A finished task's compensation, with the variables that the task left."""

    node: str
    variables: Variables


@often_changed
class Transition(Struct, gc=False):
    """One signal's way through a machine, with all the self-signals that it causes. It is all or nothing."""

    signal: Signalled
    visits: int  # Those of the run before it, so that a repeat has the same idempotency keys.
    state: str
    queue: list[Signalled]  # The next is last.
    current: Signalled
    attempt: int = 1
    moved: bool = False
    mail: list[Mail] = []


@often_changed
class Run(Struct, gc=False):
    id: str
    start: Started
    definition: str
    version: int | str
    scopes: dict[int, Scope]
    seq: int = 0
    now: int = 0

    status: Status = "running"
    task: str | None = None
    error: Failure | None = None
    final: bool = False
    finished: int | None = None
    due: int | None = None
    tags: tuple[Tag, ...] = ()
    metric: int | float | None = None

    tokens: dict[int, Token] = {}
    visits: int = 0
    steps: int = 0
    draws: int = 0
    ready: deque[int] = field(default_factory=deque)
    working: int = 0  # How many tokens are with the runner.
    timers: dict[int, int] = {}  # Token to time: the end of a backoff or a sleep.
    deadlines: dict[int, int] = {}  # Token to time: when it gives up.
    labels: dict[int, Tag] = {}  # Token to the tag that it is found by while it waits.
    signals: deque[Signalled] = field(default_factory=deque)  # Those that nothing has taken yet.
    entries: dict[str, tuple[Variables, int]] = {}  # Each task's last start: the variables, and len(undo).
    activities: dict[str, Activity] = {}
    undo: list[Undo] = []
    callers: list[Caller] = []  # Those that are owed a result.

    suspended: Literal["request", "interrupt"] | None = None
    ending: Literal["cancelled", "failed"] | None = None  # What it will be once it has been wound up.
    undoes: bool = True  # Whether that includes its compensations.
    verdict: Failure | None = None  # The error that it will end with.
    alerted: bool = False  # Whether onFailure has been started for the present failure.
    ended_at: str | None = None  # The task where its ending began.
    overlap: str | None = None
    admitted: bool = False
    deaths: int = 0  # Of its owners, since it last made progress.

    state: str | None = None  # Of an entity.
    created: bool = False  # Whether the entity has made a transition.
    transition: Transition | None = None
    delayed: dict[str, Signalled] = {}  # By sender.
    snapshot_seq: int = 0  # Not for the rules: when it was last stored whole.

    @property
    def input(self) -> Variables:
        return self.start.input

    @property
    def variables(self) -> Variables:
        return self.scopes[0].variables

    @property
    def held_back(self) -> bool:
        """Whether it has something to start, but must first be told that its overlap key is free."""
        return bool(self.overlap and self.ready and not (self.admitted or self.suspended or self.ending))

    def above(self, token: Token) -> Iterator[Token]:
        """The tokens whose branch or element it lies in, the nearest first."""
        while token.parent:
            yield (token := self.tokens[token.parent])

    def visit_name(self, token: Token) -> str:
        """The task, with its place in each loop that it lies in: `pay[2]`."""
        if token.last_name:
            return token.last_name
        places = [f"[{each.index}]" for each in (token, *self.above(token)) if each.role == "element"]
        return token.node + "".join(reversed(places))

    def is_in_alert(self, token: Token) -> bool:
        return any(parent.role == "alert" for parent in self.above(token))

    def is_too_late(self, token: Token) -> bool:
        return any(parent.overdue for parent in self.above(token))
