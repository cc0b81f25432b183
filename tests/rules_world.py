"""A family of runs with no store, threads or clock. The test plays the driver, one event at a time."""

from collections import defaultdict, deque

from liteproc import events
from liteproc.errors import InputError
from liteproc.formats.process.compiler import graph_of
from liteproc.identity import digest
from liteproc.rules.beginnings import new_run
from liteproc.rules.context import Context
from liteproc.rules.resumption import check_resume, has_effect
from liteproc.rules.step import step
from process_documents import faults_of, process_of

ROOT = "root"


def linked(*processes):
    """The graph of the first process. Each can call any other."""
    graphs = {process["key"]: graph_of(process) for process in processes}
    for key, graph in graphs.items():
        graph.definition, graph.callees = key, graphs
    return graphs[processes[0]["key"]]


def start(*tasks, given=None, child=None, **fields):
    """A world in which this process has just started. `child` is the tasks of the process "child"."""
    processes = [process_of(*tasks, **fields), *([process_of(*child, key="child")] if child else [])]
    assert [str(fault) for each in processes for fault in faults_of(each) if not fault.warning] == []
    world = World(linked(*processes), given or {})
    world.deliver()
    return world


def task(name, **fields):
    return {"name": name, "handler": "h", **fields}


class World:
    def __init__(self, graph, given):
        self.now = 1_000_000
        self.runs, self.graphs = {}, {}
        self.journals = defaultdict(list)
        self.mail = defaultdict(deque)  # By receiver.
        self.jobs = {}  # (run, token number) to the token.
        self.stopping = set()  # Jobs that were asked to stop.
        self.log = []  # The name of each task whose work was started.
        self._callees = graph.callees
        begun = events.Started(self.now, graph.key, 1, graph.key, given, digest(given), "nonce", "2031-03-09")
        self._create(ROOT, begun)

    @property
    def run(self):
        return self.runs[ROOT]

    @property
    def child(self):
        return list(self.runs.values())[-1]

    @property
    def standing(self):
        return self.run.status, self.run.task

    @property
    def working(self):
        return [token.node for token in self.jobs.values()]

    def _create(self, run_id, begun):
        graph = self.graphs[run_id] = self._callees[begun.process]
        self.runs[run_id] = new_run(graph, run_id, begun)
        self.apply(begun, run_id)

    def apply(self, event, run_id=ROOT):
        run = self.runs[run_id]
        self.journals[run_id].append(event)
        turn = step(self.graphs[run_id], run, event)
        for token in turn.work:
            assert (run_id, token.id) not in self.jobs, "it was started beside itself"
            self.jobs[run_id, token.id] = token
            self.log.append(token.node)
        self.stopping |= {(run_id, number) for number in turn.asides.stop}
        for mail in turn.asides.sent:
            self.mail[mail.to].append(mail)
        return turn

    def deliver_one(self, to):
        mail = self.mail[to].popleft()
        if not self.mail[to]:
            del self.mail[to]
        if to not in self.runs:
            self._create(to, mail.creates)
        self.apply(mail.event, to)

    def deliver(self):
        while self.mail:
            self.deliver_one(next(iter(self.mail)))

    def tell(self, event, run_id=ROOT):
        self.apply(event, run_id)
        self.deliver()

    def end_job(self, job, kind, *fields, **more):
        del self.jobs[job]
        self.stopping.discard(job)
        self.apply(kind(self.now, job[1], *fields, **more), job[0])

    def job(self, name):
        """The first job of this task, or of this element: "pay[1]"."""
        return next(job for job, it in self.jobs.items() if name in (it.node, f"{it.node}[{it.index}]"))

    def context(self, name):
        run_id, _ = job = self.job(name)
        return Context(self.graphs[run_id], self.runs[run_id], self.jobs[job])

    def begin(self, name):
        run_id, number = self.job(name)
        self.apply(events.Began(self.now, number), run_id)

    def finish(self, name, masked=(), **output):
        self.end_job(self.job(name), events.Completed, output, masked=masked)
        self.deliver()

    def fail(self, name, code=None, kinds=(), **more):
        self.end_job(self.job(name), events.Failed, events.Failure(f"{name} broke", code, kinds), **more)
        self.deliver()

    def abandon(self, name):
        self.end_job(self.job(name), events.Abandoned)
        self.deliver()

    def tick(self, seconds=0):
        self.now += round(seconds * 1000)
        for run_id in [run.id for run in self.runs.values() if run.due is not None and run.due <= self.now]:
            self.tell(events.Ticked(self.now), run_id)

    def answer(self, name, **values):
        token = next(it for it in self.run.tokens.values() if it.node == name and it.phase == "waiting")
        self.tell(events.Answered(self.now, token.id, values, "ada"))

    def signal(self, name, **data):
        self.tell(events.Signalled(self.now, name, data))

    def cancel(self):
        self.tell(events.Cancelled(self.now))

    def suspend(self):
        self.tell(events.Suspended(self.now))

    def resume(self, by_hand=True, settle=None, from_task=None, **variables):
        doubt = next(self.doubts(), events.Doubt(ROOT, "none")) if settle in ("redo", "done") else None
        self.reopen(ROOT, events.Resumed(self.now, variables, by_hand, settle, doubt, from_task))
        self.deliver()

    def doubts(self):
        for run in self.runs.values():
            yield from (events.Doubt(run.id, run.visit_name(it)) for it in run.tokens.values() if it.began)

    def crash(self):
        for run_id in list(self.runs):
            self.reopen(run_id)

    def reopen(self, run_id, resumed=None):
        """Do as a new owner does. Whatever the last one had under way is lost."""
        run = self.runs[run_id]
        resumed = resumed if resumed and not run.final and has_effect(run, resumed) else None
        if resumed:
            check_resume(self.graphs[run_id], run, resumed)
        self.jobs = {job: token for job, token in self.jobs.items() if job[0] != run_id}
        self.stopping &= self.jobs.keys()
        if run.status == "running":
            self.apply(events.Recovered(self.now, resumed), run_id)
        elif resumed:
            self.apply(resumed, run_id)

    def try_to_resume(self, run_id, resumed):
        try:
            self.reopen(run_id, resumed)
        except InputError:
            return False
        return True
