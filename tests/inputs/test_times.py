from datetime import datetime

import pytest

from liteproc.errors import InputError
from liteproc.inputs.times import duration_ms, iso, moment_ms, per_second, spell_duration

HOUR = 3_600_000


@pytest.mark.parametrize(
    ("value", "ms"),
    {
        0: 0,
        1.1: 1100,
        0.0001: 1,
        "90": 90_000,
        "500ms": 500,
        "15 minutes": HOUR // 4,
        "2w": 336 * HOUR,
        "1h30m": 1.5 * HOUR,
        "PT2H": 2 * HOUR,
        "P1DT2H0.5S": 26 * HOUR + 500,
    }.items(),
)
def test_durations(value, ms):
    assert duration_ms(value) == ms


@pytest.mark.parametrize(
    "value",
    [-1, "-5s", "", "P", "PT", "P1M", "1M", "1h30", "5 parsecs", True, None, float("nan"), 1e30, 10**400],
)
def test_bad_durations(value):
    with pytest.raises(InputError, match="duration"):
        duration_ms(value)


def test_moments():
    assert iso(moment_ms("2031-03-09T18:45:08.25+01:00", 0)) == "2031-03-09T17:45:08.250Z"
    assert moment_ms("2031-03-09", 0) == datetime(2031, 3, 9).timestamp() * 1000
    assert moment_ms("2h", 5 * HOUR) == 3 * HOUR
    with pytest.raises(InputError, match="not a time"):
        moment_ms("03/09/2031", 0)


def test_spelled_durations():
    spelled = [spell_duration(ms) for ms in (250, 1500, 59_990, 90_000, 7_500_000, 49 * HOUR)]
    assert spelled == ["250ms", "1.5s", "1m", "1m 30s", "2h 5m", "2d 1h"]


def test_rates():
    assert [per_second(text) for text in ("20/s", "120/m", "5/10s")] == [20, 2, 0.5]
    for text in ("0/s", "5/0s", "5/-1", "fast", "20"):
        with pytest.raises(InputError, match="not a rate"):
            per_second(text)
