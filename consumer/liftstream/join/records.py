"""The join's columns as the records that users read."""

from typing import Any

import numpy as np

from liftstream.blocks import Assignments, Events, Outcomes
from liftstream.columns import Floats
from liftstream.join.tables import Windows
from liftstream.records import Records
from liftstream.times import format_times
from liftstream_schemas import Joined, Reject


def joined(windows: Windows, metric: str, y: Floats) -> Records[Joined]:
    subject = windows.experiment.texts(), metric, windows.unit, format_times(windows.exposure.time)
    return Records(Joined, [*subject, windows.features.dicts(), windows.arm.texts(), _nullable(y)])


def rejects(events: Events, reason: str) -> list[Reject]:
    origin = events.origin
    place = origin.topic.texts(), origin.partition.tolist(), origin.offset.tolist()
    return list(map(Reject, *place, [reason] * len(events), fields_of(events)))


def fields_of(events: Events) -> list[dict[str, Any]]:
    """Each record in the default shape, in which it could be sent again."""
    columns: dict[str, list[Any]] = {
        "unit": events.unit.texts(),
        "time": format_times(events.time),
    }
    if isinstance(events, Assignments):
        columns["experiment"], columns["arm"] = events.experiment.texts(), events.arm.texts()
        columns["propensity"] = _nullable(events.propensity)
    if not isinstance(events, Outcomes):
        columns["features"] = events.features.dicts()
    else:
        columns["event"], columns["value"] = events.event.texts(), _nullable(events.value)
        columns["id"] = [text or None for text in events.id.texts()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _nullable(values: Floats) -> list[float | None]:
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    return list(cells)
