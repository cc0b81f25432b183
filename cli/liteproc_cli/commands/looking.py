"""The commands that only read."""

from typing import Annotated

from msgspec.structs import asdict
from typer import Argument

from liteproc import InputError
from liteproc.inputs.times import iso
from liteproc.views import RunInfo
from liteproc_cli import figures, options
from liteproc_cli.options import flag, option
from liteproc_cli.output import SHORT_ID, Text, clipped, local_time, spelt, style_of
from liteproc_cli.progress import print_entry
from liteproc_cli.session import Session

Follow = Annotated[bool, option("Stay for what is yet to come.", None, "--follow", "-f")]
Pairs = list[str] | None


def list_(
    session: Session,
    process: options.OfProcess = None,
    statuses: options.Statuses = None,
    since: Annotated[str | None, option("Started since a date, or a duration ago.", "TIME")] = None,
    assignee: Annotated[str | None, option("Waiting for this person's answer.", "NAME")] = None,
    where: Annotated[
        Pairs,
        option("With this variable or tag. Repeatable: all must hold.", "NAME=VALUE", "--where", "--tag"),
    ] = None,
    any_tag: Annotated[Pairs, option("Entities with any of these tags. Repeatable.", "NAME=VALUE")] = None,
    metric_min: Annotated[float | None, option("Entities whose metric is at least this.", "N")] = None,
    metric_max: Annotated[float | None, option("… at most this.", "N")] = None,
    metric_above: Annotated[float | None, option("… above this.", "N")] = None,
    metric_below: Annotated[float | None, option("… below this.", "N")] = None,
    after: Annotated[str | None, option("The last run of the page before.", "RUN")] = None,
    limit: Annotated[int, option("How many runs; 0 is all.", "N")] = 50,
    with_variables: Annotated[bool, flag("--variables", "With --json, include variables and waits.")] = False,
) -> None:
    """List runs, the newest first. Within a range of the metric, entities come in its order."""
    runs = session.runner.list(
        process,
        statuses=options.statuses_in(statuses),
        since=since,
        assignee=assignee,
        where=_pairs("--where", where),
        any_tags=_pairs("--any-tag", any_tag),
        metric_min=metric_min,
        metric_max=metric_max,
        metric_above=metric_above,
        metric_below=metric_below,
        after=after,
        limit=limit,
        with_variables=with_variables,
    )
    if session.json:
        for run in session.out.while_heard(runs):
            session.out.json(run)
        return
    rows = [_listed(run) for run in runs]
    session.out.table(rows, ("run", "process", "key", "status", "task", "started"))
    if not rows:
        session.progress.line(f"No such runs in {session.runner.store.location}")
    elif len(rows) == limit:
        session.progress.line(t"{f'There may be more: add --after {rows[-1][0]}, or --limit 0':dim}")


def _pairs(name: str, texts: Pairs) -> list[tuple[str, str]]:
    if wrong := [text for text in texts or () if text.find("=") < 1]:
        raise InputError(f"{name} {clipped(wrong[0], 60)}: expected name=value")
    return [text.partition("=")[::2] for text in texts or ()]


def _listed(run: RunInfo) -> tuple[Text, ...]:
    status = "damaged" if run.damage else run.status
    key, task = clipped(run.key or "", 40), run.task or ""
    return run.id[:SHORT_ID], run.process, key, t"{status:{style_of(status)}}", task, local_time(run.started)


def show(
    session: Session,
    run: options.RunName,
    limit: Annotated[int, option("How many of the last steps; 0 is all.", "N", ge=0)] = 200,
) -> None:
    """Tell a run's story: its steps and their times, why it went its way, and what it waits for."""
    from liteproc_cli.story import print_story

    story = session.runner.show(run, limit=limit)
    if session.json:
        session.out.json(
            asdict(story.run) | {"file": story.file, "history": story.history, "left_out": story.left_out}
        )
    else:
        print_story(session, story)


def logs(
    session: Session,
    run: options.RunName,
    task: Annotated[
        str | None, option("Only this task's output, as it was printed.", "TASK", "--task")
    ] = None,
    follow: Follow = False,
) -> None:
    """Print what a run's tasks printed."""
    out = session.out
    for entry in out.while_heard(session.runner.logs(run, task=task, follow=follow)):
        if session.json:
            out.json(
                {
                    "time": iso(entry.at_ns // 1_000_000),
                    "task": entry.task,
                    "attempt": entry.attempt,
                    "text": entry.text,
                }
            )
        elif task:
            out.text(entry.text)
        else:
            print_entry(out, entry)


def events(
    session: Session,
    topic: Annotated[str | None, Argument(metavar="TOPIC", description="Else every topic.")] = None,
    after: Annotated[str | None, option("The cursor of the last event that you handled.", "CURSOR")] = None,
    follow: Follow = False,
) -> None:
    """Print what graph apps published, in order."""
    out = session.out
    for event in out.while_heard(session.runner.events(topic, after=after, follow=follow)):
        if session.json:
            out.json(event)
        else:
            heading = t"{local_time(event.time):dim}  {event.topic:bold}  {event.cursor:dim}"
            out.line(heading, t"  {spelt(event.data, 2000)}")


def stats(
    session: Session,
    process: options.Process,
    key: Annotated[str | None, option("Measures: only of this stats key.", "KEY", "--key")] = None,
    vars_file: Annotated[str | None, option("Measures: input that gives the key.", "FILE", "--vars")] = None,
    range: Annotated[str | None, option("Measures: over this long. Else 1h.", "DURATION")] = None,
    start: Annotated[str | None, option("Measures: from this time.", "TIME")] = None,
    end: Annotated[str | None, option("Measures: up to this time. Else now.", "TIME")] = None,
    sparse: Annotated[bool, flag("--sparse", "Measures: only the totals.")] = False,
    ids: Annotated[bool, flag("--ids", "Measures: the jobs under each facet.")] = False,
    facet: Annotated[list[str] | None, option("The same, for this facet. Repeatable.", "NAME:VALUE")] = None,
) -> None:
    """Count a process's runs and errors, time its tasks, and report a graph's measures."""
    measures = session.runner.measures(
        process,
        key=key,
        data=options.variables_in(vars_file),
        range=range,
        start=start,
        end=end,
        sparse=sparse,
        ids=facet or ([] if ids else None),
    )
    if measures is None and any((key, vars_file, range, start, end, sparse, ids, facet)):
        raise InputError(f"{process} records no measures, which these options are for. Leave them out")
    counts = session.runner.stats(process)
    if session.json:
        return session.out.json(asdict(counts) | (measures or {}))
    figures.print_counts(session.out, counts)
    if measures:
        figures.print_measures(session.out, measures)
