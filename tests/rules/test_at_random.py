"""Random processes meet random events, and the rules keep their invariants.

LITEPROC_TEST_SEEDS=100000 makes a long search of it.
"""

import os
from collections import Counter
from random import Random

import pytest

from liteproc import events
from liteproc.graph import UserTask
from liteproc.rules.beginnings import new_run
from liteproc.rules.step import step
from process_documents import faults_of
from random_processes import GIVEN, random_processes
from rules_world import ROOT, World, linked

SEEDS = int(os.environ.get("LITEPROC_TEST_SEEDS", "2000"))
PARTS = 4
MENDED = {"x": 1, "y": 2, "flag": True, "results": [], "kept": {}}  # Gets past every gateway and join.


class Ordeal(World):
    def __init__(self, seed):
        self.random = Random(seed)
        self.unsettled = set()  # Jobs that began, must not run twice, and have had no answer.
        self.finished = set()
        self.owed = {}  # By run: the compensations of the work that it finished, in order.
        super().__init__(linked(*random_processes(self.random)), GIVEN)

    def apply(self, event, run_id=ROOT):
        resumed = getattr(event, "resumed", event)
        if isinstance(resumed, events.Resumed) and resumed.doubt and resumed.doubt.run == run_id:
            run = self.runs[run_id]
            named = [
                it for it in run.tokens.values() if it.began and run.visit_name(it) == resumed.doubt.visit
            ]
            assert len(named) <= 1, "one name stands for several tasks in doubt"
            self.unsettled -= {(run_id, token.id) for token in named}
        turn = super().apply(event, run_id)
        for token in turn.work:
            assert (run_id, token.id) not in self.finished, "finished work ran again"
            assert (run_id, token.id) not in self.unsettled, "work in doubt ran again unasked"
        check(self.graphs[run_id], self.runs[run_id], {job[1] for job in self.jobs if job[0] == run_id})
        return turn

    def node_of(self, job):
        return self.graphs[job[0]].nodes[self.jobs[job].node]

    def complete(self, job, output, masked=()):
        node, run = self.node_of(job), self.runs[job[0]]
        if not node.outputs or "x" in output:
            self.finished.add(job)
            if node.compensation and not run.is_in_alert(self.jobs[job]):
                self.owed.setdefault(run.id, []).append(node.compensation)
        self.unsettled.discard(job)
        self.end_job(job, events.Completed, output, masked=masked)

    def end_some_job(self):
        pick = self.random.choice
        job = pick(list(self.jobs))
        if self.node_of(job).ask_on_crash and not self.jobs[job].began:
            self.unsettled.add(job)
            return self.apply(events.Began(self.now, job[1]), job[0])
        match pick(["complete"] * 5 + ["fail", "fail", "abandon", "progress", "leak"]):
            case "complete":
                self.complete(job, pick([{}, {"x": 0}, {"x": 1}, {"x": 2, "flag": True}]))
            case "leak":
                self.complete(job, {"x": "***"}, masked=("x",))
            case "fail":
                answered, failure = pick([True, True, False]), events.Failure("no", pick([None, "timeout"]))
                self.unsettled -= {job} if answered else set()
                self.end_job(job, events.Failed, failure, retry=pick([True, True, False]), answered=answered)
            case "abandon":
                self.end_job(job, events.Abandoned)
            case "progress":
                self.apply(events.Progressed(self.now, job[1], {"share": 0.5}), job[0])

    def meddle(self):
        pick, chance = self.random.choice, self.random.random
        run = pick([self.run, pick(list(self.runs.values()))])
        stale = self.random.randint(1, run.visits)
        kinds = ["tick", "resume", "answer", "signal"] * 4 + ["crash", "admit"] * 2
        match pick([*kinds, "suspend", "cancel", "stale", "rewind"]):
            case "tick":
                self.now += pick([0, 1000, 2000, 6000])
                self.apply(events.Ticked(self.now), run.id)
            case "resume":
                variables, doubt = pick([{}, {}, MENDED, {"x": 0}]), pick([None, *self.doubts()])
                settle = doubt and pick(["redo", "done"])
                self.try_to_resume(run.id, events.Resumed(self.now, variables, chance() < 0.7, settle, doubt))
            case "rewind":
                task = pick(list(self.graphs[run.id].nodes))
                self.try_to_resume(run.id, events.Resumed(self.now, {}, True, from_task=task))
            case "answer":
                for token in self.questions(run)[:1]:
                    self.apply(events.Answered(self.now - pick([0, 3000]), token.id, {"y": 5}, "ada"), run.id)
            case "signal":
                self.apply(events.Signalled(self.now - pick([0, 3000]), pick("ab"), {"y": 6}), run.id)
            case "crash":
                self.reopen(run.id)
            case "admit" if run.held_back:
                self.apply(events.Admitted(self.now), run.id)
            case "suspend":
                self.apply(events.Suspended(self.now, chance() < 0.3), run.id)
            case "cancel":
                self.apply(events.Cancelled(self.now), run.id)
            case "stale" if (run.id, stale) not in self.jobs:
                late = events.Completed(0, stale, {"x": 9}), events.Returned(0, stale, "stranger")
                self.apply(pick([*late, events.Abandoned(0, stale)]), run.id)

    def questions(self, run):
        nodes = self.graphs[run.id].nodes
        waiting = (token for token in run.tokens.values() if token.phase == "waiting")
        return [token for token in waiting if isinstance(nodes[token.node].action, UserTask)]

    def shake(self):
        for _ in range(self.random.choice([5, 20, 60, 150])):
            moves = [self.meddle] + [self.end_some_job] * bool(self.jobs)
            moves += [lambda: self.deliver_one(self.random.choice(list(self.mail)))] * bool(self.mail) * 2
            self.random.choice(moves)()
            if not self.mail:
                self.check_callers()

    def check_callers(self):
        for run in self.runs.values():
            for token in run.tokens.values():
                if token.phase == "calling":
                    child = self.runs[token.child.id]
                    assert not child.final and child.status != "failed", "a caller was not answered"

    def help_along(self):
        """Do all that the runs ask for. Only the root is resumed: that must reach its children."""
        self.deliver()
        self.check_callers()
        if self.jobs:
            return [self.complete(job, {"x": 1}) for job in list(self.jobs)]
        for run in list(self.runs.values()):
            if run.held_back:
                self.apply(events.Admitted(self.now), run.id)
            for token in self.questions(run):
                self.apply(events.Answered(self.now, token.id, {}, "ada"), run.id)
            for token in [token for token in run.tokens.values() if token.phase == "waiting"]:
                self.apply(events.Signalled(self.now, token.details.get("signal", "a"), {}), run.id)
        dues = [run.due for run in self.runs.values() if run.due is not None]
        if dues and not (self.jobs or self.mail):
            self.tick(max(0, min(dues) - self.now) / 1000)
        elif not (self.jobs or self.mail):
            doubt = next(self.doubts(), None)
            self.try_to_resume(ROOT, events.Resumed(self.now, MENDED, True, doubt and "done", doubt))

    def bring_to_an_end(self):
        for turn in range(20_000):
            if self.run.final or (turn > 200 and self.is_hopeless()):
                return
            if turn == self.random.choice([0, 30]) or turn == 60:
                self.apply(events.Cancelled(self.now))
            self.help_along()
        raise AssertionError("no command gets it out")

    def is_hopeless(self):
        """Whether a compensation may fail however often it is tried, so that it needs an edit."""
        tokens = [token for run in self.runs.values() for token in run.tokens.values()]
        return any(it.role == "compensation" for it in tokens) and any(it.attempt > 5 for it in tokens)


