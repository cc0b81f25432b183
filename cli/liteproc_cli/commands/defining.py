"""The commands that are about definitions, and run nothing."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from msgspec.structs import asdict
from typer import Argument

from liteproc.errors import InputError, spell_place, suggest
from liteproc.inputs.values import either
from liteproc_cli import options
from liteproc_cli.options import flag, option
from liteproc_cli.output import counted, mark
from liteproc_cli.session import Exit, Session

FIRST_STEPS = {
    "order": "run orderProcess --vars {}/order.vars.json",
    "approval": "run order.approval.requested --vars {}/approval.vars.json",
    "microwave": "signal ButtonPressed --to microwave/1",
}


def _examples() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel has them inside this package. A checkout has them at its top.
    home = next(
        folder for folder in (package / "examples", package.parents[1] / "processes") if folder.is_dir()
    )
    return {folder.name: folder for folder in sorted(home.iterdir()) if folder.is_dir()}


def init(
    session: Session,
    example: Annotated[
        str, Argument(metavar="EXAMPLE", description="Which one.", autocompletion=lambda: list(_examples()))
    ] = "order",
) -> None:
    """Copy an example into ./processes. Nothing is overwritten."""
    if example not in (examples := _examples()):
        raise InputError(f'no example "{example}".{suggest(example, examples)} Use {either([*examples])}')
    source = examples[example]
    # Each has a handlers.py, so only one can do without a folder.
    target = Path(session.path[0] if session.path else "processes", "" if example == "order" else example)
    names = [file.relative_to(source) for file in sorted(source.rglob("*")) if file.is_file()]
    copied = {
        str(target / name): _copy(source / name, target / name)
        for name in names
        if "__pycache__" not in name.parts
    }
    step = FIRST_STEPS.get(example, "validate").format(shlex.quote(str(target)))
    command = shlex.join(
        ["liteproc", *shlex.split(step), *(["--path", session.path[0]] if session.path else [])]
    )
    if session.json:
        created, kept = ([file for file in copied if copied[file] is new] for new in (True, False))
        session.out.json({"created": created, "kept": kept, "next": command})
    session.out.table(
        (t"{'created':good}", file) if is_new else (t"{'kept':warning}", file)
        for file, is_new in copied.items()
    )
    session.out.line("", "Next:", t"  {command:command}")


def _copy(source: Path, target: Path) -> bool:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_new := not target.exists(follow_symlinks=False):
            source.copy(target)
    except OSError as error:
        raise InputError(f"{error.filename or target} cannot be created: {error.strerror}") from None
    return is_new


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
    kind: Annotated[Literal["process", "app", "machine"], Argument(description="Which format.")] = "process",
) -> None:
    """Print a format's JSON Schema, for editors."""
    session.out.json(session.runner.schema(kind), indent=True)
