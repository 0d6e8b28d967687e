"""Watches whether one treatment loses more or fewer outcomes than the control."""

import numpy as np

from liftstream.learn.alerts import Alert
from liftstream.learn.monitors.contrasts import powers, signed_inverse, tick_levels
from liftstream.learn.monitors.detector import Change
from liftstream.learn.monitors.segments import Atlas
from liftstream.learn.monitors.shift import Shift, Surprises
from liftstream.learn.monitors.wording import rough
from liftstream.learn.pieces import Piece
from liftstream.learn.stretches import TICK

HEAD_START = 0.002
"""The share of the threshold that the bets start with: a loss is likeliest to be there at once."""
APART_ERRORS = 5.0


class Attrition(Shift):
    def __init__(self, arm: int) -> None:
        super().__init__([1.0])
        self._arm = arm
        self.begun = np.zeros(1, np.bool_)  # a row has lacked its outcome
        self.apart = np.zeros((2, 2))  # by side, of arms written in turn: the rows, and those lost

    def watch(self, piece: Piece, threshold: float) -> int:
        """Takes all rows, with an outcome or without."""
        lost, arm = np.isnan(piece.rows.y), self._arm
        if piece.allotted.apart.any():
            for at, side in enumerate((0, arm)):
                rows = piece.allotted.apart & (piece.rows.w == side)
                self.apart[at] += rows.sum(), (rows & lost).sum()
        if not self.begun[0]:
            if not lost.any():
                return 0
            start = int(lost.argmax()) // TICK * TICK
            piece, lost = piece[start:], lost[start:]
            self.begun[0], self.wealth[:] = True, HEAD_START * threshold
            self.starts[:] = piece.positions[0]
        self.precision[:] = np.inf  # the difference to expect is known: none
        ticks, w, shares = piece.positions // TICK, piece.rows.w, piece.allotted.shares
        weight = shares[:, 0] * shares[:, arm] / np.maximum(shares[:, 0] + shares[:, arm], 1e-300)
        weight *= ~piece.allotted.apart
        own = np.where(piece.allotted.trusted, piece.rows.given, shares[np.arange(len(w)), w])
        residual = lost - tick_levels(lost.astype(np.float64), ticks)
        surprise = signed_inverse(w, arm, own, weight) * residual
        square, fourth = powers(residual, weight, shares, arm)
        fourth = np.maximum(fourth, (weight * surprise) ** 4)  # a logged chance may be far smaller
        along, cells = np.ones((1, len(w))), np.empty((len(w), 0), np.int32)
        return self._bet(
            Surprises(ticks, surprise, weight, square, fourth, along, cells), threshold
        )

    def conclude(self, n: int, atlas: Atlas) -> Change:
        shifted = self._shifted(n, atlas, favour=1.0)
        return self._change(n, shifted.since, shifted.average, shifted.error)

    def compare_apart(self, n: int) -> Change | None:
        """Arms that were written in turn share no tick, and are compared over all their rows."""
        rows, lost = self.apart.T
        if rows.min() == 0:
            return None
        rate, gap = lost.sum() / rows.sum(), float(np.diff(lost / rows)[0])
        error = np.sqrt(rate * (1 - rate) * (1 / rows).sum())
        is_clear = abs(gap) > APART_ERRORS * error + APART_ERRORS / rows.min()
        return self._change(n, 0, gap, error) if is_clear else None

    def _change(self, n: int, since: int, gap: float, error: float) -> Change:
        text = (
            f"Since about {{since}}, {'more' if gap > 0 else 'fewer'} units lack an outcome under "
            f"{{arm}} than under {{control}}, by about {rough(100 * abs(gap))} in 100 (give or "
            f"take {rough(200 * error)}). The effect compares only units that have one, and those "
            "now differ between the arms, so it may be biased. Find out why, and judge the arm by "
            "a metric that every unit has."
        )
        return Change(Alert("attrition", n, text, self._arm, since, gap), "")
