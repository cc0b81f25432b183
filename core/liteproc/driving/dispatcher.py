"""The dispatcher starts jobs, within the slots and rate limits, and brings their results to the ledger.

A plain handler is called on the driver's own thread only if its run has nothing else going on, and then
either there is one slot, or the handler has proved quicker than a trip to another thread.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread, get_ident
from time import monotonic
from typing import TYPE_CHECKING, Any

from liteproc.driving.held import Held, Job
from liteproc.driving.ledger import Ledger
from liteproc.errors import StoreError
from liteproc.events import Began, Progressed
from liteproc.rules.context import Context
from liteproc.task import Task
from liteproc.work.attempt import Attempt, Outcome

if TYPE_CHECKING:
    from liteproc.driving.crew import Hand
    from liteproc.driving.pace import TaskId
    from liteproc.engine import Engine

type Message = tuple[Job, Outcome | Progressed | BaseException, float] | None  # None only wakes the driver.


class Dispatcher:
    def __init__(
        self, engine: Engine, ledger: Ledger, slots: int, may_inline: bool, look_up: Callable[[], None]
    ) -> None:
        """`look_up` is called before a result is applied, when `look_by` has passed."""
        self._may_inline = may_inline
        self._engine = engine
        self._ledger = ledger
        self._prepare = engine.workshop.prepare
        self._slots = slots
        self._look_up = look_up
        self._thread = get_ident()
        self._throttled: dict[TaskId, deque[Job]] = {}
        self._flying: dict[Job, Hand | None] = {}
        self._families_flying = 0
        self._trouble: StoreError | None = None
        self.inbox: SimpleQueue[Message] = SimpleQueue()
        self.waiting: deque[Held] = deque()  # Families.
        self.look_by = 0.0
        self.closed = False
        self._inline = False

    @property
    def load(self) -> int:
        throttled = sum(map(len, self._throttled.values())) if self._throttled else 0
        return len(self.waiting) + self._families_flying + throttled

    @property
    def is_flying(self) -> bool:
        return bool(self._flying)

    @property
    def can_start(self) -> bool:
        waiting = self.waiting
        return bool(
            waiting and not self.closed and (self._families_flying < self._slots or waiting[0].flying)
        )

    def is_in_handler(self) -> bool:
        """Whether the calling thread, in a signal handler, has interrupted one of our inline handlers."""
        return self._inline and get_ident() == self._thread

    def offer(self, jobs: list[Job]) -> None:
        for job in jobs:
            family = job.held.root or job.held
            if family.queue:
                family.queue.append(job)
            else:
                family.queue = [job]
                (self.waiting.appendleft if family.flying else self.waiting.append)(family)

    def next_start(self) -> float | None:
        """When a rate limit next lets a job through."""
        if self._throttled and self._families_flying < self._slots and not self.closed:
            return min(map(self._engine.pace.next_start, self._throttled))
        return None

    def start_jobs(self) -> None:
        """Start all that can start, but return when the driver is due to look up."""
        if self._throttled:
            self._release_throttled()
        look_by, waiting = self.look_by, self.waiting
        while waiting and not self.closed and (self._families_flying < self._slots or waiting[0].flying):
            family = waiting.popleft()
            jobs, family.queue = family.queue, []
            for job in jobs:
                if job.held.jobs.get(job.token.id) is job and not self.closed:
                    self._start(job, family)
            if self.look_by != look_by:
                return

    def _release_throttled(self) -> None:
        for task, queue in list(self._throttled.items()):
            while queue and queue[0].held.jobs.get(queue[0].token.id) is not queue[0]:
                queue.popleft()
            if queue and self._engine.pace.next_start(task) <= monotonic():
                family = queue[0].held.root or queue[0].held
                if (self._families_flying < self._slots or family.flying) and not self.closed:
                    self._start(queue.popleft(), family, first_in_line=True)
            if not queue:
                self._throttled.pop(task, None)

    def _start(self, job: Job, family: Held, first_in_line: bool = False) -> None:
        held, token = job.held, job.token
        graph, run = held.graph, held.run
        node = graph.nodes[token.node]
        if node.rate_per_second and not self._has_turn(job, node.rate_per_second, first_in_line):
            return
        if node.ask_on_crash and not self._note_beginning(job):
            return
        task_class = self._engine.directory.task_class(graph, run, token) if run.state else Task
        job.attempt = attempt = self._prepare(
            Context(graph, run, token), partial(self._progress, job), task_class
        )
        if attempt.manner != "function" or not (self._may_inline and _is_alone(held)):
            self._hand_over(job, family, attempt)
        elif self._slots == 1:
            self._call(job, attempt)
        elif self._engine.pace.is_quick(task := (graph.key, token.node)):
            self._call(job, attempt, timed_as=task)
        else:
            self._hand_over(job, family, attempt)

    def _has_turn(self, job: Job, per_second: float, first_in_line: bool) -> bool:
        task = job.held.graph.key, job.token.node
        if (first_in_line or task not in self._throttled) and self._engine.pace.take_turn(task, per_second):
            return True
        self._throttled.setdefault(task, deque()).append(job)
        return False

    def _note_beginning(self, job: Job) -> bool:
        self._ledger.apply(job.held, Began(self._engine.clock(), job.token.id))
        self._engine.store.sync()
        return not job.held.error

    def _call(self, job: Job, attempt: Attempt, timed_as: TaskId | None = None) -> None:
        try:
            self._inline = True
            if self.closed:  # A signal came too early to interrupt the handler.
                raise KeyboardInterrupt
            result = attempt.run()
        finally:
            self._inline, job.attempt = False, None
        if timed_as:
            self._engine.pace.record(timed_as, monotonic() - attempt.began)
        if self._trouble:
            raise self._trouble
        self._finish(job, result)

    def _hand_over(self, job: Job, family: Held, attempt: Attempt) -> None:
        def done(result: Outcome | BaseException) -> None:
            self.inbox.put((job, result, monotonic() - attempt.began))

        self._flying[job] = self._engine.crew.start(attempt, done)
        self._families_flying += not family.flying
        family.flying += 1

    def _progress(self, job: Job, data: dict[str, Any]) -> None:
        event = Progressed(self._engine.clock(), job.token.id, data)
        if not self.is_in_handler() or job in self._flying:
            return self.inbox.put((job, event, 0))
        try:
            self._inline = False  # No signal may break in on the ledger.
            self._ledger.apply(job.held, event)
        except StoreError as error:
            self._trouble = error  # The handler must not take it for a fault of its own.
        finally:
            self._inline = True

    def _finish(self, job: Job, result: Outcome) -> None:
        held = job.held
        del held.jobs[job.token.id]
        if monotonic() >= self.look_by:
            self._look_up()  # A cancel that came while it worked must not find the run moved on.
        self._ledger.apply(held, result)

    def collect(self, timeout_s: float = 0) -> None:
        """Apply the results that have come, waiting this long for a first one."""
        if timeout_s > 0:
            with suppress(Empty):
                self._receive(self.inbox.get(timeout=timeout_s))
        for _ in range(self.inbox.qsize()):
            self._receive(self.inbox.get())

    def _receive(self, message: Message) -> None:
        if message is None:
            return None
        job, result, seconds = message
        held = job.held
        if isinstance(result, Progressed):
            return self._ledger.apply(held, result) if held.jobs.get(job.token.id) is job else None
        hand, family, job.attempt = self._flying.pop(job), held.root or held, None
        family.flying -= 1
        self._families_flying -= not family.flying
        if isinstance(result, BaseException):
            raise result
        self._finish(job, result)
        if hand:
            self._engine.crew.free(hand)  # Only now, so that each thread has one unwritten result at most.
            self._engine.pace.record((held.graph.key, job.token.node), seconds)

    def stop_jobs(self) -> None:
        """End the work outside this process, and wait for that. Handlers inside it cannot be stopped."""
        self.closed = True
        outside = [job for job in self._flying if job.attempt and job.attempt.manner == "blocking"]
        for job in outside:
            if job.attempt:
                job.attempt.stop()
        self.collect()
        for job in outside:
            while job in self._flying:
                self.collect(1)

    def release_stragglers(self) -> None:
        """Keep each run owned for as long as a handler of its is still running in this process."""

        def watch() -> None:
            while self._flying:
                if (message := self.inbox.get()) and not isinstance(message[1], Progressed):
                    job = message[0]
                    del self._flying[job]
                    if not any(other.held is job.held for other in self._flying):
                        with suppress(StoreError):
                            self._engine.store.release([job.held.run.id])

        if self._flying:
            Thread(target=watch, name="liteproc stragglers", daemon=True).start()


def _is_alone(held: Held) -> bool:
    """Whether its family has just one thing going on."""
    tokens = held.run.tokens
    if len(tokens) > 1 and (
        len(tokens) > 8 or sum(token.phase != "joining" for token in tokens.values()) > 1
    ):
        return False
    return not held.run.deadlines and (not held.parents or all(map(_is_alone, held.parents)))
