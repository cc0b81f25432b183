"""The arguments and options that several commands share, and how the shell completes them."""

import os
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer import Argument, Option

import liteproc
from liteproc.graph import Variables

EVERYWHERE = "Options of every command"


def _runner(ctx: typer.Context) -> liteproc.Runner:
    return liteproc.Runner(*(ctx.params.get(name) for name in ("path", "state_dir", "store")))


def process_names(ctx: Any, incomplete: Any) -> list[str]:
    with suppress(liteproc.Error), _runner(ctx) as runner:
        return list(dict.fromkeys(entry.key for entry in runner.catalog.entries()))
    return []


def run_names(ctx: Any, incomplete: Any) -> list[tuple[str, str]]:
    with suppress(liteproc.Error), _runner(ctx) as runner:
        names = [(name, run) for run in runner.list() for name in (run.id, f"{run.process}/{run.key or ' '}")]
        # Shells split what they are offered at spaces, and some read further meaning into it.
        return [(name, run.status) for name, run in names if all(c.isalnum() or c in "/._-" for c in name)]
    return []


def status_names() -> list[str]:
    from liteproc.operations.queries import STATUSES

    return list(STATUSES)


def option(description: str, metavar: str | None = None, *names: str, **details: Any) -> Any:
    return Option(*names, description=description, metavar=metavar, **details)


def flag(name: str, description: str) -> Any:
    return Option(name, description=description)


PROCESS = Argument(
    metavar="PROCESS", description="A key, key@version, topic or file.", autocompletion=process_names
)
RUN = Argument(metavar="RUN", description="An id, a part of one, or process/key.", autocompletion=run_names)

Process = Annotated[str, PROCESS]
RunName = Annotated[str, RUN]
OfProcess = Annotated[str | None, option("Only this process's runs.", "KEY", autocompletion=process_names)]
Statuses = Annotated[
    list[str] | None,
    option("Only runs with this status. Repeatable.", "STATUS", "--status", autocompletion=status_names),
]
VarsFile = Annotated[str | None, option("JSON or YAML variables; - is standard input.", "FILE", "--vars")]
Assignments = Annotated[
    list[str] | None, option("One variable, which wins. Repeatable.", "NAME=VALUE", "--var")
]
Wait = Annotated[str, option("Stay for timers that are due within this time.", "DURATION")]
Detach = Annotated[bool, flag("--detach", "Go on in the background.")]
Jobs = Annotated[int, option("How many runs may work at once.", "N", "--jobs", "-j")]
BatchName = Annotated[
    str | None, option("Stands in for the file's path in telling rows apart.", "NAME", "--batch")
]

Path = Annotated[
    list[str] | None,
    option("A folder of definitions. Repeatable. Else LITEPROC_PATH.", "DIR", rich_help_panel=EVERYWHERE),
]
StateDir = Annotated[
    str | None, option("Where runs are kept. Else LITEPROC_STATE_DIR.", "DIR", rich_help_panel=EVERYWHERE)
]
Store = Annotated[
    str | None, option("Keep runs in PostgreSQL. Else LITEPROC_STORE.", "URL", rich_help_panel=EVERYWHERE)
]
Json = Annotated[bool, option("Print results as JSON.", None, "--json", rich_help_panel=EVERYWHERE)]
Quiet = Annotated[
    bool, option("Print nothing unless something fails.", None, "--quiet", "-q", rich_help_panel=EVERYWHERE)
]


def variables_in(file: str | None) -> Variables | None:
    if file is None:
        return None
    if "=" in file and not os.path.exists(file):
        raise liteproc.InputError(
            f"--vars takes a file, and there is none called {file}. Did you mean --var?"
        )
    from liteproc.inputs.variables import read_variables

    return read_variables(file)


def statuses_in(texts: list[str] | None) -> list[Any]:
    return [status.strip() for text in texts or () for status in text.split(",")]
