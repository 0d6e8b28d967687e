"""A drift detector for each tree."""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.plugin import Floats, Ints
from liftstream_plugins.forest.trees import MAX_NODES, ROWS, SQUARES, TOTAL, WEIGHT, Trees

ALLOWANCE = 1.0
ALARM = 8.0


class Detectors(NamedTuple):
    evidence: Floats
    rows: Ints
    """Those learned since a tree's evidence began."""


@njit(cache=True)
def weigh(detectors: Detectors, trees: Trees, added: Floats, rows: int) -> None:
    """A CUSUM of the z-score by which each tree does worse than its own root on the rows that have
    just filled it. With ``d = leaf - root``, the loss is ``sum(w d (d - 2 (y - mean)))``."""
    for tree in range(len(added)):
        weight = total = squares = count = along = lean = spread = 0.0
        for node in range(MAX_NODES):
            d = trees.values[tree, node] - trees.values[tree, 0]
            own_weight, own_total = added[tree, node, WEIGHT], added[tree, node, TOTAL]
            weight, total = weight + own_weight, total + own_total
            squares, count = squares + added[tree, node, SQUARES], count + added[tree, node, ROWS]
            along, lean = along + d * own_total, lean + d * own_weight
            spread += d * d * own_weight
        z = 0.0
        if count > 0 and weight > 0:
            spread -= lean * lean / weight
            # Poisson repeats leave about a third as many independent rows as were counted.
            variance = 3 * spread * (squares - total * total / weight) / count
            if variance > 0:
                z = (spread / 2 - (along - lean * total / weight)) / np.sqrt(variance)
        detectors.evidence[tree] = max(detectors.evidence[tree] + z - ALLOWANCE, 0.0)
        detectors.rows[tree] = detectors.rows[tree] + rows if detectors.evidence[tree] else 0
