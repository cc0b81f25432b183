"""The child's side of `isolation`. What it prints is read, masked and logged by the runner."""

import os
import posix
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from liteproc.errors import InputError
from liteproc.work.attempt import Attempt, Logbook, Refusal
from liteproc.work.calls import Call
from liteproc.work.handlers import find_handler
from liteproc.work.isolation import Job
from liteproc.work.secrets import Mask


def serve(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    # Standard input ends when the runner does. A thread could not act on that while a handler holds the GIL.
    os.posix_spawn("/bin/sh", ["sh", "-c", "read _; kill -s KILL 0"], {})
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    line, sending = Connection(descriptor), threading.Lock()

    def send(message: object) -> None:
        with sending:
            line.send(message)

    with suppress(EOFError, ConnectionError):
        while True:
            job, cwd, environment = line.recv()
            _adopt(cwd, environment)
            attempt = _attempt(job, send)
            send(None)
            send(attempt.run())


def _adopt(cwd: str, environment: dict[bytes, bytes]) -> None:
    """See what a handler in the runner would see now."""
    os.chdir(cwd)
    for name in posix.environ.keys() - environment.keys():
        del os.environb[name]
    os.environb.update(environment.items() - posix.environ.items())


def _attempt(job: Job, send: Callable[[object], None]) -> Attempt:
    logbook = Logbook(lambda _, entry: print(entry.text, end="", file=sys.__stderr__), clock=lambda: 0)
    _, _, secrets = job.givens
    mask = Mask(secrets.values())
    try:
        handler = find_handler(job.handler, job.folder)
    except InputError as error:
        return Refusal(job.ticket, logbook, mask, str(error))
    return Call(job.ticket, logbook, mask, handler, "function", job.task_class, job.givens, send)
