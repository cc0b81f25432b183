import asyncio
import sys
import textwrap
import time

import psutil
import pytest

from liteproc.events import Started
from liteproc.graph import Graph, Handler, Node
from liteproc.rules.context import Context
from liteproc.rules.state import Run, Scope, Token
from liteproc.work.workshop import Workshop


class Bench:
    """A workshop, a definition's folder, and all that was reported."""

    def __init__(self, folder):
        self.folder = folder
        self.nonce = f"n{time.time_ns()}"
        self.entries = []
        self.progress = []
        self.workshop = None

    def open(self):
        # Not in the fixture: pytest replaces sys.stdout between that and the test.
        self.workshop = self.workshop or Workshop(lambda _, entry: self.entries.append(entry), lambda: 42)
        return self.workshop

    def context(self, action, variables=None, secrets=None, token=1, role="task", **node):
        nodes = {"t": Node(name="t", action=action, **node)}
        graph = Graph(key="p", start="t", nodes=nodes, folder=str(self.folder), secrets=secrets or {})
        start = Started(0, "p", 1, "d", {}, "", self.nonce, "2031-03-09")
        run = Run("r1", start, "d", 1, {0: Scope(variables or {})})
        return Context(graph, run, Token(token, "t", role=role))

    def prepare(self, *args, **options):
        return self.open().prepare(self.context(*args, **options), self.progress.append)

    def run(self, *args, **options):
        attempt = self.prepare(*args, **options)
        return asyncio.run(attempt.run_async()) if attempt.manner == "coroutine" else attempt.run()

    def handler(self, body, kind="def"):
        imports = "import asyncio, datetime, decimal, enum, logging, os, pathlib, re, subprocess, sys, uuid"
        body = textwrap.indent(textwrap.dedent(body), "    ")
        (self.folder / "handlers.py").write_text(f"{imports}\nimport liteproc\n{kind} work(task):\n{body}\n")
        return Handler("work")

    def log(self, token=1):
        return "".join(entry.text for entry in self.entries if entry.token == token)

    def pids(self, count):
        """Wait until that many processes have written their ids to the file `pids`."""
        file = self.folder / "pids"
        self.until(lambda: file.exists() and len(file.read_text().split()) == count)
        return [int(pid) for pid in file.read_text().split()]

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    @staticmethod
    def alive(pids):
        running = psutil.process_iter(["status"])
        return [each.pid for each in running if each.pid in pids and each.info["status"] != "zombie"]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    bench = Bench(tmp_path)
    yield bench
    if bench.workshop:
        bench.workshop.close()
    for name, module in list(sys.modules.items()):
        if (getattr(module, "__file__", None) or "").startswith(str(tmp_path)):
            del sys.modules[name]
