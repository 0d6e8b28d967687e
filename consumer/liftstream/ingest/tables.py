"""Builds each kind's table from the documents that it claims."""

from typing import Any

import numpy as np

from liftstream.blocks import Assignments, Events, Kind, Origins, Outcomes, Profiles
from liftstream.columns import Labels, hashes
from liftstream.config.inputs import Input
from liftstream.ingest import fields
from liftstream.ingest.lookup import Lookup
from liftstream.ingest.parsing import Failures, times_of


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
    common = np.asarray(times), hashes(units), np.array(units, object)

    if kind == "outcomes":
        events = Labels.of(fields.texts(column("event")))
        values = np.array(column("value"), np.float64)
        for row in np.flatnonzero(events.among(valued) & np.isnan(values)).tolist():
            failures.setdefault(
                row, f"{fields.where_from(mapping, 'value')} is missing, and a metric needs it"
            )
        ids = np.array(fields.texts(column("id")), object)
        return Outcomes(*common, events, values, ids, origins), failures

    features, unfit = fields.features(kind, mapping, lookup)
    failures = unfit | failures
    if kind == "profiles":
        return Profiles(*common, features, origins), failures
    experiments = Labels.of(fields.texts(column("experiment")))
    arms, propensities = Labels.repeat("", len(units)), np.full(len(units), np.nan)
    if kind == "assignments":
        arms = Labels.of(fields.texts(column("arm")))
        propensities = np.array(column("propensity"), np.float64)
    return Assignments(*common, experiments, arms, propensities, features, origins), failures
