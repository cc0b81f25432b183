"""A command is a program run without a shell. Its output streams to the log, in bounded memory."""

import os
import selectors
import subprocess
from contextlib import suppress

from liteproc.errors import EvaluationError
from liteproc.graph import Command
from liteproc.rules.context import Context
from liteproc.work.attempt import Attempt, Logbook, Outcome, Ticket, kinds_of
from liteproc.work.children import Child, Watch, describe_exit, environment, spawn
from liteproc.work.results import BadResult
from liteproc.work.secrets import Mask
from liteproc.work.texts import MAX_BODY_BYTES, TOO_LARGE, read_output, render_map, spell

LINGER_MS = 500  # For the last words of a `tee` or the like, which outlives the command.
TAIL_LINES = 10


class CommandAttempt(Attempt):
    def __init__(
        self, ticket: Ticket, logbook: Logbook, mask: Mask, command: Command, context: Context
    ) -> None:
        super().__init__(ticket, logbook, mask)
        self._command = command
        argv = command.argv.render(context)
        if not isinstance(argv, list) or not argv:
            raise EvaluationError("command must be a list that starts with a program.")
        self._argv = [spell(value, f"command[{index}]") for index, value in enumerate(argv)]
        env = render_map(command.env, context, "env")
        self._env = {name: spell(value, f"env.{name}") for name, value in env.items()}
        cwd = spell(command.cwd.render(context), "cwd") if command.cwd else ""
        self._cwd = os.path.abspath(os.path.join(context.graph.folder, cwd))
        stdin = spell(command.stdin.render(context), "stdin") if command.stdin else ""
        self._unsent = memoryview(os.fsencode(stdin))
        self._keeps = command.output is not None or command.merges_json
        self._kept = bytearray()

    def work(self) -> Outcome:
        if self.stopping:
            return self.cut_short()
        stdin = subprocess.PIPE if self._unsent else subprocess.DEVNULL
        try:
            env = environment(self.ticket, {"PWD": self._cwd} | self._env)
            child = spawn(self._argv, stdin, env=env, cwd=self._cwd)
        except (OSError, ValueError) as error:
            return self._unstarted(error)
        with child, Watch(self, child, self._keep if self._keeps else None) as watch:
            exited = self._see_through(child, watch)
        if len(self._kept) > MAX_BODY_BYTES:
            return self.failed(f"the output of {self._argv[0]} {TOO_LARGE}", retry=False, answered=exited)
        if not exited:
            return self.cut_short()
        if status := child.returncode:
            tail = "\n".join(watch.stderr.tail.strip().splitlines()[-TAIL_LINES:])
            message = f"{self._argv[0]} {describe_exit(status)}{': ' + tail if tail else '.'}"
            return self.failed(message, status if status > 0 else 128 - status, answered=status > 0)
        return self.completed(self._output() if self._keeps else None)

    def _see_through(self, child: Child, watch: Watch) -> bool:
        """Return whether the command ended by itself."""
        if child.stdin:
            os.set_blocking(child.stdin.fileno(), False)
            watch.on(child.stdin, selectors.EVENT_WRITE, lambda: self._feed(child))
        watch.until(
            lambda: child.poll() is not None or len(self._kept) > MAX_BODY_BYTES, self.ticket.timeout_ms
        )
        if exited := child.returncode is not None:
            watch.until(lambda: watch.silent, LINGER_MS)
        # Success may leave a server running on purpose. Failure leaves nothing to run beside a retry.
        if child.returncode != 0:
            watch.end_family()
        return exited

    def _feed(self, child: Child) -> bool:
        assert child.stdin
        with suppress(BrokenPipeError):
            self._unsent = self._unsent[child.stdin.write(self._unsent) or 0 :]
            if self._unsent:
                return True
        child.stdin.close()
        return False

    def _keep(self, chunk: bytes) -> None:
        if len(self._kept) <= MAX_BODY_BYTES:
            self._kept += chunk

    def _output(self) -> object:
        what = f"the output of {self._argv[0]}"
        try:
            return read_output(self._command, self._kept.decode("utf-8-sig").strip(), what, self.mask)
        except UnicodeDecodeError:
            raise BadResult(f"{what} is not UTF-8 text. Encode it, or keep it in a file.") from None

    def _unstarted(self, error: OSError | ValueError) -> Outcome:
        start, kinds = f"cannot run {self._argv[0]}", kinds_of(error)
        if isinstance(error, ValueError):
            return self.failed(f"{start}: {error} in an argument, cwd or env.", kinds=kinds, retry=False)
        if error.filename == self._cwd:
            return self.failed(f"{start} in {self._cwd}: {error.strerror}.", kinds=kinds)
        if isinstance(error, FileNotFoundError):
            path = self._env.get("PATH", os.environ.get("PATH", os.defpath))
            where = f"from {self._cwd}" if os.sep in self._argv[0] else f"on the PATH {path}"
            return self.failed(f"{start}: not found {where}.", 127, kinds=kinds)
        return self.failed(f"{start}: {error.strerror}.", 126, kinds=kinds)
