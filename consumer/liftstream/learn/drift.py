"""Watches one treatment's doubly robust scores for a change in its effect.

The scores are compared with a regression on their own past, so a new mix of customers is no
surprise. Bets on the surprise form Shiryaev-Roberts e-detectors (Shin, Ramdas and Rinaldo), which
need a mean of zero and no particular distribution.
"""

import copy
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from liftstream.columns import Floats, Ints
from liftstream.learn import alerts, registry
from liftstream.learn.stretches import TICK
from liftstream.plugin import Batch, State

ROWS_BETWEEN_FALSE_ALARMS = 1e7
REFERENCE_ROWS = 1_000
REFERENCE_LEARNER = "spline"
"""Not the user's choice: the bias of another learner would look like a change."""
MOMENT_MEMORY = 20_000
AVERAGE, SEGMENTS = range(2)
# Stakes, as shares of a typical large surprise: bets on a rise, then on a fall.
_LADDER = 0.5 * 0.5 ** np.arange(6)
STAKES = np.concatenate([_LADDER, -_LADDER])
_PRIOR = np.array([0.8, 0.2]) / len(STAKES)


class Detector(NamedTuple):
    """A row for the average, and one for the difference between segments."""

    wealth: Floats
    squares: Floats
    fourths: Floats
    rows: Floats


class Surprises(NamedTuple):
    ticks: Ints
    surprise: Floats
    """The score less what its past led one to expect."""
    weight: Floats
    reach: Floats
    """The mean of ``(weight / e_w)^4`` over the two arms that the row might have had."""
    residual: Floats
    standing: Floats
    """The expected score less the average."""


class Watch:
    def __init__(self, arm: int, seed: int) -> None:
        self._arm, self._seed = arm, seed
        self._restart(0)

    def _restart(self, since: int) -> None:
        self._since = since
        self._detector = Detector(np.zeros((2, len(STAKES))), *np.zeros((3, 2)))
        self.forget()

    def bookmark(self) -> Self:
        """A watch that stays as this one is now, while this one watches more rows."""
        twin = copy.copy(self)
        twin._detector = Detector(*(sums.copy() for sums in self._detector))
        return twin

    def forget(self) -> None:
        """Drops the reference, which is about to be taught again, and keeps the evidence."""
        self._reference = registry.learner(REFERENCE_LEARNER, self._seed)
        self._rows, self._weight, self._total = 0, 0.0, 0.0

    def learn(self, batch: Batch, positions: Ints) -> None:
        score, weight, _ = self._levelled(batch, positions)
        weight = weight * (positions >= self._since)
        if weight.any():
            self._reference.learn(batch.x, score, weight)
            self._rows += int(np.count_nonzero(weight))
            self._weight += float(weight.sum())
            self._total += float((weight * score).sum())

    def watch(self, batch: Batch, positions: Ints) -> alerts.Alert | None:
        """Takes whole ticks. After an alert it is quiet until it has learned the new effect."""
        if self._rows < REFERENCE_ROWS:
            return None
        score, weight, residual = self._levelled(batch, positions)
        expected, ticks = self._reference.predict(batch.x), positions // TICK
        standing = expected - self._total / self._weight
        control, treated = batch.propensity[:, 0], batch.propensity[:, self._arm]
        share = treated / np.maximum(control + treated, 1e-300)
        reach = weight * (1 - 3 * share * (1 - share))
        seen = Surprises(ticks, score - expected, weight, reach, residual, standing)
        at = _bet(self._detector, seen)
        if at < 0:
            return None
        wealth = self._detector.wealth * _PRIOR[:, None]
        kind, stake = divmod(int(wealth.argmax()), len(STAKES))
        self._restart((int(ticks[at]) + 1) * TICK)
        return alerts.effect_drift(self._since, self._arm, kind == SEGMENTS, STAKES[stake] > 0)

    def _levelled(self, batch: Batch, positions: Ints) -> tuple[Floats, Floats, Floats]:
        """Scores, weights and residuals, without what moved in all arms alike during each tick."""
        score, weight = batch.contrast(self._arm)
        own = np.arange(len(batch)) * batch.arms + batch.w
        residual, ticks = (
            batch.y - batch.outcome.take(own),
            positions // TICK - positions[0] // TICK,
        )
        level = (np.bincount(ticks, residual) / np.maximum(np.bincount(ticks), 1)).take(ticks)
        side = (batch.w == self._arm).astype(np.float64) - (batch.w == 0)
        weight = weight * batch.concurrent(self._arm)
        shift = side * level / np.where(weight > 0, batch.propensity.take(own), np.inf).clip(1e-9)
        return score - shift, weight, residual - level

    def state(self) -> State:
        sums = [self._since, self._rows, self._weight, self._total]
        return {"sums": sums, "detector": self._detector, "reference": self._reference.state()}

    def restore(self, state: State) -> None:
        self._since, self._rows, self._weight, self._total = state["sums"]
        self._detector = Detector(*state["detector"])
        self._reference.restore(state["reference"])


@njit(cache=True)
def _bet(detector: Detector, seen: Surprises) -> int:
    """A row of the first tick that ends in alarm, or -1.

    Each row turns wealth ``R`` into ``(R + 1) (1 + stake * u / size)``, where ``u`` is its weighted
    surprise, or that times its standing, and ``size`` is ``sqrt(sum(u^4) / sum(u^2))`` so far.
    Those sums are averaged over the arms, since a small arm's rare events may be yet to come.
    """
    ticks, surprise, weight, reach, residual, standing = seen
    wealth, squares, fourths, rows = detector
    start = 0
    while start < len(ticks):
        stop = start
        while stop < len(ticks) and ticks[stop] == ticks[start]:
            stop += 1
        evidence = 0.0
        for kind in range(2):
            known = rows[kind] >= REFERENCE_ROWS / 2 and fourths[kind] > 0
            scale = np.sqrt(squares[kind] / fourths[kind]) if known else 0.0
            for i in range(start, stop):
                if weight[i] == 0:
                    continue
                along = standing[i] if kind else 1.0
                u = weight[i] * surprise[i] * along
                square = (residual[i] * along) ** 2
                squares[kind] += weight[i] * square - squares[kind] / MOMENT_MEMORY
                fourths[kind] += reach[i] * square * square - fourths[kind] / MOMENT_MEMORY
                rows[kind] += 1
                for bet in range(len(STAKES)):
                    gain = min(max(STAKES[bet] * scale * u, -0.9), 0.9)
                    wealth[kind, bet] = (wealth[kind, bet] + 1) * (1 + gain)
            for bet in range(len(STAKES)):
                evidence += _PRIOR[kind] * wealth[kind, bet]
        if evidence > ROWS_BETWEEN_FALSE_ALARMS:
            return start
        start = stop
    return -1
