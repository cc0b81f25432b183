"""Finds every fault of a process in one pass: of its shape, its fields, its expressions and its flow."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from liteproc.analysis import Finding, Suggester
from liteproc.analysis.paths import path_findings
from liteproc.analysis.variables import variable_findings
from liteproc.errors import Fault, InputError, Place, spell_place
from liteproc.formats.process.compiler import graph_of
from liteproc.formats.process.fields import ACTIONS
from liteproc.formats.process.formulas import Formulas
from liteproc.formats.process.outline import ON_FAILURE, Fields, Lane, Outline, Step
from liteproc.formats.process.salvage import salvage
from liteproc.graph import COMPENSATE, END, FAIL, Graph
from liteproc.inputs.documents import Document
from liteproc.inputs.schemas import schema_faults
from liteproc.inputs.times import duration_ms, per_second
from liteproc.inputs.values import either, show

_PROGRAMS = "command", "shell"
_WORK = "handler", *_PROGRAMS, "http"
_APPLIES_TO = {
    **dict.fromkeys(("env", "cwd", "stdin"), _PROGRAMS),
    **dict.fromkeys(("rateLimit", "onCrash"), _WORK),
    **dict.fromkeys(("timeout", "retry", "noOfRetries"), tuple(name for name in ACTIONS if name != "set")),
    "input": ("call",),
    "output": (*_PROGRAMS, "http", "call"),
    "forEach": tuple(ACTIONS),
}
_TWO_WAY = "expression", "onTrue", "onFalse"
_HABITS = {  # By a field and the start of its mismatch: what its author was after.
    ("command", 'expected a list, got "'): 'Write [program, argument, …], or use "shell"',
    ("output", "expected text or an object, got ["): 'Did you mean "outputs"?',
    ("compensate", 'expected an object, got "'): "Write an action, such as {handler: NAME}",
    ("onFailure", 'expected an object, got "'): "Write an action, such as {handler: NAME}",
    ("retry", "expected an object"): "Write {attempts: NUMBER}",
    ("forEach", 'expected an object, got "'): "Write {in: EXPRESSION}",
}


def checked_graphs(document: Document, faults: list[Fault]) -> list[Graph]:
    process, mismatches = salvage(document.value)
    faults += (document.fault(place, _with_advice(place, message)) for place, message in mismatches)
    if process is None:
        return []
    outline = Outline(process)
    formulas = Formulas(process, outline)
    clashes = list(_name_findings(outline))
    findings = [*_process_findings(process), *clashes, *formulas.findings]
    # What salvaging took out must not be reported again as missing.
    salvaged = {place[:end] for place, _ in mismatches for end in (len(place), len(place) - 1)}
    for step in outline.steps:
        findings += _field_findings(step, salvaged)
        findings += _gateway_findings(step, salvaged)
        findings += _route_findings(step, salvaged)
        findings += _wait_findings(step)
        findings += _time_findings(step)
    findings += _jump_findings(outline)
    for lane in outline.lanes:
        findings += _order_findings(lane, outline)
    graph = graph_of(process, outline)
    if not clashes:
        findings += path_findings(graph)
        silent = {step.name for step in outline.steps if step.fields.get("outputs") == []}
        if not mismatches and not any({"inputSchema", "form"} & set(found.place) for found in findings):
            findings += variable_findings(graph, formulas.reads, silent)
    faults += (document.fault(found.place, found.message, warning=found.warning) for found in findings)
    return [graph]


def _with_advice(place: Place, message: str) -> str:
    for (field, start), advice in _HABITS.items():
        if place[-1:] == (field,) and message.startswith(start):
            return f"{message.removesuffix('.')}. {advice}"
    return message


def _process_findings(process: Fields) -> Iterator[Finding]:
    key = process["key"]
    if "/" in key or "@" in key or not key.isprintable():
        yield Finding(("key",), f"{show(key)} cannot be a key. Leave out /, @ and control characters")
    if "inputSchema" in process:
        yield from _schema_findings(process["inputSchema"], ("inputSchema",))
    for name, source in process.get("secrets", {}).items():
        if ("env" in source) == ("file" in source):
            yield Finding(("secrets", name), 'a secret comes from one place. Give either "env" or "file"')


def _schema_findings(schema: Fields, place: Place) -> Iterator[Finding]:
    return (Finding((*place, *inner), message) for inner, message in schema_faults(schema))


def _name_findings(outline: Outline) -> Iterator[Finding]:
    taken = {name.casefold(): "liteproc itself" for name in (END, FAIL, COMPENSATE, ON_FAILURE)}
    for step in sorted(outline.steps, key=lambda step: step.lane is not None):
        if step.lane is not None and (holder := taken.get(step.name.casefold())):
            message = f"the name {show(step.name)} is taken by {holder}, whatever its letter case. Rename it"
            yield Finding((*step.place, "name"), message)
        taken.setdefault(step.name.casefold(), spell_place(step.place))


def _field_findings(step: Step, salvaged: set[Place]) -> Iterator[Finding]:
    task = step.fields
    actions = [field for field in task if field in ACTIONS]
    for extra in actions[1:]:
        message = f'a task does one thing, and this has "{actions[0]}" already. Give "{extra}" its own task'
        yield Finding((*step.place, extra), message)
    if not actions and step.place in salvaged:
        return
    if not actions and "exclusiveGateway" not in task:
        yield Finding(step.place, f"{show(step.name)} does nothing. Give it {either(list(ACTIONS))}")
    for field, fitting in _APPLIES_TO.items():
        if task.get(field, 0) != 0 and not set(actions) & set(fitting):
            yield Finding((*step.place, field), f"this only applies to {either(list(fitting))}. Remove it")
    if "retry" in task and "noOfRetries" in task:
        yield Finding((*step.place, "noOfRetries"), '"retry" counts the attempts already. Remove one of them')
    if "call" in task and isinstance(task.get("output"), dict):
        yield Finding((*step.place, "output"), "a child's variables are merged anyway. Remove this")
    if "call" in task and "forEach" in task and "input" not in task:
        message = 'each child would store all variables, the whole list included. Give it an "input"'
        yield Finding((*step.place, "call"), message, warning=True)
    if "parallel" in task and step.lane is None and step.owner:
        yield Finding(
            (*step.place, "parallel"), 'a compensation has no branches. Use "call" for a process that has'
        )


def _wait_findings(step: Step) -> Iterator[Finding]:
    task = step.fields
    for wait in ("userTask", "waitFor"):
        if "onTimeout" in task.get(wait, ()) and "forEach" in task:
            message = 'an element of a loop cannot jump. Use "onError" with the code "timeout"'
            yield Finding((*step.place, wait, "onTimeout"), message)
        if "onTimeout" in task.get(wait, ()) and "deadline" not in task[wait]:
            yield Finding(
                (*step.place, wait, "onTimeout"), 'this never happens without a "deadline". Add one'
            )
    if "form" in task.get("userTask", ()):
        yield from _schema_findings(task["userTask"]["form"], (*step.place, "userTask", "form"))


def _route_findings(step: Step, salvaged: set[Place]) -> Iterator[Finding]:
    if isinstance(routes := step.fields.get("onError"), list):
        for index in (index for index, route in enumerate(routes[:-1]) if "code" not in route):
            if (place := (*step.place, "onError", index)) not in salvaged:
                yield Finding(place, 'a route without "code" takes every failure. Put it last')


def _gateway_findings(step: Step, salvaged: set[Place]) -> Iterator[Finding]:
    if (gateway := step.fields.get("exclusiveGateway")) is None:
        return
    place = *step.place, "exclusiveGateway"
    if "nextTask" in step.fields:
        yield Finding((*step.place, "nextTask"), "the gateway decides what runs next. Remove one of them")
    for field in _TWO_WAY if "cases" in gateway else ("default",):
        if field in gateway and place not in salvaged:
            forms = '"expression", "onTrue" and "onFalse", or else "cases" and "default"'
            yield Finding((*place, field), f"a gateway has {forms}. Keep to one form")
    for field, stand_in in zip(_TWO_WAY, (True, step.sequel, step.sequel), strict=True):
        if "cases" not in gateway and field not in gateway:
            gateway[field] = stand_in
            if place not in salvaged:
                yield Finding(place, f'the field "{field}" is missing')


def _time_findings(step: Step) -> Iterator[Finding]:
    """Check durations and rates, and put sound ones in place of those that would not compile."""
    for *path, field in (("sleep",), ("userTask", "deadline"), ("waitFor", "deadline")):
        fields = step.fields.get(path[0], {}) if path else step.fields
        if "{{" not in str(fields.get(field)):
            yield from _misread(fields, (*step.place, *path), field, duration_ms, 1)
    for field in ("delay", "maxDelay"):
        yield from _misread(step.fields.get("retry", {}), (*step.place, "retry"), field, duration_ms, 1)
    yield from _misread(step.fields, step.place, "rateLimit", per_second, "1/s")
    yield from _misread(step.fields, step.place, "timeout", duration_ms, 1)
    if duration_ms(step.fields.get("timeout", 1)) == 0:
        yield Finding((*step.place, "timeout"), "nothing finishes in no time. For no limit, remove this")


def _misread(
    fields: Fields, place: Place, field: str, read: Callable[[Any], float], stand_in: Any
) -> Iterator[Finding]:
    try:
        read(fields.get(field, stand_in))
    except InputError as error:
        fixed = ". It cannot be a template" if "{{" in str(fields[field]) else ""
        fields[field] = stand_in
        yield Finding((*place, field), f"{error}{fixed}")


def _jump_findings(outline: Outline) -> list[Finding]:
    findings, guesses = [], {}
    lanes = {step.name: step.lane for step in outline.steps}
    suggester = Suggester(outline.targets.values())
    for step in outline.steps:
        for place, target in step.jumps():
            if step.lane is None:
                findings.append(Finding(place, "this action is outside the order of tasks. Remove its jump"))
            elif target.casefold() not in outline.targets:
                hint = suggester.hint(target) or f" Name a task, or {END}."
                findings.append(Finding(place, f"no task {show(target)}.{hint}"))
                guesses[target.casefold()] = suggester.closest(target) or END
            elif lanes.get(outline.resolve(target), step.lane) != step.lane:
                rule = (
                    f"outside this branch, and no jump leaves one. Use {END}, and route on {show(step.owner)}"
                    if step.lane
                    else "inside a branch, and no jump enters one. Go to its parallel task"
                )
                findings.append(Finding(place, f"{show(target)} is {rule}"))
    outline.targets |= guesses  # Otherwise one misspelt name would make all behind it unreachable.
    return findings


def _order_findings(lane: Lane, outline: Outline) -> Iterator[Finding]:
    steps = [step for peers in lane for step in peers]
    if any("executionOrder" in step.fields for step in steps):
        for step in (step for step in steps if "executionOrder" not in step.fields):
            yield Finding(step.place, 'other tasks have an "executionOrder". Give it on all of them or none')
    first_jumper: dict[str, Step] = {}
    jumps = {step: {outline.resolve(target) for _, target in step.jumps()} for step in steps}
    for step in steps:
        first_jumper |= {target: step for target in jumps[step] if target not in first_jumper}
    for rank, peers in enumerate(lane):
        if len(peers) > 1 and (rank == 0 or any(peer.name not in first_jumper for peer in peers)):
            message = (
                f"{show(peers[0].name)} has the same executionOrder, so it is unclear which runs. "
                'To run them at once, use "parallel"'
            )
            yield Finding((*peers[1].place, "executionOrder"), message)
            for peer, following in pairwise(peers):
                peer.sequel = following.name  # Or the same fault would come back as an unreachable task.
            continue
        for step in peers:
            if rank + 1 == len(lane) or step.fields.keys() & {"nextTask", "exclusiveGateway"}:
                continue
            jumper = step if step.sequel in jumps[step] else first_jumper.get(step.sequel)
            if jumper and (jumper is step or jumper.rank < rank or len(lane[rank + 1]) > 1):
                message = (
                    f"{show(jumper.name)} jumps to {show(step.sequel)}, which is also next in order, "
                    f'so it could be a sequel or an alternative to {show(step.name)}. Add "nextTask": '
                    f'{show(step.sequel)} or "{END}"'
                )
                yield Finding(step.place, message)
