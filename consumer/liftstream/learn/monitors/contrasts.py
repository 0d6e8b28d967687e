"""Surprises in the difference between two arms."""

import numpy as np
from numba import njit

from liftstream.columns import Floats, Ints
from liftstream.learn.monitors.detector import tick_end


@njit(cache=True)
def tick_levels(values: Floats, ticks: Ints) -> Floats:
    """For each row, the mean of its tick: what moved in all arms alike."""
    levels, start = np.empty(len(values)), 0
    while start < len(ticks):
        stop, total = tick_end(ticks, start), 0.0
        for i in range(start, stop):
            total += values[i]
        for i in range(start, stop):
            levels[i] = total / (stop - start)
        start = stop
    return levels


def signed_inverse(w: Ints, arm: int, own: Floats, weight: Floats) -> Floats:
    """``1 / e`` for the arm's rows, ``-1 / e`` for the control's, and 0 for all without weight."""
    side = ((w == arm).view(np.int8) - (w == 0)) * (weight > 0)
    inverse: Floats = side / np.fmax(own, 1e-9)
    return inverse


def powers(residual: Floats, weight: Floats, chances: Floats, arm: int) -> tuple[Floats, Floats]:
    """The means of ``(weight * residual / e)^k`` over the row's possible arms, for k of 2 and 4."""
    share = chances[:, arm] / np.maximum(chances[:, 0] + chances[:, arm], 1e-300)
    square = residual * residual
    weighted = weight * square
    return weighted, weighted * square * (1 - 3 * share * (1 - share))
