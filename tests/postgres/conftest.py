import pytest

from sites import Site

HANDLERS = """
import os, pathlib, time


def hold(task):
    '''Say that we are here, and stay until the test opens this task's gate for this process.'''
    place = pathlib.Path(task.variables["place"])
    print("holding in", os.getpid())
    (place / f"{task.name}-{task.run_id}-{os.getpid()}.here").write_text(task.idempotency_key)
    while not ((place / "open").exists() or (place / f"open-{os.getpid()}").exists()):
        time.sleep(0.01)
    return {task.name: os.getpid()}


def mark(task):
    return {task.name: os.getpid(), "folder": os.path.dirname(__file__)}
"""

PROCESSES = {
    "held": [{"name": "first", "handler": "hold"}, {"name": "second", "handler": "mark"}],
    "quick": [{"name": "only", "handler": "mark"}],
    "parent": [
        {"name": "each", "forEach": {"in": "items", "as": "item", "collect": "children"}, "call": "quick"},
        {"name": "last", "handler": "mark"},
    ],
    "patient": [
        {"name": "nap", "sleep": "400ms"},
        {"name": "listen", "waitFor": {"signal": "go"}},
        {"name": "last", "handler": "mark"},
    ],
}


class Cluster(Site):
    """A site on PostgreSQL, with processes that tell which worker ran them."""

    def __init__(self, tmp_path, url):
        super().__init__(tmp_path, url)
        self.env["LITEPROC_LEASE"] = "1.5s"
        self.place = {"place": str(self.folder)}
        self.write("processes/handlers.py", HANDLERS)
        for key, tasks in PROCESSES.items():
            self.write(f"processes/{key}.json", {"key": key, "serviceTasks": tasks})

    def worker(self, *args, **options):
        """Start one, and wait until it has joined the queue. `said()` is its standard error so far."""
        known = self._last_worker()
        log = self.folder / f"worker-{known}.log"
        worker = self.spawn("worker", *args, stdout=None, stderr=self.enter_context(log.open("w")), **options)
        worker.said = log.read_text
        self.wait_until(lambda: self._last_worker() > known or worker.poll() is not None)
        assert worker.poll() is None, worker.said()
        return worker

    def _last_worker(self):
        return self.runner.store.link.execute("SELECT coalesce(max(id), 0) FROM procrastinate_workers")[0][0]

    def detach(self, process="held", **variables):
        return self.runner.run(process, self.place | variables, detach=True).id

    def holders(self, pid="*"):
        return list(self.folder.glob(f"*-{pid}.here"))

    def open_gate(self, worker=None):
        self.write(f"open-{worker.pid}" if worker else "open", "")


@pytest.fixture
def cluster(tmp_path, postgres_url):
    with Cluster(tmp_path, postgres_url) as cluster:
        yield cluster
