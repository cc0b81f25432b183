"""The doctor finds out by day what would fail under cron by night. It changes nothing, and runs no task."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from getpass import getuser
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from liteproc.catalog import Catalog
from liteproc.engine import Engine
from liteproc.errors import InputError, JournalDamaged
from liteproc.graph import Graph
from liteproc.inputs.times import spell_duration
from liteproc.operations.queries import find_heads
from liteproc.proving import crontab
from liteproc.proving.probe import Check, Orders, check
from liteproc.rules.labels import OVERLAP
from liteproc.stores.contract import Head, Query

OVERDUE_MS = 120_000  # Cron calls tick once a minute at best.
PATIENCE_S = 60
MAX_NAMED = 3


class Diagnosis(Struct):
    ok: bool
    checks: list[Check]
    crontab: list[str]


def examine(engine: Engine, names: Sequence[str]) -> Diagnosis:
    if not (engine.state_dir or engine.has_workers):
        raise InputError("cron cannot reach a store in memory. Name a state directory or a PostgreSQL URL")
    catalog = Catalog(engine.catalog.folders)  # It has no cache, which would create the state directory.
    graphs = {os.path.abspath(name) if os.path.isfile(name) else name: catalog.find(name) for name in names}
    processes = list(graphs or dict.fromkeys(entry.key for entry in catalog.entries()))
    orders = Orders(catalog.folders, processes, engine.state_dir, None if engine.state_dir else _url(engine))
    command = crontab.installed_command()
    checks = [
        check("liteproc", command, lambda: _as_cron([command, "--version"]).decode().strip()),
        *([] if processes else [check("definition", "any", catalog.validate)]),
        *map(_with_advice, _probe(orders)),
        check("journal", "", partial(_check_journal, engine)),
        check("tick", "", partial(_check_tending, engine)),
    ]
    more_path = [os.path.dirname(found) for one in checks if (found := _only_on_our_path(one))]
    lines = _lines(command, orders, graphs, list(dict.fromkeys(more_path)))
    return Diagnosis(all(one.ok for one in checks), checks, list(lines))


def _url(engine: Engine) -> str:
    """The store's address without any password: cron has to find that in ~/.pgpass."""
    from psycopg.conninfo import conninfo_to_dict

    from liteproc.stores.postgres import PostgresStore
    from liteproc.stores.postgres.link import DEFAULTS

    assert isinstance(engine.store, PostgresStore)
    parts = conninfo_to_dict(engine.store.address.conninfo).items()
    own = {
        name: value for name, value in parts if "password" not in name and value != str(DEFAULTS.get(name))
    }
    return f"postgresql://?{urlencode(own, safe='/', quote_via=quote)}"


def _as_cron(argv: list[str], stdin: bytes = b"") -> bytes:
    home = os.path.expanduser("~")
    env = {"HOME": home, "LOGNAME": getuser(), "PATH": crontab.CRON_PATH, "SHELL": "/bin/sh"}
    folder = home if os.path.isdir(home) else os.sep  # A service's account often has no home.
    try:
        done = subprocess.run(argv, input=stdin, env=env, cwd=folder, capture_output=True, timeout=PATIENCE_S)
    except subprocess.TimeoutExpired:
        raise InputError(f"it hangs under cron's environment: no answer in {PATIENCE_S} s") from None
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"it exits with {done.returncode} under cron's environment. {last_words}")
    return done.stdout


def _probe(orders: Orders) -> list[Check]:
    try:
        report = _as_cron([sys.executable, "-P", "-m", "liteproc.proving.probe"], msgspec.json.encode(orders))
        return msgspec.json.decode(report, type=list[Check])
    except (InputError, OSError, msgspec.DecodeError) as error:
        return [Check("handler", "importing them", False, str(error))]


def _only_on_our_path(one: Check) -> str | None:
    missing = one.subject == "program" and not one.ok and os.sep not in one.name
    return os.path.abspath(found) if missing and (found := shutil.which(one.name)) else None


def _with_advice(one: Check) -> Check:
    if found := _only_on_our_path(one):
        advice = (
            f"Your shell finds {found}: write that in the definition, or keep the PATH of the lines below."
        )
        return replace(one, detail=f"{one.detail} {advice}")
    return one


def _check_journal(engine: Engine) -> str:
    if damage := engine.store.check():
        raise JournalDamaged(_some(damage, "; "))
    return "every record is whole"


def _check_tending(engine: Engine) -> str:
    store, now = engine.store, engine.clock()
    late = [head for head in store.find(Query(due_by=now - OVERDUE_MS)) if not _awaits_overlap(engine, head)]
    mail = [each.to for each in store.pending() if each.event.at < now - OVERDUE_MS]
    owned = store.owned([*(head.id for head in late), *mail])
    dues = {head.id: head.due or now for head in late if head.id not in owned}
    neglected = {
        f"timers are overdue, by up to {spell_duration(now - min(dues.values(), default=now))}": list(dues),
        "runs are interrupted": [h.id for h in find_heads(engine, None, statuses=["interrupted"])],
        "signals are undelivered": list(dict.fromkeys(run for run in mail if run not in owned)),
    }
    if found := [f"{what} ({_some(ids, ', ')})" for what, ids in neglected.items() if ids]:
        raise InputError(f"{'; '.join(found)}. Have cron call `liteproc tick`, or keep a worker running")
    return "no timer is overdue, and no run is interrupted"


def _awaits_overlap(engine: Engine, head: Head) -> bool:
    """Such a run is always due, however often tick is called."""
    if head.damage or not engine.catalog.load(head.definition).overlap:
        return False
    key = (run := engine.histories.read(head.id)[1]).overlap or ""
    return run.held_back and bool(engine.store.find(Query(all_tags=((OVERLAP, key),), limit=1)))


def _some(items: list[str], between: str) -> str:
    more = f" and {len(items) - MAX_NAMED:,} more" if len(items) > MAX_NAMED else ""
    return between.join(items[:MAX_NAMED]) + more


def _lines(command: str, orders: Orders, graphs: dict[str, Graph], more_path: list[str]) -> Iterator[str]:
    # Even tick has the path: a signal between entities finds its receiver's machine there.
    options = [word for folder in orders.folders if os.path.exists(folder) for word in ("--path", folder)]
    options += ["--state-dir", orders.state_dir] if orders.state_dir else ["--store", orders.store or ""]
    yield crontab.line(crontab.EVERY_MINUTE, [command, "tick", *options, "--quiet"], more_path)
    for name, graph in graphs.items():
        if arguments := not graph.machine and crontab.run_arguments(graph, name):
            yield crontab.line(crontab.NIGHTLY, [command, *arguments, *options, "--quiet"], more_path)
        elif not graph.machine:
            yield f"# {graph.key} needs input. Put that in {crontab.vars_file(graph)!r} to get its line."
