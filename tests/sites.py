"""A site is a workspace with one store, reached through the command and through the API alike."""

import shutil
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import liteproc
from command import Workspace

EXAMPLES = Path(__file__).parent.parent / "processes"


class Site(Workspace, ExitStack):
    def __init__(self, tmp_path, url=None):
        Workspace.__init__(self, tmp_path)
        ExitStack.__init__(self)
        self.url = url
        self.env |= {"LITEPROC_STORE": url, "LITEPROC_STATE_DIR": None} if url else {}
        self.now_ms = None  # The API's clock, once it is stopped.

    def add(self, *examples):
        for example in examples:
            shutil.copytree(EXAMPLES / example, self.folder / "processes" / example)
        return self

    def open(self):
        state = {"store": self.url} if self.url else {"state_dir": self.state}
        return self.enter_context(liteproc.Runner(self.folder / "processes", clock=self.clock, **state))

    @cached_property
    def runner(self):
        return self.open()

    def clock(self):
        return self.now_ms or time.time_ns() // 1_000_000

    def advance(self, seconds):
        """Stop the API's clock, and move it."""
        self.now_ms = self.clock() + int(seconds * 1000)

    def send(self, to, /, *names, **data):
        """Signal an entity, and return it as the last signal left it."""
        return [self.runner.signal(name, data, to=to) for name in names][-1][0].run

    def standing(self, run):
        info = self.runner.get(run)
        return info.task, info.variables

    def spawn(self, *args, **options):
        """Start a command that ends with the test at the latest."""
        process = self.enter_context(self.start(*args, **options))
        self.callback(process.kill)
        return process

    def wait_for(self, run, status="completed"):
        return self.wait_until(lambda: (info := self.runner.get(run)).status == status and info)
