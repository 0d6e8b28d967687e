"""Finds the pair of axes along which residuals are least like noise."""

import numpy as np
from numba import njit

from liftstream.plugin import Bools, Floats
from liftstream_plugins.lanes import add_products

CELLS = 5
"""On each axis: missing values, and four ranges of knots."""
_CELL_OF_HALF_KNOT = np.array([0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4], np.uint8)
MIN_Z = 3.9
ROWS, TOTAL, SQUARES = range(3)


def best_pair(places: Floats, weighted: Floats, allowed: Bools) -> tuple[int, int] | None:
    """``places`` is (axes, rows), and ``weighted`` holds each row's weight times its residual."""
    sums = np.zeros((*allowed.shape, CELLS * CELLS, 4))
    twists = tally(places, places.mean(axis=1), weighted, allowed, sums)
    by_cells = _by_cells(sums, float(np.mean(weighted * weighted)))
    z = np.where(allowed, np.maximum(by_cells, twists), 0.0)
    first, second = divmod(int(z.argmax()), len(z))
    return (first, second) if z[first, second] > MIN_Z else None


@njit(cache=True)
def tally(places: Floats, means: Floats, weighted: Floats, allowed: Bools, sums: Floats) -> Floats:
    """For each allowed pair of axes and cell of their grid, sums 1, ``weighted`` and its square.

    Returns the z-score along the product ``p`` of each two centred axes, which is
    ``|sum(weighted p)| / sqrt(sum((weighted p)^2))``.
    """
    cells, twists = np.empty(places.shape, np.uint8), np.zeros(sums.shape[:2])
    for a in range(len(places)):
        for row in range(len(weighted)):
            cells[a, row] = _CELL_OF_HALF_KNOT[np.uint8(2 * places[a, row])]
        for b in range(a + 1):
            if not allowed[a, b]:
                continue
            grid, centre, total, squares = sums[a, b], (means[a], means[b]), 0.0, 1e-300
            for row in range(len(weighted)):
                cell, own = CELLS * cells[a, row] + cells[b, row], weighted[row]
                add_products(grid, 4 * cell, (1.0, own, own, 0.0), (1.0, 1.0, own, 0.0))
                along = own * (places[a, row] - centre[0]) * (places[b, row] - centre[1])
                total, squares = total + along, squares + along * along
            twists[a, b] = abs(total) / np.sqrt(squares)
    return twists


@njit(cache=True, error_model="numpy")
def _by_cells(sums: Floats, mean_square: float) -> Floats:
    """Each grid's chi-square as a z-score, by Wilson and Hilferty's cube root."""
    z = np.zeros(sums.shape[:2])
    for first in range(len(z)):
        for second in range(first + 1):
            chi_square, filled = 0.0, 0
            for cell in range(CELLS * CELLS):
                rows, total = sums[first, second, cell, ROWS], sums[first, second, cell, TOTAL]
                # A cell that has met no rare event understates its own noise.
                noise = max(sums[first, second, cell, SQUARES], rows * mean_square, 1e-300)
                chi_square, filled = chi_square + total * total / noise, filled + (rows > 0)
            freedom = max(filled - 1, 1)
            spread = 2 / (9 * freedom)
            z[first, second] = ((chi_square / freedom) ** (1 / 3) - 1 + spread) / np.sqrt(spread)
    return z
