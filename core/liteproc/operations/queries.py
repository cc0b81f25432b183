"""Finding runs, and reading what they printed and published. Nothing here changes state."""

import os
import re
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from liteproc import views
from liteproc.callers import busy_callers
from liteproc.engine import Engine
from liteproc.errors import InputError, JournalDamaged, suggest
from liteproc.events import Status, Tag
from liteproc.inputs.times import iso, moment_ms
from liteproc.inputs.values import either, show
from liteproc.rules.labels import ASSIGNEE, tag_text
from liteproc.stores.contract import Head, LogEntry, Query
from liteproc.views import RunInfo

type Pairs = Mapping[str, Any] | Iterable[tuple[str, Any]]

STATUSES: tuple[Status, ...] = get_args(Status.__value__)
PAGE = 500
FOLLOW_EVERY_S = 0.1


def list_runs(
    engine: Engine,
    process: str | None = None,
    *,
    statuses: Collection[Status] = (),
    since: str | None = None,
    assignee: str | None = None,
    where: Pairs | None = None,
    any_tags: Pairs | None = None,
    metric_min: float | None = None,
    metric_max: float | None = None,
    metric_above: float | None = None,
    metric_below: float | None = None,
    after: str | None = None,
    limit: int = 50,
    with_variables: bool = False,
) -> Iterator[RunInfo]:
    """Newest first or, within a range of the metric, by that. `after` is the last run of the page before.

    `where` tests variables, through the index for those that a machine has as tags. A `limit` of 0 is none.
    """
    process, wanted = process_key(engine, process), _tags(where)
    indexed = _indexed_names(engine, process) if wanted else ()
    tags = [tag for tag in wanted if tag[0] in indexed] + ([(ASSIGNEE, assignee)] if assignee else [])
    tests = [tag for tag in wanted if tag[0] not in indexed]
    callers = busy_callers(engine.store)
    heads = find_heads(
        engine,
        process,
        statuses=statuses,
        since=since,
        tags=tags,
        any_tags=any_tags,
        metric_min=metric_min,
        metric_max=metric_max,
        metric_above=metric_above,
        metric_below=metric_below,
        after=after,
        limit=0 if tests else limit,
        callers=callers,
    )
    runs = (_info(engine, head, with_variables or bool(tests), callers) for head in heads)
    matching = (run for run in runs if all(_has(run.variables, *test) for test in tests))
    return islice(matching, at_most(limit))


def at_most(limit: int) -> int | None:
    if not isinstance(limit, int) or limit < 0:
        raise InputError(f"a limit is a whole number, or 0 for all, and not {show(limit)}")
    return min(limit, sys.maxsize) or None


def process_key(engine: Engine, name: str | None) -> str | None:
    """The key that runs are stored under. A process needs no definition on the path to have runs."""
    if not name or not ("@" in name or os.path.isfile(name)):
        return name
    if engine.store.find(Query(process=name, with_pruned=True, limit=1)):
        return name
    key = engine.catalog.find(name).key
    if name != key and not os.path.isfile(name):
        raise InputError(f"runs are chosen by process, whatever their version. Write {key}")
    return key


def _indexed_names(engine: Engine, process: str | None) -> Collection[str]:
    for head in engine.store.find(Query(process=process, limit=1)) if process else ():
        with suppress(JournalDamaged):
            if not head.damage and (machine := engine.catalog.load(head.definition).machine):
                return machine.tags
    return ()


def _info(engine: Engine, head: Head, with_variables: bool, callers: Mapping[str, Status]) -> RunInfo:
    if with_variables and not head.damage:
        try:
            run = views.read(engine, head)
            return replace(run, status=callers.get(run.id, run.status)) if run.status == "waiting" else run
        except JournalDamaged as error:
            head = replace(head, damage=str(error))
    return views.outline(head, owned=head.status == "running")


def _has(variables: Any, path: str, text: str) -> bool:
    value = variables or {}
    for name in [path] if path in value else path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return tag_text(value) == text or (isinstance(value, list) and text in map(tag_text, value))


def _tags(pairs: Pairs | None) -> tuple[Tag, ...]:
    items = pairs.items() if isinstance(pairs, Mapping) else pairs or ()
    return tuple((name, tag_text(value)) for name, value in items)


