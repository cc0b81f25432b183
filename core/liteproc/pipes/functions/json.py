"""JSON.parse and JSON.stringify."""

import json
import re
from math import isfinite
from typing import Any, NoReturn

from liteproc.errors import EvaluationError
from liteproc.pipes import dates
from liteproc.pipes.functions import Table
from liteproc.pipes.limits import check_items, measure
from liteproc.pipes.texts import from_units, joined, to_units
from liteproc.pipes.values import MISSING, Date, entries, is_number, to_integer, to_number, to_text

_MAX_INDENT = 10


def _parse(value: Any) -> Any:
    text = to_text(value)
    structure = re.sub(r'(?s)"(?:[^"\\]++|\\.)*+"?', "", text)
    check_items(sum(map(structure.count, ",[{")))
    try:
        return json.loads(text, parse_int=float, parse_constant=_refuse)
    except json.JSONDecodeError as error:
        raise EvaluationError(f"the text is not JSON: {error}") from None


def _refuse(word: str) -> NoReturn:
    raise EvaluationError(f"the text is not JSON, which has no {word}")


def _stringify(value: Any, only: Any, space: Any) -> Any:
    if value is MISSING:
        return MISSING
    measure(value)
    ranks = None
    if isinstance(only, list):
        names = dict.fromkeys(to_text(name) for name in only if isinstance(name, str) or is_number(name))
        ranks = {name: rank for rank, name in enumerate(names)}
    if is_number(space):
        space = " " * min(to_integer(space), _MAX_INDENT)
    indent = from_units(to_units(space)[:_MAX_INDENT]) if isinstance(space, str) else ""
    return _spell(value, ranks, indent, "\n" if indent else "")


def _spell(value: Any, ranks: dict[str, int] | None, indent: str, margin: str) -> str:
    """`ranks`, if given, selects and orders the keys of every object."""
    inner = margin + indent
    if isinstance(value, list):
        opening, closing = "[", "]"
        members = (_spell(item, ranks, indent, inner) for item in value)
    elif isinstance(value, dict):
        kept = [(key, item) for key, item in entries(value) if item is not MISSING]
        if ranks is not None:
            kept = sorted((entry for entry in kept if entry[0] in ranks), key=lambda entry: ranks[entry[0]])
        opening, closing, colon = "{", "}", ": " if indent else ":"
        members = (_scalar(key) + colon + _spell(item, ranks, indent, inner) for key, item in kept)
    else:
        return _scalar(value)
    body = joined(members, "," + inner)
    return f"{opening}{inner}{body}{margin}{closing}" if body else opening + closing


def _scalar(value: Any) -> str:
    if isinstance(value, Date):
        value = dates.to_json(value.time)
    if isinstance(value, str):
        # UTF-8 fails only on half a character, whose escape is the same in Python and in JSON.
        return json.encoder.encode_basestring(value).encode(errors="backslashreplace").decode()
    return to_text(value) if isfinite(to_number(value)) else "null"


FUNCTIONS: Table = {"parse": _parse, "stringify": _stringify}
