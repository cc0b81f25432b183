"""The probe is a process with cron's environment. It looks for all that runs would need, and runs no task."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryFile
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from liteproc.catalog import Catalog
from liteproc.engine import Engine
from liteproc.errors import Error, InputError
from liteproc.graph import Command, Graph, Handler
from liteproc.stores.contract import Query
from liteproc.work.handlers import find_handler
from liteproc.work.secrets import read_secrets

type Subject = Literal["liteproc", "definition", "handler", "program", "secret", "state", "journal", "tick"]


class Check(Struct, frozen=True):
    subject: Subject
    name: str
    ok: bool
    detail: str = ""


class Orders(Struct):
    folders: list[str]
    processes: list[str]
    state_dir: str | None
    store: str | None


def check(subject: Subject, name: str, attempt: Callable[[], object], advice: str = "") -> Check:
    """An attempt may return a detail as text."""
    try:
        detail = attempt()
    except (Error, OSError) as error:
        return Check(subject, name, False, f"{error} {advice}".strip())
    return Check(subject, name, True, detail if isinstance(detail, str) else "")


def _checks(orders: Orders) -> Iterator[Check]:
    catalog = Catalog(orders.folders)
    for name in orders.processes:
        found = check("definition", name, partial(catalog.find, name))
        if not found.ok:
            yield found
        for graph in catalog.find(name).family() if found.ok else ():
            yield from _needs(graph)
    yield check("state", orders.state_dir or orders.store or "", partial(_reach_state, orders))


def _needs(graph: Graph) -> Iterator[Check]:
    for node in graph.nodes.values():
        match node.action:
            case Handler(name=name):
                advice = "Cron sets no PYTHONPATH, and none of your shell's variables."
                yield check("handler", name, partial(find_handler, name, graph.folder), advice)
            case Command() as command if program := _program(command):
                yield check("program", program, partial(_find_program, program, command, graph.folder))
    for name, secret in graph.secrets.items():
        advice = "Cron has none of your shell's variables. Keep it in a file, as {file: PATH}." * (
            not secret.file
        )
        alone = replace(graph, secrets={name: secret})
        yield check("secret", name, partial(read_secrets, alone, required=True), advice)


def _program(command: Command) -> str | None:
    """Its name, unless only a run's data can tell which program it is."""
    argv, env = command.argv.source, command.env.source if command.env else {}
    if not (isinstance(argv, list) and isinstance(env, dict)):
        return None
    place = (command.cwd and command.cwd.source) if os.sep in str(argv[0]) else env.get("PATH")
    return None if "{{" in f"{argv[0]} {place}" else str(argv[0])


def _find_program(program: str, command: Command, folder: str) -> str:
    cwd = os.path.join(folder, command.cwd.source if command.cwd and command.cwd.constant else "")
    path = (command.env.source if command.env else {}).get("PATH", os.environ["PATH"])
    if os.sep in program:
        found, where = shutil.which(os.path.join(cwd, program)), f"from {cwd}"
    else:
        folders = os.pathsep.join(os.path.join(cwd, each) for each in path.split(os.pathsep))
        found, where = shutil.which(program, path=folders), f"on the PATH {path}"
    if not found:
        raise InputError(f"not found, or not executable, {where}.")
    return os.path.normpath(found)


def _reach_state(orders: Orders) -> None:
    if folder := orders.state_dir:
        while not os.path.lexists(folder):  # The first run will create it, and we do not.
            folder = os.path.dirname(folder)
        TemporaryFile(dir=folder).close()
    with Engine(orders.folders, orders.state_dir, orders.store) as engine:
        engine.store.find(Query(limit=1))


def _main() -> None:
    orders = msgspec.json.decode(sys.stdin.buffer.read(), type=Orders)
    with open(os.dup(1), "wb") as report:
        os.dup2(2, 1)  # Handlers' modules may print as they are imported.
        report.write(msgspec.json.encode(list(dict.fromkeys(_checks(orders)))))


if __name__ == "__main__":
    _main()
