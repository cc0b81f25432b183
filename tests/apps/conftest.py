import shutil
from pathlib import Path

import pytest

from command import Workspace

VECTORS = Path(__file__).parents[1] / "vectors" / "apps"
WORKERS = """
import liteproc

def echo(task):
    return task.variables

def reply(task):
    given = task.variables
    data = given.get("data") or {}
    if given.get("status") == "error":
        raise liteproc.TaskError(data.get("message", "unknown"), code=given.get("code"))
    return liteproc.Reply(data, code=given.get("code", 200))
"""


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def install(space):
    """Put one of the vectors' apps on the path, with its workers."""

    def install(app):
        shutil.copytree(VECTORS / app, space.folder / "processes", dirs_exist_ok=True)
        space.write("processes/handlers.py", WORKERS)

    return install
