"""Mean doubly robust contrasts of groups of rows, with intervals that survive being watched."""

import math
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numba import njit

from liftstream.columns import Bools, Floats, Ints
from liftstream.plugin import moments
from liftstream_schemas.evaluations import Measure

ALPHA = 0.05
PLANNED_ROWS = 10_000
_BASE, _OTHER, _NEITHER = range(3)


class Contrasts(NamedTuple):
    """Rows on which one arm is compared with a base."""

    score: Floats
    y: Floats
    side: Ints
    """Which of the two the row was given, if either."""

    @classmethod
    def of(cls, score: Floats, y: Floats, got_base: Bools, got_other: Bools) -> Self:
        """No row got both."""
        return cls(score, y, _NEITHER - 2 * got_base - got_other)


class Means(Struct):
    """Power sums by group: of the scores, and of each side's outcomes, which tell when the mean
    is near enough to normal."""

    scores: Floats
    outcomes: Floats

    @classmethod
    def empty(cls, groups: int) -> Self:
        return cls(np.zeros((groups, 4)), np.zeros((groups, 3, 4)))

    @property
    def rows(self) -> Ints:
        return self.scores[:, 0].astype(np.int64)

    def add(self, groups: Ints, rows: Contrasts) -> None:
        _add_powers(self.scores, groups, rows.score)
        _add_powers(self.outcomes.reshape(-1, 4), 3 * groups + rows.side, rows.y)

    def pooled(self) -> Self:
        return type(self)(self.scores.sum(axis=0)[None], self.outcomes.sum(axis=0)[None])

    def mean(self, group: int) -> float:
        return moments.central(self.scores[group])[1]

    def measure(self, group: int, alpha: float = ALPHA) -> Measure:
        rows, mean, squares, _ = moments.central(self.scores[group])
        if rows < 2:
            return Measure()
        return self.bounded(group, mean, math.sqrt(squares / (rows * (rows - 1))), alpha)

    def bounded(self, group: int, estimate: float, error: float, alpha: float = ALPHA) -> Measure:
        """A statistic of a group's scores, with its interval once both sides have enough events."""
        sides = self.outcomes[group, :_NEITHER]
        if not moments.settled(*sides):
            return Measure(estimate, error)
        rows, skew = self.scores[group, 0], moments.skew(*sides)
        margin = error * moments.half_width(rows, alpha, PLANNED_ROWS, skew)
        return Measure(estimate, error, estimate - margin, estimate + margin)


@njit(cache=True)
def _add_powers(sums: Floats, groups: Ints, values: Floats) -> None:
    """Adds ``sum(value^k)`` by group, for ``k`` from 0 to 3."""
    for i in range(len(groups)):
        group, value = np.uint64(groups[i]), values[i]
        sums[group, 0] += 1
        sums[group, 1] += value
        sums[group, 2] += value * value
        sums[group, 3] += value * value * value
