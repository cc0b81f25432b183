"""JavaScript's Math, which answers NaN or an infinity where Python's raises an error."""

import math
import struct
from collections.abc import Callable
from math import copysign, inf, isfinite, isnan, nan
from typing import Any

from liteproc.pipes import numbers
from liteproc.pipes.functions import Reading, Table
from liteproc.pipes.values import to_int32, to_number, to_uint32, wrap_int32


def _total(
    function: Callable[[float], float], poles: dict[float, float] | None = None, *, odd: bool = False
) -> Callable[[Any], float]:
    """Give a function a result for every value. An odd function overflows with its argument's sign."""

    def call(value: Any) -> float:
        number = to_number(value)
        try:
            return function(number)
        except ValueError:
            return (poles or {}).get(number, nan)
        except OverflowError:
            return copysign(inf, number) if odd else inf

    return call


def _rounding(function: Callable[[float], int]) -> Callable[[Any], float]:
    return _total(lambda number: copysign(function(number), number) if isfinite(number) else number)


def _extreme(pick: Callable[..., float], of_none: float) -> Callable[..., float]:
    def call(*values: Any) -> float:
        operands = list(map(to_number, values))
        if any(map(isnan, operands)):
            return nan
        return pick(operands, default=of_none, key=lambda number: (number, copysign(1, number)))  # -0 < 0

    return call


def _cube_root(number: float) -> float:
    root = math.cbrt(number)
    whole = round(root, 0)
    return (
        whole if whole * whole * whole == number else root
    )  # The C library can miss a whole root by a hair.


FUNCTIONS: Table = {
    **{
        name: _total(getattr(math, name))
        for name in ("acos", "acosh", "asin", "asinh", "atan", "cos", "cosh", "exp", "expm1")
    },
    **{name: _total(getattr(math, name)) for name in ("sin", "sqrt", "tan", "tanh")},
    **{name: _total(getattr(math, name), {0: -inf}) for name in ("log", "log10", "log2")},
    **{name: _rounding(getattr(math, name)) for name in ("ceil", "floor", "trunc")},
    "abs": _total(math.fabs),
    "atan2": lambda y, x: math.atan2(to_number(y), to_number(x)),
    "atanh": _total(math.atanh, {1: inf, -1: -inf}),
    "cbrt": _total(_cube_root),
    "clz32": lambda value: 32 - to_uint32(value).bit_length(),
    "fround": _total(lambda number: struct.unpack("<f", struct.pack("<f", number))[0], odd=True),
    "hypot": lambda *values: math.hypot(*map(to_number, values)),
    "imul": lambda left, right: wrap_int32(to_int32(left) * to_int32(right)),
    "log1p": _total(math.log1p, {-1: -inf}),
    "max": _extreme(max, -inf),
    "min": _extreme(min, inf),
    "pow": lambda base, exponent: numbers.power(to_number(base), to_number(exponent)),
    "random": Reading(lambda context: context.random()),
    "round": _total(numbers.round_half_up),
    "sign": _total(lambda number: copysign(1, number) if abs(number) > 0 else number),
    "sinh": _total(math.sinh, odd=True),
}
