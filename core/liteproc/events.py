"""Events are the facts that move a run. A run is nothing but its events, fed in order to the rules.

They are stored as they stand here, so these classes are part of the state format. `at` is milliseconds since
the epoch. A `token` numbers one visit to a node.
"""

from typing import Any, Literal

from msgspec import Struct

type Status = Literal["running", "waiting", "suspended", "interrupted", "failed", "cancelled", "completed"]
type Tag = tuple[str, str]


class Stored(Struct, frozen=True, omit_defaults=True, gc=False):
    """Defaults are left out of the journal."""


class Failure(Stored, frozen=True):
    message: str
    code: int | str | None = None
    kinds: tuple[str, ...] = ()  # The names of the exception's class and of its bases.
    details: dict[str, Any] | None = None


class Caller(Stored, frozen=True):
    """The task that waits for a child run."""

    run: str
    process: str
    token: int
    task: str
    depth: int = 1
    key: str | None = None
    lineage: tuple[str, ...] = ()  # The runs with a key, from this one up. None of them can be its child.
    ask: int = 0  # How often it has asked before.


class Fact(Stored, frozen=True, tag_field="type", tag=str.lower):
    at: int


class Started(Fact, frozen=True):
    process: str
    version: int | str
    definition: str
    input: dict[str, Any]
    digest: str  # Of the input, whatever the order of its keys.
    nonce: str  # Seeds idempotency keys and chance, so that they differ even if a forgotten key returns.
    today: str
    key: str | None = None
    batch: str | None = None  # Set when the run is identified by its row, for lack of a key.
    caller: Caller | None = None


class Began(Fact, frozen=True):
    """A task that must not run twice is about to run."""

    token: int


class Progressed(Fact, frozen=True):
    token: int
    data: dict[str, Any]


class Signalled(Fact, frozen=True):
    name: str
    data: dict[str, Any]
    sender: str | None = None  # An entity, as machine/id.
    due: int | None = None


class SignalWithdrawn(Fact, frozen=True):
    """The delayed signal from this sender is not wanted any more."""

    sender: str


class Completed(Fact, frozen=True):
    token: int
    output: dict[str, Any]
    duration_ms: int = 0
    code: int | str = 200
    masked: tuple[str, ...] = ()  # Names in the output whose values held a secret.
    mail: tuple[Mail, ...] = ()  # What an entry procedure signalled. The rules give each its id.
    lookups: tuple[Any, ...] = ()  # What an entry procedure read of other entities.


class Failed(Fact, frozen=True):
    token: int
    failure: Failure
    duration_ms: int = 0
    retry: bool = True
    retry_after_ms: int | None = None
    answered: bool = True  # False if the work may have taken effect all the same, as after a timeout.


class Abandoned(Fact, frozen=True):
    """The work was stopped, or never started, and has no result."""

    token: int


class Ticked(Fact, frozen=True):
    """Time has passed."""


class Answered(Fact, frozen=True):
    token: int
    values: dict[str, Any]
    by: str


class Called(Fact, frozen=True):
    """A task wants this run's result."""

    caller: Caller
    process: str
    digest: str
    resumed: Resumed | None = None  # Has the run go on, if it had stopped.


class Returned(Fact, frozen=True):
    """A child run has completed or, with a failure, has not."""

    token: int
    child: str
    output: dict[str, Any] = {}
    failure: Failure | None = None
    ask: int | None = None  # Set while the child can still be resumed: the ask that this answers.


class Doubt(Stored, frozen=True):
    """A visit to a task that began and left no result."""

    run: str
    visit: str


class Resumed(Fact, frozen=True):
    variables: dict[str, Any] = {}
    by_hand: bool = False  # Only a person gets a run out of pendingQueue.
    settle: Literal["redo", "done", "skip"] | None = None
    doubt: Doubt | None = None  # The one that is redone or done. If it is done, `variables` are its result.
    from_task: str | None = None
    definition: str | None = None
    version: int | str | None = None


class Suspended(Fact, frozen=True):
    by_interrupt: bool = False


class Cancelled(Fact, frozen=True):
    reason: str | None = None
    by_hand: bool = True  # Only a person gives up a task that is in doubt.


class Admitted(Fact, frozen=True):
    """No other run holds this run's overlap key."""


class Stopped(Fact, frozen=True):
    """The owner is leaving in good order, with work undone."""


class Recovered(Fact, frozen=True):
    """A new owner found the run marked as running."""

    resumed: Resumed | None = None  # What that owner was asked, which applies before any work starts again.


type Event = (
    Started
    | Began
    | Progressed
    | Signalled
    | SignalWithdrawn
    | Completed
    | Failed
    | Abandoned
    | Ticked
    | Answered
    | Called
    | Returned
    | Resumed
    | Suspended
    | Cancelled
    | Admitted
    | Stopped
    | Recovered
)


def adoption(event: Event) -> Resumed | None:
    """The request by which this event moves a run to another definition, if it does."""
    resumed = event.resumed if isinstance(event, Recovered) else event
    return resumed if isinstance(resumed, Resumed) and resumed.definition else None


class Mail(Stored, frozen=True):
    """An event on its way to a run that the sender does not own. It takes effect once per `id` and `to`."""

    id: str
    to: str
    process: str
    event: Event
    creates: Started | None = None  # Applied first, if there is no such run yet.


class Publication(Stored, frozen=True):
    topic: str
    data: Any
    cursor: int = 0  # Given by the store.