def check(graph, run, jobs):
    tokens = run.tokens.values()
    assert {token.id for token in tokens if token.phase == "working"} == jobs
    assert run.working == len(jobs)
    assert (run.status == "running") == bool(jobs)
    assert sorted([0, *(token.scope for token in tokens if token.scope)]) == sorted(run.scopes)
    assert {token.id for token in tokens if token.phase in ("backoff", "sleeping")} == run.timers.keys()
    assert all(run.tokens[number].phase == "waiting" for number in run.labels)
    assert all(run.tokens[number].phase not in ("failed", "backoff", "pending") for number in run.deadlines)
    for token in tokens:
        children = [other for other in tokens if other.parent == token.id]
        failed = sum(child.phase == "failed" for child in children)
        assert (len(children), failed) == ((token.fork.open, token.fork.failed) if token.fork else (0, 0))
        assert token.phase != "doubtful" or token.began, "it was settled, and is still in doubt"
        assert token.parent is None or token.parent in run.tokens
        assert token.phase != "joining" or len(children) > failed
        assert token.phase != "failed" or (token.failure and len(children) == failed)
        assert token.phase != "ready" or (token.id in run.ready and (run.suspended or run.held_back))
        if token.phase == "joining" and graph.nodes[token.node].timeout_ms and not token.fork.loops:
            assert token.overdue or token.id in run.deadlines, "its timeout was forgotten"
    assert run.final == (not tokens)
    assert (run.status == "failed") == (run.error is not None)
    if run.status == "waiting" and (run.timers or run.deadlines):
        assert run.due <= min([*run.timers.values(), *run.deadlines.values()]) or run.held_back
    if run.final:
        assert not (run.callers or run.tags or run.due or (run.ending and run.undoes and run.undo))


def check_history(world, run):
    """A replay gives the same run, with notes or without, and its notes show that all was undone."""
    graph, journal, notes = world.graphs[run.id], world.journals[run.id], []
    again = new_run(graph, run.id, run.start)
    for event in journal:
        step(graph, again, event, notes)
    assert again == run
    if run.final and run.ending and run.undoes:
        undone = [
            note.task for note in notes if note.kind == "completed" and note.task.endswith(".compensate")
        ]
        assert Counter(world.owed.get(run.id, [])) <= Counter(undone)
        later = iter(reversed(undone))
        assert all(name in later for name in world.owed.get(run.id, [])), "it was not undone in reverse"


@pytest.mark.parametrize("part", range(PARTS))
def test_the_rules_keep_their_invariants(part):
    for seed in range(part, SEEDS, PARTS):
        try:
            world = Ordeal(seed)
            world.shake()
            world.bring_to_an_end()
            for run in world.runs.values():
                check_history(world, run)
        except Exception as error:
            error.add_note(f"Replay it with Ordeal({seed})")
            raise


def test_the_random_processes_are_valid():
    for seed in range(15):
        for process in random_processes(Random(seed)):
            assert [str(fault) for fault in faults_of(process) if not fault.warning] == []
