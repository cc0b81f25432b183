"""A site is a workspace with one folder of definitions, in which tasks leave marks and wait at a gate.

Tests act through the command. They watch through the library, which is quicker.
"""

import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

import liteproc
from command import Workspace

EXAMPLES = Path(__file__).parents[2] / "processes"

# Whatever hangs, hangs at the gate. So opening it at the end of a test leaves nothing running.
HOLD = 'echo $$ >> "${1:-held}"; while [ -e gate ]; do sleep 0.02; done'
HANDLERS = """
import os, subprocess, sys, time
from pathlib import Path
import liteproc

HERE = Path(__file__).parent

def write(name, text):
    with open(HERE / name, "a") as file:
        print(text, file=file)

def mark(task):
    write("marks", task.name)

def hold(task):
    write("held", os.getpid())
    while (HERE / "gate").exists():
        time.sleep(0.01)
"""


class Site(Workspace):
    def __init__(self, tmp_path):
        super().__init__(tmp_path)
        self.processes = self.write("processes/gate", "").parent
        self.write("processes/hold.sh", HOLD)
        self.write("processes/handlers.py", HANDLERS)
        self.env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        self.started = []

    def define(self, definition, handlers=None, key="job"):
        self.write(f"processes/{key}.yaml", f"key: {key}\n{dedent(definition)}")
        if handlers:
            self.write("processes/handlers.py", HANDLERS + dedent(handlers))

    def install(self, example):
        return shutil.copytree(EXAMPLES / example, self.processes / example)

    def start(self, *args, **options):
        self.started.append(process := super().start(*args, **options))
        return process

    def expect(self, code, *args, **options):
        result = self.run(*args, **options)
        assert result.code == code, result
        return result

    def runner(self, **options):
        return liteproc.Runner(self.processes, self.state, **options)

    def get(self, run="job/k"):
        with self.runner() as runner:
            return runner.get(run)

    def runs(self, process=None):
        with self.runner() as runner:
            return list(runner.list(process, limit=0, with_variables=True))

    def wait_for_run(self, condition, run="job/k"):
        def met():
            with suppress(liteproc.NotFound):
                return condition(found := self.get(run)) and found

        return self.wait_until(met)

    def marks(self, name="marks"):
        path = self.processes / name
        return path.read_text().splitlines() if path.exists() else []

    def held(self, count=1):
        """Wait until so many tasks have come to the gate, and return their process ids."""
        self.wait_until(lambda: len(self.marks("held")) >= count)
        return self.marks("held")

    def open_gate(self):
        (self.processes / "gate").unlink(missing_ok=True)

    def living(self):
        """Which of the processes that came to the gate are still alive."""
        return [pid for pid in self.marks("held") if is_alive(int(pid))]


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.open_gate()
    for process in site.started:
        with process:
            process.kill()


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """It keeps `requests`, gives the `answers` in turn and then 200, and echoes the path as the body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.url, server.requests, server.answers = f"http://127.0.0.1:{server.server_port}", [], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
