"""Crontab lines. Cron reads each before the shell does, and gives % and backslashes a meaning of its own."""

import os
import shlex
from collections.abc import Sequence
from importlib.metadata import distribution

from liteproc.errors import InputError
from liteproc.graph import Graph
from liteproc.inputs.values import show
from liteproc.inputs.variables import read_variables

CRON_PATH = "/usr/bin:/bin"
EVERY_MINUTE = "* * * * *"
NIGHTLY = "15 2 * * *"


def installed_command() -> str:
    for file in distribution("liteproc").files or ():
        if file.name == "liteproc" and os.access(path := os.path.abspath(str(file.locate())), os.X_OK):
            return path
    raise InputError("the liteproc command is not installed beside this package. Install it again.")


def line(schedule: str, words: Sequence[str], more_path: Sequence[str]) -> str:
    if unfit := next((word for word in (*words, *more_path) if not word.isprintable()), None):
        raise InputError(f"a crontab line cannot hold {show(unfit)}. Rename it")
    path = f"PATH={_quoted(':'.join([CRON_PATH, *more_path]))} " if more_path else ""
    return f"{schedule} {path}{' '.join(map(_quoted, words))}"


def _quoted(word: str) -> str:
    # Empty quotes keep a backslash from what follows it, which crons would read in different ways.
    return shlex.quote(word).replace("\\", "\\''").replace("%", "\\%")


def vars_file(graph: Graph) -> str:
    return f"{os.path.splitext(graph.file)[0]}.vars.json"


def run_arguments(graph: Graph, name: str) -> list[str] | None:
    """How to run a process once a day, unless it needs input that its variables file does not give."""
    file = vars_file(graph)
    given = read_variables(file) if os.path.isfile(file) else {}
    if graph.input_schema and graph.input_schema.mismatches(given):
        return None
    key = [] if graph.run_key else ["--key", "{{ $today }}"]
    return ["run", name, *(["--vars", file] if given else []), *key]
