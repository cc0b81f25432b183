"""Functions of lists. Those that change a list in JavaScript return the same result and change nothing."""

from collections.abc import Iterable
from typing import Any

from liteproc.errors import EvaluationError
from liteproc.pipes.functions import Table
from liteproc.pipes.limits import check_items, measure
from liteproc.pipes.texts import utf16
from liteproc.pipes.values import (
    MISSING,
    is_nothing,
    join,
    member,
    span,
    strictly_equal,
    to_integer,
    to_text,
    wrong_kind,
)


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise wrong_kind("a list", value)
    return value


def _get(container: Any, key: Any) -> Any:
    if is_nothing(container):
        raise wrong_kind("a list or an object", container)
    return member(container, to_text(key))


def _concat(items: Any, *others: Any) -> list[Any]:
    parts = [_list(items), *(other if isinstance(other, list) else [other] for other in others)]
    check_items(sum(map(len, parts)))
    return [item for part in parts for item in part]


def _find(items: list[Any], wanted: Any, positions: Iterable[int]) -> int:
    return next((at for at in positions if strictly_equal(items[at], wanted)), -1)


def _index_of(items: Any, wanted: Any, start: Any) -> int:
    return _find(items, wanted, range(len(_list(items)))[to_integer(start) :])


def _last_index_of(items: Any, wanted: Any, *start: Any) -> int:
    return _find(items, wanted, range(len(_list(items)))[to_integer(start[0]) if start else -1 :: -1])


def _sort(items: Any, comparer: Any) -> list[Any]:
    if comparer is not MISSING:
        raise EvaluationError("takes only the list, which it sorts as text")
    measure(_list(items))
    return sorted(items, key=lambda item: (item is MISSING, utf16(to_text(item))))


def _splice(items: Any, *rest: Any) -> list[Any]:
    tail = _list(items)[to_integer(rest[0]) if rest else len(items) :]
    return tail[: max(to_integer(rest[1]), 0)] if len(rest) > 1 else tail


def _grown_length(items: Any, *added: Any) -> int:
    return len(_list(items)) + len(added)


FUNCTIONS: Table = {
    "get": _get,
    "concat": _concat,
    "indexOf": _index_of,
    "join": lambda items, separator: join(_list(items), "," if separator is MISSING else to_text(separator)),
    "lastIndexOf": _last_index_of,
    "length": lambda items: member(items if isinstance(items, str) else _list(items), "length"),
    "pop": lambda items: items[-1] if _list(items) else MISSING,
    "push": _grown_length,
    "reverse": lambda items: _list(items)[::-1],
    "shift": lambda items: items[0] if _list(items) else MISSING,
    "slice": lambda items, start, end: _list(items)[span(start, end)],
    "sort": _sort,
    "splice": _splice,
    "unshift": _grown_length,
}
