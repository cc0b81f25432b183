"""A query as SQL. It names the index to use, since SQLite keeps no statistics here to choose by."""

from collections.abc import Iterator
from typing import Any

from liteproc.events import Tag
from liteproc.stores.contract import Head, Query
from liteproc.stores.files.index import Index, decode_entry, marks, number

RARE = 1000  # A tag with fewer runs is quicker to start from than to test for.
LAST_CHARACTER = "\U0010ffff"
_BY_ID = "INDEXED BY sqlite_autoindex_runs_1"

type Condition = tuple[str, *tuple[object, ...]]


def find(index: Index, query: Query) -> list[Head]:
    order = "metric, coalesce(key, ''), id" if query.by_metric else "started DESC, id DESC"
    rows = _select(index, query, "entry", f"ORDER BY {order} LIMIT {_limit(query)}")
    return [index.head(decode_entry(entry)) for (entry,) in rows]


def count(index: Index, query: Query) -> int:
    total: int = _select(index, query, "count(*)")[0][0]
    return total


def _limit(query: Query) -> int:
    return -1 if query.limit is None else min(query.limit, 2**62)


def _select(index: Index, query: Query, what: str, ending: str = "") -> list[Any]:
    def select(what: str, source: str, conditions: list[Condition], ending: str) -> list[Any]:
        where = " AND ".join(condition[0] for condition in conditions) or "1"
        values = [value for condition in conditions for value in condition[1:]]
        return index.rows(f"SELECT {what} FROM runs {source} WHERE {where} {ending}", *values)

    conditions = list(_conditions(query))
    source = _source(query)
    groups = [tags for tags in [*((tag,) for tag in query.all_tags), query.any_tags] if tags]
    leading = [tags for tags in groups if _are_rare(index, tags)] or (groups if query.limit is None else [])
    if leading and query.key is None:
        source = _BY_ID
        conditions.append(_any_tag("id IN (SELECT run FROM tags WHERE {})", leading[0]))
    conditions += [
        _any_tag("EXISTS (SELECT 1 FROM tags WHERE {})", tags, " AND run = +id") for tags in groups
    ]
    if part := query.id_part:
        starting: list[Condition] = [*conditions, ("id >= ? AND id < ?", part, part + LAST_CHARACTER)]
        if select("1", _BY_ID, starting, "LIMIT 1"):
            source, conditions = _BY_ID, starting
        else:
            conditions.append(("instr(id, ?)", part))
    if after := query.after:
        conditions.append(
            (
                "(metric, coalesce(key, ''), id) > (?, ?, ?)",
                number(after.metric or 0),
                after.key or "",
                after.id,
            )
            if query.by_metric
            else ("(started, id) < (?, ?)", after.started, after.id)
        )
    return select(what, source, conditions, ending)


def _any_tag(sql: str, tags: tuple[Tag, ...], further: str = "") -> Condition:
    test = " OR ".join([f"name = ? AND value = ?{further}"] * len(tags))
    return sql.format(test), *(part for tag in tags for part in tag)


def _source(query: Query) -> str:
    choices = {
        "by_key": query.key is not None,
        "by_due": query.due_by is not None,
        "by_metric": query.by_metric,
        "by_status": query.statuses and "completed" not in query.statuses and not query.with_pruned,
        "by_batch": query.batch is not None,
        "by_process": query.process is not None and not query.with_pruned,
        "by_start": not query.with_pruned,
    }
    return next((f"INDEXED BY {name}" for name, fits in choices.items() if fits), "")


def _are_rare(index: Index, tags: tuple[Tag, ...]) -> bool:
    sql = "SELECT 1 FROM tags WHERE name = ? AND value = ? LIMIT 1 OFFSET ?"
    return not any(index.value(sql, *tag, RARE) for tag in tags)


def _conditions(query: Query) -> Iterator[Condition]:
    for test, value in [
        ("process = ?", query.process),
        ("key = ?", query.key),
        ("batch = ?", query.batch),
        ("started >= ?", query.started_since and number(query.started_since)),
        ("due <= ?", query.due_by and number(query.due_by)),
    ]:
        if value is not None:
            yield test, value
    for sign, bound in (">", query.metric_min), ("<", query.metric_max):
        if bound:
            yield f"metric {sign}{'=' if bound[1] else ''} ?", number(bound[0])
    if query.statuses:
        yield f"status IN ({marks(query.statuses)})", *query.statuses
        if "completed" not in query.statuses:
            yield ("status != 'completed'",)
    if query.final:
        yield ("final",)
    if query.by_metric:
        yield ("metric IS NOT NULL",)
    if not query.with_pruned:
        yield ("pruned = 0",)