def find_heads(
    engine: Engine,
    process: str | None,
    *,
    key: str | None = None,
    statuses: Collection[Status] = (),
    since: str | None = None,
    tags: Pairs | None = None,
    any_tags: Pairs | None = None,
    metric_min: float | None = None,
    metric_max: float | None = None,
    metric_above: float | None = None,
    metric_below: float | None = None,
    after: str | None = None,
    limit: int = 0,
    callers: Mapping[str, Status] | None = None,
) -> Iterator[Head]:
    """`callers` are the busy ones, for whoever may meet any."""
    if isinstance(statuses, str):
        raise InputError(f"statuses is a list. Write [{show(statuses)}]")
    if unknown := next((status for status in statuses if status not in STATUSES), None):
        raise InputError(f"no status {show(unknown)}.{suggest(unknown, STATUSES)} Use {either([*STATUSES])}")
    stored: set[Status] = {"running" if status == "interrupted" else status for status in statuses}
    most = at_most(limit)
    page = min(most or PAGE, PAGE)
    if callers and "running" in stored:
        stored, page = {*stored, "waiting"}, PAGE
    low, high = _bound(metric_min, metric_above), _bound(metric_max, metric_below)
    query = Query(
        process=process,
        key=key,
        statuses=tuple(stored),
        started_since=None if since is None else moment_ms(since, engine.clock()),
        all_tags=_tags(tags),
        any_tags=_tags(any_tags),
        by_metric=bool(low or high),
        metric_min=low,
        metric_max=high,
        after=engine.locate(after) if after else None,
        limit=page,
    )
    found = (head for head in pages(engine, query, callers) if not statuses or head.status in statuses)
    return islice(found, most)


def _bound(included: float | None, excluded: float | None) -> tuple[float, bool] | None:
    if included is not None and excluded is not None:
        raise InputError("give each end of the metric's range once: included, or excluded")
    return (included, True) if included is not None else None if excluded is None else (excluded, False)


def pages(engine: Engine, query: Query, callers: Mapping[str, Status] | None = None) -> Iterator[Head]:
    """Heads with the status that a user sees: "running" without an owner is "interrupted"."""
    store = engine.store
    while heads := store.find(query):
        running = [head.id for head in heads if head.status == "running"]
        ownerless = set(running) - store.owned(running) if running else ()
        now = store.heads(ownerless) if ownerless else {}  # Its owner may have finished it just now.
        for head in heads:
            if later := now.get(head.id):
                yield replace(head, status="interrupted") if later.seq == head.seq else later
            elif callers and head.status == "waiting" and head.id in callers:
                yield replace(head, status=callers[head.id])
            else:
                yield head
        if len(heads) != query.limit:
            return
        query = replace(query, after=heads[-1])


def get(engine: Engine, run: str) -> RunInfo:
    return views.with_children(engine, views.read(engine, engine.locate(run)))


def logs(engine: Engine, run: str, *, task: str | None = None, follow: bool = False) -> Iterator[LogEntry]:
    """What the run's tasks printed. To `follow` is to go on for as long as a process is running it."""
    head = engine.locate(run)
    if task and not head.damage:
        names = engine.catalog.load(head.definition).nodes
        if task.casefold() not in map(str.casefold, names):
            raise InputError(f"{head.process} has no task {show(task)}.{suggest(task, names)}")
    return _entries(engine, head.id, task and task.casefold(), follow)


def _entries(engine: Engine, run_id: str, task: str | None, follow: bool) -> Iterator[LogEntry]:
    seen = 0
    while True:
        goes_on = follow and _goes_on(engine, run_id)
        for entry in engine.store.logs(run_id, seen):
            seen = entry.at_ns
            if task in (None, entry.task.casefold()):
                yield entry
        if not goes_on:
            return
        time.sleep(FOLLOW_EVERY_S)


def _goes_on(engine: Engine, run_id: str) -> bool:
    """With workers, a run that nobody owns may only be queued for them."""
    store = engine.store
    if store.owned([run_id]):
        return True
    return engine.has_workers and (
        bool(store.pending([run_id]))
        or any(head.status == "running" for head in store.heads([run_id]).values())
        or run_id in busy_callers(store)
        or bool(store.owned([run_id]))
    )


class Announcement(Struct, frozen=True):
    cursor: str  # Text, since JSON tools round a number of this size.
    time: str
    topic: str
    run: str
    data: Any


def events(
    engine: Engine, topic: str | None = None, *, after: str | int | None = None, follow: bool = False
) -> Iterator[Announcement]:
    """What graph apps published, in order. A consumer that keeps its last cursor misses nothing."""
    if after is not None and not (re.fullmatch("[0-9]{1,19}", str(after)) and int(after) < 2**63):
        raise InputError(f"{show(after)} is no cursor. Give the `cursor` of the last event that you handled")
    cursor = None if after is None else int(after)
    while True:
        for each in engine.store.published(topic, cursor):
            cursor = each.cursor
            yield Announcement(str(cursor), iso(each.at), each.topic, each.run, each.data)
        if not follow:
            return
        time.sleep(FOLLOW_EVERY_S)
