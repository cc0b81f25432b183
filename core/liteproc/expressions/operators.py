"""The operators, as simpleeval looks them up. Where SpEL and Python would disagree, they are errors."""

import ast
import operator
from collections.abc import Callable
from math import isfinite
from typing import Any

from liteproc.errors import EvaluationError
from liteproc.expressions import syntax
from liteproc.expressions.budget import spend, spend_on_text
from liteproc.expressions.patterns import matches
from liteproc.expressions.values import (
    NUMBERS,
    as_text,
    contains,
    describe,
    equal,
    expected,
    need_elements,
    need_number,
    need_text,
)

MAX_BITS = 14_000  # Python refuses to write an integer that is much longer.

type Binary = Callable[[Any, Any], Any]


def representable(number: Any) -> Any:
    """Return a number that JSON can hold."""
    if number.bit_length() > MAX_BITS if type(number) is int else not isfinite(number):
        raise OverflowError
    return number


def _arithmetic(calculate: Binary) -> Binary:
    return lambda left, right: representable(calculate(need_number(left), need_number(right)))


def _ordering(compare: Binary) -> Binary:
    def order(left: Any, right: Any) -> Any:
        if type(left) in NUMBERS and type(right) in NUMBERS:
            return compare(left, right)
        if type(left) is str and type(right) is str:
            return compare(need_text(left), right)
        advice = " Convert the text with float()." if str in (type(left), type(right)) else ""
        if left is None or right is None:
            advice = " Test for null first, or give a default with ?:."
        raise EvaluationError(f"cannot order {describe(left)} and {describe(right)}.{advice}")

    return order


_sum = _arithmetic(operator.add)
_product = _arithmetic(operator.mul)
_at_most = _ordering(operator.le)
less = _ordering(operator.lt)


def _add(left: Any, right: Any) -> Any:
    if type(left) is str or type(right) is str:
        for side in left, right:
            if type(side) not in (str, *NUMBERS):
                raise expected("text or a number to join to text", side)
        return need_text(as_text(left)) + need_text(as_text(right))
    if type(left) is list and type(right) is list:
        return need_elements(left) + need_elements(right)
    return _sum(left, right)


def _multiply(left: Any, right: Any) -> Any:
    if type(left) is list and type(right) is int:
        spend(len(left) * max(right, 0))
    elif type(left) is str and type(right) is int and not left.strip("+-. ").replace(".", "").isdigit():
        # A price that arrived as text is a mistake to report, not something to repeat.
        spend_on_text(len(left) * max(right, 1))
    else:
        return _product(left, right)
    return left * right


def _remainder(left: Any, right: Any) -> Any:
    if left < 0 or right < 0:
        raise EvaluationError("SpEL and Python disagree on % with a negative number. Use abs().")
    return left % right


def _power(base: Any, exponent: Any) -> Any:
    if type(base) is int and type(exponent) is int and (base.bit_length() - 1) * exponent > MAX_BITS:
        raise OverflowError
    result = base**exponent
    if type(result) is complex:
        raise EvaluationError("a negative number has no fractional power.")
    return need_number(result)


def _between(value: Any, bounds: Any) -> Any:
    if type(bounds) is not list or len(bounds) != 2:
        raise expected("{lowest, highest} after between", bounds)
    return _at_most(bounds[0], value) & _at_most(value, bounds[1])


def _both_empty(left: Any, right: Any) -> bool:
    return left in ([], {}) and right in ([], {})


power = _arithmetic(_power)

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Eq: equal,
    ast.NotEq: lambda left, right: not equal(left, right),
    ast.Lt: less,
    ast.LtE: _at_most,
    ast.Gt: _ordering(operator.gt),
    ast.GtE: _ordering(operator.ge),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda wanted, container: contains(container, wanted),
    ast.NotIn: lambda wanted, container: not contains(container, wanted),
    syntax.Matches: matches,
    syntax.Between: _between,
    syntax.BothEmpty: _both_empty,
    syntax.NotBothEmpty: lambda left, right: not _both_empty(left, right),
    ast.Add: _add,
    ast.Sub: _arithmetic(operator.sub),
    ast.Mult: _multiply,
    ast.Div: _arithmetic(operator.truediv),
    ast.FloorDiv: _arithmetic(operator.floordiv),
    ast.Mod: _arithmetic(_remainder),
    ast.Pow: power,
    ast.Not: operator.not_,
    ast.USub: lambda number: -need_number(number),
    ast.UAdd: need_number,
}
