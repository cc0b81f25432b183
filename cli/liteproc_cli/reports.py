"""How a run stands, in words: its headline, and its variables or its error."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import liteproc
from liteproc.views import RunInfo
from liteproc_cli.output import (
    SHORT_ID,
    Channel,
    Text,
    counted,
    joined,
    mark,
    run_name,
    spelt,
    style_of,
)
from liteproc_cli.progress import print_entry
from liteproc_cli.session import Exit, Session

MAX_VARIABLES = 20
LAST_LOG_LINES = 20

_EXITS = {"completed": Exit.OK, "running": Exit.OK, "failed": Exit.FAILED, "cancelled": Exit.CANCELLED}


def exit_code(session: Session, run: RunInfo) -> int:
    return (not run.final and session.stopped_code) or _EXITS.get(run.status, Exit.WAITING)


def headline(run: RunInfo, remark: str | None = None) -> Text:
    standing = joined([t"{run.status:{style_of(run.status)}}", run.task], " at ")
    return joined([t"{run_name(run.process, run.key):bold} {standing}", t"{run.id[:SHORT_ID]:dim}", remark])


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
    if not run.final:
        from liteproc_cli.advice import print_advice

        is_trouble = run.status == "failed" or session.stopped_by
        print_advice(session, session.err if is_trouble else session.progress, run)


def report_briefly(session: Session, run: RunInfo) -> None:
    """Tell of one run among many."""
    if session.json:
        session.out.json(run)
    session.out.line(t"{mark(run.status)} {headline(run)}")
    if run.status == "failed":
        report_failure(session, run)


def report_failure(session: Session, run: RunInfo) -> None:
    from liteproc.operations.clues import last_words

    # Whoever reads only the errors must learn whose this one is.
    if session.out.muted or not os.path.sameopenfile(session.out.fd, session.err.fd):
        session.err.line(t"{mark('failed')} {headline(run)}")
    print_error(session.err, run.error)
    with suppress(liteproc.Error):  # The failure is told, even if its log cannot be.
        if session.quiet and (entry := last_words(session.runner, run, LAST_LOG_LINES)):
            print_entry(session.err, entry)


def print_error(channel: Channel, error: dict[str, Any] | None) -> None:
    if error:
        message, code = error["message"], error["code"]
        message += "" if code is None or str(code) in message else f" (code {code})"
        channel.line(*(t"  {line:bad}" for line in message.split("\n")))


def print_variables(channel: Channel, variables: Mapping[str, Any], limit: int | None = None) -> None:
    widest = min(30, max(map(len, islice(variables, limit)), default=0))
    rows = [
        (t"{name:dim}", spelt(variables[name], channel.width - 4 - widest))
        for name in islice(variables, limit)
    ]
    channel.table(rows, indent="  ")
    if more := len(variables) - len(rows):
        channel.line(t"  {f'and {counted(more, "more variable")}: see --json':dim}")
