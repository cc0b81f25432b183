"""The functions that an expression may call: Python's by their names, and Java's as T(Class).name."""

import math
from collections.abc import Callable
from typing import Any

from liteproc.errors import EvaluationError
from liteproc.expressions.budget import spend, spend_on_writing
from liteproc.expressions.operators import MAX_BITS, less, power, representable
from liteproc.expressions.values import (
    NUMBERS,
    as_text,
    expected,
    need_elements,
    need_integer,
    need_number,
    need_text,
    need_truth,
)

_NO_DEFAULT = object()


def _length(value: Any) -> int:
    if type(value) not in (str, list, dict):
        raise expected("text, a list or a map", value)
    return len(value)


def _total(numbers: Any, start: Any = 0) -> Any:
    # sum(x > 1 for x in xs) is how Python counts.
    terms = (term if type(term) is bool else need_number(term) for term in need_elements(numbers))
    return representable(sum(terms, need_number(start)))


def _orderable(values: Any) -> list[Any]:
    elements = need_elements(values)
    for element in elements:
        less(elements[0], element)
    return elements


def _extreme(choose: Callable[[list[Any]], Any]) -> Callable[..., Any]:
    def extreme(first: Any, *others: Any, default: Any = _NO_DEFAULT) -> Any:
        if candidates := _orderable([first, *others] if others else first):
            return choose(candidates)
        if default is _NO_DEFAULT:
            raise EvaluationError(f"an empty list has no {choose.__name__}. Give default=0 or the like.")
        return default

    return extreme


def _sorted(values: Any, *, reverse: Any = False) -> list[Any]:
    return sorted(need_elements(_orderable(values), 4), reverse=need_truth(reverse))


def _round(number: Any, digits: Any = None) -> Any:
    if digits is not None:
        if abs(need_integer(digits)) > MAX_BITS // 4:
            raise OverflowError
        spend(abs(digits) // 8)
    return need_number(round(need_number(number), digits))


def _conversion(convert: Callable[[Any], Any], what: str) -> Callable[[Any], Any]:
    def converted(value: Any) -> Any:
        if type(value) not in (str, bool, *NUMBERS):
            raise expected(what, value)
        try:
            return need_number(representable(convert(need_text(value) if type(value) is str else value)))
        except ValueError, OverflowError:
            raise expected(what, value) from None

    return converted


def _text(value: Any) -> str:
    if value is None:
        raise expected("a value to spell", value)
    if type(value) in (list, dict):
        spend_on_writing(value)
        return as_text(value)
    return need_text(str(value))


def java_text(value: Any) -> str:
    if type(value) not in (str, bool, *NUMBERS):
        raise expected("text, a number, true or false", value)
    return need_text(as_text(value))


def _java_truth(value: Any) -> bool:
    return value is not None and java_text(value).lower() == "true"


def _absolute(number: Any) -> Any:
    return abs(need_number(number))


_integer = _conversion(int, "a whole number")
_decimal = _conversion(float, "a number")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": _length,
    "any": lambda values: any(map(need_truth, need_elements(values))),
    "all": lambda values: all(map(need_truth, need_elements(values))),
    "sum": _total,
    "min": _extreme(min),
    "max": _extreme(max),
    "abs": _absolute,
    "round": _round,
    "int": _integer,
    "float": _decimal,
    "str": _text,
    "bool": lambda value: bool(value),
    "list": lambda values: need_elements(values),
    "sorted": _sorted,
    "Math.abs": _absolute,
    "Math.min": _extreme(min),
    "Math.max": _extreme(max),
    "Math.pow": lambda base, exponent: float(power(base, exponent)),
    "Math.sqrt": lambda number: power(number, 0.5),
    "Math.floor": lambda number: float(math.floor(need_number(number))),
    "Math.ceil": lambda number: float(math.ceil(need_number(number))),
    "Math.round": lambda number: math.floor(need_number(number)) + (number % 1 >= 0.5),
    "Integer.parseInt": _integer,
    "Integer.valueOf": _integer,
    "Long.parseLong": _integer,
    "Long.valueOf": _integer,
    "Double.parseDouble": _decimal,
    "Double.valueOf": _decimal,
    "Boolean.parseBoolean": _java_truth,
    "Boolean.valueOf": _java_truth,
    "String.valueOf": java_text,
}
