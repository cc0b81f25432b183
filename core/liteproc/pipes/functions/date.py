"""Functions of dates, given as ISO text, as milliseconds or by fromISOString. Local time is UTC."""

from collections.abc import Callable
from math import isnan, nan
from typing import Any

from liteproc.errors import EvaluationError
from liteproc.pipes import dates
from liteproc.pipes.functions import Reading, Table
from liteproc.pipes.values import MISSING, Date, is_number, to_integer, to_number, to_text, wrong_kind

_HOURS = dates.FIELDS.index("Hours")


def _time(value: Any) -> float:
    if isinstance(value, str):
        digits = value.removeprefix("-")
        if digits.isascii() and digits.isdigit():
            return dates.clip(float(value))
        if isnan(time := dates.parse(value)):
            raise EvaluationError(
                "the text is not a date. Write it as 2031-03-09T17:45:08Z, or in milliseconds"
            )
        return time
    if not (is_number(value) or isinstance(value, Date)):
        raise wrong_kind("a date", value)
    return dates.clip(to_number(value))


def _new_date(value: Any) -> Date:
    written = isinstance(value, (str, list, dict))
    return Date(dates.parse(to_text(value)) if written else dates.clip(to_number(value)))


def _reader(read: Callable[[float], Any], invalid: Any = nan) -> Callable[[Any], Any]:
    return lambda value: invalid if isnan(time := _time(value)) else read(time)


def _getter(field: int) -> Callable[[Any], Any]:
    return _reader(lambda time: dates.to_fields(time)[field])


def _setter(field: int) -> Callable[..., float]:
    """A setter may go on to the smaller fields of the day, or of the clock."""
    most = (_HOURS if field < _HOURS else len(dates.FIELDS)) - field

    def set_fields(value: Any, first: Any, *rest: Any) -> float:
        if isnan(time := _time(value)):
            if field:
                return nan
            time = 0  # Only a year can make an invalid date valid.
        fields: list[float] = [*dates.to_fields(time)]
        given = (first, *rest)[:most]
        fields[field : field + len(given)] = map(to_number, given)
        return dates.from_fields(fields)

    return set_fields


def _set_time(value: Any, time: Any) -> float:
    _time(value)
    return dates.clip(to_number(time))


def _utc(year: Any, *rest: Any) -> float:
    given = [to_number(field) for field in (year, *rest)[: len(dates.FIELDS)]]
    if -1 < given[0] < 100:
        given[0] = 1900 + to_integer(year)
    return dates.from_fields([*given, *(0, 0, 1, 0, 0, 0, 0)[len(given) :]])


def _to_iso(value: Any) -> str:
    if text := dates.to_json(_time(value)):
        return text
    raise EvaluationError("the date is invalid")


def _localised(*spellings: Callable[[float], str]) -> Callable[[Any, Any, Any], Any]:
    spell = _reader(lambda time: ", ".join(spelling(time) for spelling in spellings), dates.INVALID)

    def call(value: Any, locale: Any, options: Any) -> Any:
        if locale is not MISSING and to_text(locale).lower() != "en-us":
            raise EvaluationError(f'the only locale is "en-US", not "{to_text(locale)[:40]}"')
        if options not in (MISSING, {}, {"timeZone": "UTC"}):
            raise EvaluationError("takes no formatting options. Build the text from getMonth and its kin")
        return spell(value)

    return call


FUNCTIONS: Table = {
    "now": Reading(lambda context: context.now),
    "parse": lambda text: dates.parse(to_text(text)),
    "fromISOString": _new_date,
    "UTC": _utc,
    "valueOf": _time,
    "getTime": _time,
    "setTime": _set_time,
    "getDay": _reader(dates.weekday),
    "getUTCDay": _reader(dates.weekday),
    "getTimezoneOffset": _reader(lambda _: 0),
    "toDateString": _reader(dates.spell_day, dates.INVALID),
    "toISOString": _to_iso,
    "toJSON": lambda value: dates.to_json(_time(value)),
    "toString": lambda value: dates.spell(_time(value)),
    "toLocaleDateString": _localised(dates.american_day),
    "toLocaleString": _localised(dates.american_day, dates.american_clock),
    "toLocaleTimeString": _localised(dates.american_clock),
    **{
        verb + zone + name: make(field)
        for verb, make in (("get", _getter), ("set", _setter))
        for zone in ("", "UTC")
        for field, name in enumerate(dates.FIELDS)
    },
}
