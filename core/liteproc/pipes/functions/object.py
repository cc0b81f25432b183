"""Functions of objects. To these, a list or a text is an object whose keys are its positions."""

from typing import Any

from liteproc.errors import EvaluationError
from liteproc.pipes.functions import Table
from liteproc.pipes.values import MISSING, entries, is_nothing, member, to_text, wrong_kind


def _object(value: Any) -> Any:
    if is_nothing(value):
        raise wrong_kind("an object", value)
    return value


def _keys(value: Any) -> list[str]:
    return [key for key, _ in entries(_object(value))]


def _from_entries(pairs: Any) -> dict[str, Any]:
    if not isinstance(pairs, list):
        raise wrong_kind("a list of pairs", pairs)
    for pair in pairs:
        if not isinstance(pair, (list, dict)):
            raise wrong_kind("each entry to be a pair", pair)
    return {to_text(member(pair, "0")): member(pair, "1") for pair in pairs}


def _assign(target: Any, *sources: Any) -> Any:
    if not isinstance(target, (dict, list)):
        raise wrong_kind("an object", target)
    merged = {key: item for source in (target, *sources) for key, item in entries(source)}
    if isinstance(target, dict):
        return merged
    try:
        return [merged[str(position)] for position in range(len(merged))]
    except KeyError:
        raise EvaluationError("a list can be assigned only positions, without gaps") from None


def _has(value: Any, key: Any) -> bool:
    name = to_text(key)
    if isinstance(_object(value), dict):
        return name in value
    positions = [None] * len(value) if isinstance(value, list) else value  # An element may itself be MISSING.
    return member(positions, name) is not MISSING


FUNCTIONS: Table = {
    "keys": _keys,
    "values": lambda value: [item for _, item in entries(_object(value))],
    "entries": lambda value: [list(entry) for entry in entries(_object(value))],
    "fromEntries": _from_entries,
    "assign": _assign,
    "hasOwnProperty": _has,
    "getOwnPropertyNames": lambda value: (
        _keys(value) + (["length"] if isinstance(value, (list, str)) else [])
    ),
}
