"""The graph that every format compiles to, and that the rules, diagrams and analyses read.

A node does one action and then follows its edges. Whatever depends on a run's data is a `Value`: a pure
function of a `Context`, compiled once by the format.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Protocol

from msgspec import Struct

from liteproc.errors import Place

if TYPE_CHECKING:
    from liteproc.expressions import Template
    from liteproc.inputs.schemas import Schema
    from liteproc.rules.context import Context

type Variables = dict[str, Any]
"""JSON data by name. Never changed in place, at any depth, so it can be shared without copying."""

type Value = Callable[[Context], Any]

# Targets that are not nodes. A node of the same name takes precedence.
END = "_end"
FAIL = "_fail"
COMPENSATE = "_compensate"
PENDING = "pendingQueue"


class Condition(Protocol):
    @property
    def text(self) -> str: ...

    def test(self, context: Context, /) -> bool: ...

    def explain(self, context: Context, /) -> dict[str, Any]:
        """The values that decide it, by how they are spelled."""


class Edge(Struct, frozen=True):
    target: str
    when: Condition | None = None
    events: frozenset[str] = frozenset()  # In a state machine: the signals that take it, subtypes included.
    label: str = ""


class Handler(Struct, frozen=True):
    name: str


class Command(Struct, frozen=True):
    argv: Template  # A `shell` script is a constant argument of bash.
    env: Template | None = None
    cwd: Template | None = None
    stdin: Template | None = None
    output: str | None = None
    merges_json: bool = False


class Http(Struct, frozen=True):
    url: Template
    method: Template | None = None
    headers: Template | None = None
    query: Template | None = None
    json: Template | None = None
    output: str | None = None
    merges_json: bool = False


class Assign(Struct, frozen=True):
    values: Template


class Parallel(Struct, frozen=True):
    branches: tuple[str, ...]  # The first node of each. A branch is over when it reaches END.


class Call(Struct, frozen=True):
    """A child run, given the node's input or else all variables."""

    process: str  # A name in `Graph.callees`.
    output: str | None = None


class UserTask(Struct, frozen=True):
    prompt: Template | None = None
    assignee: Template | None = None
    form: Schema | None = None
    deadline_ms: Value | None = None
    on_timeout: str | None = None


class WaitFor(Struct, frozen=True):
    signal: Value
    deadline_ms: Value | None = None
    on_timeout: str | None = None
    when: Condition | None = None  # Tested with the signal's data as `context.signal`.
    payload: Schema | None = None
    correlation: Value | None = None  # Text by which a sender can find this run without opening others.
    name: str | None = None  # The signal's, if it is the same in every run.


class Sleep(Struct, frozen=True):
    duration_ms: Value


type Work = Handler | Command | Http
"""The actions that touch the world. The runner does these; the rules do all others."""

type Action = Work | Assign | Parallel | Call | UserTask | WaitFor | Sleep


class Retry(Struct, frozen=True):
    attempts: int  # Including the first.
    delay_ms: int = 0
    backoff: float = 1
    max_delay_ms: int | None = None
    jitter: float = 0  # Up to this share of a delay is taken off it.
    on: frozenset[str] = frozenset()  # Codes, as text, or exception names. Empty means any failure.


class ErrorRoute(Struct, frozen=True):
    target: str
    on: frozenset[str] = frozenset()  # As in Retry.


class ForEach(Struct, frozen=True):
    items: Value
    name: str | None = None  # The variable that holds the element, which is also `context.item`.
    concurrency: int = 1
    collect: str | None = None


class Publishes(Struct, frozen=True):
    """Topics that begin with $ are the engine's own, and hidden from `events`."""

    topic: Value
    data: Value


class Node(Struct, frozen=True, kw_only=True):
    name: str
    action: Action | None = None
    edges: tuple[Edge, ...] = ()
    gateway: str = ""
    description: str = ""
    place: Place = ()  # Where its document defines it.
    owner: str | None = None  # The parallel node that it lies in, or the node that it compensates.

    mandatory: tuple[str, ...] = ()
    local: dict[str, Template] = {}
    input: Value | None = None  # What the action gets in place of the variables. For each element, if any.
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    outputs: tuple[str, ...] = ()
    merge: Callable[[Context, Variables], Variables] | None = None  # What it sets, if not its output.
    publishes: tuple[Publishes, ...] = ()  # When it succeeds.

    retries: tuple[Retry, ...] = ()  # The first that covers a failure applies.
    timeout_ms: int | None = None
    on_error: tuple[ErrorRoute, ...] = ()
    compensation: str | None = None  # A node that no edge leads to.
    ask_on_crash: bool = False
    for_each: ForEach | None = None
    rate_per_second: float | None = None

    def targets(self) -> Iterator[str]:
        """Everywhere that a run can go from here."""
        yield from (edge.target for edge in self.edges)
        yield from (route.target for route in self.on_error)
        match self.action:
            case Parallel(branches=branches):
                yield from branches
            case UserTask(on_timeout=str(target)) | WaitFor(on_timeout=str(target)):
                yield target


class Secret(Struct, frozen=True):
    env: str | None = None
    file: str | None = None  # Relative to the definition's folder.


class Overlap(Struct, frozen=True):
    key: Value
    waits: bool = False


class Machine(Struct, frozen=True):
    """What a state machine adds to its graph."""

    events: dict[str, tuple[Schema, ...]]  # Each known signal, with its own and its supertypes' schemas.
    implicit_creation: str | None = None  # Offered first to a new entity that has no edge for a signal.
    tags: tuple[str, ...] = ()
    metric: str | None = None


class Graph(Struct, kw_only=True, eq=False):
    """One process.

    `flow` says how a run moves:

    - "first": along the first edge whose condition holds.
    - "all": along every such edge at once, even after an error, which then stays on the run. The variables
      start empty and are shared by all branches. Each node runs at most once, and is remembered in
      `Run.activities`. A node that waits merges on entry too. Early signals are dropped.
    - "signal": it rests in each node, and first in `start` without running its action, until a signal
      takes an edge. `machine` is set, and `max_steps` counts from each signal.
    """

    key: str
    version: int | str = 1
    description: str = ""
    flow: Literal["first", "all", "signal"] = "first"
    start: str
    nodes: dict[str, Node]

    input_schema: Schema | None = None
    output_schema: Schema | None = None
    run_key: Value | None = None  # Computes a run's key from `context.run.input`.
    key_space: str | None = None  # Processes that share one share their run keys. Default: its own key.
    secrets: dict[str, Secret] = {}
    overlap: Overlap | None = None
    on_failure: str | None = None  # A node that no edge leads to.
    publishes: tuple[Publishes, ...] = ()  # When a run is final.
    max_steps: int = 1_000_000
    keep_ms: int | None = None  # How long a finished run is kept, in place of prune's own age.
    machine: Machine | None = None

    # Filled in when the graph is linked to those that it calls.
    definition: str = ""  # Names the stored definition.
    file: str = ""
    folder: str = ""
    callees: dict[str, Graph] = {}

    def reachable(self, start: str) -> set[str]:
        """The nodes that a run can come to from this one, itself included."""
        found, frontier = {start}, [start]
        while frontier:
            fresh = {name for name in self.nodes[frontier.pop()].targets() if name in self.nodes} - found
            found |= fresh
            frontier += fresh
        return found

    def family(self) -> list[Graph]:
        """This graph and all that it can call, at any depth."""
        found = [self]
        for graph in found:
            found += (callee for callee in graph.callees.values() if callee not in found)
        return found
