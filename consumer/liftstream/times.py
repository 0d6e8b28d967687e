"""Times and durations. Inside liftstream both are whole microseconds; times count from 1970."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import floordiv, itemgetter, sub
from typing import Any

import numpy as np

from liftstream.columns import Hashes, Ints

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# Before and after every real time, with room to add a duration.
DAWN, NEVER = -(2**62), 2**62

USUAL_GAPS = 20  # a silence this many times the usual gap between records is no accident

_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_MICROSECOND = timedelta(microseconds=1)
_FIFTH = itemgetter(slice(4, 5))
_EPOCH_TEXT = re.compile(r"(?!\d{8}$)\d+(\.\d+)?")  # eight digits are a date: 20260301


def parse_time(value: object) -> int:
    """Reads ISO 8601 (UTC if it has no zone) or an epoch number, whose size tells its unit."""
    if type(value) is int or type(value) is float:
        if not 0 <= value < 10**17:
            raise _not_a_time(value)
        return round(value * _epoch_unit(value))
    if isinstance(value, str):
        if value[4:5] != "-" and _EPOCH_TEXT.fullmatch(value):
            return parse_time(float(value) if "." in value else int(value))
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise _not_a_time(value) from None
    if not isinstance(value, datetime):
        raise _not_a_time(value)
    return (value - (_EPOCH if value.tzinfo else _NAIVE_EPOCH)) // _MICROSECOND


def parse_alike_times(values: list[Any]) -> Ints | None:
    """As ``parse_time`` reads each, if all are valid and written in one way. Far quicker."""
    kinds = set(map(type, values))
    with suppress(ValueError, TypeError, OverflowError):
        if kinds == {str} and set(map(_FIFTH, values)) == {"-"}:
            moments = list(map(datetime.fromisoformat, values))
            since = map(sub, moments, repeat(_EPOCH if moments[0].tzinfo else _NAIVE_EPOCH))
            return np.fromiter(map(floordiv, since, repeat(_MICROSECOND)), np.int64, len(values))
        if kinds == {str} and "".join(values).isdecimal() and min(map(len, values)) > 8:
            values, kinds = list(map(int, values)), {int}
        if kinds in ({int}, {float}):
            numbers = np.array(values, np.int64 if kinds == {int} else np.float64)
            least, greatest = numbers.min(), numbers.max()
            if 0 <= least <= greatest < 10**17 and _epoch_unit(least) == _epoch_unit(greatest):
                return (numbers * _epoch_unit(least)).round().astype(np.int64)
    return None


def _epoch_unit(number: float) -> int:
    return SECOND if number < 10**11 else 1_000 if number < 10**14 else 1


def _not_a_time(value: object) -> ValueError:
    return ValueError(
        f"{value!r:.60} is not a time: write ISO 8601, such as 2026-03-01T10:00:00Z, "
        "or epoch seconds, milliseconds or microseconds"
    )


def parse_duration(value: object) -> int:
    match = (
        re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd])", value) if isinstance(value, str) else None
    )
    if not match:
        raise ValueError(f'{value!r} is not a duration: write "90s", "10m", "24h" or "7d"')
    if (duration := round(float(match[1]) * _UNITS[match[2]])) > 36_500 * DAY:
        raise ValueError(f"{value!r} is longer than the limit of 100 years")
    return duration


def format_times(times: Ints) -> list[str]:
    texts = np.datetime_as_string(times.astype("datetime64[us]")).tolist()
    return [text.removesuffix(".000000") + "Z" for text in texts]


def format_time(moment: int) -> str:
    return format_times(np.array([moment]))[0]


def readable_time(moment: int) -> str:
    """To the second, for a sentence."""
    return format_time(moment)[:19].replace("T", " ").removesuffix("Z") + " UTC"


def format_duration(duration: int) -> str:
    """Exactly, in the largest unit that divides it."""
    for unit, size in _UNITS.items():
        if duration and duration % size == 0:
            return f"{duration // size}{unit}"
    return f"{duration / SECOND:g}s"


def untied(times: Ints, keys: Hashes) -> Ints:
    """Spreads equal times over a quarter of a millisecond, so that they can be cut into steps."""
    return times + (keys >> np.uint64(56)).astype(np.int64)


def wall_clock() -> int:
    return time.time_ns() // 1_000
