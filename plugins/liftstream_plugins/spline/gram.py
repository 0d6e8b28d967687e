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
    columns = np.uint64(len(basis.sizes))
    slots, heights = np.empty((columns, 2), np.uint64), np.empty((columns, 2))
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for a in range(columns):
            low, high, share = touch(basis, a, bins[row, a], values[row, a])
            rest = 1 - share if low else 0.0
            lower, upper = weight[i] * rest, weight[i] * share
            slots[a, 0], slots[a, 1], heights[a, 0], heights[a, 1] = low, high, rest, share
            moments[0, low] += lower
            moments[0, high] += upper
            moments[1, low] += lower * y[i]
            moments[1, high] += upper * y[i]
            gram[low, low] += 0.5 * lower * rest
            gram[high, low] += upper * rest
            gram[high, high] += 0.5 * upper * share
            for b in range(a):
                first, second, near, far = slots[b, 0], slots[b, 1], heights[b, 0], heights[b, 1]
                gram[low, first] += lower * near
                gram[low, second] += lower * far
                gram[high, first] += upper * near
                gram[high, second] += upper * far
