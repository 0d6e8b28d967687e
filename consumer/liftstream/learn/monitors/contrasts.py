"""Surprises in the difference between two arms."""

import numpy as np

from liftstream.columns import Floats, Ints


def tick_levels(values: Floats, ticks: Ints) -> Floats:
    """For each row, the mean of its tick: what moved in all arms alike."""
    ticks = ticks - ticks[0]
    levels: Floats = (np.bincount(ticks, values) / np.maximum(np.bincount(ticks), 1)).take(ticks)
    return levels


def signed_inverse(w: Ints, arm: int, own: Floats, weight: Floats) -> Floats:
    """``1 / e`` for the arm's rows, ``-1 / e`` for the control's, and 0 for all without weight."""
    side = (w == arm).astype(np.float64) - (w == 0)
    inverse: Floats = side / np.where(weight > 0, own, np.inf).clip(1e-9)
    return inverse


def powers(residual: Floats, weight: Floats, chances: Floats, arm: int) -> tuple[Floats, Floats]:
    """The means of ``(weight * residual / e)^k`` over the row's possible arms, for k of 2 and 4."""
    share = chances[:, arm] / np.maximum(chances[:, 0] + chances[:, arm], 1e-300)
    square = residual * residual
    weighted = weight * square
    return weighted, weighted * square * (1 - 3 * share * (1 - share))
