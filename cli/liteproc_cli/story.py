"""A run's story in words: a line for each step with its place on a timeline, and why the run went on so."""

from collections.abc import Iterator
from datetime import datetime
from time import time

from liteproc.inputs.times import spell_duration
from liteproc.operations.stories import Remark, Route, Step, Story
from liteproc_cli.output import Text, clipped, counted, joined, local_time, mark, spelt, style_of
from liteproc_cli.reports import headline, print_advice, print_error, print_variables
from liteproc_cli.session import Session

TIMELINE = 20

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
        out.table(_rows(story), ("", ">", "", ""))
    if run.variables:
        out.line("", t"{'Variables':bold}")
        print_variables(out, run.variables)
    print_advice(session, out, run)


def _rows(story: Story) -> Iterator[Row]:
    steps = [entry for entry in story.history if isinstance(entry, Step)]
    is_entity = any(step.signal for step in steps)
    first = min((step.offset_ms for step in steps), default=0)
    span = max((step.offset_ms + _duration(step) for step in steps), default=0) - first or 1
    for entry in story.history:
        if isinstance(entry, Remark):
            words = joined([entry.what, _values(entry.values)], ": ")
            when = t"{local_time(entry.time):dim}"
            yield "", "", when, t"{words:dim}"
            continue
        name = entry.task if entry.element is None else f"{entry.task}[{entry.element}]"
        when = t"{local_time(entry.started):dim}" if is_entity else _bar(entry, first, span)
        first_remark, *others = [*_remarks(entry)] or [""]
        yield t"{mark(entry.status)} {name}", spell_duration(_duration(entry)), when, first_remark
        yield from (("", "", "", remark) for remark in others)


def _duration(step: Step) -> int:
    if step.duration_ms is None and step.status == "waiting":
        return max(0, round((time() - datetime.fromisoformat(step.started).timestamp()) * 1000))
    return step.duration_ms or 0


def _bar(step: Step, first: int, span: int) -> Text:
    start = min(TIMELINE - 1, (step.offset_ms - first) * TIMELINE // span)
    length = max(1, min(TIMELINE - start, round(_duration(step) * TIMELINE / span)))
    rest = TIMELINE - start - length
    return t"{'·' * start:dim}{'━' * length:{style_of(step.status)}}{'·' * rest:dim}"


def _remarks(step: Step) -> Iterator[Text]:
    if signal := step.signal:
        sender = signal["from"] and f"from {signal['from']}"
        yield joined([t"on {signal['name']:bold}", _values(signal["data"]), sender], " ")
    if step.status not in ("completed", "failed") or step.attempt > 1:
        yield joined([f"attempt {step.attempt}" if step.attempt > 1 else None, step.status], ", ")
    if step.by:
        yield joined([f"answered by {step.by}", _values(step.output or {})], ": ")
    if step.error:
        yield t"{clipped(step.error['message'].partition('\n')[0], 200):bad}"
    for route in step.routes:
        if route.condition or route.label:
            yield from _reasons(route)


def _reasons(route: Route) -> Iterator[Text]:
    why = joined([route.gateway, route.label], ": ")
    yield t"→ {route.target}  {why:dim}"
    if route.condition or route.values:
        yield t"  {joined([route.condition, _values(route.values)], ', with '):dim}"


def _values(values: dict[str, object]) -> str:
    return clipped(", ".join(f"{name} = {spelt(value, 60)}" for name, value in values.items()), 200)
