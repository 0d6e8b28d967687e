"""Watches the control's outcomes for a change that the units' features do not explain."""

from collections.abc import Callable

import numpy as np
from numba import njit

from liftstream.columns import Floats, Ints
from liftstream.learn.alerts import Alert
from liftstream.learn.monitors.detector import SAMPLE_ROWS, Change, Seen
from liftstream.learn.monitors.segments import Atlas
from liftstream.learn.monitors.shift import Shift, Surprises
from liftstream.learn.monitors.wording import on_average, whereabouts
from liftstream.learn.pieces import Piece
from liftstream.plugin import Batch

MAX_WEIGHT = 20
LEAP = 0.3
"""After a shift of this many standard deviations, the old outcome models do more harm than good."""


class BaselineDrift(Shift):
    """The outcome model gives the shape of what is expected, and the rows since the last change
    give its level. So a model that is slow to follow a change does not raise it again."""

    def __init__(self) -> None:
        super().__init__([1.0])

    def rebase(self, batch: Batch, piece: Piece, expected: Callable[[Ints], Floats]) -> None:
        """Takes out what the outcome model, in learning these rows, has moved its level by."""
        if len(rows := np.flatnonzero(batch.w == 0)[-SAMPLE_ROWS:]):
            moves, weight = expected(rows) - batch.outcome[rows, 0], _weights(batch, piece)[rows]
            self.offset -= (weight * moves).sum() / max(weight.sum(), 1e-300)

    def watch(self, seen: Seen, threshold: float) -> int:
        batch, residual = seen.batch, seen.residual
        if not batch.modelled[0]:
            return 0
        weight, along = _weights(batch, seen.piece), np.ones((1, len(batch)))
        square = weight * residual * residual
        moments = square, weight * square * square
        surprises = seen.ticks, residual, weight * (batch.w == 0), *moments, along, seen.cells
        return self._bet(Surprises(*surprises), threshold)

    def conclude(self, n: int, atlas: Atlas) -> Change:
        shifted = self._shifted(n, atlas)
        text = (
            f"Since about {{since}}, the mean outcome under {{control}} has "
            f"{on_average(shifted)}, for units with the same features. {whereabouts(shifted)} "
            "Effects stay valid, as they compare units of the same time. If no season or "
            "campaign explains it, check how the outcome is recorded."
        )
        alert = Alert("baseline_drift", n, text, 0, shifted.since, shifted.average, shifted.segment)
        return Change(alert, "", abs(shifted.average) > LEAP * shifted.spread)


def _weights(batch: Batch, piece: Piece) -> Floats:
    """What each row would weigh as a control, for the controls to stand for all units. Otherwise a
    change in who is held out would look like one in the baseline."""
    return _as_controls(batch.w, batch.own_propensity, batch.propensity, piece.allotted.shares)


@njit(cache=True, error_model="numpy")
def _as_controls(w: Ints, own: Floats, propensity: Floats, shares: Floats) -> Floats:
    """``share_0 / e_0``, at most ``MAX_WEIGHT``."""
    weight = np.empty(len(w))
    for i in range(len(w)):
        chance = (propensity[i, 0], own[i])[int(w[i] == 0)]
        weight[i] = min(shares[i, 0] / max(chance, 1e-9), MAX_WEIGHT) if chance > 0 else 0.0
    return weight
