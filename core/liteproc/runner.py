"""The Python API. Each command has its counterpart here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from liteproc.engine import Engine


class _Operation:
    """Stands in for a method until its first use, so that a command loads no operation but its own."""

    def __init__(self, module: str, function: str) -> None:
        self._home = f"liteproc.operations.{module}", function

    def __get__(self, runner: object, owner: type) -> Any:
        module, function = self._home
        return getattr(import_module(module), function).__get__(runner, owner)


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, function: str) -> _Operation:
        return _Operation(self._name, function)


if TYPE_CHECKING:
    from liteproc.operations import (
        batches,
        definitions,
        examples,
        proving,
        queries,
        running,
        signals,
        steering,
        stories,
        tending,
        upkeep,
    )
else:
    batches, definitions, examples = map(_Module, ("batches", "definitions", "examples"))
    proving, queries, running, signals = map(_Module, ("proving", "queries", "running", "signals"))
    steering, stories, tending, upkeep = map(_Module, ("steering", "stories", "tending", "upkeep"))


class Runner(Engine):
    """Runs processes from `path`, and keeps them in one store.

    A run that fails is returned. A bad definition, input or request raises a subclass of `liteproc.Error`.
    """

    run = running.run
    resume = running.resume
    batch = batches.batch

    complete = steering.complete
    suspend = steering.suspend
    cancel = steering.cancel
    signal = signals.signal
    signals = batches.signals

    tick = tending.tick
    resume_all = tending.resume_all
    worker = tending.work

    get = queries.get
    list = queries.list_runs
    logs = queries.logs
    events = queries.events
    show = stories.show

    stats = upkeep.stats
    measures = upkeep.measures
    prune = upkeep.prune
    migrate = upkeep.migrate

    init = examples.init
    validate = definitions.validate
    diagram = definitions.diagram
    stubs = definitions.stubs
    schema = definitions.schema
    test = proving.test
    replay = proving.replay
    doctor = proving.doctor
