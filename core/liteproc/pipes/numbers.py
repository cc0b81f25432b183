"""JavaScript's numbers: doubles, read from text and spelled as text exactly as it does."""

import re
from math import copysign, floor, inf, isfinite, isinf, isnan, nan

from liteproc.pipes.texts import WHITESPACE

MAX_EXACT = 2**53
_MAX_UNABRIDGED = 1e21  # From here on, numbers are spelled with an exponent.
_DECIMAL = r"[+-]?(?:Infinity|(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?)"
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_RADIXES = {"0x": 16, "0o": 8, "0b": 2}


def double(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return inf if number > 0 else -inf


def to_json(number: float) -> float | None:
    """Return what a reader of JSON.stringify's output would get: an int, a float or null."""
    if not number.is_integer():
        return number if isfinite(number) else None
    if abs(number) <= MAX_EXACT:
        return int(number)
    return int(spell(number)) if abs(number) < _MAX_UNABRIDGED else number


def read(text: str) -> float:
    """Number(text): all of it must be a number."""
    text = text.strip(WHITESPACE)
    if radix := _RADIXES.get(text[:2].lower()):
        digits = text[2:]
        return _whole(digits, radix) if _leading_digits(digits, radix) == digits else nan
    if re.fullmatch(_DECIMAL, text):
        return float(text)
    return nan if text else 0.0


def parse_float(text: str) -> float:
    found = re.match(_DECIMAL, text.lstrip(WHITESPACE))
    return float(found[0]) if found else nan


def parse_int(text: str, radix: int) -> float:
    text = text.lstrip(WHITESPACE)
    sign = -1 if text.startswith("-") else 1
    if text.startswith(("+", "-")):
        text = text[1:]
    if radix in (0, 16) and text[:2].lower() == "0x":
        text, radix = text[2:], 16
    radix = radix or 10
    return sign * _whole(_leading_digits(text, radix), radix) if 2 <= radix <= 36 else nan


def _leading_digits(text: str, radix: int) -> str:
    rest = text.lstrip(_DIGITS[:radix] + _DIGITS[:radix].upper())
    return text[: len(text) - len(rest)]


def _whole(digits: str, radix: int) -> float:
    if not digits:
        return nan
    # 1,025 digits overflow a double in any radix, and many more would be slow to convert.
    return double(int(digits.lstrip("0")[:1025] or "0", radix))


def round_half_up(number: float) -> float:
    """Math.round. Adding a half first would go wrong just below one."""
    if not isfinite(number):
        return number
    below = floor(number)
    return copysign(below + (number - below >= 0.5), number)


def power(base: float, exponent: float) -> float:
    if isnan(exponent) or (abs(base) == 1 and isinf(exponent)):
        return nan
    if -inf < base < 0 and isfinite(exponent) and not exponent.is_integer():
        return nan
    try:
        return float(base**exponent)
    except OverflowError, ZeroDivisionError:
        return copysign(inf, base) if exponent % 2 == 1 else inf


def spell(number: float) -> str:
    """String(number)."""
    if not isfinite(number):
        return "NaN" if isnan(number) else _sign(number) + "Infinity"
    if number.is_integer() and abs(number) <= MAX_EXACT:
        return str(int(number))
    notation = _positional if 1e-6 <= abs(number) < _MAX_UNABRIDGED else _scientific
    return _sign(number) + notation(*_shortest(number))


def to_fixed(number: float, places: int) -> str:
    if not abs(number) < _MAX_UNABRIDGED:
        return spell(number)
    top, bottom = abs(number).as_integer_ratio()
    digits = str((2 * top * 10**places + bottom) // (2 * bottom))
    return _sign(number) + _positional(digits, len(digits) - places - 1)


def to_exponential(number: float, places: int | None) -> str:
    return _sign(number) + _scientific(
        *(_shortest(number) if places is None else _rounded(number, places + 1))
    )


def to_precision(number: float, precision: int) -> str:
    digits, exponent = _rounded(number, precision)
    notation = _positional if -6 <= exponent < precision else _scientific
    return _sign(number) + notation(digits, exponent)


def _sign(number: float) -> str:
    return "-" if number < 0 else ""


def _shortest(number: float) -> tuple[str, int]:
    """Return the fewest digits that identify the number, and the first one's power of ten."""
    if not number:
        return "0", 0
    mantissa, _, exponent = repr(abs(number)).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    return digits.rstrip("0"), int(exponent or 0) + len(digits) - len(fraction) - 1


def _rounded(number: float, count: int) -> tuple[str, int]:
    """Return that many digits, and the first one's power of ten. Ties go up, where Python's go to even."""
    mantissa, _, exponent = f"{abs(number):.767e}".partition("e")  # No double has more digits than this.
    exact = mantissa.replace(".", "")
    digits = str(int(exact[:count]) + (exact[count] >= "5")).zfill(count)
    return digits[:count], int(exponent) + len(digits) - count


def _positional(digits: str, exponent: int) -> str:
    if exponent < 0:
        return "0." + "0" * (-exponent - 1) + digits
    point = exponent + 1
    return f"{digits[:point].ljust(point, '0')}.{digits[point:]}".removesuffix(".")


def _scientific(digits: str, exponent: int) -> str:
    return f"{_positional(digits, 0)}e{exponent:+}"
