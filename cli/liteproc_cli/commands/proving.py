"""The commands that prove a process before it runs. They change no stored state."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

from liteproc.operations import proving
from liteproc_cli import options
from liteproc_cli.options import flag, option
from liteproc_cli.output import Text, counted, joined, mark
from liteproc_cli.session import Exit, Session

if TYPE_CHECKING:
    from liteproc.proving.crashes import Crashes
    from liteproc.proving.doctor import Diagnosis
    from liteproc.proving.rebuild import Rebuilt
    from liteproc.proving.replay import Replayed
    from liteproc.proving.trials import Tested

Processes = Annotated[list[str] | None, options.PROCESS]

MAX_LISTED = 10


def test(
    session: Session,
    processes: Processes = None,
    crash_everywhere: Annotated[
        bool, flag("--crash-everywhere", "Also crash each scenario at every commit, and resume it.")
    ] = False,
) -> int:
    """Play the scenarios beside definitions, with mocked tasks and simulated time."""
    tested = proving.test(session.runner, *processes or (), crash_everywhere=crash_everywhere)
    return _report(session, tested, _trial_lines(tested))


def replay(
    session: Session,
    process: Annotated[str, options.PROCESS],
    last: Annotated[int, option("How many of the newest runs; 0 is all.", "N")] = 1_000,
    against: Annotated[str | None, option("An edited definition, in place of today's.", "FILE")] = None,
) -> int:
    """Put recorded runs through a definition, or rebuild an entity (machine/id) from its signals."""
    from liteproc.proving.rebuild import Rebuilt

    result = proving.replay(session.runner, process, last=last, against=against)
    return _report(
        session, result, _entity_lines(result) if isinstance(result, Rebuilt) else _run_lines(result)
    )


def doctor(session: Session, processes: Processes = None) -> int:
    """Check that cron could run these processes, and print its lines."""
    diagnosis = proving.doctor(session.runner, *processes or ())
    return _report(session, diagnosis, _doctor_lines(diagnosis))


def _report(session: Session, result: Any, lines: Iterator[Text]) -> int:
    if session.json:
        session.out.json(result)
    else:
        (session.err if session.quiet and not result.ok else session.out).line(*lines)
    return Exit.OK if result.ok else Exit.FAILED


def _mark(ok: bool) -> Text:
    return mark("completed" if ok else "failed")


def _trial_lines(tested: Tested) -> Iterator[Text]:
    for process, verdicts in groupby(tested.scenarios, lambda verdict: verdict.process):
        yield t"{process:bold}"
        for verdict in verdicts:
            yield t"  {_mark(verdict.ok)} {verdict.scenario}"
            yield from (t"      {fault}" for fault in verdict.faults)
            yield from _crash_lines(verdict.crashes) if verdict.crashes else ()
    if tested.untaken:
        yield ""
        yield t"{'No scenario took:':warning}"
    for branch in tested.untaken:
        yield t"  {branch.process}: {branch.task} → {branch.target}  {branch.when:dim}"
    scenarios = counted(len(tested.scenarios), "scenario")
    passed = sum(verdict.ok for verdict in tested.scenarios)
    taken = f"; {tested.branches - len(tested.untaken):,} of {tested.branches:,} branches taken"
    yield ""
    yield f"{passed:,} of {scenarios} passed{taken if tested.branches else ''}."


def _crash_lines(crashes: Crashes) -> Iterator[Text]:
    lists = ("can run twice", crashes.twice), ("would wait in doubt", crashes.in_doubt)
    parts = [f"{title}: {', '.join(tasks)}" for title, tasks in lists if tasks]
    yield t"      {joined([f'crashed at {counted(crashes.points, "commit")}', *parts], '; '):dim}"
    for change in crashes.changes:
        cause = f"a second run of {' or '.join(change.tasks)}" if change.tasks else "a crash between tasks"
        yield t"      {cause:bad} changes the result: {change.difference}"


def _run_lines(replayed: Replayed) -> Iterator[Text]:
    yield t"{_mark(replayed.ok)} {replayed.process:bold}: {replayed.summary}"
    for one in replayed.differences[:MAX_LISTED]:
        name = f"{replayed.process}/{one.key}" if one.key else one.run
        yield t"  {joined([name, one.at, t'{one.detail:dim}'])}"
    if (more := len(replayed.differences) - MAX_LISTED) > 0:
        yield t"  {f'and {more:,} more, which --json lists':dim}"


def _entity_lines(rebuilt: Rebuilt) -> Iterator[Text]:
    signals, verdict = counted(rebuilt.signals, "signal"), "it is as stored" if rebuilt.ok else "it differs"
    yield t"{_mark(rebuilt.ok)} {rebuilt.entity:bold}, rebuilt from {signals}: {verdict}"
    if first := rebuilt.first:
        yield f"  First at signal {first.number:,}, {first.signal} of {first.at}:"
        yield from (f"    {difference}" for difference in first.differences)
    if not rebuilt.ok:
        yield "  In the end:"
        yield from (f"    {difference}" for difference in rebuilt.final or ["no difference is left"])


def _doctor_lines(diagnosis: Diagnosis) -> Iterator[Text]:
    for check in diagnosis.checks:
        first, *rest = check.detail.split("\n")
        detail = t"{first:dim}" if check.ok else first
        yield t"{_mark(check.ok)} {check.subject:<10} {joined([check.name, first and detail])}"
        yield from (f"    {line}" for line in rest)
    yield ""
    yield "For `crontab -e`:"
    yield from diagnosis.crontab
