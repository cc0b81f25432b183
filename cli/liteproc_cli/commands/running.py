"""The commands that start runs and move them on."""

from typing import Annotated

from typer import Argument

from liteproc.errors import InputError
from liteproc.views import RunInfo
from liteproc_cli import options
from liteproc_cli.options import flag, option, run_names, variables_in
from liteproc_cli.progress import watching
from liteproc_cli.reports import exit_code, report
from liteproc_cli.session import Exit, Session

WAIT = "15m"
FATES = {
    "ignored": "The signal was ignored: it changes nothing in this state.",
    "kept": "The signal is kept until a task waits for it.",
    "queued": "The signal is queued: it is taken when the run next moves.",
    "repeated": "The signal is repeated: one with this id came before, so nothing changed.",
}


def run(
    session: Session,
    process: options.Process,
    vars_file: options.VarsFile = None,
    assignments: options.Assignments = None,
    key: Annotated[
        str | None, option("Start once for this key, such as '{{ $today }}'.", "KEY", "--key")
    ] = None,
    wait: options.Wait = WAIT,
    detach: options.Detach = False,
) -> int:
    """Start a run, and stay until it ends or waits."""
    variables = variables_in(vars_file)
    with watching(session):
        result = session.runner.run(
            process, variables, key=key, assignments=assignments or (), wait=wait, detach=detach
        )
    return _conclude(session, result, detach)


def _conclude(session: Session, run: RunInfo, detached: bool = False) -> int:
    if detached and not session.json:
        session.out.line(run.id)
    else:
        report(session, run)
    return Exit.OK if detached else exit_code(session, run)


def resume(
    session: Session,
    run: Annotated[str | None, options.RUN] = None,
    vars_file: options.VarsFile = None,
    assignments: options.Assignments = None,
    from_task: Annotated[str | None, option("Go back to this task.", "TASK", "--from")] = None,
    latest: Annotated[bool, flag("--latest", "Adopt the definition as it is now.")] = False,
    redo: Annotated[bool, flag("--redo", "Run the task in doubt again.")] = False,
    done: Annotated[bool, flag("--done", "Count the task in doubt as done.")] = False,
    task: Annotated[str | None, option("Which task, if several are in doubt.", "TASK", "--task")] = None,
    skip: Annotated[bool, flag("--skip", "Set aside the signal that an entity failed on.")] = False,
    wait: options.Wait = WAIT,
    detach: options.Detach = False,
    every: Annotated[
        bool, flag("--all", "Every interrupted run, or those of --process and --status.")
    ] = False,
    process: options.OfProcess = None,
    statuses: options.Statuses = None,
    jobs: options.Jobs = 1,
) -> int:
    """Go on from where a run stopped."""
    if every:
        if any((run, vars_file, assignments, from_task, latest, redo, done, task, skip, detach)):
            raise InputError("--all takes no run, and only --process, --status, --jobs and --wait")
        from liteproc_cli.commands.tending import tend

        chosen = options.statuses_in(statuses) or ["interrupted"]
        return tend(
            session, session.runner.resume_all, process=process, statuses=chosen, jobs=jobs, wait=wait
        )
    if run is None or process or statuses:
        raise InputError("name one run to resume, or give --all, which --process and --status narrow")
    variables = variables_in(vars_file)
    with watching(session):
        result = session.runner.resume(
            run,
            variables,
            assignments=assignments or (),
            from_task=from_task,
            latest=latest,
            redo=redo,
            done=done,
            task=task,
            skip=skip,
            wait=wait,
            detach=detach,
        )
    return _conclude(session, result, detach)


def complete(
    session: Session,
    run: options.RunName,
    vars_file: options.VarsFile = None,
    assignments: options.Assignments = None,
    task: Annotated[str | None, option("Which task, if several wait.", "TASK", "--task")] = None,
    by: Annotated[str | None, option("Who answers. Else your user name.", "NAME")] = None,
    wait: options.Wait = WAIT,
) -> int:
    """Answer a user task, and go on."""
    values = variables_in(vars_file)
    with watching(session):
        result = session.runner.complete(
            run, values, assignments=assignments or (), task=task, by=by, wait=wait
        )
    return _conclude(session, result)


def signal(
    session: Session,
    name: Annotated[str | None, Argument(metavar="NAME", description="A signal, or a hook's topic.")] = None,
    to: Annotated[str | None, option("A run, or machine/key.", "RUN", autocompletion=run_names)] = None,
    vars_file: options.VarsFile = None,
    assignments: options.Assignments = None,
    id: Annotated[str | None, option("Makes a repeat harmless.", "ID", "--id")] = None,
    input: Annotated[str | None, option("Send a signal for each row: name, to, data, id.", "FILE")] = None,
    batch: options.BatchName = None,
    jobs: options.Jobs = 1,
    wait: options.Wait = WAIT,
) -> int:
    """Deliver a signal, and drive its receiver on."""
    runner = session.runner
    if input is not None:
        if any((name, to, vars_file, assignments, id)):
            raise InputError("with --input, each row gives its own name, to, data and id")
        from liteproc_cli.streams import run_stream

        return run_stream(
            session,
            "signal",
            lambda on_row: runner.signals(input, name=batch, jobs=jobs, wait=wait, on_row=on_row),
        )
    if name is None:
        raise InputError("name the signal, or give a file of signals with --input")
    data = variables_in(vars_file)
    with watching(session):
        deliveries = runner.signal(name, data, to=to, id=id, assignments=assignments or (), wait=wait)
    for fate in dict.fromkeys([delivery.fate for delivery in deliveries] or ["repeated"]):
        if fate in FATES:
            session.progress.line(FATES[fate])
    for delivery in deliveries:
        report(session, delivery.run)
    return session.stopped_code or any(delivery.run.status == "failed" for delivery in deliveries)


def suspend(session: Session, run: options.RunName) -> None:
    """Let a run's tasks finish, and start no more until it is resumed."""
    with watching(session):
        result = session.runner.suspend(run)
    report(session, result, "suspends when its task ends" if result.status == "running" else None)


def cancel(
    session: Session,
    run: options.RunName,
    reason: Annotated[str | None, option("Why, for the run's history.", "TEXT")] = None,
    wait: options.Wait = WAIT,
) -> int:
    """Stop a run's tasks, and compensate those that have finished."""
    with watching(session):
        result = session.runner.cancel(run, reason=reason, wait=wait)
    report(session, result, "is being cancelled" if result.status == "running" else None)
    return session.stopped_code or result.status == "failed"


def batch(
    session: Session,
    process: options.Process,
    input: Annotated[str, option("JSON Lines or CSV; - is standard input.", "FILE")],
    key_field: Annotated[str | None, option("The field that is each run's key.", "FIELD")] = None,
    name: options.BatchName = None,
    jobs: options.Jobs = 1,
    stop_after_failures: Annotated[int | None, option("Read no further after so many.", "N", ge=1)] = None,
    wait: options.Wait = WAIT,
    detach: options.Detach = False,
) -> int:
    """Start a run for each row. A repeat does only new and unfinished rows."""
    from liteproc_cli.streams import run_stream

    graph = session.runner.runnable(process)
    return run_stream(
        session,
        "row",
        lambda on_row: session.runner.batch(
            process,
            input,
            key_field=key_field,
            name=name,
            jobs=jobs,
            stop_after_failures=stop_after_failures,
            wait=wait,
            detach=detach,
            on_row=on_row,
        ),
        graph.key,
    )
