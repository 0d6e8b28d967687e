"""Builds alert records."""

from msgspec import json
from xxhash import xxh3_64_hexdigest

from liftstream.times import format_time
from liftstream_schemas import Alert

UNITS_BETWEEN_FALSE_ALARMS = 10_000_000

Numbered = tuple[int, Alert]
"""An alert with a count that grows from each of its kind and subject to the next."""


def make_alert(
    kind: str, experiment: str | None, metric: str | None, episode: object, time: int, message: str
) -> Alert:
    """``episode`` tells it from others of its kind and subject, and so gives it a stable id."""
    identity = xxh3_64_hexdigest(json.encode((kind, experiment, metric, episode)))
    return Alert(identity, kind, experiment, metric, format_time(time), message)
