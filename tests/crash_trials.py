"""The whole engine on a disk that fails on cue, with a user who carries on.

A story is what a user does, step by step. A trial plays it with a fault, repeats the step that was cut short,
and watches the durability promise throughout. Every result holds a stamp: its task's idempotency key. Once a
later task or the user has seen a stamp, that task must never run again.
"""

import re
from collections import Counter
from contextlib import suppress
from random import Random
from typing import NamedTuple

from msgspec import json

import liteproc
from liteproc.driving.pace import Pace
from liteproc.errors import StoreError
from liteproc.events import Completed, Started
from liteproc.stores.contract import Query
from liteproc.stores.files import FileStore
from liteproc.work.calls import Call
from simulated_disk import Crash, SimulatedDisk

STAMP = re.compile(r"[0-9a-f]{20}-\d+")
MINUTE = 60_000
EPOCH = 30_000_000 * MINUTE
SHELVES = {}  # Shared by all runners, or reading the same definitions again would take half of the time.


class Deed(NamedTuple):
    """One call of a handler, command or request."""

    key: str
    run: str
    task: str
    attempt: int
    minute: int


def unstamped(value):
    return json.decode(STAMP.sub("stamp", json.encode(value, order="sorted").decode()))


class WatchedStore(FileStore):
    def __init__(self, disk, written):
        super().__init__("/state", disk)
        self.written = written

    def commit_all(self, process, records):
        super().commit_all(process, records)
        for record in records:
            self.written.setdefault(record.run, []).append(record)


class SteadyPace(Pace):
    def __init__(self, quick):
        super().__init__()
        self.is_quick = lambda task: quick


class SteadyCrew:
    """Does the work at once and reports it later, which is an overlap that the same seed repeats."""

    def __init__(self, trial):
        self.trial = trial

    def start(self, attempt, done):
        if not isinstance(attempt, Call):
            ticket = attempt.ticket
            self.trial.witness(ticket.idempotency_key, ticket.run, ticket.task, ticket.attempt)
        done(attempt.run())

    def close(self):
        pass


