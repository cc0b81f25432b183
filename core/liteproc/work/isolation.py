"""A handler with a timeout is isolated: it runs in a child process, because only a process can be stopped.

A child serves one folder, one job at a time, and is used again. It is sent a `Job`, and answers with None
once the handler is imported, a dict for each progress, and then the outcome.
"""

import os
import pickle
import selectors
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Pipe

from msgspec import Struct
from msgspec.structs import replace

from liteproc.events import Completed, Failed
from liteproc.task import Task
from liteproc.work.attempt import Attempt, Logbook, Outcome, Progress, Ticket
from liteproc.work.calls import Givens
from liteproc.work.children import Watch, describe_exit, environment, spawn
from liteproc.work.handlers import own_path
from liteproc.work.secrets import Mask

MAX_IDLE = 32
IMPORT_MS = 60_000  # The timeout counts from the call, so that a cold child is no slower than a warm one.
EXIT_S = 1

_START = """import sys
sys.path[:] = sys.argv[2:]
from liteproc.work.isolated import serve
serve(int(sys.argv[1]))"""


class Job(Struct, frozen=True):
    ticket: Ticket
    handler: str
    folder: str
    task_class: Callable[..., Task]
    givens: Givens


class Worker:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.line, theirs = Pipe()
        with theirs:
            argv = [sys.executable, "-u", "-c", _START, str(theirs.fileno()), *own_path()]
            self.child = spawn(argv, subprocess.PIPE, pass_fds=[theirs.fileno()])

    def close(self) -> None:
        """Let it leave in good order. Closing its standard input then kills whatever is left."""
        self.line.close()
        with self.child, suppress(subprocess.TimeoutExpired):
            self.child.wait(EXIT_S)


class Pool:
    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._room = MAX_IDLE
        self._lock = threading.Lock()

    def take(self, folder: str) -> Worker:
        with self._lock:
            for worker in reversed(self._idle):
                if worker.folder == folder and worker.child.poll() is None:
                    self._idle.remove(worker)
                    return worker
        return Worker(folder)

    def give_back(self, worker: Worker) -> None:
        with self._lock:
            self._idle.append(worker)
            surplus = self._idle.pop(0) if len(self._idle) > self._room else None
        if surplus:
            surplus.close()

    def close(self) -> None:
        with self._lock:
            idle, self._idle, self._room = self._idle, [], 0
        for worker in idle:
            worker.line.close()  # They all leave at once.
        for worker in idle:
            worker.close()


class IsolatedCall(Attempt):
    def __init__(self, job: Job, logbook: Logbook, mask: Mask, pool: Pool, progress: Progress) -> None:
        super().__init__(job.ticket, logbook, mask)
        self._job = job
        self._pool = pool
        self._progress = progress
        self._called = False
        self._outcome: Completed | Failed | None = None

    def work(self) -> Outcome:
        if self.stopping:
            return self.cut_short()
        try:
            request = pickle.dumps((self._job, os.getcwd(), environment(self.ticket, {})))
            worker = self._pool.take(self._job.folder)
        except (OSError, pickle.PicklingError) as error:
            return self.failed(f"cannot start a process for the handler: {error}.")
        try:
            in_time = self._see_through(worker, request)
        finally:
            if self._outcome and worker.child.returncode is None:
                self._pool.give_back(worker)
            else:
                worker.close()
        if self._outcome:
            return replace(self._outcome, at=self.logbook.clock())
        if not in_time:
            return self.cut_short()
        message = f"the handler's process {describe_exit(worker.child.returncode)}."
        return self.failed(message, answered=not self._called)

    def _see_through(self, worker: Worker, request: bytes) -> bool:
        def over() -> bool:
            return self._outcome is not None or worker.child.poll() is not None

        with Watch(self, worker.child) as watch:
            watch.on(worker.line, selectors.EVENT_READ, lambda: self._receive(worker))
            with suppress(ConnectionError):  # Its death is noticed below.
                worker.line.send_bytes(request)
            in_time = watch.until(lambda: self._called or over(), IMPORT_MS)
            in_time = in_time and watch.until(over, self.ticket.timeout_ms)
            if not self._outcome:
                watch.end_family()
        return in_time

    def _receive(self, worker: Worker) -> bool:
        try:
            message = worker.line.recv()
        except EOFError, OSError:
            return False
        match message:
            case None:
                self._called = True
            case dict():
                self._progress(message)
            case _:
                self._outcome = message
        return True
