"""The account of a stream of rows: each problem as it arises, and totals that add up."""

from collections.abc import Callable
from time import monotonic

import msgspec

from liteproc.inputs.times import spell_duration
from liteproc.operations.streams import RowResult, Summary
from liteproc_cli.output import Text, counted, joined, mark, tally
from liteproc_cli.progress import working
from liteproc_cli.session import Exit, Session

MAX_PROBLEM_LINES = 1_000

type OnRow = Callable[[RowResult], None]


def run_stream(session: Session, noun: str, drive: Callable[[OnRow], Summary], process: str = "") -> int:
    """Drive a stream of signals, or of runs of this process, and return its exit code."""
    so_far, problems, began = Summary(), 0, monotonic()

    def on_row(row: RowResult) -> None:
        nonlocal so_far, problems
        so_far = row.summary
        if session.json and (run := row.run):
            session.out.json(msgspec.structs.asdict(run) | {"line": row.line})
        if row.problem and (problems := problems + 1) <= MAX_PROBLEM_LINES:
            channel = session.err if row.status in ("failed", "rejected") else session.progress
            verdict = "" if row.status == "failed" else f"{row.status}: "
            channel.line(t"{mark(row.status)} line {row.line}: {verdict}{row.problem}")

    def caption() -> tuple[Text, float | None]:
        return joined([counted(so_far.rows, noun), tally(dict(so_far.statuses))], ": "), so_far.share_read

    with working(session, caption):
        summary = drive(on_row)
    if problems > MAX_PROBLEM_LINES:
        session.err.line(f"… and {counted(problems - MAX_PROBLEM_LINES, 'more problem')}")
    others = [problem for line, problem in summary.problems if not line]
    for problem in others:
        session.complain(problem)
    counts = summary.statuses
    failed = bool(others or summary.stopped_early or counts.keys() & {"failed", "rejected"})
    _print_totals(session, noun, summary, monotonic() - began, failed)
    if process and not (summary.stopped_early or session.stopped_by):
        _print_next_steps(session, process, summary)
    if session.stopped_code or failed:
        return session.stopped_code or Exit.FAILED
    if counts.keys() & {"waiting", "suspended", "interrupted"}:
        return Exit.WAITING
    return Exit.OWNED if counts.keys() & {"running", "skipped"} else Exit.OK


def _print_totals(session: Session, noun: str, summary: Summary, seconds: float, failed: bool) -> None:
    channel = session.out if not session.out.muted else session.err if failed else session.progress
    repeats = f", {summary.repeated:,} of them done before" if summary.repeated else ""
    total = t"{counted(summary.rows, noun):bold} in {spell_duration(seconds * 1000)}{repeats}"
    channel.line(joined([total, tally(summary.statuses)], ": "))
    if summary.stopped_early or session.stopped_by:
        why = "Stopped" if session.stopped_by else "Stopped after too many failures"
        session.err.line(f"{why}. The same command goes on with the rest.")


def _print_next_steps(session: Session, process: str, summary: Summary) -> None:
    if left := [status for status in ("failed", "waiting") if status in summary.statuses]:
        channel = session.err if "failed" in left else session.progress
        command = session.command("list", "--process", process, "--status", ",".join(left))
        channel.line("", "To see the runs that are not done:", t"  {command:command}")
