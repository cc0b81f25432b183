"""A held run is one that a driver owns, together with the errands and the jobs that it has there."""

from typing import TYPE_CHECKING

from liteproc.driving.errands import Errand, Fate, Outcome
from liteproc.errors import Error
from liteproc.events import Signalled
from liteproc.graph import Graph
from liteproc.rules.notes import Note
from liteproc.rules.state import Run, Token

if TYPE_CHECKING:
    from liteproc.work.attempt import Attempt


class Held:
    """An owned run. A run and the children that it calls are a family, which shares one slot."""

    __slots__ = (
        "children",
        "errands",
        "error",
        "flying",
        "graph",
        "ignored",
        "jobs",
        "notes",
        "opened_at",
        "parents",
        "queue",
        "root",
        "run",
    )

    def __init__(self, graph: Graph, run: Run, errands: list[Errand], parents: list[Held]) -> None:
        self.graph = graph
        self.run = run
        self.errands = errands
        self.parents = parents
        self.children = 0
        self.jobs: dict[int, Job] = {}  # By token.
        self.opened_at = run.seq
        self.notes: list[Note] | None = None
        self.ignored: list[Signalled] = []
        self.error: Error | None = None  # If so, `run` may be ahead of the store, and takes no more events.
        self.root: Held | None = (parents[0].root or parents[0]) if parents else None
        self.queue: list[Job] = []  # Of a family's root: its jobs that wait for the slot,
        self.flying = 0  # and how many are under way.

    def outcomes(self) -> list[Outcome]:
        run = self.run
        sound, moved = None if self.error else run, run.seq > self.opened_at
        outcomes = [
            Outcome(run.id, errand, sound, None, self.error, moved) for errand in self.errands or (None,)
        ]
        fates: dict[int, Fate] = {}
        if self.ignored or run.signals:
            fates |= dict.fromkeys(map(id, self.ignored), "ignored")
            fates |= dict.fromkeys(map(id, run.signals), "queued" if run.state else "kept")
        for outcome in outcomes:
            if outcome.errand and outcome.errand.mail:
                outcome.fate = fates.get(id(outcome.errand.mail.event), "taken")
        return outcomes

    def is_at_work(self) -> bool:
        return any(job.attempt for job in self.jobs.values())


class Job:
    """One token's work. It is void once it has left `held.jobs`."""

    __slots__ = ("attempt", "held", "token")

    def __init__(self, held: Held, token: Token) -> None:
        self.held = held
        self.token = token
        self.attempt: Attempt | None = None
