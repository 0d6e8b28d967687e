"""Finds the pair of axes along which residuals are least like noise."""

import numpy as np
from numba import njit

from liftstream.plugin import Bools, Bytes, Floats

CELLS = 5
"""On each axis: missing values, and four ranges of knots."""
_CELL_OF_HALF_KNOT = np.array([0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4], np.uint8)
MIN_Z = 3.9


def best_pair(places: Floats, weighted: Floats, allowed: Bools) -> tuple[int, int] | None:
    """``places`` is (axes, rows), and ``weighted`` holds each row's weight times its residual."""
    sums = np.zeros((*allowed.shape, CELLS * CELLS, 3))
    tally(
        np.ascontiguousarray(_CELL_OF_HALF_KNOT.take((2 * places.T).astype(np.intp))),
        weighted,
        sums,
    )
    rows, total, squares = np.moveaxis(sums, -1, 0)
    # A cell that has met no rare event understates its own noise.
    noise = np.maximum(squares, rows * np.mean(weighted * weighted))
    chi_square = (total * total / np.maximum(noise, 1e-300)).sum(axis=-1)
    freedom = np.maximum((rows > 0).sum(axis=-1) - 1, 1)
    spread = 2 / (9 * freedom)
    by_cells = (np.cbrt(chi_square / freedom) - 1 + spread) / np.sqrt(spread)  # Wilson and Hilferty
    z = np.where(allowed, np.maximum(by_cells, _twist(places, weighted)), 0.0)
    first, second = np.unravel_index(z.argmax(), z.shape)
    return (int(first), int(second)) if z.max() > MIN_Z else None


def _twist(places: Floats, weighted: Floats) -> Floats:
    """The z-score of the residuals along each product of two centred axes."""
    centred = places - places.mean(axis=1, keepdims=True)
    along = centred * weighted
    z: Floats = np.abs(along @ centred.T) / np.sqrt(along**2 @ (centred**2).T + 1e-300)
    return z


@njit(cache=True)
def tally(cells: Bytes, weighted: Floats, sums: Floats) -> None:
    """For each pair of axes and each cell of their grid, sums 1, ``weighted`` and its square."""
    for row in range(len(cells)):
        for first in range(cells.shape[1]):
            for second in range(first + 1):
                cell = CELLS * cells[row, first] + cells[row, second]
                sums[first, second, cell, 0] += 1.0
                sums[first, second, cell, 1] += weighted[row]
                sums[first, second, cell, 2] += weighted[row] * weighted[row]
