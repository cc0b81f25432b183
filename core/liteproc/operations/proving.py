"""Proving a process before it runs: by scenarios, by recorded runs, and under cron's environment."""

import os
from typing import TYPE_CHECKING

from liteproc.engine import Engine, Folder

if TYPE_CHECKING:
    from liteproc.proving.doctor import Diagnosis
    from liteproc.proving.rebuild import Rebuilt
    from liteproc.proving.replay import Replayed
    from liteproc.proving.trials import Tested


def test(engine: Engine, *processes: Folder, crash_everywhere: bool = False) -> Tested:
    """Play the scenarios of these processes, or of all on the path, in memory and on a simulated clock."""
    from liteproc.proving.trials import try_scenarios

    return try_scenarios(engine.catalog.folders, [os.fspath(each) for each in processes], crash_everywhere)


def replay(
    engine: Engine, process: Folder, *, last: int = 1_000, against: Folder | None = None
) -> Replayed | Rebuilt:
    """Put recorded runs through today's definition, or the file `against`. A `last` of 0 is all of them.

    An entity, named as machine/id, is rebuilt from its signals by today's entry procedures instead.
    """
    from liteproc.proving.replay import replay_named

    return replay_named(engine, os.fspath(process), last, os.fspath(against) if against else None)


def doctor(engine: Engine, *processes: Folder) -> Diagnosis:
    """Check that cron could run these processes, or all on the path, and that the state is looked after."""
    from liteproc.proving.doctor import examine

    return examine(engine, [os.fspath(each) for each in processes])
