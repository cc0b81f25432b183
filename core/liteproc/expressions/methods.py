"""The methods of each kind of value, under Java's names and Python's. None changes the value it is called on.

A method is a function whose first parameter is that value, and only these tables are ever consulted.
"""

import re
from collections.abc import Callable
from typing import Any

from liteproc.errors import EvaluationError
from liteproc.expressions.budget import spend, spend_on_text
from liteproc.expressions.functions import java_text
from liteproc.expressions.operators import less
from liteproc.expressions.patterns import matches, substitute
from liteproc.expressions.values import (
    clip,
    contains,
    describe,
    equal,
    expected,
    need_elements,
    need_integer,
    need_number,
    need_text,
    read,
)

type Methods = dict[str, Callable[..., Any]]

_MUTATING = "add addAll append clear compute discard extend insert merge pop popitem put putAll putIfAbsent \
remove removeAll removeIf retainAll reverse set setdefault sort update"
MUTATORS = frozenset(_MUTATING.split())

_JAVA_SPACE = "".join(map(chr, range(33)))
_STEPS_PER_PIECE = 3
_STEPS_PER_ENTRY = 8


def _whole(method: Callable[[str], Any]) -> Callable[..., Any]:
    return lambda text: method(need_text(text))


def _against(text: str, part: Any) -> str:
    """Return the part, having paid for comparing all of it at every place in the text."""
    spend_on_text(len(text) * (1 + len(need_text(part)) // 16))
    return str(part)


def _with_part(method: Callable[[str, str], Any]) -> Callable[..., Any]:
    return lambda text, part: method(text, _against(text, part))


def _searching(method: Callable[..., int]) -> Callable[..., int]:
    return lambda text, part, start=0, end=None: method(
        text, _against(text, part), need_integer(start), end if end is None else need_integer(end)
    )


def _stripping(method: Callable[[str, str | None], str]) -> Callable[..., str]:
    return lambda text, characters=None: method(
        need_text(text), None if characters is None else _against(text, characters)
    )


def _affix(method: Callable[..., bool]) -> Callable[..., bool]:
    def test(text: str, affix: Any, start: Any = 0) -> bool:
        choices = need_elements(affix) if type(affix) is list else [affix]
        return method(text, tuple(map(need_text, choices)), need_integer(start))

    return test


def _padding(method: Callable[[str, int, str], str]) -> Callable[..., str]:
    def pad(text: str, width: Any, fill: Any = " ") -> str:
        spend_on_text(need_integer(width))
        if len(need_text(fill)) != 1:
            raise expected("one character to fill with", fill)
        return method(need_text(text), width, fill)

    return pad


def _repeat(text: str, times: Any) -> str:
    if need_integer(times) < 0:
        raise expected("a count", times)
    spend_on_text(len(text) * times)
    return str(text * times)


def _replace(text: str, old: Any, new: Any, count: Any = -1) -> str:
    spend_on_text(text.count(_against(text, old)) * len(need_text(new)))
    return text.replace(old, new, need_integer(count))


def _join(separator: str, parts: Any) -> str:
    texts = [need_text(part) for part in need_elements(parts)]
    spend_on_text(len(separator) * len(texts))
    return separator.join(texts)


def literal_separator(separator: str) -> str:
    """Return what `split` cuts at, unless Java would take the separator for a pattern."""
    if not re.fullmatch(r"(?:[^\\.|*+?()\[\]{}^$]|\\\W)+", separator):
        raise EvaluationError(
            f"Java would split on {clip(separator)} as a pattern and Python as text. "
            "Put a backslash before each special character, as in split('\\.')."
        )
    return re.sub(r"(?s)\\(.)", r"\1", separator)


def _split(text: str, separator: Any = None, limit: Any = None) -> list[str]:
    if limit not in (None, -1):
        raise EvaluationError("Java and Python disagree on split's limit. Use partition() or a slice.")
    if separator is None:
        spend(len(text))
        return text.split()
    spend(len(need_text(separator)))
    cut = literal_separator(separator)
    spend(_STEPS_PER_PIECE * need_text(text).count(cut))
    pieces = text.split(cut)
    if limit is None and text and not pieces[-1]:
        raise EvaluationError(
            f"{clip(text)} ends in an empty piece, which Java drops and Python keeps. "
            f"Keep it with split({clip(separator)}, -1), or rstrip() the text first."
        )
    return pieces


def _split_lines(text: str) -> list[str]:
    spend(len(text))
    return text.splitlines()


def _java_range(sequence: Any, start: Any, end: Any = None) -> Any:
    end = len(sequence) if end is None else need_integer(end)
    if not 0 <= need_integer(start) <= end <= len(sequence):
        raise EvaluationError(f"{start} to {end} is out of range for {describe(sequence)}.")
    return _slice(sequence, start, end, None)


def _slice(sequence: Any, start: Any, stop: Any, step: Any) -> Any:
    span = slice(*(bound if bound is None else need_integer(bound) for bound in (start, stop, step)))
    pay = spend if type(sequence) is list else spend_on_text
    pay(len(range(len(sequence))[span]))
    return sequence[span]


def _java_element(sequence: Any, index: Any) -> Any:
    if need_integer(index) < 0:
        raise expected("an index from 0", index)
    return read(sequence, index)


def _compare_texts(text: str, other: Any) -> int:
    spend(min(len(text), len(need_text(other))))
    differences = (ord(ours) - ord(theirs) for ours, theirs in zip(text, other, strict=False))
    return next(filter(None, differences), len(text) - len(other))


def _positions(elements: list[Any], wanted: Any) -> list[int]:
    return [index for index, element in enumerate(need_elements(elements)) if equal(element, wanted)]


def _position(elements: list[Any], wanted: Any) -> int:
    if positions := _positions(elements, wanted):
        return positions[0]
    raise EvaluationError(f"{describe(wanted)} is not in the list.")


def _lookup(mapping: dict[str, Any], key: Any, default: Any = None) -> Any:
    found = read(mapping, key)
    return found if key in mapping else default


def entries(mapping: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": mapping[key]} for key in need_elements(mapping, _STEPS_PER_ENTRY)]


def _values(mapping: dict[str, Any]) -> list[Any]:
    return [mapping[key] for key in need_elements(mapping)]


_ANY: Methods = {"equals": equal}
_SCALAR: Methods = _ANY | {"toString": java_text}
_SIZED: Methods = {"size": lambda sized: len(sized), "isEmpty": lambda sized: not sized}
_SEQUENCE: Methods = {"[:]": _slice, "length": _SIZED["size"], "contains": contains}

_WITHOUT_ARGUMENTS = "lower upper casefold title capitalize swapcase isalnum isalpha isascii isdecimal \
isdigit islower isnumeric isspace istitle isupper"

_TEXT: Methods = {
    **_SCALAR,
    **_SIZED,
    **_SEQUENCE,
    **{name: _whole(getattr(str, name)) for name in _WITHOUT_ARGUMENTS.split()},
    **{name: _searching(getattr(str, name)) for name in ("find", "rfind", "index", "rindex", "count")},
    **{name: _stripping(getattr(str, name)) for name in ("strip", "lstrip", "rstrip")},
    **{name: _padding(getattr(str, name)) for name in ("ljust", "rjust", "center")},
    "zfill": _padding(lambda text, width, _: text.zfill(width)),
    "startswith": _affix(str.startswith),
    "endswith": _affix(str.endswith),
    "removeprefix": _with_part(str.removeprefix),
    "removesuffix": _with_part(str.removesuffix),
    "partition": _with_part(lambda text, part: list(text.partition(part))),
    "rpartition": _with_part(lambda text, part: list(text.rpartition(part))),
    "splitlines": _split_lines,
    "split": _split,
    "join": _join,
    "replace": _replace,
    "startsWith": _affix(str.startswith),
    "endsWith": _affix(str.endswith),
    "toLowerCase": _whole(str.lower),
    "toUpperCase": _whole(str.upper),
    "trim": _whole(lambda text: text.strip(_JAVA_SPACE)),
    "stripLeading": _whole(str.lstrip),
    "stripTrailing": _whole(str.rstrip),
    "isBlank": _whole(lambda text: not text.strip()),
    "equalsIgnoreCase": lambda text, other: (
        other is not None and need_text(text).lower() == need_text(other).lower()
    ),
    "contentEquals": _with_part(equal),
    "compareTo": _compare_texts,
    "compareToIgnoreCase": _with_part(lambda text, other: _compare_texts(text.lower(), other.lower())),
    "indexOf": lambda text, part, start=0: text.find(_against(text, part), max(need_integer(start), 0)),
    "lastIndexOf": _with_part(str.rfind),
    "charAt": _java_element,
    "substring": _java_range,
    "concat": _with_part(lambda text, other: text + other),
    "repeat": _repeat,
    "matches": matches,
    "replaceAll": lambda text, pattern, new: substitute(text, pattern, new, count=0),
    "replaceFirst": lambda text, pattern, new: substitute(text, pattern, new, count=1),
}

_LIST: Methods = {
    **_ANY,
    **_SIZED,
    **_SEQUENCE,
    "get": _java_element,
    "getFirst": lambda elements: read(elements, 0),
    "getLast": lambda elements: read(elements, -1),
    "subList": _java_range,
    "containsAll": lambda elements, others: all(contains(elements, each) for each in need_elements(others)),
    "indexOf": lambda elements, wanted: (_positions(elements, wanted) or [-1])[0],
    "lastIndexOf": lambda elements, wanted: (_positions(elements, wanted) or [-1])[-1],
    "index": _position,
    "count": lambda elements, wanted: len(_positions(elements, wanted)),
}

_MAP: Methods = {
    **_ANY,
    **_SIZED,
    "get": _lookup,
    "getOrDefault": lambda mapping, key, default: _lookup(mapping, key, default),
    "containsKey": contains,
    "containsValue": lambda mapping, wanted: contains(_values(mapping), wanted),
    "keys": lambda mapping: need_elements(mapping),
    "keySet": lambda mapping: need_elements(mapping),
    "values": _values,
    "items": lambda mapping: [[key, mapping[key]] for key in need_elements(mapping, _STEPS_PER_PIECE)],
    "entrySet": entries,
    "getKey": lambda entry: read(entry, "key"),
    "getValue": lambda entry: read(entry, "value"),
}

_NUMBER: Methods = {
    **_SCALAR,
    "intValue": lambda number: need_number(int(number)),
    "longValue": lambda number: need_number(int(number)),
    "doubleValue": lambda number: float(number),
    "is_integer": lambda number: number.is_integer(),
    "compareTo": lambda number, other: less(other, number) - less(number, other),
}

METHODS: dict[type, Methods] = {
    str: _TEXT,
    list: _LIST,
    dict: _MAP,
    int: _NUMBER,
    float: _NUMBER,
    bool: _SCALAR | {"booleanValue": lambda truth: truth},
}
