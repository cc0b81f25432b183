"""Clues are what a person needs to mend a stopped run: what it last printed, and which values it lacks."""

import re
from itertools import islice

from msgspec.structs import replace

from liteproc.engine import Engine
from liteproc.expressions import Expression
from liteproc.graph import Graph, UserTask, WaitFor
from liteproc.operations.queries import get, logs
from liteproc.operations.stories import Step, show
from liteproc.rules.context import BUILT_IN_NAMES
from liteproc.rules.state import Run, Token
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
    """The variables that a person is to give: those that a schema requires, or that a gateway reads."""
    if wait.kind in ("answer", "signal"):
        graph, state = engine.histories.read(run)
        tokens = (token for token in state.tokens.values() if state.visit_name(token) == wait.task)
        return [name for token in islice(tokens, 1) for name in _awaited_names(graph, state, token)]
    if wait.kind == "pending":
        steps = (entry for entry in show(engine, run).history if isinstance(entry, Step))
        routes = [route for step in steps if step.task == wait.task for route in step.routes]
        paths = (re.match(_ROOT_NAME, path) for route in routes[-1:] for path in route.values)
        return list(dict.fromkeys(path[1] for path in paths if path))
    return list(wait.details.get("wants", ()))


def _awaited_names(graph: Graph, run: Run, token: Token) -> list[str]:
    node = graph.nodes[token.node]
    match node.action:
        case UserTask(form=schema) | WaitFor(payload=schema) if schema:
            names = [*schema.source.get("required", ())]
        case _:
            names = []
    if isinstance(node.action, WaitFor) and token.id in run.labels:
        field = run.labels[token.id][1].partition("=")[0]  # By which a hook tells its own signal.
        names += [field] if field and "." not in field else []
    if token.role != "element":
        conditions = (edge.when for edge in node.edges if isinstance(edge.when, Expression))
        read = {name for condition in conditions for name in condition.required_names()}
        names += [*node.outputs, *sorted(read - {*run.scopes[token.scope].variables, *BUILT_IN_NAMES})]
    return list(dict.fromkeys(names))
