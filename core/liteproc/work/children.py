"""A child is a process that works for an attempt, in its own session. A watch logs it and can end it."""

import codecs
import os
import posix
import selectors
import signal
import subprocess
import time
from collections.abc import Callable
from math import inf
from typing import IO, Any, Self

from liteproc.work.attempt import Attempt, Ticket
from liteproc.work.task_log import MAX_ENTRY

KEY_VARIABLE = "LITEPROC_IDEMPOTENCY_KEY"
SESSION_VARIABLE = "LITEPROC_BEACON_FOR"

POLL_S = 0.05
BEACON_AFTER_S = 0.01

# A child can wipe its environment, and with it the key by which a later runner finds it. So a beacon
# carries the key for it: until the watch is over or, if the runner dies, for as long as the child's group.
_BEACON = f'read _; while kill -s 0 -- "-${SESSION_VARIABLE}"; do sleep 1; done'

type Child = subprocess.Popen[bytes]


def environment(ticket: Ticket, settings: dict[str, str]) -> dict[bytes, bytes]:
    """A child's environment: ours, its own settings, and variables that tell it whom it works for."""
    given = settings | {
        KEY_VARIABLE: ticket.idempotency_key,
        "LITEPROC_RUN_ID": ticket.run,
        "LITEPROC_TASK": ticket.task,
        "LITEPROC_ATTEMPT": str(ticket.attempt),
    }
    # This is the dict behind os.environ, which would take longer to decode than many a task to run.
    return posix.environ | {os.fsencode(name): os.fsencode(value) for name, value in given.items()}


def spawn(argv: list[str], stdin: int, **options: Any) -> Child:
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, 0, stdin=stdin, stdout=pipe, stderr=pipe, start_new_session=True, **options)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with code {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


class Watch:
    def __init__(self, attempt: Attempt, child: Child, keep: Callable[[bytes], None] | None = None) -> None:
        """`keep` gets standard output too."""
        assert child.stdout and child.stderr
        self._attempt = attempt
        self._child = child
        self._began = time.monotonic()
        self._beacon: Child | None = None
        self._selector = selectors.PollSelector()
        self.stdout, self.stderr = attempt.lines(), attempt.lines()
        self._follow(child.stdout, self.stdout.write, keep)
        self._follow(child.stderr, self.stderr.write, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if kind:
            self.end_family()
        if self._beacon:
            self._beacon.kill()
            self._beacon.communicate()
        for _round in range(20):  # Enough to empty any pipe, and an end to one that is being refilled.
            if not self._serve(0):
                break
        self.stdout.end()
        self.stderr.end()

    @property
    def silent(self) -> bool:
        """Whether every pipe has reached its end."""
        return not self._selector.get_map()

    def on(self, pipe: Any, event: int, serve: Callable[[], bool]) -> None:
        """Call `serve` whenever the pipe is ready, until it returns false."""
        self._selector.register(pipe, event, serve)

    def until(self, done: Callable[[], bool], timeout_ms: int | None) -> bool:
        """Serve the pipes until `done`. Return false if a timeout or a stop comes first."""
        deadline = inf if timeout_ms is None else time.monotonic() + timeout_ms / 1000
        pause = 0.00002  # A child closes its pipes a moment before it can be reaped.
        while not done():
            now = time.monotonic()
            if self._attempt.stopping or now >= deadline:
                return False
            if not self._beacon and now - self._began >= BEACON_AFTER_S:
                self._light_beacon()
            if self.silent:
                time.sleep(pause := min(pause * 1.5, POLL_S))
            else:
                self._serve(min(POLL_S if self._beacon else BEACON_AFTER_S, deadline - now))
        return True

    def end_family(self) -> None:
        from liteproc.work.families import end_families

        end_families([self._attempt.ticket.idempotency_key], self._child.pid)
        self._child.wait()

    def _serve(self, wait_s: float) -> bool:
        ready = self._selector.select(wait_s)
        for key, _ in ready:
            if not key.data():
                self._selector.unregister(key.fd)
        return bool(ready)

    def _follow(
        self, pipe: IO[bytes], write: Callable[[str], None], keep: Callable[[bytes], None] | None
    ) -> None:
        decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode

        def serve() -> bool:
            chunk = pipe.read(MAX_ENTRY)
            write(decode(chunk, not chunk))
            if keep:
                keep(chunk)
            return bool(chunk)

        self.on(pipe, selectors.EVENT_READ, serve)

    def _light_beacon(self) -> None:
        marks = {KEY_VARIABLE: self._attempt.ticket.idempotency_key, SESSION_VARIABLE: str(self._child.pid)}
        self._beacon = subprocess.Popen(
            ["/bin/sh", "-c", _BEACON],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=marks | {"PATH": os.defpath},
            start_new_session=True,
        )
