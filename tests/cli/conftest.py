import pytest

from command import Workspace


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def order(space):
    """A workspace with the order example."""
    assert space.run("init").code == 0
    return space


@pytest.fixture
def define(space):
    """Write a process `p` of these tasks, with these handlers."""

    def define(*tasks, handlers="", **fields):
        space.write("processes/p.json", {"key": "p", "serviceTasks": tasks, **fields})
        space.write("processes/handlers.py", handlers)

    return define
