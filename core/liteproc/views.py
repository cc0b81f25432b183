"""A run as users and scripts see it."""

from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from liteproc.errors import JournalDamaged
from liteproc.events import Failure, Status
from liteproc.inputs.times import iso
from liteproc.rules.state import Run, Token
from liteproc.stores.contract import Head
from liteproc.task import private_copy

if TYPE_CHECKING:
    from liteproc.driving.errands import Outcome
    from liteproc.engine import Engine

MAX_WAITS = 100

type Awaited = Literal[
    "answer", "signal", "sleep", "backoff", "child", "pending", "doubt", "variables", "overlap", "delayed"
]
_AWAITED: dict[str, Awaited] = {
    "sleeping": "sleep",
    "backoff": "backoff",
    "pending": "pending",
    "doubtful": "doubt",
}


class Wait(Struct, frozen=True):
    """One thing that a run waits for."""

    task: str
    kind: Awaited
    due: str | None = None
    details: dict[str, Any] = {}


class RunInfo(Struct, kw_only=True):
    id: str
    process: str
    version: int | str
    key: str | None
    status: Status
    task: str | None
    variables: dict[str, Any] | None  # None in a listing, and once the run is pruned.
    error: dict[str, Any] | None
    started: str
    finished: str | None
    final: bool  # Nothing can move it any more.
    due: str | None
    parent: str | None
    waits: list[Wait] = []
    damage: str | None = None


def describe(run: Run, owned: bool = False) -> RunInfo:
    start = run.start
    return RunInfo(
        id=run.id,
        process=start.process,
        version=run.version,
        key=start.key,
        variables=private_copy(run.variables),
        started=iso(start.at),
        parent=start.caller.run if start.caller else None,
        waits=[] if run.final else _waits(run)[:MAX_WAITS],
        **_standing(run, owned),
    )


def outline(head: Head, owned: bool) -> RunInfo:
    return RunInfo(
        id=head.id,
        process=head.process,
        version=head.version,
        key=head.key,
        variables=None,
        started=iso(head.started),
        parent=head.parent,
        damage=head.damage,
        **_standing(head, owned),
    )


def status_of(run: Run | Head, owned: bool) -> Status:
    return "interrupted" if run.status == "running" and not owned else run.status


def _standing(run: Run | Head, owned: bool) -> dict[str, Any]:
    return {
        "status": status_of(run, owned),
        "task": run.task,
        "error": error_of(run.error),
        "finished": _iso(run.finished),
        "final": run.final,
        "due": _iso(run.due),
    }


def error_of(failure: Failure | None) -> dict[str, Any] | None:
    return {"message": failure.message, "code": failure.code} if failure else None


def _iso(ms: int | None) -> str | None:
    return None if ms is None else iso(ms)


def _waits(run: Run) -> list[Wait]:
    waits = [wait for token in run.tokens.values() if (wait := _wait(run, token))]
    for sender, signal in run.delayed.items():
        waits.append(
            Wait(run.task or "", "delayed", _iso(signal.due), {"signal": signal.name, "from": sender})
        )
    if run.held_back:
        waits.append(Wait(run.task or "", "overlap", None, {"key": run.overlap}))
    return waits


def _wait(run: Run, token: Token) -> Wait | None:
    task, failure = run.visit_name(token), token.failure
    due = _iso(run.timers.get(token.id, run.deadlines.get(token.id)))
    if token.phase == "waiting" and token.details is not None:
        return Wait(task, "signal" if "signal" in token.details else "answer", due, dict(token.details))
    if token.phase in ("calling", "failed") and token.child and token.outbound is None:
        return Wait(task, "child", due, {"run": token.child.id, "process": token.child.process})
    if token.phase == "failed" and failure and failure.details and "wants" in failure.details:
        return (
            None if token.fork and token.fork.failed else Wait(task, "variables", None, dict(failure.details))
        )
    if kind := _AWAITED.get(token.phase):
        return Wait(
            task, kind, due, {"attempt": token.attempt, "error": error_of(failure)} if failure else {}
        )
    return None


def read(engine: Engine, head: Head) -> RunInfo:
    """A run that this process does not own, as it stands now."""
    if head.damage:
        raise JournalDamaged(head.damage)
    if head.pruned:
        return outline(head, owned=False)
    # Asked on both sides of the read, or a run that starts or ends meanwhile would seem interrupted.
    owned = not head.final and bool(engine.store.owned([head.id]))
    _, run = engine.histories.read(head.id)
    return describe(run, owned or (run.status == "running" and bool(engine.store.owned([head.id]))))


def result_of(engine: Engine, outcome: Outcome) -> RunInfo:
    """Raises the outcome's error, if it has one."""
    if outcome.error:
        raise outcome.error
    if outcome.run:
        return describe(outcome.run)
    return read(engine, outcome.head or engine.locate(outcome.id))


def with_children(engine: Engine, run: RunInfo) -> RunInfo:
    """Give a caller the status of the work below it. For one run: a listing asks once for all its callers."""
    if run.status == "waiting" and any(wait.kind == "child" for wait in run.waits):
        from liteproc.callers import busy_callers

        return replace(run, status=busy_callers(engine.store).get(run.id, run.status))
    return run
