"""Durations, moments and rates as people write them. Inside liteproc they are all whole milliseconds."""

import re
import time
from functools import lru_cache
from math import ceil

from liteproc.errors import InputError
from liteproc.inputs.values import show

_UNIT_MS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}
_UNIT_WORDS = {
    "week": "w",
    "day": "d",
    "hour": "h",
    "hr": "h",
    "minute": "m",
    "min": "m",
    "second": "s",
    "sec": "s",
    "millisecond": "ms",
}
MAX_DURATION_MS = 36_525 * _UNIT_MS["d"]

_AMOUNT = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_ISO_DURATION = "p(?:(#)w)?(?:(#)d)?(?:t(?=.)(?:(#)h)?(?:(#)m)?(?:(#)s)?)?".replace("#", _AMOUNT)


def duration_ms(value: str | int | float) -> int:
    """Read seconds, or text such as 500ms, 1h30m or PT2H."""
    ms = _text_ms(value) if isinstance(value, str) else value * 1000 if type(value) in (int, float) else None
    if ms is None:
        raise InputError(f"{show(value)} is not a duration. Use seconds, or 500ms, 90s, 15m, 48h, 7d or PT2H")
    if not 0 <= ms <= MAX_DURATION_MS:
        raise InputError(
            f"{show(value)} is out of range: a duration is from 0 to 100 years, and never negative"
        )
    return round(ms) or ceil(ms)  # A tiny duration must not turn into none at all.


def _text_ms(text: str) -> float | None:
    text = text.strip()
    if re.fullmatch(f"-?{_AMOUNT}", text):
        return float(text) * 1000
    if (period := re.fullmatch(_ISO_DURATION, text.lower())) and period.lastindex:
        return sum(
            float(amount) * ms for amount, ms in zip(period.groups("0"), _UNIT_MS.values(), strict=False)
        )
    if not re.fullmatch(f"(?:{_AMOUNT} *[A-Za-z]++ *)+", text):
        return None
    total = 0.0
    for amount, word in re.findall(f"({_AMOUNT}) *([A-Za-z]+)", text):
        unit = _UNIT_WORDS.get(word.lower().removesuffix("s"), word.lower())
        if unit not in _UNIT_MS or word == "M":  # 1M is as likely a month as a minute.
            return None
        total += float(amount) * _UNIT_MS[unit]
    return total


def moment_ms(text: str, now_ms: int) -> int:
    """Read an ISO date or time, local unless it has an offset, or a duration before now."""
    from datetime import datetime

    text = text.strip()
    if text.lower() == "now":
        return now_ms
    try:
        return round(datetime.fromisoformat(text.upper()).timestamp() * 1000)
    except ValueError, OverflowError:
        if _text_ms(ago := text.removesuffix(" ago")) is not None:
            return now_ms - duration_ms(ago)
    raise InputError(
        f"{show(text)} is not a time. Use 2031-03-09, 2031-03-09T17:45Z or a duration ago, as in 2h"
    )


def iso(ms: int) -> str:
    """Spell a moment as 2031-03-09T17:45:08.250Z."""
    return f"{_iso_second(ms // 1000)}.{ms % 1000:03}Z"


@lru_cache(maxsize=64)
def _iso_second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def spell_duration(ms: float) -> str:
    """Spell a duration for reading, in at most two units: 250ms, 1.5s, 2h 5m."""
    if round(ms) < 1000:
        return f"{round(ms)}ms"
    if (seconds := round(ms / 1000, 1)) < 60:
        return f"{seconds:g}s"
    whole_ms = round(seconds) * 1000
    large, small = next(
        pair for pair in (("d", "h"), ("h", "m"), ("m", "s")) if whole_ms >= _UNIT_MS[pair[0]]
    )
    count, rest = divmod(whole_ms, _UNIT_MS[large])
    return (
        f"{count}{large} {rest // _UNIT_MS[small]}{small}" if rest >= _UNIT_MS[small] else f"{count}{large}"
    )


def per_second(text: str) -> float:
    """Read a rate such as 20/s, 100/m or 5/10s."""
    if rate := re.fullmatch(f" *({_AMOUNT}) */ *(.+)", str(text)):
        period_ms = _text_ms(f"1{rate[2]}" if rate[2].strip().isalpha() else rate[2])
        if period_ms and 0 < (frequency := float(rate[1]) * 1000 / period_ms) < float("inf"):
            return frequency
    raise InputError(f"{show(text)} is not a rate above zero. Use 20/s, 100/m or 5/10s")
