"""A driver takes errands and drives their runs until each ends or rests. A single run is a batch of one.

It works in rounds on one thread: admit runs, apply results, sync once, start the work that the sync has made
safe. The more runs a round holds, the fewer syncs each costs, so the window of runs widens for as long as
rounds stay short.
"""

from time import monotonic
from typing import TYPE_CHECKING

from liteproc.driving import overlaps
from liteproc.driving.dispatcher import Dispatcher
from liteproc.driving.errands import Errand, Errands, Report
from liteproc.driving.held import Held
from liteproc.driving.intake import Intake
from liteproc.driving.ledger import Ledger
from liteproc.errors import StoreError
from liteproc.events import Abandoned, Stopped, Suspended, Ticked

if TYPE_CHECKING:
    from liteproc.engine import Engine

LOOK_EVERY_S = 0.05
SHORT_ROUND_S = 0.012
MAX_WINDOW = 256
MAX_PER_RUN = 16
MAX_OPEN = 10_000  # Errands whose runs are in backoff, asleep or queued up, so that memory stays bounded.


class Driver:
    def __init__(
        self,
        engine: Engine,
        *,
        jobs: int = 1,
        wait_ms: int = 0,
        grace_ms: int = 0,
        foreground: bool = False,
        detach: bool = False,
    ) -> None:
        """Runs in the `foreground` are somebody's own: Ctrl-C suspends them, and their children are awaited.

        Timers due within `wait_ms` are waited for. To `detach` is to store the errands and start no work.
        """
        self._engine = engine
        self._jobs = self._window = jobs
        self._grace_s = grace_ms / 1000
        self._foreground = foreground
        self._detach = detach
        self._ledger = Ledger(engine, -1 if detach else wait_ms)
        self._intake = Intake(engine, self._ledger, foreground)
        self._dispatcher = Dispatcher(engine, self._ledger, jobs, not grace_ms, self._look_up)
        self._errands: Errands | None = None
        self._dry = False  # Whether they had no more to give when we last asked.
        self._open = 0
        self._suspect: Held | None = None
        self._synced_at = monotonic()
        self._leave_by: float | None = None
        self._suspends = False

    def on_admitted(self) -> None:
        """Called whenever errands have been taken on. It is there to be overridden."""

    def wake(self) -> None:
        """Say, from any thread, that there is a new errand."""
        self._dispatcher.inbox.put(None)

    def stop(self, suspend: bool) -> bool:
        """Ask, from a signal handler or any thread, to leave. Say whether a handler must be interrupted."""
        self._leave_by = monotonic() + (0 if suspend or self._leave_by else self._grace_s)
        self._suspends = suspend and self._foreground
        self._dispatcher.closed = True
        self.wake()
        return self._dispatcher.is_in_handler()

    def drive(self, errands: Errands, report: Report) -> None:
        self._errands = errands
        self._dispatcher.look_by = monotonic() + LOOK_EVERY_S
        with self._engine.driving(self):
            try:
                while self._round(report):
                    pass
            except KeyboardInterrupt:
                if self._leave_by is None:
                    self._suspends = self._foreground
                    raise
            finally:
                self._leave()
        self._report(report)

    def _round(self, report: Report) -> bool:
        ledger, dispatcher = self._ledger, self._dispatcher
        now = monotonic()
        if self._leave_by is not None and (now >= self._leave_by or not dispatcher.is_flying):
            return False
        if now >= dispatcher.look_by:
            self._look_up()
        if not dispatcher.waiting or now >= self._synced_at + LOOK_EVERY_S:
            if self._leave_by is None and (self._errands or ledger.knocks or self._intake.suspects):
                self._admit()
            if (due := ledger.next_timer()) is not None and due <= self._engine.clock():
                self._fire_timers()
            if ledger.held_back:
                overlaps.admit_next(self._engine, ledger)
            if ledger.touched or ledger.outcomes:
                self._settle()
                if ledger.outcomes:
                    self._report(report)
                    return True
        dispatcher.start_jobs()
        if dispatcher.is_flying or not ledger.touched:
            if not (ledger.held or ledger.knocks or self._errands or self._intake.suspects):
                return False
            dispatcher.collect(self._idle_s())
        return True

    def _admit(self) -> None:
        ledger, intake = self._ledger, self._intake
        if self._is_testing_suspect():
            return
        if intake.suspects and not (ledger.fresh or self._dispatcher.load):
            visit = intake.suspects.popleft()
            if not intake.open(visit, alone=True):
                self._engine.store.release([visit.id])
            self._suspect = ledger.held.get(visit.id)
        else:
            errands = self._take(self._room())
            knocks, ledger.knocks = ledger.knocks, {}
            if errands or knocks:
                intake.admit(errands, knocks)
                self.on_admitted()

    def _is_testing_suspect(self) -> bool:
        return bool(self._suspect and self._suspect.run.deaths > 0 and self._suspect.jobs)

    def _room(self) -> int:
        if not self._errands or self._intake.suspects:
            return 0
        load = len(self._ledger.fresh) + self._dispatcher.load
        per_run = self._open // (len(self._ledger.held) or 1)  # Signals may queue up for a few entities.
        if per_run <= 1 and max(load, len(self._ledger.touched)) > max(2 * self._jobs, self._window // 4):
            return 0  # Runs that start in one wave mostly end in one, and are let go of in one call.
        return min((self._window - load) * max(1, min(per_run, MAX_PER_RUN)), MAX_OPEN - self._open)

    def _take(self, room: int) -> list[Errand]:
        taken: list[Errand] = []
        if self._errands and room > 0:
            self._dry = True
            for errand in self._errands:
                if errand is None:
                    break
                taken.append(errand)
                if len(taken) == room:
                    self._dry = False
                    break
            else:
                self._errands = None
        self._open += len(taken)
        return taken

    def _look_up(self) -> None:
        self._intake.look_up()
        self._dispatcher.look_by = monotonic() + LOOK_EVERY_S

    def _fire_timers(self) -> None:
        ledger, now = self._ledger, self._engine.clock()
        if due := ledger.pop_due(now):
            # An answer that was sent in time wins, however late it is read.
            for mail in self._engine.store.pending([held.run.id for held in due]):
                ledger.apply(ledger.held[mail.to], mail.event, mail)
        for held in due:
            if held.run.due is not None and held.run.due <= now:
                ledger.apply(held, Ticked(now))

    def _settle(self) -> None:
        ledger = self._ledger
        if self._errands:
            self._fit_window(monotonic() - self._synced_at)
        if self._detach:
            for held in ledger.held.values():
                self._park(held)
                held.jobs.clear()
            ledger.settle(everything=True)
            ledger.knocks.clear()
        else:
            self._dispatcher.offer(ledger.settle())
        self._synced_at = monotonic()

    def _fit_window(self, round_s: float) -> None:
        if round_s > 3 * SHORT_ROUND_S:
            self._window = max(self._jobs, self._window // 2)
        elif round_s < SHORT_ROUND_S and not self._dry:
            self._window = min(2 * self._window, max(MAX_WINDOW, 2 * self._jobs))

    def _report(self, report: Report) -> None:
        outcomes, self._ledger.outcomes = self._ledger.outcomes, []
        for outcome in outcomes:
            self._open -= outcome.errand is not None
            report(outcome)

    def _idle_s(self) -> float:
        """How long the next round can wait for a result."""
        ledger, dispatcher, now = self._ledger, self._dispatcher, monotonic()
        admits = self._leave_by is None and not self._is_testing_suspect()
        has_business = ledger.touched or (admits and (ledger.knocks or (not self._dry and self._room() > 0)))
        if dispatcher.can_start or (has_business and not dispatcher.waiting):
            return 0
        until = [dispatcher.look_by, dispatcher.next_start(), self._leave_by]
        if (due := ledger.next_timer()) is not None and not dispatcher.waiting:
            until.append(now + (due - self._engine.clock()) / 1000)
        return min(moment for moment in until if moment is not None) - now

    def _park(self, held: Held) -> None:
        if held.run.status == "running":
            self._ledger.apply(held, Stopped(self._engine.clock()))

    def _leave(self) -> None:
        """Stop the work, and leave every run resumable and without an owner."""
        ledger, clock = self._ledger, self._engine.clock
        if not (ledger.held or self._intake.suspects):
            return
        try:
            if self._suspends:
                for held in ledger.held.values():
                    if not (held.run.state or held.run.final or ledger.rests(held)):
                        ledger.apply(held, Suspended(clock(), by_interrupt=True))
            self._dispatcher.stop_jobs()
            for held in ledger.held.values():
                for number in held.jobs if held.run.suspended else ():  # Handlers that cannot be stopped.
                    ledger.apply(held, Abandoned(clock(), number))
                self._park(held)
            self._intake.turn_away()
            ledger.settle(everything=True)
        except StoreError:
            for held in ledger.held.values():
                held.error = held.error or StoreError()
            self._dispatcher.stop_jobs()
            self._intake.turn_away()
            self._engine.store.release([id for id, held in ledger.held.items() if not held.is_at_work()])
            raise
        finally:
            self._dispatcher.release_stragglers()
