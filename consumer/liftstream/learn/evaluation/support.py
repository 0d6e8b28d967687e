"""Where an arm has no data, so that an uplift there is a guess.

That is at a level or a missing value that the arm has not met, at a number far outside all that
were seen, and in the arm's holes.
"""

from functools import partial

import numpy as np
from msgspec import Struct, field
from numba import njit

from liftstream.columns import Bools, Bytes, Floats, Hashes, Ints
from liftstream.learn.evaluation.holes import Holes
from liftstream.plugin import Inputs

REACH = 0.25
"""How far beyond the numbers seen there is still data, as a share of their range."""
MOST_ROWS_UNSEARCHED = 100_000


class Support(Struct):
    met: Hashes = field(default_factory=lambda: np.zeros((0, 0), np.uint64))
    """By arm and column, a bit for each level. Bit 0 is for missing, and bit 1 for any number."""
    ranges: Floats = field(default_factory=partial(np.zeros, (0, 2)))
    holes: list[Holes] = []
    rows: int = 0
    next_search: int = 0

    def learn(self, x: Inputs, w: Ints, arms: int) -> None:
        self._widen(arms, len(x.names))
        _meet(x.bins, x.values, x.is_text, w, self.met, self.ranges)
        self.rows += len(x)
        searching = self.rows >= self.next_search and len(x) > 1 and x.names
        if searching:
            self.next_search = self.rows + min(self.rows // 2, MOST_ROWS_UNSEARCHED)
        half = len(x) // 2 if searching else 0
        for arm, holes in enumerate(self.holes):
            if searching:
                holes.count(x.bins[:half], w[:half] == arm)
                holes.search(x[:half], w[:half] == arm)
            holes.count(x.bins[half:], w[half:] == arm)

    def in_holes(self, x: Inputs, arms: int) -> Bools:
        """(rows, arms)."""
        within = np.zeros((len(x.bins), arms), np.bool_)
        for arm, holes in enumerate(self.holes):
            if holes.holes:
                within[:, arm] = holes.contain(x.bins)
        return within

    def lacks(self, x: Inputs, arms: int) -> Bools:
        """(rows, arms). Whether the arm has no data where the row lies."""
        lacking = self.in_holes(x, arms)
        _mark_unmet(x.bins, x.values, x.is_text, self.met, self.ranges, lacking)
        return lacking

    def _widen(self, arms: int, columns: int) -> None:
        if new := columns - len(self.ranges):
            # The rows so far were missing a new column.
            self.met = np.hstack([self.met, np.ones((len(self.met), new), np.uint64)])
            self.ranges = np.vstack([self.ranges, np.tile([np.inf, -np.inf], (new, 1))])
        if new := arms - len(self.met):
            self.met = np.vstack([self.met, np.zeros((new, columns), np.uint64)])
            self.holes += [Holes() for _ in range(new)]


@njit(cache=True)
def _bit(bin_: int, is_text: bool) -> np.uint64:
    return np.uint64(1) << np.uint64(bin_ if is_text else bin_ > 0)


@njit(cache=True)
def _meet(
    bins: Bytes, values: Floats, is_text: Bools, w: Ints, met: Hashes, ranges: Floats
) -> None:
    for row in range(len(bins)):
        for column in range(len(ranges)):
            met[w[row], column] |= _bit(bins[row, column], is_text[column])
            if values[row, column] < ranges[column, 0]:
                ranges[column, 0] = values[row, column]
            if values[row, column] > ranges[column, 1]:
                ranges[column, 1] = values[row, column]


@njit(cache=True)
def _mark_unmet(
    bins: Bytes, values: Floats, is_text: Bools, met: Hashes, ranges: Floats, lacking: Bools
) -> None:
    for column in range(len(ranges)):
        least, greatest = ranges[column]
        reach = REACH * (greatest - least)
        for row in range(len(bins)):
            value, bit = values[row, column], _bit(bins[row, column], is_text[column])
            is_far = value < least - reach or value > greatest + reach
            for arm in range(lacking.shape[1]):
                if is_far or arm >= len(met) or not met[arm, column] & bit:
                    lacking[row, arm] = True
