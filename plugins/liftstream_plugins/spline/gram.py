"""Sums the products of the basis functions over rows."""

import numpy as np
from numba import njit

from liftstream.plugin import Bytes, Floats, Inputs, Ints
from liftstream_plugins.lanes import add_products, four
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
        row, own, line = np.uint64(rows[i]), scale[i], design[i]
        for column in range(len(basis.sizes)):
            low, high, share = touch(basis, column, bins[row, column], values[row, column])
            line[high] = own * share  # first, since it may be the same slot
            line[low] = own * (1 - share)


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
    """A row touches two neighbouring slots a feature. So sums are kept by a pair of first slots,
    with the four products of a pair side by side. The last two places stand for 1 and ``y``."""
    columns, size = np.uint64(len(basis.sizes)), np.uint64(len(gram))
    sums, width = np.zeros((len(gram), len(gram) + 2, 2)), size + np.uint64(2)
    places, heights = np.empty(columns, np.uint64), np.empty((columns, 4))
    for i in range(len(rows)):
        row, own, outcome = np.uint64(rows[i]), weight[i], (1.0, 1.0, y[i], y[i])
        for a in range(columns):
            slot, _, share = touch(basis, a, bins[row, a], values[row, a])
            places[a], heights[a, 2], heights[a, 3] = 2 * slot, share, share
            heights[a, 0] = heights[a, 1] = 1 - share if slot else 0.0
        for a in range(columns):
            first, lower, upper = places[a] * width, own * heights[a, 0], own * heights[a, 2]
            both, half = (lower, upper, lower, upper), (lower / 2, upper / 2, lower / 2, upper / 2)
            add_products(sums, first + size + size, both, outcome)
            add_products(sums, first + places[a], half, four(heights, a))
            for b in range(a):
                add_products(sums, first + places[b], both, four(heights, b))
    for slot in range(1, len(gram)):
        for other in range(len(gram)):
            gram[slot, other] += sums[slot, other, 0] + sums[slot - 1, other, 1]
        for k in range(2):
            moments[k, slot] += sums[slot, k - 2, 0] + sums[slot - 1, k - 2, 1]
