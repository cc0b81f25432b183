"""Functions of text. Positions and lengths count UTF-16 units."""

import re
from collections.abc import Callable, Iterator
from math import isnan
from typing import Any

from liteproc.errors import EvaluationError
from liteproc.pipes.functions import Table
from liteproc.pipes.limits import check_items, check_size
from liteproc.pipes.texts import WHITESPACE, from_units, joined, to_units
from liteproc.pipes.values import MISSING, join, span, to_integer, to_number, to_text, to_uint32, wrong_kind


def _text(receiver: Any) -> str:
    if not isinstance(receiver, str):
        raise wrong_kind("text", receiver)
    return receiver


def _units(receiver: Any) -> str:
    return to_units(_text(receiver))


def _coerced(argument: Any) -> str:
    return to_units(to_text(argument))


def _position(value: Any, units: str, omitted: int = 0) -> int:
    return omitted if value is MISSING else max(0, min(to_integer(value), len(units)))


def _split(text: Any, separator: Any, limit: Any) -> list[str]:
    units, mark = _units(text), _coerced(separator)
    most = to_uint32(-1 if limit is MISSING else limit)
    if separator is MISSING:
        return [text][:most]
    check_items(min(most, units.count(mark)))
    return list(map(from_units, units.split(mark, most)[:most] if mark else units[:most]))


def _char_at(text: Any, position: Any) -> str:
    units, at = _units(text), to_integer(position)
    return units[at] if 0 <= at < len(units) else ""


def _index_of(text: Any, wanted: Any, start: Any) -> int:
    units = _units(text)
    return units.find(_coerced(wanted), _position(start, units))


def _last_index_of(text: Any, wanted: Any, start: Any) -> int:
    units, part = _units(text), _coerced(wanted)
    last = len(units) if isnan(to_number(start)) else _position(start, units)
    # rfind can take quadratic time, and find cannot.
    searched = units[: last + len(part)]
    from_end = searched[::-1].find(part[::-1])
    return -1 if from_end < 0 else len(searched) - from_end - len(part)


def _substring(text: Any, start: Any, end: Any) -> str:
    units = _units(text)
    low, high = sorted((_position(start, units), _position(end, units, len(units))))
    return from_units(units[low:high])


def _starts_with(text: Any, wanted: Any, start: Any) -> bool:
    units = _units(text)
    return units.startswith(_coerced(wanted), _position(start, units))


def _ends_with(text: Any, wanted: Any, end: Any) -> bool:
    units = _units(text)
    return units.endswith(_coerced(wanted), 0, _position(end, units, len(units)))


def _pad(attach: Callable[[str, str], str]) -> Callable[[Any, Any, Any], str]:
    def pad(text: Any, length: Any, filler: Any) -> str:
        units, fill = _units(text), " " if filler is MISSING else _coerced(filler)
        short = to_integer(length) - len(units)
        if short <= 0 or not fill:
            return _text(text)
        check_size(len(units) + short)
        return from_units(attach(units, (fill * (short // len(fill) + 1))[:short]))

    return pad


def _repeat(text: Any, count: Any) -> str:
    if (times := to_integer(count)) < 0 or to_number(count) == float("inf"):
        raise EvaluationError("the count must be zero or more, and finite")
    check_size(len(_text(text)) * times)
    return from_units(text * times)


def _replace(text: Any, wanted: Any, replacement: Any) -> str:
    units, part, template = _units(text), _coerced(wanted), to_text(replacement)
    if (at := units.find(part)) < 0:
        return _text(text)
    before, after = units[:at], units[at + len(part) :]
    meanings = {"$$": "$", "$&": part, "$`": before, "$'": after}
    check_items(template.count("$"))

    def pieces() -> Iterator[str]:
        yield before
        yield from (meanings.get(piece, piece) for piece in re.split(r"(\$[$&`'])", template))
        yield after

    return joined(pieces())


def _search(text: Any, pattern: Any) -> int:
    from liteproc.pipes.patterns import search

    return search(_text(text), "" if pattern is MISSING else to_text(pattern))


FUNCTIONS: Table = {
    "split": _split,
    "charAt": _char_at,
    "concat": lambda *parts: join(list(parts), ""),
    "includes": lambda text, wanted, start: _index_of(text, wanted, start) >= 0,
    "indexOf": _index_of,
    "lastIndexOf": _last_index_of,
    "slice": lambda text, start, end: from_units(_units(text)[span(start, end)]),
    "substring": _substring,
    "toLowerCase": lambda text: _text(text).lower(),
    "toUpperCase": lambda text: _text(text).upper(),
    "trim": lambda text: _text(text).strip(WHITESPACE),
    "trimStart": lambda text: _text(text).lstrip(WHITESPACE),
    "trimEnd": lambda text: _text(text).rstrip(WHITESPACE),
    "padStart": _pad(lambda units, padding: padding + units),
    "padEnd": _pad(lambda units, padding: units + padding),
    "replace": _replace,
    "search": _search,
    "startsWith": _starts_with,
    "endsWith": _ends_with,
    "repeat": _repeat,
}
