"""How a run comes to be."""

from liteproc.errors import EvaluationError, InputError
from liteproc.events import Started
from liteproc.graph import Graph, Value
from liteproc.rules.labels import tag_text
from liteproc.rules.state import Activity, Run, Scope
from liteproc.rules.turn import Turn


def new_run(graph: Graph, run_id: str, start: Started) -> Run:
    """A run to which no event has been applied yet, not even `start`."""
    run = Run(run_id, start, start.definition, start.version, {0: Scope(start.input)}, now=start.at)
    if graph.flow == "all":
        run.scopes[0].variables = {}
        run.activities[graph.start] = Activity(start.at, start.at, start.input, start.input)
    return run


def on_start(turn: Turn, start: Started) -> None:
    run, graph = turn.run, turn.graph
    if graph.flow == "signal":
        run.state = graph.start
        return
    run.steps = 1
    turn.enter(graph.start)
    try:
        run.overlap = overlap_key(graph, start)
    except InputError:
        run.overlap = graph.key  # Only a child gets this far. It is safe beside no other such child.


def computed_key(graph: Graph, start: Started) -> str | None:
    """The key that the graph itself gives to a run with this input."""
    return _text_of(graph.run_key, "job id", graph, start) if graph.run_key else None


def overlap_key(graph: Graph, start: Started) -> str | None:
    return (
        f"{graph.key}/{_text_of(graph.overlap.key, 'overlap key', graph, start)}" if graph.overlap else None
    )


def _text_of(value: Value, what: str, graph: Graph, start: Started) -> str:
    run = new_run(graph, "", start)
    run.draws = -(2**33)  # Apart from the random numbers of the job itself, and those of its stats key.
    try:
        return tag_text(value(Turn(graph, run, None).context()))
    except EvaluationError as error:
        raise InputError(f"{graph.key}: this input gives no {what}: {error}") from None
