"""The join's columns as the records that users read."""

from typing import Any

import numpy as np

from liftstream.blocks import Assignments, Outcomes
from liftstream.columns import Floats
from liftstream.join.tables import Windows
from liftstream.times import format_times
from liftstream_schemas import Joined, Reject


def joined(windows: Windows, metric: str, y: Floats) -> list[Joined]:
    return list(
        map(
            Joined,
            windows.experiment.texts(),
            [metric] * len(windows),
            windows.unit.tolist(),
            format_times(windows.exposure.time),
            windows.features.dicts(),
            windows.arm.texts(),
            _nullable(y),
        )
    )


def rejects(events: Assignments | Outcomes, reason: str) -> list[Reject]:
    """Each with fields from which it can be sent again."""
    columns: dict[str, list[Any]] = {
        "unit": events.unit.tolist(),
        "time": format_times(events.time),
    }
    if isinstance(events, Assignments):
        columns["experiment"], columns["arm"] = events.experiment.texts(), events.arm.texts()
        columns["features"] = events.features.dicts()
        columns["propensity"] = _nullable(events.propensity)
    else:
        columns["event"], columns["value"] = events.event.texts(), _nullable(events.value)
        columns["id"] = [text or None for text in events.id]
    fields = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    origin = events.origin
    place = origin.topic.texts(), origin.partition.tolist(), origin.offset.tolist()
    return list(map(Reject, *place, [reason] * len(events), fields))


def _nullable(values: Floats) -> list[float | None]:
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    return list(cells)
