"""Hat functions for numbers and indicators for text, of which a row touches two a feature.

Each function has a *slot*. A missing value touches none, so sums that were taken before a feature
or a level appeared stay right. Slot 0 is never used, and takes the zeros.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from liftstream.plugin import Bools, Bytes, Floats, Inputs, Ints

MAX_SLOTS = 32
"""For one feature. A text's later levels share the intercept."""
# The ranks of the knots, by the most features for which they are used.
_RANKS = {
    24: (0, 0.012, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.988, 1),
    64: (0, 0.08, 0.33, 0.67, 0.92, 1),
    128: (0, 0.5, 1),
}


class Basis(NamedTuple):
    is_text: Bools
    sizes: Ints
    """Each feature's number of slots."""
    members: Ints
    """(features, MAX_SLOTS). Each feature's slots."""
    slots: NDArray[np.uint16]
    """(features, bins). The first of the two slots that a bin touches."""
    knots: Floats
    """By slot."""
    slopes: Floats
    """By slot: 1 over the distance to the next knot, or 0 for an indicator."""


def empty_basis() -> Basis:
    sizes, members = np.zeros(0, np.int64), np.zeros((0, MAX_SLOTS), np.int64)
    slots = np.zeros((0, 256), np.uint16)
    return Basis(np.zeros(0, np.bool_), sizes, members, slots, np.zeros(1), np.zeros(1))


def knot_ranks(features: int) -> tuple[float, ...]:
    return next((ranks for most, ranks in _RANKS.items() if features <= most), (0, 1))


def extended(basis: Basis, x: Inputs, ranks: tuple[float, ...]) -> Basis:
    """The basis with slots for the columns and levels that are new."""
    known, width = len(basis.sizes), len(x.sizes)
    most = MAX_SLOTS if width <= 24 else MAX_SLOTS // 4
    levels = np.minimum(x.sizes, most)
    if known == width and not (x.is_text & (levels > basis.sizes)).any():
        return basis
    sizes, members = np.zeros(width, np.int64), np.zeros((width, MAX_SLOTS), np.int64)
    slots = np.zeros((width, 256), np.uint16)
    sizes[:known], members[:known], slots[:known] = basis.sizes, basis.members, basis.slots
    knots, slopes = np.zeros((2, len(basis.knots) + MAX_SLOTS * width))
    used = len(basis.knots)
    knots[:used], slopes[:used] = basis.knots, basis.slopes
    grown = Basis(x.is_text.copy(), sizes, members, slots, knots, slopes)
    used = _add_slots(grown, used, x.sizes, levels, x.edges, np.array(ranks, float))
    return grown._replace(knots=knots[:used].copy(), slopes=slopes[:used].copy())


@njit(cache=True)
def _add_slots(
    basis: Basis, used: int, bins: Ints, levels: Ints, edges: Floats, ranks: Floats
) -> int:
    is_text, sizes, members, slots, knots, slopes = basis
    for column in range(len(sizes)):
        if is_text[column]:
            for level in range(sizes[column], levels[column]):
                members[column, level] = slots[column, level + 1] = used
                sizes[column] += 1
                used += 1
        elif sizes[column] == 0:
            previous = 0
            for rank in ranks:
                at = 1 + int(rank * (bins[column] - 1) + 0.5)
                if at == previous:
                    continue
                knots[used] = _tamed(edges[column, 1 : bins[column] + 1], at - 1)
                if previous:
                    slopes[used - 1] = 1 / (knots[used] - knots[used - 1])
                for later in range(max(previous, 1), 256):
                    slots[column, later] = used - (previous > 0)
                members[column, sizes[column]] = used
                sizes[column] += 1
                previous, used = at, used + 1
    return used


@njit(cache=True)
def _tamed(edges: Floats, at: int) -> float:
    """An edge, kept near its neighbour if it is the first or last, since those may be wild."""
    if len(edges) < 5:
        return float(edges[at])
    middle, low, high = edges[len(edges) // 2], edges[1], edges[-2]
    return float(min(max(edges[at], low - (middle - low)), high + (high - middle)))


@njit(cache=True, inline="always")
def touch(basis: Basis, column: int, bin_: int, value: float) -> tuple[int, int, float]:
    """Two slots, and the second one's share. A curve is level outside its knots."""
    slot = basis.slots[column, bin_]
    slope = basis.slopes[slot]
    share = min(max((value - basis.knots[slot]) * slope, 0.0), 1.0) if slope > 0 else 0.0
    return slot, np.uint16(slot + (slope > 0)), share  # type: ignore[return-value]


@njit(cache=True)
def evaluate(
    basis: Basis,
    bins: Bytes,
    values: Floats,
    coefficients: Floats,
    intercept: float,
    least: float,
    greatest: float,
    out: Floats,
) -> None:
    for row in range(len(out)):
        total = intercept
        for column in range(len(basis.sizes)):
            low, high, share = touch(basis, column, bins[row, column], values[row, column])
            total += coefficients[low] + share * (coefficients[high] - coefficients[low])
        out[row] = min(max(total, least), greatest)
