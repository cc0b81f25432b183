"""The commands that look after runs that nobody is watching, and after the store."""

import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from liteproc.operations.tending import Tended
from liteproc_cli import options
from liteproc_cli.options import flag, option
from liteproc_cli.output import counted
from liteproc_cli.progress import working
from liteproc_cli.reports import report_briefly
from liteproc_cli.session import Exit, Session


def tick(session: Session, jobs: options.Jobs = 1, wait: options.Wait = "0s") -> int:
    """Fire due timers and resume interrupted runs, once. For cron."""
    return tend(session, session.runner.tick, jobs=jobs, wait=wait)


def tend(session: Session, operation: Callable[..., list[Tended]], **details: Any) -> int:
    with working(session):
        tended = operation(on_run=partial(_tell, session), **details)
    if not tended and session.err.is_terminal:
        session.progress.line("Nothing to do.")
    return session.stopped_code or any(one.run is None or one.run.status == "failed" for one in tended)


def _tell(session: Session, tended: Tended) -> None:
    if tended.run:
        report_briefly(session, tended.run)
    else:
        session.complain(f"run {tended.id}: {tended.error}" if tended.id else str(tended.error))


def worker(
    session: Session,
    jobs: options.Jobs = 4,
    grace: Annotated[str, option("How long tasks may take to finish after SIGTERM.", "DURATION")] = "30s",
) -> int | None:
    """Do what tick does, as soon as it is due, until stopped."""
    runner = session.runner
    with suppress(KeyboardInterrupt), working(session):
        session.progress.line(f"Looking after the runs in {runner.store.location}")
        runner.worker(jobs=jobs, grace=grace, on_run=partial(_tell, session))
    return Exit.OK if session.stopped_by == signal.SIGTERM else session.stopped_code


def prune(
    session: Session,
    older_than: Annotated[str, option("Since they finished, such as 30d.", "DURATION")],
    process: options.OfProcess = None,
    forget_keys: Annotated[bool, flag("--forget-keys", "Let their keys start new runs.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Only say what would go.")] = False,
) -> None:
    """Remove old final runs, and free their space."""
    ids = session.runner.prune(older_than, process=process, forget_keys=forget_keys, dry_run=dry_run)
    if session.json:
        session.out.json({"pruned": len(ids), "dry_run": dry_run, "ids": ids})
    session.out.line(f"{'Would remove' if dry_run else 'Removed'} {counted(len(ids), 'run')}.")


def migrate(session: Session, to: Annotated[str, option("postgresql://user@host/database", "URL")]) -> int:
    """Copy flat-file state to PostgreSQL. It can be repeated, and deletes nothing."""
    moved = session.runner.migrate(to)
    if session.json:
        session.out.json(moved)
    session.out.line(
        f"Copied {counted(moved.runs, 'run')} and {counted(moved.mail, 'signal')}; "
        f"{moved.unchanged:,} were there already."
    )
    for run_id, reason in moved.passed_over.items():
        session.complain(f"run {run_id} was passed over: {reason}")
    return Exit.FAILED if moved.passed_over else Exit.OK
