"""Detached runs. With PostgreSQL the workers take them; on files, a process of their own does."""

import json
import os
import subprocess
import sys

from liteproc.driving.driver import Driver
from liteproc.driving.errands import Errand
from liteproc.engine import Engine
from liteproc.errors import InputError
from liteproc.inputs.times import duration_ms


def check(engine: Engine) -> None:
    if not (engine.has_workers or engine.state_dir):
        raise InputError("a run in memory cannot be detached, since no other process could see it")


def hand_over(engine: Engine, ids: list[str], jobs: int, wait: str | float) -> None:
    """Return once the first run has its new owner, so that it never seems interrupted."""
    if not engine.has_workers:
        orders = sys.path, engine.catalog.folders, engine.state_dir, ids, jobs, duration_ms(wait)
        subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(orders).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            check=True,
        )


class _Detached(Driver):
    def on_admitted(self) -> None:
        os.dup2(2, 1)  # Our parent waits for this pipe to close.


def _main() -> None:
    sys.path[:], folders, state_dir, ids, jobs, wait_ms = json.load(sys.stdin)
    if os.fork():  # The child is nobody's to wait for.
        os._exit(0)
    with Engine(folders, state_dir) as engine, engine.stopping_on_signals():
        _Detached(engine, jobs=jobs, wait_ms=wait_ms).drive(map(Errand, ids), lambda _: None)


if __name__ == "__main__":
    _main()
