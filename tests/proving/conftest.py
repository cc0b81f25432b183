import pytest

import liteproc
from command import Workspace


class Clock:
    now = 1_900_000_000_000

    def __call__(self):
        return self.now


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def runner(space):
    with liteproc.Runner(space.folder / "processes", space.state, clock=Clock()) as runner:
        yield runner


@pytest.fixture
def define(space):
    """Write a process of these tasks."""

    def define(*tasks, key="p", folder="processes", **fields):
        return space.write(f"{folder}/{key}.json", {"key": key, "serviceTasks": tasks, **fields})

    return define
