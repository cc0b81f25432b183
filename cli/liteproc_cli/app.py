"""The table of commands, and the one boundary where errors become messages and exit codes."""

import inspect
import os
import sys
import threading
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer

import liteproc
from liteproc_cli.session import Exit, Session

COMMANDS = {
    "running": ("Run", ["run", "resume", "complete", "signal", "suspend", "cancel", "batch"]),
    "looking": ("Look", ["list", "show", "logs", "events", "stats"]),
    "tending": ("Look after", ["tick", "worker", "prune", "migrate"]),
    "defining": ("Define", ["init", "validate", "diagram", "stubs", "schema"]),
    "proving": ("Prove", ["test", "replay", "doctor"]),
}
"""By module: its heading in the help, and its commands. A function's name may have a trailing _."""

ELSEWHERE_CALLED = {
    "start": "run",
    "retry": "resume",
    "approve": "complete",
    "stop": "cancel",
    "status": "list",
    "ls": "list",
    "check": "validate",
}
"""What other tools call our commands. By spelling alone, both "start" and "status" would suggest "stats"."""

LAST_WORDS_S = 3


def dispatch(args: list[str]) -> None:
    """Only the command that was asked for is loaded and built, since each option costs start-up time."""
    if args and (meant := ELSEWHERE_CALLED.get(args[0])):
        typer.echo(f'liteproc: no command "{args[0]}". Did you mean "{meant}"?', err=True)
        sys.exit(Exit.INPUT)
    homes = {name: module for module, (_, names) in COMMANDS.items() for name in names}
    asked = args[0] if args and args[0] in homes else None
    app = typer.Typer(
        add_completion=not asked,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich" if os.isatty(1) else None,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for name in [asked] if asked else homes:
        functions = vars(import_module(f"liteproc_cli.commands.{homes[name]}"))
        command = _in_session(functions.get(name) or functions[f"{name}_"])
        app.command(name, rich_help_panel=COMMANDS[homes[name]][0])(command)
    if asked:
        app(args[1:], prog_name=f"liteproc {asked}")
    else:
        app.callback()(_liteproc)
        app(args, prog_name="liteproc")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"liteproc {liteproc.__version__}")
        raise typer.Exit


def _liteproc(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, description="Print the version.")
    ] = False,
) -> None:
    """Run processes durably: whatever stops a run, it goes on from where it was.

    Start with `liteproc init`.
    """


def _in_session(command: Callable[..., int | None]) -> Callable[..., None]:
    """Put the options of Session in place of the command's first parameter."""
    _, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(Session).parameters

    @wraps(command)
    def enter(**options: Any) -> None:
        session = Session(**{name: options.pop(name) for name in shared})
        code = _exit_code(session, lambda: command(session, **options))
        if session.stopped_by or code == Exit.CANCELLED:
            _leave_soon(code)
        raise typer.Exit(code)

    parameters = [*own, *shared.values()]
    vars(enter)["__signature__"] = inspect.Signature(parameters)
    enter.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return enter


def _exit_code(session: Session, act: Callable[[], int | None]) -> int:
    try:
        with session:
            _check_text(sys.argv)
            return int(act() or Exit.OK)
    except KeyboardInterrupt:
        return session.stopped_code or Exit.SIGINT
    except liteproc.Error as error:
        session.complain(error)
        match error:
            case liteproc.RunOwned():
                return Exit.OWNED
            case liteproc.StoreError():
                return Exit.STORE
        return Exit.INPUT


def _check_text(args: list[str]) -> None:
    for number, argument in enumerate(args[1:], 1):
        if any("\ud800" <= char <= "\udfff" for char in argument):
            raise liteproc.InputError(f"argument {number} is not UTF-8 text. Convert it, as with iconv")


def _leave_soon(code: int) -> None:
    """Python's exit waits for thread pools, and a task that we gave up on may hang in one."""
    timer = threading.Timer(LAST_WORDS_S, os._exit, [code])
    timer.daemon = True
    timer.start()
