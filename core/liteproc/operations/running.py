"""Starting a run, and going on with one."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec.structs import replace

from liteproc import views
from liteproc.driving.driver import Driver
from liteproc.driving.errands import Errand, Outcome
from liteproc.engine import Engine, Folder
from liteproc.errors import Error, EvaluationError, InputError, spell_place
from liteproc.events import Resumed, Started
from liteproc.graph import Graph, Variables
from liteproc.identity import keyed_id, random_id
from liteproc.inputs.times import duration_ms
from liteproc.inputs.values import show
from liteproc.operations.choices import open_doubt
from liteproc.rules.beginnings import computed_key, overlap_key
from liteproc.rules.labels import tag_text
from liteproc.rules.state import Run
from liteproc.views import RunInfo
from liteproc.work.results import BadResult, plain

type Duration = str | float

WAIT = 15 * 60


def run(
    engine: Engine,
    process: Folder,
    variables: Variables | None = None,
    *,
    key: str | None = None,
    assignments: Sequence[str] = (),
    wait: Duration = WAIT,
    detach: bool = False,
) -> RunInfo:
    """Start a run, and stay until it ends or has to wait longer than `wait`.

    With a `key`, which may be a template, a repeat returns or resumes the same run. `assignments` are
    name=value texts, typed by the input schema.
    """
    graph = engine.runnable(process)
    if graph.machine and key is None:
        advice = f"Create an entity with `liteproc signal EVENT --to {graph.key}/ID`"
        raise InputError(f"{graph.key} is a state machine. {advice}")
    given = given_values(variables, assignments, graph.input_schema and graph.input_schema.source)
    if graph.input_schema and not given and (found := graph.input_schema.mismatches(given)):
        advice = "Give it with --var NAME=VALUE or --vars FILE"
        raise InputError(f"{graph.key} refuses this input: {spell_mismatches(found).rstrip('.')}. {advice}")
    start = engine.new_start(graph, given)
    if key is not None:
        start = replace(start, key=_rendered(given_values({"key": str(key)})["key"], start))
    errand = start_errand(graph, start)
    engine.catalog.keep(graph)
    return _drive_one(engine, errand, wait, detach)


def _drive_one(engine: Engine, errand: Errand, wait: Duration, detach: bool) -> RunInfo:
    left = views.result_of(engine, drive(engine, [errand], wait, detach)[0])
    now = views.with_children(engine, left)
    return left if now.status == "running" and not detach else now  # We left it waiting, whoever came next.


def given_values(values: Variables | None, assignments: Sequence[str] = (), schema: Any = None) -> Variables:
    """A user's values as JSON data of our own."""
    try:
        given = plain(values, "the variables")
    except BadResult as error:
        raise InputError(str(error)) from None
    if assignments:
        from liteproc.inputs.variables import parse_assignments

        given |= parse_assignments(assignments, schema)
    return given


def _rendered(key: str, start: Started) -> str:
    if "{{" not in key:
        return key
    from liteproc.expressions import Template

    try:
        value = Template(key).render(start.input | {"$today": start.today})
    except EvaluationError as error:
        raise InputError(f"the key {show(key)}: {error}") from None
    if value is None:
        raise InputError(f"the key {show(key)} is null for this input")
    return tag_text(value)


def start_errand(graph: Graph, start: Started, run_id: str | None = None) -> Errand:
    """Raises InputError unless the input can start a run. `run_id` is for one that has no key."""
    if graph.input_schema and (found := graph.input_schema.mismatches(start.input)):
        raise InputError(f"{graph.key} refuses this input: {spell_mismatches(found)}")
    if graph.run_key:
        key = computed_key(graph, start)
        if start.key not in (None, key):
            raise InputError(
                f"{graph.key} takes its key from its input, which gives {show(key)}. Give no other"
            )
        start = replace(start, key=key, batch=None)
    if graph.overlap:
        overlap_key(graph, start)
    if start.key is not None:
        run_id = keyed_id(graph, start.key)
    return Errand(run_id or random_id(), start, Resumed(start.at))


