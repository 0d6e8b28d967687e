"""Sums the products of the basis functions over rows."""

import numpy as np
from numba import njit

from liftstream.plugin import Bytes, Floats, Inputs, Ints
from liftstream_plugins.lanes import add_products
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
    """A row touches two neighbouring slots a feature. So sums are kept by a pair of first slots,
    with the four products of a pair side by side. The last two places stand for 1 and ``y``."""
    columns, size = np.uint64(len(basis.sizes)), len(gram)
    slots, heights = np.empty(columns, np.uint64), np.empty((columns, 2))
    sums = np.zeros((size, size + 2, 2))
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for a in range(columns):
            slots[a], _, share = touch(basis, a, bins[row, a], values[row, a])
            heights[a, 0], heights[a, 1] = 1 - share if slots[a] else 0.0, share
        own, outcome = weight[i], y[i]
        for a in range(columns):
            first, rest, share = slots[a] * np.uint64(size + 2), heights[a, 0], heights[a, 1]
            both = own * rest, own * share, own * rest, own * share
            add_products(
                sums, 2 * np.int64(first + np.uint64(size)), both, (1.0, 1.0, outcome, outcome)
            )
            half = rest / 2, rest / 2, share / 2, share / 2
            add_products(sums, 2 * np.int64(first + slots[a]), both, half)
            for b in range(a):
                near, far = heights[b, 0], heights[b, 1]
                add_products(sums, 2 * np.int64(first + slots[b]), both, (near, near, far, far))
    for slot in range(1, size):
        for other in range(size):
            gram[slot, other] += sums[slot, other, 0] + sums[slot - 1, other, 1]
        for k in range(2):
            moments[k, slot] += sums[slot, size + k, 0] + sums[slot - 1, size + k, 1]
