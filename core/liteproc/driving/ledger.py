"""The ledger holds the runs that one driver owns, and is the only way to change them.

Each event is written at once. What it asks for (work, mail, a report) is held back until the next sync.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from heapq import heappop, heappush
from itertools import chain
from time import monotonic
from typing import TYPE_CHECKING

from liteproc.driving.errands import Errand, Outcome
from liteproc.driving.held import Held, Job
from liteproc.errors import Error, RunOwned
from liteproc.events import Abandoned, Admitted, Called, Event, Mail, Ticked
from liteproc.graph import Graph
from liteproc.rules.state import Run
from liteproc.rules.step import step
from liteproc.rules.turn import Asides
from liteproc.stores.contract import Record

if TYPE_CHECKING:
    from liteproc.engine import Engine


UNFINISHED = Error("the last event was not stored")


class Ledger:
    def __init__(self, engine: Engine, wait_ms: int) -> None:
        self._engine = engine
        self._store = engine.store
        self._wait_ms = wait_ms
        self._timers: list[tuple[int, str]] = []
        self._gathered: dict[str, list[Record]] | None = None  # By process.
        self.held: dict[str, Held] = {}
        self.touched: dict[Held, None] = {}  # Since the last sync.
        self.fresh: list[Job] = []  # Since the last sync.
        self.knocks: dict[str, list[Held]] = {}  # Runs that may have mail, with the callers that await them.
        self.held_back: dict[str, deque[tuple[Held, float]]] = {}  # By overlap key, with when they give up.
        self.outcomes: list[Outcome] = []

    def hold(self, graph: Graph, run: Run, errands: list[Errand], parents: list[Held]) -> Held:
        held = self.held[run.id] = Held(graph, run, errands, parents)
        if self._engine.observer:
            held.notes = []
        self.touched[held] = None
        return held

    def apply(self, held: Held, event: Event, mail: Mail | None = None) -> None:
        self.touched[held] = None
        if held.error:
            return
        held.error = UNFINISHED
        run = held.run
        due = run.due
        turn = step(held.graph, run, event, held.notes, explains=False)
        asides = turn.rarely
        record = Record(
            run.id,
            run.seq,
            event,
            run.status,
            run.task,
            run.due,
            run.final,
            run.finished,
            run.error,
            run.tags,
            run.metric,
            mail.id if mail else None,
            tuple(asides.sent) if asides else (),
            tuple(asides.published) if asides else (),
            turn.about.node if turn.about else None,
        )
        if self._gathered is None:
            self._commit(run.start.process, (record,))
        else:
            self._gathered[run.start.process].append(record)
        if held.error is not UNFINISHED:
            return
        held.error = None
        for token in turn.work:
            if token.phase == "working":
                job = held.jobs[token.id] = Job(held, token)
                self.fresh.append(job)
        if run.due is not None and (run.due != due or isinstance(event, Ticked | Admitted)):
            self.set_timer(held)
        if asides or run.suspended:
            self._follow_up(held, turn.asides)

    def _follow_up(self, held: Held, asides: Asides) -> None:
        for sent in asides.sent:
            self.knock(sent.to, held if type(sent.event) is Called else None)
        if held.errands:
            held.ignored += asides.ignored
        self._withdraw(held, asides.stop)
        if held.run.suspended:
            self._withdraw(held, [number for number, job in held.jobs.items() if not job.attempt])

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Write the records of the block together, at its end. No task's result may be among them."""
        self._gathered = defaultdict(list)
        try:
            yield
        finally:
            self.write_gathered()

    def write_gathered(self) -> None:
        """End the gathering."""
        gathered, self._gathered = self._gathered or {}, None
        try:
            for process in list(gathered):
                self._commit(process, gathered[process])
                del gathered[process]
        finally:
            for record in chain.from_iterable(gathered.values()):
                self.held[record.run].error = UNFINISHED

    def _commit(self, process: str, records: Sequence[Record]) -> None:
        try:
            self._store.commit_all(process, records)
        except RunOwned as error:  # A lease ran out, and these runs are somebody else's now.
            for held in {self.held[record.run] for record in records}:
                held.error = error
                self._withdraw(held, list(held.jobs))

    def _withdraw(self, held: Held, tokens: list[int]) -> None:
        for number in tokens:
            job = held.jobs.get(number)
            if job and job.attempt:
                job.attempt.stop()
            elif job:
                del held.jobs[number]
                self.apply(held, Abandoned(self._engine.clock(), number))

    def knock(self, run_id: str, caller: Held | None = None) -> None:
        callers = self.knocks.setdefault(run_id, [])
        if caller:
            callers.append(caller)
            caller.children += 1

    def excuse(self, callers: list[Held]) -> None:
        """Stop keeping these for the sake of one child."""
        for caller in callers:
            caller.children -= 1
            self.touched[caller] = None

    def set_timer(self, held: Held) -> None:
        run = held.run
        if run.held_back and run.overlap:
            queue = self.held_back.setdefault(run.overlap, deque())
            queue.append((held, monotonic() + self._wait_ms / 1000))
        elif run.due is not None:
            heappush(self._timers, (run.due, run.id))
        if len(self._timers) > 2 * len(self.held) + 1000:  # Most are of runs that were let go.
            self._timers = sorted({timer for timer in self._timers if self._is_set(*timer)})

    def _is_set(self, due: int, run_id: str) -> bool:
        return run_id in self.held and self.held[run_id].run.due == due

    def next_timer(self) -> int | None:
        return self._timers[0][0] if self._timers else None

    def pop_due(self, now: int) -> list[Held]:
        due = {}
        while self._timers and self._timers[0][0] <= now:
            if self._is_set(*(timer := heappop(self._timers))):
                due[timer[1]] = self.held[timer[1]]
        return list(due.values())

    def settle(self, everything: bool = False) -> list[Job]:
        """Sync, let go of the runs that rest, and return the work that may now start."""
        self._store.sync()
        touched, self.touched = self.touched, {}
        fresh, self.fresh = self.fresh, []
        if self._engine.observer:
            self._tell(touched)
        if everything:
            self._let_go(list(self.held.values()))
        elif resting := [held for held in touched if not held.jobs and self.rests(held)]:
            self._let_go(resting)
            for mail in self._store.pending([held.run.id for held in resting if not held.error]):
                self.knock(mail.to)  # Its sender found the run owned, and left it to us.
        return fresh

    def _tell(self, touched: dict[Held, None]) -> None:
        for held in touched:
            if self._engine.observer and held.notes and not held.error:
                for note in held.notes:
                    self._engine.observer(held.run, note)
                held.notes.clear()

    def rests(self, held: Held) -> bool:
        run = held.run
        if held.jobs or held.children or run.id in self.knocks:
            return False
        if run.due is None or held.error:
            return True
        if run.held_back:
            return not any(other is held for other, _ in self.held_back.get(run.overlap or "", ()))
        now = self._engine.clock()
        return run.due > now and not (run.timers and min(run.timers.values()) <= now + self._wait_ms)

    def _let_go(self, resting: list[Held]) -> None:
        for held in resting:
            run = held.run
            del self.held[run.id]
            if not (run.final or held.error or held.jobs):
                self._engine.histories.keep(held.graph, run)
            if held.parents:
                self.excuse([parent for parent in held.parents if parent.run.id in self.held])
            self.outcomes += held.outcomes()
        self._store.release([held.run.id for held in resting if not (held.jobs and held.is_at_work())])
