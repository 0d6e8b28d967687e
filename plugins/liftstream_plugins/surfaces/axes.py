"""Places rows on a surface's axis. Knot 0 is for missing values, and the others ascend."""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.plugin import Bytes, Floats, Inputs

RANKS = np.array([0.01, 0.12, 0.3, 0.5, 0.7, 0.88, 0.99])
KNOTS = len(RANKS) + 1
FIT = -1
"""In the place of a column: the additive fit itself, so that effects can multiply or saturate."""
_COUNTING = np.arange(256.0)


class Axis(NamedTuple):
    column: int
    is_text: bool
    table: Floats
    """For a column, each bin's place. For the additive fit, its value at each knot."""

    def places(self, x: Inputs, fit: Floats) -> Floats:
        return _places(self.column, self.table, x.bins, fit)


@njit(cache=True, inline="always")
def place(column: int, table: Floats, bins: Bytes, fit: Floats, row: int) -> float:
    if column != FIT:
        return float(table[bins[row, column]])
    below = 0
    for knot in range(len(RANKS)):
        below += table[knot] <= fit[row]
    if below == 0 or below == len(RANKS):
        return float(max(below, 1))
    return float(below + (fit[row] - table[below - 1]) / (table[below] - table[below - 1]))


@njit(cache=True)
def _places(column: int, table: Floats, bins: Bytes, fit: Floats) -> Floats:
    places = np.empty(len(fit))
    for row in range(len(fit)):
        places[row] = place(column, table, bins, fit, row)
    return places


def axis_of(column: int, x: Inputs, fit: Floats) -> Axis:
    if column == FIT:
        return Axis(FIT, False, np.quantile(fit, RANKS))
    if x.is_text[column]:  # the rarer levels share the last knot
        return Axis(column, True, np.minimum(_COUNTING, KNOTS - 1))
    edges = x.edges[column, 1 : x.sizes[column] + 1]
    knots = np.interp(RANKS * (len(edges) - 1), _COUNTING[: len(edges)], edges)
    table = np.zeros(256)
    table[1 : len(edges) + 1] = np.interp(edges, knots, _COUNTING[1:KNOTS])
    return Axis(column, False, table)
