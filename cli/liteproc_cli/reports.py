"""How a run stands, in words: its headline, its error, and the exact commands that would move it on."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import liteproc
from liteproc.operations.stories import wanted_names
from liteproc.views import RunInfo, Wait
from liteproc_cli.output import SHORT_ID, Channel, Text, counted, joined, local_time, mark, spelt, style_of
from liteproc_cli.progress import print_entry
from liteproc_cli.session import Exit, Session

MAX_VARIABLES = 20
MAX_ADVICE = 8
LAST_LOG_LINES = 20

type Advice = tuple[str, list[str]]
"""A reason, and the words of the command for it."""

_EXITS = {"completed": Exit.OK, "running": Exit.OK, "failed": Exit.FAILED, "cancelled": Exit.CANCELLED}


def exit_code(session: Session, run: RunInfo) -> int:
    return (not run.final and session.stopped_code) or _EXITS.get(run.status, Exit.WAITING)


def headline(run: RunInfo, remark: str | None = None) -> Text:
    name = run.process if run.key is None else f"{run.process}/{run.key}"
    standing = joined([t"{run.status:{style_of(run.status)}}", run.task], " at ")
    return joined([t"{name:bold} {standing}", t"{run.id[:SHORT_ID]:dim}", remark])


def report(session: Session, run: RunInfo, remark: str | None = None) -> None:
    """Tell of the run that the command was about."""
    if session.json:
        session.out.json(run)
    if session.runner.observer and session.out.is_terminal:
        session.out.line("")
    session.out.line(headline(run, remark))
    if run.status == "failed":
        report_failure(session, run)
    elif run.status == "completed":
        print_variables(session.out, run.variables or {}, MAX_VARIABLES)
    print_advice(
        session, session.err if run.status == "failed" or session.stopped_by else session.progress, run
    )


def report_briefly(session: Session, run: RunInfo) -> None:
    """Tell of one run among many."""
    if session.json:
        session.out.json(run)
    session.out.line(t"{mark(run.status)} {headline(run)}")
    if run.status == "failed":
        report_failure(session, run)


def report_failure(session: Session, run: RunInfo) -> None:
    if session.out.muted or not session.out.is_terminal:  # Whoever reads only errors must learn whose it is.
        session.err.line(t"{mark('failed')} {headline(run)}")
    print_error(session.err, run.error)
    if session.quiet:
        _print_last_log(session, run)


def print_error(channel: Channel, error: dict[str, Any] | None) -> None:
    if error:
        message, code = error["message"], error["code"]
        message += "" if code is None or str(code) in message else f" (code {code})"
        channel.line(*(t"  {line:bad}" for line in message.split("\n")))


def _print_last_log(session: Session, run: RunInfo) -> None:
    from msgspec.structs import replace

    with suppress(liteproc.Error):
        task = run.task and run.task.partition("[")[0]
        if entries := deque(session.runner.logs(run.id, task=task), LAST_LOG_LINES):
            lines = "".join(entry.text for entry in entries).splitlines(keepends=True)[-LAST_LOG_LINES:]
            print_entry(session.err, replace(entries[-1], text="".join(line[-1000:] for line in lines)))


def print_variables(channel: Channel, variables: Mapping[str, Any], limit: int | None = None) -> None:
    widest = min(30, max(map(len, islice(variables, limit)), default=0))
    rows = [
        (t"{name:dim}", spelt(variables[name], channel.width - 4 - widest))
        for name in islice(variables, limit)
    ]
    channel.table(rows, indent="  ")
    if more := len(variables) - len(rows):
        channel.line(t"  {f'and {counted(more, "more variable")}: see --json':dim}")


def print_advice(session: Session, channel: Channel, run: RunInfo) -> None:
    for reason, words in () if channel.muted else islice(_advice(session, run), MAX_ADVICE):
        channel.line("", *reason.splitlines(), t"  {session.command(*words):command}")


def _advice(session: Session, run: RunInfo) -> Iterator[Advice]:
    if run.final or run.status == "running":
        return
    waits = [] if run.status in ("suspended", "interrupted") else run.waits
    if run.status == "failed":
        waits = [wait for wait in waits if wait.kind in ("variables", "child", "doubt")]
    for wait in waits:
        yield from _advice_on(session, run, wait)
    if not waits and run.status != "waiting":
        yield "To try again:" if run.status == "failed" else "To go on:", ["resume", run.id]


def _advice_on(session: Session, run: RunInfo, wait: Wait) -> Iterator[Advice]:
    task, details, due = wait.task, wait.details, wait.due and local_time(wait.due)
    until = f", until {due}" if due else ""
    blanks = [
        word for name in wanted_names(session.runner, run.id, wait) for word in ("--var", f"{name}=VALUE")
    ]
    match wait.kind:
        case "answer":
            whose = f" from {details['assignee']}" if details.get("assignee") else ""
            which = ["--task", task] if sum(other.kind == "answer" for other in run.waits) > 1 else []
            reason = f"{task} waits for an answer{whose}{until}:\n{details.get('prompt') or ''}"
            yield reason, ["complete", run.id, *which, *blanks]
        case "signal":
            yield f"{task} waits for a signal{until}:", ["signal", details["signal"], "--to", run.id]
        case "variables":
            yield "To go on, give what is missing:", ["resume", run.id, *blanks]
        case "pending":
            yield f"{task} sent it to pendingQueue. To correct it:", ["resume", run.id, *blanks]
        case "doubt":
            yield f"{task} began, but left no result. If it had no effect:", ["resume", run.id, "--redo"]
            yield "If it did its work:", ["resume", run.id, "--done"]
        case "sleep" | "backoff":
            yield f"{task} goes on at {due}. From then, unless a worker is running:", ["tick"]
        case "delayed":
            yield f"{details['signal']} is due at {due}. From then, unless a worker is running:", ["tick"]
        case "overlap":
            yield f"Another run holds {spelt(details['key'])}. Once it has ended:", ["resume", run.id]
        case "child":
            with suppress(liteproc.NotFound):
                child = session.runner.get(details["run"])
                for reason, words in _advice(session, child):
                    yield f"In {child.process}, called by {task}: {reason}", words
