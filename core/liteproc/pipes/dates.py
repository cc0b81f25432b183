"""JavaScript's dates, in UTC.

A *time* is milliseconds since 1970, or NaN for an invalid date. Its *fields* are year, month (from 0), day,
hours, minutes, seconds and milliseconds. The calendar repeats every 400 years, which stretches Python's years
1 to 9999 over JavaScript's 275,000 each way.
"""

import re
from collections.abc import Sequence
from datetime import date
from math import isfinite, isnan, nan

from liteproc.pipes.texts import WHITESPACE

FIELDS = "FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"
INVALID = "Invalid Date"

_DAY_MS = 86_400_000
_MAX_TIME = 100_000_000 * _DAY_MS
_MAX_YEAR = 1_000_000
_CYCLE_DAYS = 146_097
_EPOCH = date(1970, 1, 1).toordinal()
_WEEKDAYS = "Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"
_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}

_MAX_SPELLING = 200
_CLOCK = r"(?P<hours>\d\d?):(?P<minutes>\d\d)(?::(?P<seconds>\d\d)(?:\.(?P<fraction>\d+))?)?"
_OFFSET = r"(?P<sign>[+-])(?P<offset_hours>[01]\d|2[0-3]):?(?P<offset_minutes>[0-5]\d)"
_WEEKDAY = rf"(?:(?:{'|'.join(_WEEKDAYS)})[a-z]*,? +)?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_WRITTEN_TIME = (
    rf"(?:,? +{_CLOCK}(?: +(?P<half>[AP])M)?)?"
    rf" *(?:Z|GMT|UTC?|(?P<zone>{'|'.join(_ZONE_HOURS)}))?(?:{_OFFSET})?(?: *\(.*\))?"
)
_SPELLINGS = (
    rf"(?P<year>\d{{4}}|(?!-0{{6}})[+-]\d{{6}})(?:-(?P<month>\d\d)(?:-(?P<day>\d\d))?)?"
    rf"(?:T(?=\d\d){_CLOCK}(?:Z|{_OFFSET})?)?",
    rf"(?P<year>\d{{4}})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?){_WRITTEN_TIME}",
    rf"(?P<month>\d\d?)[-/](?P<day>\d\d?)[-/](?P<year>\d{{4}}){_WRITTEN_TIME}",
    rf"{_WEEKDAY}{_MONTH} +(?:(?P<day>\d\d?),? +)?(?P<year>\d{{4,6}}){_WRITTEN_TIME}",
    rf"{_WEEKDAY}(?P<day>\d\d?)[ -]{_MONTH},?[ -](?P<year>\d{{4,6}}){_WRITTEN_TIME}",
)


def clip(time: float) -> float:
    """Drop any fraction; a time out of range is invalid."""
    return float(int(time)) if abs(time) <= _MAX_TIME else nan


def to_fields(time: float) -> list[int]:
    days, rest = divmod(int(time), _DAY_MS)
    cycles, ordinal = divmod(days + _EPOCH - 1, _CYCLE_DAYS)
    day = date.fromordinal(ordinal + 1)
    clock = rest // 3_600_000, rest // 60_000 % 60, rest // 1000 % 60, rest % 1000
    return [day.year + 400 * cycles, day.month - 1, day.day, *clock]


def from_fields(fields: Sequence[float]) -> float:
    """Fields out of range carry over: month 12 is next January."""
    if not all(map(isfinite, fields)):
        return nan
    year, month, day, hours, minutes, seconds, milliseconds = map(int, fields)
    year, month = divmod(12 * year + month, 12)
    if abs(year) > _MAX_YEAR:
        return nan
    cycles, year = divmod(year - 1, 400)
    days = date(year + 1, month + 1, 1).toordinal() + cycles * _CYCLE_DAYS - _EPOCH + day - 1
    return clip((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000 + milliseconds)


def weekday(time: float) -> int:
    return (int(time) // _DAY_MS + 4) % 7


def parse(text: str) -> float:
    """Date.parse, for ISO 8601 and the usual English spellings."""
    if len(text) <= _MAX_SPELLING:
        for spelling in _SPELLINGS:
            if found := re.fullmatch(spelling, text.strip(WHITESPACE), re.ASCII | re.IGNORECASE):
                return _from_parts({name: part for name, part in found.groupdict().items() if part})
    return nan


def _from_parts(parts: dict[str, str]) -> float:
    name = parts.get("month", "1")
    month = int(name) - 1 if name.isdigit() else _MONTHS.index(name.title())
    day = int(parts.get("day", 1))
    year, hours, minutes, seconds, offset_hours, offset_minutes = (
        int(parts.get(field, 0))
        for field in ("year", "hours", "minutes", "seconds", "offset_hours", "offset_minutes")
    )
    milliseconds = int(parts.get("fraction", "").ljust(3, "0")[:3])
    if half := parts.get("half"):
        if hours > 12:
            return nan
        hours = hours % 12 + (12 if half in "Pp" else 0)
    on_the_clock = hours < 24 and minutes < 60 and seconds < 60
    end_of_day = (hours, minutes, seconds, milliseconds) == (24, 0, 0, 0)
    if not (0 <= month < 12 and 1 <= day <= 31 and (on_the_clock or end_of_day)):
        return nan
    ahead = (60 * offset_hours + offset_minutes) * (-1 if parts.get("sign") == "-" else 1)
    ahead += 60 * _ZONE_HOURS.get(parts.get("zone", "").upper(), 0)
    return from_fields((year, month, day, hours, minutes - ahead, seconds, milliseconds))


def to_json(time: float) -> str | None:
    """Return ISO text, or null for an invalid date."""
    if isnan(time):
        return None
    year, month, day, *_, milliseconds = to_fields(time)
    spelled = f"{year:04}" if 0 <= year <= 9999 else f"{year:+07}"
    return f"{spelled}-{month + 1:02}-{day:02}T{_clock(time)}.{milliseconds:03}Z"


def spell(time: float) -> str:
    """String(date)."""
    if isnan(time):
        return INVALID
    return f"{spell_day(time)} {_clock(time)} GMT+0000 (Coordinated Universal Time)"


def spell_day(time: float) -> str:
    year, month, day, *_ = to_fields(time)
    return f"{_WEEKDAYS[weekday(time)]} {_MONTHS[month]} {day:02} {'-' if year < 0 else ''}{abs(year):04}"


def american_day(time: float) -> str:
    year, month, day, *_ = to_fields(time)
    return f"{month + 1}/{day}/{year if year > 0 else 1 - year}"


def american_clock(time: float) -> str:
    hours, minutes, seconds = to_fields(time)[3:6]
    return f"{hours % 12 or 12}:{minutes:02}:{seconds:02} {'AM' if hours < 12 else 'PM'}"


def _clock(time: float) -> str:
    return ":".join(f"{field:02}" for field in to_fields(time)[3:6])
