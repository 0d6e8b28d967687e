"""Finds each window's outcomes and reduces them to ``y``."""

from typing import NamedTuple

import numpy as np

from liftstream.columns import Floats, Hashes, Ints, hashes, ranges, run_starts
from liftstream.config import Metric
from liftstream.join.tables import Exposures, HeldOutcomes


class Matches(NamedTuple):
    """Pairs of positions, ordered by window and then as the outcomes are."""

    window: Ints
    outcome: Ints


def same_unit(windows: Hashes, outcomes: Hashes) -> Matches:
    """Every pair with equal keys. The outcomes' keys ascend."""
    starts = np.searchsorted(outcomes, windows, "left")
    # Each run of equal keys is measured once, which spares a second search.
    runs = np.flatnonzero(run_starts(outcomes))
    lengths = np.zeros(len(outcomes) + 1, np.int64)
    lengths[runs] = np.diff(runs, append=len(outcomes))
    counts = lengths.take(starts) * (np.append(outcomes, np.uint64(0)).take(starts) == windows)
    return Matches(np.repeat(np.arange(len(windows)), counts), ranges(starts, counts))


def matches(windows: Exposures, outcomes: HeldOutcomes, metric: Metric, before: int = 0) -> Matches:
    """The metric's outcomes from ``before`` ahead of each window to its end."""
    window, outcome = same_unit(windows.key, outcomes.key)
    delay = outcomes.time[outcome] - windows.time[window]
    kept = np.isin(outcomes.event[outcome], hashes(metric.events)) & (delay >= -before)
    kept &= delay < metric.window
    return Matches(window[kept], outcome[kept])


def aggregate(
    windows: Exposures, outcomes: HeldOutcomes, metric: Metric, retention: int
) -> tuple[Floats, Ints]:
    """``y`` for each window, from outcomes that are in order, and those that lie in a window.

    Of the copies of one id, the earliest counts. The search for it goes back ``retention`` from the
    window's end, which is sure to be held, so the result does not depend on when outcomes expire.
    """
    window, outcome = matches(windows, outcomes, metric, retention - metric.window)
    identity = outcomes.identity[outcome]
    counted = identity == 0
    with_id = np.flatnonzero(~counted)
    _, earliest = np.unique(identity[with_id] + window[with_id].view(np.uint64), return_index=True)
    counted[with_id[earliest]] = True
    inside = outcomes.time[outcome] >= windows.time[window]
    counted &= inside
    y = _reduce(window[counted], outcomes.value[outcome[counted]], len(windows), metric.aggregate)
    return y if metric.cap is None else np.minimum(y, metric.cap), outcome[inside]


def _reduce(window: Ints, values: Floats, windows: int, how: str) -> Floats:
    counts = np.bincount(window, minlength=windows)
    if how in ("any", "count"):
        return (counts > 0 if how == "any" else counts).astype(np.float64)
    totals = np.bincount(window, values, minlength=windows).astype(np.float64)
    if how == "sum":
        return totals
    y, measured = np.full(windows, np.nan), counts > 0
    if how == "mean":
        y[measured] = totals[measured] / counts[measured]
    else:
        y[measured] = values[np.cumsum(counts)[measured] - 1]
    return y
