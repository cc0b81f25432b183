"""Clues are what a person needs to mend a stopped run: what it last printed, and which values it lacks."""

import re

from msgspec.structs import replace

from liteproc.engine import Engine
from liteproc.graph import UserTask
from liteproc.operations.queries import get, logs
from liteproc.operations.stories import Step, show
from liteproc.stores.contract import LogEntry
from liteproc.views import RunInfo, Wait

MAX_LINE = 500
_ROOT_NAME = r"(?!localVariables\b)(?:(?:in|out)boundVariables\.)?(\w+)"


def is_entity(engine: Engine, run: str) -> bool:
    return engine.catalog.load(engine.locate(run).definition).machine is not None


def last_words(engine: Engine, run: RunInfo, lines: int) -> LogEntry | None:
    """The end of what the attempt that failed a run printed, be it in a child's run."""
    if child := next((wait.details["run"] for wait in run.waits if wait.kind == "child"), None):
        return last_words(engine, get(engine, child), lines)
    history = show(engine, run.id).history
    failed = [step.task for step in history if isinstance(step, Step) and step.status == "failed"]
    last = None
    for entry in logs(engine, run.id, task=run.task if run.task in failed else failed[-1]) if failed else ():
        before = last.text if last and (last.token, last.attempt) == (entry.token, entry.attempt) else ""
        tail = (before + entry.text)[-lines * MAX_LINE :].splitlines(keepends=True)[-lines:]
        last = replace(entry, text="".join(tail))
    return last


def wanted_names(engine: Engine, run: str, wait: Wait) -> list[str]:
    """The variables that a person is to give: a form's required fields, or those that a gateway read."""
    if wait.kind == "answer":
        graph = engine.catalog.load(engine.locate(run).definition)
        action = (graph.nodes.get(wait.task) or graph.nodes[wait.task.rpartition("[")[0]]).action
        form = action.form if isinstance(action, UserTask) else None
        return list(form.source.get("required", ())) if form else []
    if wait.kind == "pending":
        steps = (entry for entry in show(engine, run).history if isinstance(entry, Step))
        routes = [route for step in steps if step.task == wait.task for route in step.routes]
        paths = (re.match(_ROOT_NAME, path) for route in routes[-1:] for path in route.values)
        return list(dict.fromkeys(path[1] for path in paths if path))
    return list(wait.details.get("wants", ()))
