"""JavaScript's values: their coercions, comparisons and properties.

A value is JSON data, MISSING (undefined), NaN, an infinity or a Date. A *plain* value is JSON data alone.
Lists, objects and dates equal nothing, not even themselves: identity would not survive a resume.
"""

from collections.abc import Callable, Iterable
from enum import Enum
from math import inf, isfinite, isnan, nan
from typing import Any, Final

from msgspec import Struct

from liteproc.errors import EvaluationError
from liteproc.pipes import dates, numbers, texts
from liteproc.pipes.limits import check_items, measure


class Missing(Enum):
    """JavaScript's undefined, which is neither null nor an error."""

    MISSING = "undefined"

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "MISSING"


MISSING: Final = Missing.MISSING


class Date(Struct, frozen=True):
    time: float


_OBJECTS = list, dict, Date
_MAX_INDEX = 2**32 - 2


def is_nothing(value: Any) -> bool:
    return value is None or value is MISSING


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def truthy(value: Any) -> bool:
    return isinstance(value, _OBJECTS) or (bool(value) and value == value)  # NaN differs from itself.


def wrong_kind(wanted: str, value: Any) -> EvaluationError:
    """Name the value's kind and not its content, which may be long or secret."""
    kinds = {str: "text", list: "a list", dict: "an object", Date: "a date", Missing: "a missing value"}
    found = "a number" if is_number(value) else kinds.get(type(value)) or to_text(value)
    return EvaluationError(f"expected {wanted}, but got {found}")


def to_text(value: Any) -> str:
    """String(value)."""
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case int() | float():
            return numbers.spell(numbers.double(value))
        case list():
            return join(value, ",")
        case dict():
            return "[object Object]"
        case Date():
            return dates.spell(value.time)
    return "null" if value is None else "undefined"


def join(items: list[Any], separator: str) -> str:
    measure(items)
    return _join(items, separator)


def _join(items: list[Any], separator: str) -> str:
    parts = (
        _join(item, ",") if isinstance(item, list) else "" if is_nothing(item) else to_text(item)
        for item in items
    )
    return texts.joined(parts, separator)


def to_primitive(value: Any) -> Any:
    return to_text(value) if isinstance(value, _OBJECTS) else value


def to_number(value: Any) -> float:
    """Number(value)."""
    if isinstance(value, (int, float)):
        return numbers.double(value)
    if isinstance(value, (str, list)):
        return numbers.read(to_text(value))
    if isinstance(value, Date):
        return value.time
    return 0.0 if value is None else nan


def to_integer(value: Any) -> int:
    """Truncate. NaN is zero, and the infinities lie beyond any length."""
    return int(0 if isnan(number := to_number(value)) else max(-(2**53), min(number, 2**53)))


def to_uint32(value: Any) -> int:
    return int(number) % 2**32 if isfinite(number := to_number(value)) else 0


def to_int32(value: Any) -> int:
    return wrap_int32(to_uint32(value))


def wrap_int32(whole: int) -> int:
    return (whole + 2**31) % 2**32 - 2**31


def span(start: Any, end: Any) -> slice:
    """JavaScript's slice bounds, which once truncated mean what Python's do."""
    return slice(to_integer(start), to_integer(inf if end is MISSING else end))


def to_plain(value: Any) -> Any:
    """Return a copy as JSON.stringify would leave it. Only the value itself may still be MISSING."""
    if isinstance(value, str):
        return texts.well_formed(value)
    if isinstance(value, float):
        return numbers.to_json(value)
    if isinstance(value, list):
        return [None if item is MISSING else to_plain(item) for item in value]
    if isinstance(value, dict):
        return {texts.well_formed(key): to_plain(item) for key, item in entries(value) if item is not MISSING}
    return dates.to_json(value.time) if isinstance(value, Date) else value


def strictly_equal(left: Any, right: Any) -> bool:
    """left === right."""
    if isinstance(left, str):
        return bool(left == right)
    if is_number(left):
        return is_number(right) and numbers.double(left) == numbers.double(right)
    return left is right and not isinstance(left, _OBJECTS)


def loosely_equal(left: Any, right: Any) -> bool:
    """left == right."""
    if is_nothing(left) or is_nothing(right):
        return is_nothing(left) and is_nothing(right)
    if isinstance(left, _OBJECTS) and isinstance(right, _OBJECTS):
        return False
    left, right = to_primitive(left), to_primitive(right)
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    return to_number(left) == to_number(right)


def ordering(holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    """Make a comparison such as <, which orders two texts as text and all else as numbers."""

    def compare(left: Any, right: Any) -> bool:
        if isinstance(left, (str, list, dict)) and isinstance(right, (str, list, dict)):
            return holds(texts.utf16(to_text(left)), texts.utf16(to_text(right)))
        return holds(to_number(left), to_number(right))

    return compare


def _index(key: str) -> int | None:
    """Return the position that a key such as "7", but not "07", stands for."""
    canonical = key.isdigit() and key.isascii() and len(key) <= 10 and (key[0] != "0" or key == "0")
    return int(key) if canonical and int(key) <= _MAX_INDEX else None


def member(value: Any, key: str) -> Any:
    """value?.[key], of its own properties only."""
    if isinstance(value, dict):
        return value.get(key, MISSING)
    if not isinstance(value, (list, str)):
        return MISSING
    items = texts.to_units(value) if isinstance(value, str) else value
    if key == "length":
        return len(items)
    index = _index(key)
    return items[index] if index is not None and index < len(items) else MISSING


def entries(value: Any) -> Iterable[tuple[str, Any]]:
    """Object.entries(value): integer keys in order, then the others as they were added."""
    if isinstance(value, dict):
        if any(map(str.isdigit, value)):
            return sorted(value.items(), key=lambda entry: inf if (at := _index(entry[0])) is None else at)
        return value.items()
    if not isinstance(value, (list, str)):
        return ()
    check_items(len(value))
    items = texts.to_units(value) if isinstance(value, str) else value
    return ((str(index), item) for index, item in enumerate(items))