def spell_mismatches(found: list[tuple[Any, str]]) -> str:
    return "; ".join(f"{spell_place(place)}: {cause}" if place else cause for place, cause in found[:20])


def resume(
    engine: Engine,
    run: str,
    variables: Variables | None = None,
    *,
    assignments: Sequence[str] = (),
    from_task: str | None = None,
    latest: bool = False,
    redo: bool = False,
    done: bool = False,
    task: str | None = None,
    skip: bool = False,
    wait: Duration = WAIT,
    detach: bool = False,
) -> RunInfo:
    """Go on from where a run stopped, with `variables` in place of the stored ones.

    `redo` or `done` settles one task in doubt, which `task` names if there are several. With `done`,
    `variables` are its result. `skip` sets aside the signal that an entity failed on.
    """
    choices: dict[Literal["redo", "done", "skip"], bool] = {"redo": redo, "done": done, "skip": skip}
    settle = next((name for name, chosen in choices.items() if chosen), None)
    if redo + done + skip > 1:
        raise InputError("give only one of --redo, --done and --skip")
    if task and not (redo or done):
        raise InputError("--task names a task in doubt: add --redo or --done. To go back to one, use --from")
    head = engine.locate(run)
    if head.final or head.damage:
        return views.read(engine, head)
    graph = engine.runnable(head.process) if latest else engine.catalog.load(head.definition)
    given = given_values(variables, assignments, graph.input_schema and graph.input_schema.source)
    _check_overrides(graph, given)
    names = {name.casefold(): name for name in graph.nodes}
    from_task = from_task and names.get(from_task.casefold(), from_task)
    doubt = open_doubt(engine, head.id, task) if redo or done else None
    event = Resumed(engine.clock(), given, True, settle, doubt, from_task)
    if graph.definition != head.definition:
        engine.catalog.keep(graph)
        event = replace(event, definition=graph.definition, version=graph.version)
    return _drive_one(engine, Errand(head.id, resume=event), wait, detach)


def _check_overrides(graph: Graph, given: Variables) -> None:
    """A value that the run could not have started with is no better later."""
    if graph.input_schema and given:
        declared = given.keys() & graph.input_schema.source.get("properties", ())
        found = graph.input_schema.mismatches(given) if declared else []
        if wrong := [(place, cause) for place, cause in found if place and place[0] in declared]:
            raise InputError(f"{graph.key} refuses these values: {spell_mismatches(wrong)}")


def drive(
    engine: Engine, errands: list[Errand], wait: Duration = WAIT, detach: bool = False
) -> list[Outcome]:
    """Drive somebody's own runs, and return the outcomes in the errands' order."""
    if detach:
        from liteproc import background

        background.check(engine)
    by_errand: dict[int, Outcome] = {}
    last: dict[str, Run | None] = {errand.id: None for errand in errands}
    troubles: list[Error] = []

    def report(outcome: Outcome) -> None:
        if outcome.errand:
            by_errand[id(outcome.errand)] = outcome
        elif outcome.error:
            troubles.append(outcome.error)
        if outcome.id in last and outcome.run:
            last[outcome.id] = outcome.run  # Mail may bring the driver back to a run that it had let go.

    Driver(engine, wait_ms=duration_ms(wait), foreground=True, detach=detach).drive(iter(errands), report)
    if len(by_errand) < len(errands):
        raise KeyboardInterrupt  # It was stopped before it came to them.
    if troubles:
        raise troubles[0]
    outcomes = [by_errand[id(errand)] for errand in errands]
    for outcome in outcomes:
        outcome.run = None if outcome.error else last[outcome.id]
    if detach and (unfinished := [outcome for outcome in outcomes if outcome.run and not outcome.run.final]):
        background.hand_over(engine, [outcome.id for outcome in unfinished], 1, wait)
        for outcome in unfinished:
            outcome.run = None
    return outcomes
