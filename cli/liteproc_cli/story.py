"""A run's story in words: a line for each step with its place on a timeline, and why the run went on so."""

from collections.abc import Iterator
from datetime import datetime
from time import time

from liteproc.inputs.times import spell_duration
from liteproc.operations.stories import Remark, Route, Step, Story
from liteproc_cli.advice import print_advice
from liteproc_cli.output import (
    Text,
    aligned,
    clipped,
    counted,
    first_line,
    joined,
    local_time,
    mark,
    spelt,
    style_of,
)
from liteproc_cli.reports import headline, print_error, print_variables
from liteproc_cli.session import Session

TIMELINE = 32
_OPEN = "running", "waiting"

type Row = tuple[Text, Text, Text, Text]


def print_story(session: Session, story: Story) -> None:
    out, run = session.out, story.run
    out.line(headline(run))
    print_error(out, run.error)
    facts = {
        "started": local_time(run.started),
        "finished": run.finished and local_time(run.finished),
        "called by": run.parent,
        "definition": story.file and f"{story.file}, version {run.version}",
        "pruned": story.file is None and "only its status is left",
    }
    out.table([(t"{name:dim}", fact) for name, fact in facts.items() if fact], indent="  ")
    if story.history:
        out.line("")
        if story.left_out:
            out.line(t"{f'… {counted(story.left_out, "earlier line")}: see --limit 0':dim}")
        out.line(*_history(story.history))
    if run.variables:
        out.line("", t"{'Variables':bold}")
        print_variables(out, run.variables)
    print_advice(session, out, run)


def _history(history: list[Step | Remark]) -> Iterator[Text]:
    steps = [entry for entry in history if isinstance(entry, Step)]
    lines = iter(
        aligned(_entity_rows(steps) if any(step.signal for step in steps) else _task_rows(steps), ("", ">"))
    )
    for entry in history:
        if isinstance(entry, Remark):
            words = joined([entry.what, _values(entry.values)], ": ")
            yield t"{'»':command} {words}  {local_time(entry.time):dim}"
        else:
            yield next(lines)
            yield from (t"    {remark}" for remark in _remarks(entry))


def _task_rows(steps: list[Step]) -> list[Row]:
    first = min((step.offset_ms for step in steps), default=0)
    span = max((step.offset_ms + _duration(step) for step in steps), default=0) - first or 1
    return [(*_named(step), _bar(step, first, span), _standing(step)) for step in steps]


def _entity_rows(steps: list[Step]) -> list[Row]:
    return [
        (*_named(step), t"{local_time(step.started):dim}", joined([_cause(step), _standing(step)]))
        for step in steps
    ]


def _named(step: Step) -> tuple[Text, Text]:
    name = step.task if step.element is None else f"{step.task}[{step.element}]"
    is_known = step.duration_ms is not None or step.status in _OPEN
    return t"{mark(step.status)} {name}", spell_duration(_duration(step)) if is_known else ""


def _standing(step: Step) -> Text:
    attempt = f"attempt {step.attempt}" if step.attempt > 1 else None
    return t"{joined([attempt, None if step.status in ('completed', 'failed') else step.status], ', '):dim}"


def _cause(step: Step) -> Text | None:
    if signal := step.signal:
        sender = signal["from"] and t"{'from ' + signal['from']:dim}"
        return joined([t"on {signal['name']:bold}", _values(signal["data"]), sender])
    return None


def _duration(step: Step) -> int:
    if step.duration_ms is None and step.status in _OPEN:
        return max(0, round((time() - datetime.fromisoformat(step.started).timestamp()) * 1000))
    return step.duration_ms or 0


def _bar(step: Step, first: int, span: int) -> Text:
    start = min(TIMELINE - 1, (step.offset_ms - first) * TIMELINE // span)
    length = max(1, min(TIMELINE - start, round(_duration(step) * TIMELINE / span)))
    rest = TIMELINE - start - length
    return t"{'·' * start:dim}{'━' * length:{style_of(step.status)}}{'·' * rest:dim}"


def _remarks(step: Step) -> Iterator[Text]:
    if step.by:
        yield joined([f"answered by {step.by}", _values(step.output or {})], ": ")
    if step.error:
        yield t"{first_line(step.error['message']):bad}"
    for route in step.routes:
        if route.condition or route.label:
            yield from _reasons(route)


def _reasons(route: Route) -> Iterator[Text]:
    yield joined([joined([route.gateway, route.label], ": "), f"→ {route.target}"], " ")
    said = route.gateway, route.label, *route.values
    condition = route.condition if route.condition not in said else None
    if grounds := joined([condition, _values(route.values)], ", with "):
        yield t"{grounds if condition else t'with {grounds}':dim}"


def _values(values: dict[str, object]) -> str:
    return clipped(", ".join(f"{name} = {spelt(value, 60)}" for name, value in values.items()), 200)
