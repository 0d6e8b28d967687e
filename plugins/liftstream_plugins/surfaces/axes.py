"""Places rows on a surface's axis. Knot 0 is for missing values, and the others ascend."""

from typing import NamedTuple

import numpy as np

from liftstream.plugin import Floats, Inputs

RANKS = np.array([0.01, 0.12, 0.3, 0.5, 0.7, 0.88, 0.99])
KNOTS = len(RANKS) + 1
FIT = -1
"""In the place of a column: the additive fit itself, so that effects can multiply or saturate."""


class Axis(NamedTuple):
    column: int
    is_text: bool
    table: Floats
    """For a column, each bin's place. For the additive fit, its value at each knot."""

    def places(self, x: Inputs, fit: Floats) -> Floats:
        if self.column == FIT:
            return _between(fit, self.table)
        return self.table.take(x.bins[:, self.column])


def axis_of(column: int, x: Inputs, fit: Floats) -> Axis:
    if column == FIT:
        return Axis(FIT, False, np.quantile(fit, RANKS))
    if x.is_text[column]:  # the rarer levels share the last knot
        return Axis(column, True, np.arange(256.0).clip(max=KNOTS - 1))
    edges = x.edges[column, 1 : x.sizes[column] + 1]
    knots = np.interp(RANKS, np.linspace(0, 1, len(edges)), edges)
    table = np.zeros(256)
    table[1 : len(edges) + 1] = _between(edges, knots)
    return Axis(column, False, table)


def _between(values: Floats, knots: Floats) -> Floats:
    return np.asarray(np.interp(values, knots, np.arange(1.0, KNOTS)))
