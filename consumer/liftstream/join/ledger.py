"""Which outcomes have counted in a row that is already out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from liftstream.columns import Bools, run_starts
from liftstream.config import Config
from liftstream.join.aggregation import aggregate, matches
from liftstream.join.tables import ACCEPTED, LATE, Exposures, HeldOutcomes
from liftstream.join.ticks import TICKS, time_passed


@dataclass
class Ledger:
    """The released rows at one watermark. They are not stored, as exposures imply them."""

    config: Config
    closed: int  # in ticks
    horizon: int
    since: dict[str, int]
    winners: Callable[[HeldOutcomes], Exposures]  # of the outcomes' units

    def covers(self, outcomes: HeldOutcomes) -> Bools:
        """Marks the outcomes that lie in a released row's window."""
        covered = np.zeros(len(outcomes), np.bool_)
        order = np.flatnonzero(outcomes.time <= time_passed(self.closed))
        if len(order):
            order = order[np.argsort(outcomes.key[order])]
            old = outcomes[order]
            exposures = self.winners(old)
            for name, metric in self.config.metrics.items():
                covered[order[matches(self._released(exposures, name), old, metric).outcome]] = True
        return covered

    def would_change(self, arrivals: HeldOutcomes, held: HeldOutcomes) -> Bools:
        """Marks the arrivals that lie in a released row which they would have altered.

        Where the row's own outcomes are partly gone, or mixed with late ones, it is taken to alter.
        """
        order = np.argsort(arrivals.key)
        new, before = arrivals[order], held.in_order()
        after = HeldOutcomes.concat([held, arrivals]).in_order()
        exposures, retention = self.winners(new), self.config.retention
        changing = np.zeros(len(arrivals), np.bool_)
        for name, metric in self.config.metrics.items():
            rows = self._released(exposures, name)
            old_y, new_y = (aggregate(rows, held, metric, retention)[0] for held in (before, after))
            altered = (old_y != new_y) | (rows.time < self.horizon)
            altered[matches(rows, before[before.fate == LATE], metric).window] = True
            changing[order[matches(rows[altered], new, metric).outcome]] = True
        return changing

    def uncounted(self, outcomes: HeldOutcomes) -> int:
        """How many of these have neither been used nor met another fate."""
        return int(np.count_nonzero(~self.covers(outcomes[outcomes.fate == ACCEPTED])))

    def _released(self, exposures: Exposures, metric: str) -> Exposures:
        closed = exposures.ticks() <= self.closed - self.config.metrics[metric].window * TICKS
        return exposures[closed & (exposures.time >= self.since[metric])]


def repeats(arrivals: HeldOutcomes, held: HeldOutcomes) -> Bools:
    """Marks the arrivals whose id their unit already has."""
    order = np.lexsort((arrivals.time, arrivals.identity))
    again = np.isin(arrivals.identity, held.identity)
    again[order[~run_starts(arrivals.identity[order])]] = True
    again[arrivals.identity == 0] = False
    return again
