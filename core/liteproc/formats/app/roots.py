"""A root is where a reference such as {a1.output.data.x} starts to read a job's state.

Roots form a tree whose leaves are getters. A reference walks the tree once, when it is compiled.
"""

from collections.abc import Callable
from typing import Any

from msgspec import json

from liteproc.errors import EvaluationError, Place, suggest
from liteproc.events import Failure
from liteproc.formats.app.parts import App, Part, kind_of, topic_of
from liteproc.graph import Value, Variables
from liteproc.inputs.times import iso
from liteproc.inputs.values import show
from liteproc.measures import at_start, bucket_of
from liteproc.pipes import MISSING, Compiler
from liteproc.rules.context import Context
from liteproc.rules.labels import tag_text
from liteproc.rules.state import Activity

type Tree = Value | dict[str, Tree]

_NOWHERE = "this is always missing: "  # Which is no error, so it draws only a warning.


class Roots:
    """Compiles the values of one graph. `here` is the activity that a value calls $self."""

    def __init__(self, app: App, graph: Part, activities: dict[str, Part], trigger: str) -> None:
        self.app = app
        self.topic = graph["subscribes"].text
        self.activities = activities
        self.trigger = trigger
        self.key = constant(MISSING)  # Which is what the key sees of itself.
        if key := activities[trigger]["stats"]["key"]:
            compute = self.text(key, trigger)
            self.key = lambda context: compute(at_start(context.graph, context.run.id, context.run.start))

    def value(self, part: Part, here: str) -> Value:
        return self._compiler(here).value(part.value, part.place)

    def text(self, part: Part, here: str) -> Value:
        value = self.value(part, here)
        return lambda context: MISSING if (found := value(context)) in (None, MISSING) else tag_text(found)

    def operand(self, part: Part, here: str) -> Value:
        return self._compiler(here).operand(part.value, part.place)

    def job_maps(self, part: Part, here: str) -> Callable[[Context, Variables], Variables]:
        if not isinstance(part.value, dict):
            return lambda context, output: {}
        merge = self._compiler(here).job_maps(part.value, part.place)
        return lambda context, output: merge(context, context.variables)

    def result(self) -> Value:
        """What a finished job publishes."""
        return _getter(self._job() | {"error": lambda context: _error(_job_failure(context))})

    def _compiler(self, here: str) -> Compiler:
        return Compiler(lambda steps: self._resolve(steps, here), self._report)

    def _report(self, place: Place, message: str) -> None:
        self.app.report(place, message, warning=message.startswith(_NOWHERE))

    def _resolve(self, steps: list[str], here: str) -> tuple[Value, list[str]]:
        tree, depth = self._root(steps, here), 1
        while isinstance(tree, dict) and depth < len(steps):
            if (step := steps[depth]) not in tree:
                owner = show(".".join(steps[:depth]))
                raise EvaluationError(f"{_NOWHERE}{owner} has no {show(step)}.{suggest(step, tree)}")
            tree, depth = tree[step], depth + 1
        return _getter(tree), steps[depth:]

    def _root(self, steps: list[str], here: str) -> Tree:
        match steps:
            case ["$job", *_]:
                return self._job()
            case ["$app", *_] | ["app", "settings", *_]:
                return {"settings": constant(self.app.settings)}
        name = here if steps[0] == "$self" else steps[0]
        if name in self.activities:
            return self._activity(name)
        if name in self.app.homes:
            raise EvaluationError(f"{_NOWHERE}{show(name)} is in another graph, {show(self.app.homes[name])}")
        hint = suggest(name, [*self.activities, "$self", "$job", "$app"])
        raise EvaluationError(f"no activity {show(name)}.{hint}")

    def _job(self) -> dict[str, Tree]:
        metadata: dict[str, Tree] = {
            "jid": job_id,
            "key": self.key,
            "tpc": constant(self.topic),
            "app": constant(self.app.id),
            "vrs": constant(self.app.version),
            "jc": lambda context: _stamp(context.run.start.at),
            "ju": lambda context: _stamp(context.now),
            "ts": lambda context: _stamp(bucket_of(context.run.start.at))[:12],
            "err": lambda context: _error_text(_job_failure(context)),
            "pj": lambda context: (by.key or by.run) if (by := context.run.start.caller) else MISSING,
            "pa": lambda context: by.task if (by := context.run.start.caller) else MISSING,
        }
        return {"data": lambda context: context.variables, "metadata": metadata}

    def _activity(self, name: str) -> Tree:
        def once_entered(read: Callable[[Activity], Any]) -> Value:
            return lambda context: read(seen) if (seen := context.run.activities.get(name)) else MISSING

        kind = kind_of(self.activities[name])
        topic = self.topic if kind == "trigger" else topic_of(self.activities[name]).text or MISSING
        output: dict[str, Tree] = {
            "metadata": {
                "aid": once_entered(lambda _: name),
                "atp": once_entered(lambda _: kind),
                "stp": once_entered(lambda _: topic),
                "ac": once_entered(lambda seen: _stamp(seen.created)),
                "au": once_entered(lambda seen: _stamp(seen.updated)),
                "err": once_entered(lambda seen: _error_text(seen.failure)),
            }
        }
        tree: dict[str, Tree] = {"output": output}
        if kind == "trigger":
            output["data"], tree["input"] = _job_input, {"data": _job_input}
        elif kind == "activity":
            tree["hook"] = {"data": _signal(name)}
        else:
            tree["input"] = {"data": _remembered(name, "input")}
            if kind != "emit":
                output["data"] = _remembered(name, "output")
            if kind == "iterate":
                tree["item"] = lambda context: context.item
        return tree


def constant(value: Any) -> Value:
    return lambda context: value


def job_id(context: Context) -> str:
    return context.run.start.key or context.run.id


def _job_input(context: Context) -> Variables:
    return context.run.start.input


def _job_failure(context: Context) -> Failure | None:
    """An error that no transition caught stays on its activity until the other branches are over."""
    run = context.run
    uncaught = (activity.failure for activity in run.activities.values() if activity.failure)
    return run.error or run.verdict or next(uncaught, None)


def _remembered(name: str, field: str) -> Value:
    def read(context: Context) -> Any:
        found = getattr(context.run.activities.get(name), field, None)
        return MISSING if found is None else found

    return read


def _signal(name: str) -> Value:
    """The signal that is being tried on an activity, or else the one that woke it."""
    taken = _remembered(name, "signal")
    return lambda context: (
        context.signal if context.signal is not None and context.token.node == name else taken(context)
    )


def _getter(tree: Tree) -> Value:
    if not isinstance(tree, dict):
        return tree
    fields = [(name, _getter(branch)) for name, branch in tree.items()]
    return lambda context: {name: found for name, read in fields if (found := read(context)) is not MISSING}


def _stamp(ms: int) -> str:
    """Spell a moment as 20310309174508.250."""
    return iso(ms).replace("-", "").replace(":", "").replace("T", "")[:-1]


def _error(failure: Failure | None) -> Any:
    if failure is None:
        return MISSING
    error = {"message": failure.message, "code": 500 if failure.code is None else failure.code}
    return error if failure.details is None else error | {"error": failure.details}


def _error_text(failure: Failure | None) -> Any:
    return json.encode(_error(failure)).decode() if failure else MISSING
