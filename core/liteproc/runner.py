"""The Python API. Each command has its counterpart here."""

from liteproc.engine import Engine
from liteproc.operations import (
    batches,
    definitions,
    queries,
    running,
    signals,
    steering,
    stories,
    tending,
    upkeep,
)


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

    validate = definitions.validate
    diagram = definitions.diagram
    stubs = definitions.stubs
    schema = definitions.schema
