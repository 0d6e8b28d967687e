"""Builds each kind's table from the documents that it claims."""

from typing import Any

import numpy as np

from liftstream.blocks import Assignments, Events, Kind, Origins, Outcomes, Profiles
from liftstream.columns import Floats, Labels, hashes
from liftstream.config.inputs import Input
from liftstream.ingest import fields
from liftstream.ingest.lookup import Lookup
from liftstream.ingest.parsing import Failures, times_of
from liftstream.texts import Texts


def build(
    kind: Kind, mapping: Input, lookup: Lookup, origins: Origins, valued: list[str], now: int
) -> tuple[Events, Failures]:
    """A row for every document. Those of the failures hold blanks."""
    failures: Failures = {}

    def column(name: str) -> list[Any]:
        nonlocal failures
        values, unfit = fields.field(kind, mapping, name, lookup)
        failures = unfit | failures
        return values

    units = fields.texts(column("unit"))

    def as_times(moments: list[Any]) -> tuple[Any, Failures]:
        if kind == "requests":
            moments = [now if moment is None else moment for moment in moments]
        return times_of(moments)

    times, unfit = fields.converted(mapping, "time", lookup, as_times)
    failures = unfit | failures
    common = np.asarray(times), hashes(units), Texts.of(units)

    if kind == "outcomes":
        events = Labels.of(fields.texts(column("event")))
        values = _numbers(column("value"))
        for row in np.flatnonzero(events.among(valued) & np.isnan(values)).tolist():
            failures.setdefault(
                row, f"{fields.where_from(mapping, 'value')} is missing, and a metric needs it"
            )
        ids = Texts.of(fields.texts(column("id")))
        return Outcomes(*common, events, values, ids, origins), failures

    features, unfit = fields.features(kind, mapping, lookup)
    failures = unfit | failures
    if kind == "profiles":
        return Profiles(*common, features, origins), failures
    experiments = Labels.of(fields.texts(column("experiment")))
    arms, propensities = Labels.repeat("", len(units)), np.full(len(units), np.nan)
    if kind == "assignments":
        arms = Labels.of(fields.texts(column("arm")))
        propensities = _numbers(column("propensity"))
    return Assignments(*common, experiments, arms, propensities, features, origins), failures


def _numbers(values: list[float | None]) -> Floats:
    """NaN for None, which numpy is slow to convert."""
    is_absent = values[:1] == [None] and values.count(None) == len(values)
    return np.full(len(values), np.nan) if is_absent else np.array(values, np.float64)
