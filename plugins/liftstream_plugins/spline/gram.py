"""Sums the products of the basis functions over rows."""

import numpy as np
from numba import njit

from liftstream.plugin import Bytes, Floats, Inputs, Ints
from liftstream_plugins.spline.basis import Basis, touch

WIDE = 48
"""With more features than this, a matrix product beats visiting only the slots a row touches."""
BLOCK = 1_024


def accumulate(
    basis: Basis, x: Inputs, rows: Ints, y: Floats, weight: Floats, gram: Floats, moments: Floats
) -> None:
    """Adds half of ``sum(weight b b')`` to ``gram``, so that the whole is ``gram + gram.T``, and
    ``sum(weight b)`` and ``sum(weight b y)`` to ``moments``."""
    if len(basis.sizes) <= WIDE:
        _add_sparse(basis, x.bins, x.values, rows, y, weight, gram, moments)
        return
    for start in range(0, len(rows), BLOCK):
        block = slice(start, start + BLOCK)
        root = np.sqrt(weight[block])
        design = np.zeros((len(root), len(gram)))
        _spread(basis, x.bins, x.values, rows[block], root, design)
        design[:, 0] = 0
        gram += 0.5 * (design.T @ design)
        moments += np.array([root, root * y[block]]) @ design


@njit(cache=True)
def _spread(
    basis: Basis, bins: Bytes, values: Floats, rows: Ints, scale: Floats, design: Floats
) -> None:
    """Writes each row's basis functions, times its scale."""
    for i in range(len(rows)):
        for column in range(len(basis.sizes)):
            low, high, share = touch(basis, column, bins[rows[i], column], values[rows[i], column])
            design[i, low] += scale[i] * (1 - share)
            design[i, high] += scale[i] * share


@njit(cache=True)
def _add_sparse(
    basis: Basis,
    bins: Bytes,
    values: Floats,
    rows: Ints,
    y: Floats,
    weight: Floats,
    gram: Floats,
    moments: Floats,
) -> None:
    slots = np.empty(2 * len(basis.sizes) + 1, np.uint32)
    heights = np.empty(len(slots))
    for i in range(len(rows)):
        touched = 0
        for column in range(len(basis.sizes)):
            low, high, share = touch(basis, column, bins[rows[i], column], values[rows[i], column])
            slots[touched], heights[touched] = low, 1 - share
            touched += low > 0 and share < 1
            slots[touched], heights[touched] = high, share
            touched += share > 0
        for a in range(touched):
            slot, scaled = slots[a], weight[i] * heights[a]
            moments[0, slot] += scaled
            moments[1, slot] += scaled * y[i]
            gram[slot, slot] += 0.5 * scaled * heights[a]
            for b in range(np.uint64(a)):
                gram[slot, slots[b]] += scaled * heights[b]
