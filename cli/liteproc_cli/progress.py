"""What is shown while runs are driven: tasks as they end, what they print, and what is under way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from time import monotonic, time

from liteproc.inputs.times import spell_duration
from liteproc.rules.notes import Note
from liteproc.rules.state import Run
from liteproc.stores.contract import LogEntry
from liteproc_cli.output import Channel, Text, first_line, joined, mark, render, run_name
from liteproc_cli.session import Session

EVERY_STEP_UP_TO = 200
THEN_EVERY_S = 1
STILL_FOR_S = 0.2  # A quick command ends before anything moves, and never loads rich.

type Caption = Callable[[], tuple[Text, float | None]]
"""What is under way, and the share that is done if that is known."""


@contextmanager
def watching(session: Session) -> Iterator[None]:
    """Show each task of the runs that are driven meanwhile."""
    steps = _Steps(session.progress)
    if not session.quiet and (session.err.is_terminal or not session.json):
        session.runner.observer = steps.hear
    with working(session, steps.caption):
        yield


@contextmanager
def working(session: Session, caption: Caption | None = None) -> Iterator[None]:
    """Pass on what tasks print and, on a terminal, keep a moving caption below it."""
    if not session.quiet:
        session.runner.echo = lambda entry: print_entry(session.progress, entry)
    if session.quiet or not (caption and session.err.is_animated):
        yield
        return
    over = Event()
    animator = Thread(target=_animate, args=(session, caption, over), name="liteproc progress", daemon=True)
    animator.start()
    try:
        yield
    finally:
        over.set()
        animator.join()


def print_entry(channel: Channel, entry: LogEntry) -> None:
    channel.text(entry.text, t"{entry.task + ' │':dim} ")


def _animate(session: Session, caption: Caption, over: Event) -> None:
    if over.wait(STILL_FOR_S):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.table import Column

    words = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True))
    bar = BarColumn(24, finished_style="bar.complete")
    channels = [channel for channel in (session.out, session.err) if channel.is_terminal]
    with (
        open(session.err.fd, "w", encoding="utf-8", errors="replace", closefd=False) as screen,
        Progress(
            console=Console(file=screen),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as progress,
    ):
        task = progress.add_task("", total=1.001)  # It is never finished, or its spinner would stop.
        spinner, clock = SpinnerColumn(style="cyan"), TimeElapsedColumn()
        for channel in channels:
            channel.lead = b"\r\x1b[2K"
        while not over.is_set():
            text, share = caption()
            progress.columns = (spinner, words) if share is None else (spinner, bar, words, clock)
            progress.update(task, description=render(text), completed=share, refresh=True)
            over.wait(0.1)
    for channel in channels:
        channel.lead = b""


class _Steps:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._open: dict[tuple[str, int], Note] = {}  # By run and token.
        self._entering: dict[str, str] = {}  # By entity: the signal and state whose procedure is under way.
        self._deciding: tuple[str, int] | None = None  # The visit that is done, and not yet routed.
        self._first_run: str | None = None
        self._count = 0
        self._next_line = 0.0

    def hear(self, run: Run, note: Note) -> None:
        kind, visit = note.kind, (run.id, note.token)
        self._first_run = self._first_run or run.id
        in_gateway = kind == "failed" and self._deciding == visit
        self._deciding = visit if kind == "completed" else None
        # Whether a state was entered is known only from what follows its signal.
        if kind != "started" and (entry := self._entering.pop(run.id, None)):
            if note.failure:
                self._open.pop(visit, None)
                return self._show(run, kind, t"{entry:<20}  {_detail(run, note):dim}")
            if kind != "stopped" and self._has_room():
                self._show(run, "completed", entry)
        if kind == "started":
            self._open[visit] = note
        elif kind == "routed":
            if note.signal:
                self._entering[run.id] = f"{note.signal.name} → {note.target}"
        elif in_gateway:
            self._show(run, kind, t"{_name(note):<20}  {'at its gateway':dim}")
        elif kind not in ("kept", "ignored", "committed"):
            self._open.pop(visit, None)
            if note.due and not note.values:  # A timer, which the command may stay for.
                self._open[visit] = note
            # The report tells of a stop, and a signal's line of an entity's state.
            is_told = kind == "stopped" or (kind == "completed" and run.state is not None)
            if not is_told and (self._has_room() or note.failure):
                self._show(run, kind, t"{_name(note):<20}  {_detail(run, note):dim}")

    def _has_room(self) -> bool:
        """A long run is told in samples, so that telling it costs next to nothing."""
        self._count += 1
        if self._count > EVERY_STEP_UP_TO:
            if monotonic() < self._next_line:
                return False
            self._next_line = monotonic() + THEN_EVERY_S
        return True

    def _show(self, run: Run, kind: str, text: Text) -> None:
        whose = None if run.id == self._first_run else f"in {run_name(run.start.process, run.start.key)}"
        so_far = f"{self._count:,} steps so far" if self._count > EVERY_STEP_UP_TO else None
        self._channel.line(t"{mark(kind)} {text}  {joined([whose, so_far]):dim}")

    def caption(self) -> tuple[str, None]:
        notes, now = list(self._open.values()), time() * 1000
        shown = [
            f"{_name(note)} in {_seconds(note.due - now + 999)}"
            if note.due
            else f"{_name(note)} {_seconds(now - note.at)}"
            for note in notes[:3]
        ]
        return ", ".join(shown) + (f" and {len(notes) - 3:,} more" if len(notes) > 3 else ""), None


def _name(note: Note) -> str:
    return note.visit or note.task


def _detail(run: Run, note: Note) -> Text:
    span = spell_duration(max(0, note.due - note.at)) if note.due else None
    match note.kind:
        case "completed":
            return spell_duration(note.duration_ms or 0)
        case "failed" if note.failure == run.error and not run.start.caller and run.state is None:
            return "failed"  # The run's report gives the cause.
        case "waiting" if span:
            return f"waiting {'up to' if note.values else 'for'} {span}"
    words = f"attempt {note.attempt} failed, again in {span}" if note.kind == "retrying" else note.kind
    return joined([words, first_line(note.failure.message) if note.failure else None], ": ")


def _seconds(ms: float) -> str:
    return spell_duration(ms // 1000 * 1000) if ms >= 1000 else ""
