"""Follows how arms are being handed out, and whether the given propensities can be believed."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from liftstream.columns import Bools, Floats, Table
from liftstream.learn.rows import Rows, stacked
from liftstream.learn.stretches import ALONE, APART, CONTRADICTS, TICK, UNSURE, WINDOW, survey
from liftstream.plugin.roles import Stateful

DOUBT_ROWS = 5 * WINDOW
"""Given propensities are set aside for this many rows after their last contradiction."""


class Allotted(Table):
    shares: Floats
    """Each arm's share of the rows nearest in time, or 0 if it is not live."""
    trusted: Bools
    """The row's given propensity is used as it stands."""
    apart: Bools
    """The row was randomized as given, but written in an order that depends on its arm."""

    @classmethod
    def _concat(cls, parts: Sequence[Self]) -> Self:
        return cls(
            stacked([part.shares for part in parts], 0.0),
            np.concatenate([part.trusted for part in parts]),
            np.concatenate([part.apart for part in parts]),
        )


class Allocation(Stateful):
    def __init__(self) -> None:
        self.n = 0
        self.w = np.empty(0, np.int64)
        self.given = np.empty(0)
        self.alone = 0  # rows of one-arm stretches that no mixed rows have outweighed yet
        self.doubt_ends = 0

    def in_doubt(self) -> bool:
        return self.n < self.doubt_ends

    def follow(self, rows: Rows, arms: int) -> tuple[Allotted, list[int]]:
        """Also returns the row counts at which an episode of contradiction began."""
        w, given = np.append(self.w, rows.w), np.append(self.given, rows.given)
        shares, verdicts, begin = survey(w, given, len(self.w), arms)
        self.w, self.given = w[begin:], given[begin:]
        believed = ~np.isnan(rows.given) & (verdicts != UNSURE)
        episodes = []
        if verdicts.any() or self.alone or self.in_doubt():
            for start in range(0, len(rows), TICK):
                tick, n = verdicts[start : start + TICK], self.n + start
                alone = int(np.count_nonzero(tick == ALONE))
                self.alone = max(0, self.alone + 2 * alone - len(tick))
                # Where a job passes from one arm to the next, any ratio is to be expected.
                if not self.alone and (tick == CONTRADICTS).any():
                    if n >= self.doubt_ends:
                        episodes.append(n + len(tick))
                    self.doubt_ends = n + DOUBT_ROWS
                if n < self.doubt_ends:
                    believed[start : start + TICK] = False
        self.n += len(rows)
        apart = (verdicts == APART) | (verdicts == ALONE) | (verdicts == CONTRADICTS)
        return Allotted(shares, believed & ~apart, believed & apart), episodes