class Trial:
    current = None  # For the handlers.

    def __init__(self, folder, width, seed=0, faults=()):
        """`width` is how many tasks of a run can be under way at once. `faults` strike one after another."""
        Trial.current = self
        self.folder, self.width = folder, width
        self.random, self.disk = Random(seed), SimulatedDisk(seed)
        self.overlaps = self.random.random() < 0.5
        self.faults = list(faults)
        self.now = EPOCH
        self.deeds = []
        self.seen = set()
        self.may_repeat = Counter()
        self.written = {}  # By run, as far as the store has taken them.
        self.acknowledged = {}
        self.breaches = []  # A handler cannot raise them: that would only fail its task.
        self.runner = None
        self._boot()

    def witness(self, key, run, task, attempt, given=None):
        self.seen.update(STAMP.findall(repr(given)))
        if key in self.seen:
            self.breaches.append(f"{task} ran again after its result was used")
        if any(deed.key == key and deed.attempt > attempt for deed in self.deeds):
            self.breaches.append(f"the attempts of {task} were counted anew")
        if any(deed.key == key and deed.attempt == attempt for deed in self.deeds):
            self.may_repeat[key] -= 1
            if self.may_repeat[key] < 0:
                self.breaches.append(f"{task} ran again, though it was not in flight")
        self.deeds.append(Deed(key, run, task, attempt, (self.now - EPOCH) // MINUTE))

    def do(self, step):
        """Repeat a step until it gets through, and return what it then said."""
        troubled = False
        while True:
            try:
                if troubled and self.random.random() < 0.5:
                    self.runner.tick()  # Cron came first.
                said = step(self.runner)
                said = self._settle_doubts() or said
            except Crash, StoreError:
                if not self.disk.fault:
                    raise
                troubled = True
                self._reboot()
            else:
                self.acknowledged = {run: list(records) for run, records in self.written.items()}
                self.seen.update(STAMP.findall(repr(getattr(said, "variables", None))))
                assert not self.breaches, self.breaches
                return said

    def run(self, process, given=None, key="k"):
        return self.do(lambda runner: runner.run(process, given, key=key, wait=0))

    def run_to_failure(self, process, given=None):
        """The same key would resume a failure, so this user looks first."""

        def step(runner):
            if not any(runner.list(process)):
                runner.run(process, given, key="k", wait=0)
            runner.tick()
            return runner.get(f"{process}/k")

        return self.do(step)

    def wait_until(self, minute):
        self.now = EPOCH + minute * (MINUTE + 100) + 50  # Each reboot has taken a millisecond.
        self.do(lambda runner: runner.tick())

    def _settle_doubts(self):
        """Look at the bank's statement, and say whether the payout went through."""
        for listed in list(self.runner.list(statuses=["waiting"])):
            if any(wait.kind == "doubt" for wait in self.runner.get(listed.id).waits):
                paid = [deed.key for deed in self.deeds if (deed.run, deed.task) == (listed.id, "payout")]
                values = {"payout": paid[0]} if paid else {}
                said = self.runner.resume(listed.id, values, done=bool(paid), redo=not paid, wait=0)
                return self._settle_doubts() or self.runner.get(said.parent or said.id)
        return None

    def _boot(self):
        if self.faults:
            after, fault = self.faults.pop(0)
            self.disk.fail_at(self.disk.operations + after, fault)
        store = WatchedStore(self.disk, self.written)
        self.runner = liteproc.Runner(self.folder, store=store, clock=lambda: self.now)
        self.runner.crew, self.runner.pace = SteadyCrew(self), SteadyPace(not self.overlaps)
        self.runner.catalog._shelves = SHELVES

    def close(self):
        with suppress(Crash, StoreError):
            self.runner.close()

    def _reboot(self, lose_power=False):
        lose_power |= self.disk.fault == "power"
        self.close()
        self.disk.reboot(lose_power)
        self._allow_repeats(lose_power)
        self._check_records(self.acknowledged if lose_power else self.written)
        self.now += 1
        self._boot()

    def _allow_repeats(self, lost_power):
        """Only a run's last tasks may run again and, short of power loss, only if no result was written."""
        stored = set() if lost_power else set(self._stored_results())
        one_by_one = not (lost_power or self.overlaps) and self.width == 1
        unsure = self.deeds[-1:] if one_by_one else self.deeds
        for run in {deed.run for deed in unsure}:
            last = [deed for deed in unsure if deed.run == run][-self.width :]
            unasked = {deed.key for deed in last if deed.task != "payout"}
            self.may_repeat |= Counter(unasked - stored)

    def _stored_results(self):
        for first, *records in filter(None, self.written.values()):
            assert isinstance(first.event, Started)
            results = (record.event for record in records if isinstance(record.event, Completed))
            yield from (f"{first.event.nonce}-{result.token}" for result in results)

    def _check_records(self, owed):
        store = FileStore("/state", self.disk)
        found = {head.id: store.records(head.id) for head in store.find(Query())}
        for run, records in owed.items():
            kept = [record.event for record in found.get(run, [])[: len(records)]]
            assert kept == [record.event for record in records], "records were lost"
        store.close()
        self.written.clear()
        self.written |= found

    def outcome(self):
        """All that must be as it is without a fault, read after one last loss of power."""
        self.faults = []
        self._reboot(lose_power=True)
        runs = [self.runner.get(listed.id) for listed in self.runner.list(limit=0)]
        assert self.runner.store.pending() == []
        assert self.runner.store.check() == []
        deeds = {(deed.key, deed.attempt): deed for deed in reversed(self.deeds)}.values()
        return {
            "runs": sorted(repr(unstamped((r.process, r.key, r.status, r.task, r.variables))) for r in runs),
            "deeds": sorted((deed.task, deed.minute) for deed in deeds),
            "published": sorted(each.topic for each in self.runner.events()),
        }

    def order(self):
        """The tasks as they first ran."""
        return list({deed.key: deed.task for deed in self.deeds}.values())
