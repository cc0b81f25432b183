"""A result is plain JSON data that shares nothing mutable with its maker, and reads back unchanged."""

import os
from math import isfinite
from typing import Any

from liteproc.errors import Error, spell_place
from liteproc.inputs.values import MAX_DEPTH, MAX_DIGITS, clip

MAX_SIZE = 64 * 2**20
VALUE_SIZE = 8  # What each value counts for, besides its characters.

_FEW = 64
_TOO_BIG = 10**MAX_DIGITS


class BadResult(Error):
    """The work was done, but what it gave cannot be stored."""


class _Unfit(Exception):
    def __init__(self, cause: str) -> None:
        self.cause = cause
        self.place: list[str | int] = []


def plain(data: Any, what: str = "the result") -> dict[str, Any]:
    """Copy a dict as JSON data, or raise BadResult naming the field that is not."""
    if type(data) is dict and len(data) < _FEW:  # Most results are a few words and numbers, and need no walk.
        for key, value in data.items():
            if not (type(key) is str and key.isascii() and _is_small(value)):
                break
        else:
            return data.copy()
    if data is None:
        return {}
    if not isinstance(data, dict):
        raise BadResult(f"{what} must be a dict of variables or None, not {type(data).__name__}.")
    try:
        return _copy(data, MAX_DEPTH, [MAX_SIZE])  # type: ignore[no-any-return]
    except _Unfit as unfit:
        field = f"{clip(spell_place(tuple(unfit.place[:8])), 2000)} in " if unfit.place else ""
        raise BadResult(f"{field}{what} {unfit.cause}.") from None


def _is_small(value: Any) -> bool:
    if type(value) is str:
        return len(value) < 1000 and value.isascii()
    return type(value) is int and value.bit_length() < 64


def _copy(container: Any, levels: int, room: list[int]) -> Any:
    if not levels:
        raise _Unfit(f"contains itself, or is nested more than {MAX_DEPTH} levels deep")
    is_dict = isinstance(container, dict)
    copy: Any = {} if is_dict else [None] * len(container)
    for key, value in container.items() if is_dict else enumerate(container):
        size, kind = VALUE_SIZE, type(value)
        if is_dict:
            if type(key) is not str or not key.isascii():
                key = _key(key)
            size += len(key)
        try:
            if kind is str and value.isascii():
                size += len(value)
            elif kind is bool or value is None or (kind is int and value.bit_length() < 64):
                pass
            elif isinstance(value, (dict, list, tuple)):
                value = _copy(value, levels - 1, room)
            elif type(value := _scalar(value)) is not float:
                size += len(str(value))
            room[0] = left = room[0] - size
            if left < 0:
                raise _Unfit(f"takes it past {MAX_SIZE >> 20} MB, which is the limit. Keep bulk in a file")
        except _Unfit as unfit:
            unfit.place.insert(0, key)
            raise
        copy[key] = value
    return copy


def _key(key: Any) -> str:
    if not isinstance(key, str):
        raise _Unfit(f"has a key of type {type(key).__name__}, but keys must be text")
    return _text(key)


def _text(text: str) -> str:
    try:
        return text.encode().decode()  # Also sheds a subclass, such as an enum.
    except UnicodeEncodeError:
        raise _Unfit("holds half a character (a lone surrogate)") from None


def _scalar(value: Any) -> str | int | float:
    match value:
        case str():
            return _text(value)
        case float() if isfinite(value):
            return float(value)
        case float():
            raise _Unfit(f"is {value}, which JSON has no number for. Use None or text")
        case int() if abs(value) < _TOO_BIG:
            return int(value)
        case int():
            raise _Unfit(f"has more than {MAX_DIGITS:,} digits, which is the limit")
        case os.PathLike():
            return _text(os.fsdecode(value))
    return _spelled(value)


def _spelled(value: Any) -> str:
    from datetime import date, time
    from decimal import Decimal
    from uuid import UUID

    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    raise _Unfit(
        f"is of type {type(value).__name__}, which is not JSON. Convert it to text, a list or a dict"
    )
