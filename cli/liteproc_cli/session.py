"""A session is one command's runner and output. Standard output holds results, whatever handlers print."""

import gc
import os
import re
import sys
from contextlib import ExitStack
from enum import IntEnum
from functools import cached_property
from typing import Self

import liteproc
from liteproc_cli import options
from liteproc_cli.output import Channel


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    INPUT = 2
    WAITING = 3
    CANCELLED = 4
    STORE = 74
    OWNED = 75
    SIGINT = 130


class Session:
    """`out` is for results and `progress` for the rest. --quiet mutes both, but never `err` or JSON."""

    def __init__(
        self,
        path: options.Path = None,
        state_dir: options.StateDir = None,
        store: options.Store = None,
        json: options.Json = False,
        quiet: options.Quiet = False,
    ) -> None:
        self.path, self.state_dir, self.store = path, state_dir, store
        self.json, self.quiet = json, quiet
        self._closing = ExitStack()
        while (nowhere := os.open(os.devnull, os.O_RDWR)) <= 2:
            os.set_inheritable(nowhere, True)  # Otherwise a journal could take a closed stream's place.
        self.out = Channel(os.dup(1), muted=quiet or json, essential=True)
        self.err = Channel(os.dup(2))
        self.progress = Channel(2, muted=True) if quiet else self.err
        os.dup2(nowhere if quiet else 2, 1)  # For good, since handlers may print until the very exit.
        if quiet:  # Only for the session, so that a crash is still told.
            os.dup2(nowhere, 2)
            self._closing.callback(os.dup2, self.err.fd, 2)
            self._closing.callback(sys.stderr.flush)
        os.close(nowhere)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    @cached_property
    def runner(self) -> liteproc.Runner:
        runner = self._closing.enter_context(liteproc.Runner(self.path, self.state_dir, self.store))
        self._closing.enter_context(runner.stopping_on_signals())
        gc.freeze()  # No collection need look at what is loaded so far, not even the costly ones at exit.
        gc.set_threshold(100_000)  # A batch holds many runs, and next to none of their objects are in cycles.
        gc.enable()
        return runner

    @property
    def stopped_by(self) -> int | None:
        return self.runner.stopped_by if "runner" in vars(self) else None

    @property
    def stopped_code(self) -> int | None:
        return self.stopped_by and 128 + self.stopped_by

    def complain(self, error: Exception | str) -> None:
        first, *rest = str(error).split("\n")
        lead = t"" if isinstance(error, liteproc.DocumentError) else t"{'liteproc:':bad} "
        self.err.line(t"{lead}{first}", *rest)

    def command(self, *words: str) -> str:
        """The shell command that acts on the same definitions and state, from any folder."""
        from shlex import join

        runner, places = self.runner, []
        if self.path or os.environ.get("LITEPROC_PATH"):
            places += [word for folder in runner.catalog.folders for word in ("--path", folder)]
        if self.store:
            places += ["--store", without_password(self.store)]
        elif runner.state_dir and (self.state_dir or os.environ.get("LITEPROC_STATE_DIR")):
            places += ["--state-dir", runner.state_dir]
        return join(["liteproc", *words, *places])


def without_password(url: str) -> str:
    from urllib.parse import unquote

    address, _, query = re.sub(r"://([^:@/]*):[^/]*@", r"://\1@", url, count=1).partition("?")
    kept = [pair for pair in query.split("&") if pair and "password" not in unquote(pair.partition("=")[0])]
    return f"{address}?{'&'.join(kept)}" if kept else address
