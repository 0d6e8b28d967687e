"""Watches the mix of units: the share of them that falls in each feature's cells."""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.columns import Bools, Codes, Floats, Ints
from liftstream.learn.alerts import Alert, literal
from liftstream.learn.monitors.detector import (
    Change,
    Detector,
    Seen,
    Tails,
    extend_tails,
    grown,
    tick_end,
)
from liftstream.learn.monitors.segments import Atlas
from liftstream.learn.stretches import TICK

REFERENCE_ROWS = 500
ODDS = np.array([1.5, 1 / 1.5, 3, 1 / 3])
"""The bets, on a factor in a cell's odds. One of less than 1.2 wins none of them."""
_POWERS = np.cumprod([np.ones(len(ODDS)), *[ODDS] * TICK], axis=0)
HITS, ROWS = range(2)
NAMED_FEATURES = 5


class Shares(NamedTuple):
    """A row a cell."""

    wealth: Floats
    counts: Floats
    """The rows in the cell, and all rows, since its feature last changed."""


class FeatureDrift(Detector):
    def __init__(self) -> None:
        self.since = 0
        self.forget()

    def forget(self) -> None:
        self.wealth, self.counts = np.zeros((0, len(ODDS))), np.zeros((0, 2))
        self._clear_tails(self.since, 0, 2)

    def learn(self, seen: Seen, renewed: Bools) -> None:
        """Takes the shares of the ``renewed`` cells from these rows."""
        self.wealth, self.counts = (grown(a, len(renewed)) for a in (self.wealth, self.counts))
        self.sums = grown(self.sums, len(renewed), axis=1)
        self._restart(renewed)
        cells = seen.cells[seen.piece.positions >= self.since]
        self.counts[renewed, HITS] = np.bincount(cells.ravel(), minlength=len(renewed))[renewed]
        self.counts[renewed, ROWS] = len(cells)

    def watch(self, seen: Seen, threshold: float) -> int:
        shares = Shares(self.wealth, self.counts)
        return _bet(shares, self._tails(), seen.ticks, seen.cells, float(threshold))

    def conclude(self, n: int, atlas: Atlas) -> Change:
        evidence, owners = self.wealth.max(axis=1), atlas.segments.owners
        leader = int(evidence.argmax())
        since, side, before, after = self._clearest(atlas, owners == owners[leader])
        moving = np.flatnonzero(evidence >= min(evidence[leader] / 100, 1e10))
        columns = list(dict.fromkeys(owners[moving[np.argsort(-evidence[moving])]].tolist()))
        first, *others = dict.fromkeys(atlas.columns[column].name for column in columns)
        self._restart(np.isin(owners, columns))
        self.since, segment = n, atlas.name(side)
        also = ", ".join(map(repr, others[:NAMED_FEATURES]))
        text = (
            f"Since about {{since}}, the share of units where {literal(segment)} has gone from "
            f"{before:.1%} to about {after:.0%}. "
            + (f"Other features moved too: {literal(also)}. " if others else "")
            + "The average effect may follow the new mix though no unit's own has changed. If "
            f"your audience is the same, check how {literal(repr(first))} is produced."
        )
        return Change(Alert("feature_drift", n, text, 0, since, after - before, segment), first)

    def _clearest(self, atlas: Atlas, column: Bools) -> tuple[int, Bools, float, float]:
        """The start and the segment of the column that show the change best, and its shares."""
        best, rows = (-1.0, 0, column, 0.0, 0.0), self.sums[:, column.argmax(), ROWS]
        earlier = self.counts[column.argmax(), ROWS] - rows
        for side in (side for side in atlas.divisions() if column[side.argmax()]):
            hits = self.sums[:, side, HITS].sum(axis=1)
            before = (self.counts[side, HITS].sum() - hits) / np.maximum(earlier, 1)
            after = hits / np.maximum(rows, 1)
            gap = np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before))
            clarity = gap**2 * rows * earlier / (rows + earlier)
            if clarity[tail := int(clarity.argmax())] > best[0]:
                best = clarity[tail], int(self.starts[tail]), side, before[tail], after[tail]
        return best[1], best[2], float(best[3]), float(best[4])

    def _restart(self, cells: Bools) -> None:
        self.wealth[cells], self.counts[cells], self.sums[:, cells] = 0.0, 0.0, 0.0


@njit(cache=True, error_model="numpy")
def _bet(shares: Shares, tails: Tails, ticks: Ints, cells: Codes, threshold: float) -> int:
    """With ``k`` of a tick's ``m`` rows in a cell whose share was ``p``, wealth ``R`` becomes
    ``(R + TICK) odds^k / (1 - p + p odds)^m``. Returns the rows so far at an alarm, or 0."""
    wealth, counts = shares
    start = 0
    while start < len(ticks):
        stop, evidence = tick_end(ticks, start), 0.0
        latest, rows = np.zeros(counts.shape), stop - start
        for i in range(start, stop):
            for column in range(cells.shape[1]):
                latest[np.uint32(cells[i, column]), HITS] += 1
        for cell in range(len(counts)):
            hits, share = latest[cell, HITS], counts[cell, HITS] / max(counts[cell, ROWS], 1.0)
            if counts[cell, ROWS] >= REFERENCE_ROWS and (hits or share):
                for bet in range(len(ODDS)):
                    gain = _POWERS[int(hits), bet] / (1 + share * (ODDS[bet] - 1)) ** rows
                    wealth[cell, bet] = (wealth[cell, bet] + TICK) * gain
                    evidence += wealth[cell, bet]
            latest[cell, ROWS] = rows
            counts[cell, HITS] += hits
            counts[cell, ROWS] += rows
        extend_tails(tails, ticks[start], latest)
        if evidence > threshold * wealth.size:
            return int(ticks[start] + 1) * TICK
        start = stop
    return 0
