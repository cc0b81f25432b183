import json

import pytest

from command import Workspace

HANDLERS = """
import os

import liteproc


def note(text):
    with open(os.path.join(os.path.dirname(__file__), "calls"), "a") as calls:
        calls.write(f"{text}\\n")


def pay(task):
    note(f"pay {task.variables['id']} {task.idempotency_key}")
    if task.variables.get("declined") and not os.path.exists("mended"):
        raise liteproc.TaskError(f"card {task.variables['id']} declined", code=402)
    return {"paid": True}


def ship(task):
    note(f"ship {task.variables['id']} {task.idempotency_key}")
"""


class Shop(Workspace):
    """A process `sale` of two tasks, which note each call."""

    def define(self, pay=None, **process):
        tasks = [{"name": "pay", "handler": "pay"} | (pay or {}), {"name": "ship", "handler": "ship"}]
        self.write("processes/sale.json", {"key": "sale", "serviceTasks": tasks} | process)

    def calls(self, task):
        path = self.folder / "processes/calls"
        lines = path.read_text().splitlines() if path.exists() else []
        return [line.split()[1] for line in lines if line.startswith(task)]

    def rows(self, *rows):
        return self.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    def batch(self, *options, **more):
        return self.run("batch", "sale", "--input", "rows.jsonl", *options, **more)


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.write("processes/handlers.py", HANDLERS)
    shop.define()
    return shop
