"""Arithmetic, and the testing, reading and spelling of numbers."""

from collections.abc import Callable, Iterable
from functools import reduce
from math import isfinite, isnan, nan, prod
from operator import ge, gt, le, lt, sub
from typing import Any

from liteproc.errors import EvaluationError
from liteproc.pipes import numbers
from liteproc.pipes.functions import Table, math
from liteproc.pipes.limits import measure
from liteproc.pipes.texts import joined
from liteproc.pipes.values import (
    MISSING,
    Date,
    is_number,
    ordering,
    to_int32,
    to_integer,
    to_number,
    to_text,
    wrong_kind,
)

_MAX_DIGITS = 100


def _operands(arguments: tuple[Any, ...]) -> Iterable[Any]:
    if list not in map(type, arguments):
        return arguments
    measure(list(arguments))
    return _flatten(arguments)


def _flatten(items: Iterable[Any]) -> list[Any]:
    flat = []
    for item in items:
        flat += _flatten(item) if isinstance(item, list) else [item]
    return flat


def _add(*arguments: Any) -> float | str:
    total = 0.0
    operands = iter(_operands(arguments))
    for operand in operands:
        if isinstance(operand, (str, dict, Date)):  # From the first text on, + joins.
            return joined(map(to_text, (total, operand, *operands)))
        total += to_number(operand)
    return total


def _fold(operate: Callable[[float, float], float]) -> Callable[..., float]:
    def call(*arguments: Any) -> float:
        operands = list(map(to_number, _operands(arguments)))
        if not operands:
            raise EvaluationError("expected at least one number, but got none")
        return reduce(operate, operands)

    return call


def _test(holds: Callable[[float], bool]) -> Callable[[Any], bool]:
    return lambda value: is_number(value) and holds(numbers.double(value))


def _number(value: Any) -> float:
    if not is_number(value):
        raise wrong_kind("a number", value)
    return numbers.double(value)


def _digits(value: Any, least: int) -> int:
    if not least <= (count := to_integer(value)) <= _MAX_DIGITS:
        raise EvaluationError(f"the number of digits must be from {least} to {_MAX_DIGITS}")
    return count


def _to_exponential(value: Any, places: Any) -> str:
    if not isfinite(number := _number(value)):
        return numbers.spell(number)
    return numbers.to_exponential(number, None if places is MISSING else _digits(places, 0))


def _to_precision(value: Any, precision: Any) -> str:
    if not isfinite(number := _number(value)) or precision is MISSING:
        return numbers.spell(number)
    return numbers.to_precision(number, _digits(precision, 1))


FUNCTIONS: Table = {
    "add": _add,
    "subtract": _fold(sub),
    "multiply": lambda *arguments: prod(map(to_number, _operands(arguments)), start=1.0),
    "divide": _fold(lambda dividend, divisor: dividend / divisor if divisor else nan),
    "gt": ordering(gt),
    "gte": ordering(ge),
    "lt": ordering(lt),
    "lte": ordering(le),
    **{name: math.FUNCTIONS[name] for name in ("max", "min", "pow", "round")},
    "isEven": lambda value: to_number(value) % 2 == 0,
    "isOdd": lambda value: to_number(value) % 2 != 0,
    "isFinite": _test(isfinite),
    "isInteger": _test(float.is_integer),
    "isNaN": _test(isnan),
    "parseFloat": lambda text: numbers.parse_float(to_text(text)),
    "parseInt": lambda text, radix: numbers.parse_int(to_text(text), to_int32(radix)),
    "toFixed": lambda value, places: numbers.to_fixed(_number(value), _digits(places, 0)),
    "toExponential": _to_exponential,
    "toPrecision": _to_precision,
}
