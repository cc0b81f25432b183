"""The commands that are about definitions, and run nothing."""

import shlex
from typing import Annotated, Literal

from msgspec.structs import asdict
from typer import Argument

from liteproc.errors import spell_place
from liteproc.inputs.values import either
from liteproc.operations.examples import home_of
from liteproc_cli import options
from liteproc_cli.options import flag, option
from liteproc_cli.output import counted, mark
from liteproc_cli.session import Exit, Session

FIRST_STEPS = {
    "order": ["liteproc run orderProcess --vars {}/order.vars.json"],
    "approval": ["liteproc run order.approval.requested --vars {}/approval.vars.json"],
    "backup": ["liteproc run backup --vars {}/backup.vars.json"],
    "bank": ["liteproc signal Deposit --to account/1 --var amount=70", "liteproc show account/1"],
    "hotel": ["liteproc batch hotel --input {}/bookings.csv --key-field bookingId"],
    "loan": ["liteproc run loan --vars {}/loan.vars.json"],
    "microwave": ["liteproc signal ButtonPressed --to microwave/1", "liteproc show microwave/1"],
    "onboarding": ["python3 {}/flaky_server.py &", "liteproc run onboarding --vars {}/onboarding.vars.json"],
    "shop": ["liteproc signal Create --to product/1 --var name=Teapot", "liteproc show product/1"],
}


def init(
    session: Session,
    example: Annotated[
        str,
        Argument(
            metavar="EXAMPLE", description=either([*FIRST_STEPS]), autocompletion=lambda: list(FIRST_STEPS)
        ),
    ] = "order",
) -> None:
    """Copy an example into ./processes. Nothing is overwritten."""
    into = session.path[0] if session.path else "processes"
    copied, target = session.runner.init(example, into), home_of(example, into)
    place = f" --path {shlex.quote(session.path[0])}" if session.path else ""
    steps = (step.format(shlex.quote(str(target))) for step in FIRST_STEPS[example])
    commands = [step + place if step.startswith("liteproc") else step for step in steps]
    if session.json:
        created, kept = ([file for file in copied if copied[file] is new] for new in (True, False))
        session.out.json({"created": created, "kept": kept, "next": commands})
    session.out.table(
        (t"{'created':good}", file) if is_new else (t"{'kept':warning}", file)
        for file, is_new in copied.items()
    )
    session.out.line("", "Next:", *(t"  {command:command}" for command in commands))


def validate(
    session: Session,
    processes: Annotated[list[str] | None, options.PROCESS] = None,
    strict: Annotated[bool, flag("--strict", "Count warnings as errors.")] = False,
) -> int:
    """Report every fault of these processes, or of all on the path."""
    faults = session.runner.validate(*processes or ())
    warnings = sum(fault.warning for fault in faults)
    errors = len(faults) - warnings
    valid = not (faults if strict else errors)
    if session.json:
        listed = [asdict(fault) | {"place": spell_place(fault.place)} for fault in faults]
        session.out.json({"valid": valid, "faults": listed})
    else:
        channel = session.progress if valid else session.err
        for fault in faults:
            channel.line(t"{mark('waiting' if fault.warning else 'failed')} {fault}")
        names = processes or [*dict.fromkeys(entry.key for entry in session.runner.catalog.entries())]
        subject = ", ".join(names) if 0 < len(names) <= 3 else f"{len(names):,} processes"
        verdict = f"{counted(errors, 'error')}, {counted(warnings, 'warning')}" if faults else "no faults"
        session.out.line(t"{subject}: {verdict:{'good' if valid else 'bad'}}")
    return Exit.OK if valid else Exit.INPUT


def diagram(
    session: Session,
    process: Annotated[str | None, options.PROCESS] = None,
    format: Annotated[
        Literal["text", "mermaid", "dot", "svg", "graphml"], option("How to draw it.")
    ] = "text",
    run: Annotated[
        str | None, option("Mark this run's path.", "RUN", "--run", autocompletion=options.run_names)
    ] = None,
) -> None:
    """Draw a process."""
    _print_document(session, "diagram", session.runner.diagram(process, format, run=run))


def stubs(session: Session, processes: Annotated[list[str], options.PROCESS]) -> None:
    """Print a handlers.py with a typed skeleton for each handler."""
    _print_document(session, "source", session.runner.stubs(*processes))


def _print_document(session: Session, name: str, text: str) -> None:
    if session.json:
        session.out.json({name: text})
    session.out.text(text)


def schema(
    session: Session,
    kind: Annotated[
        Literal["process", "app", "machine", "scenarios"], Argument(description="Which kind of file.")
    ] = "process",
) -> None:
    """Print the JSON Schema of a kind of file, for editors."""
    session.out.json(session.runner.schema(kind), indent=True)
