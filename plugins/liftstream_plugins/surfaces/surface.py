"""A bilinear surface over two axes, as smooth and as large as its evidence asks."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.plugin import Bytes, Floats
from liftstream_plugins.surfaces.axes import KNOTS, place

SLOTS = KNOTS * KNOTS
LENGTHS = (4.0, 1.5)
"""Of the prior's correlation, in knots."""
_SIZES = np.r_[0, 10 ** np.arange(0.5, 8, 0.5)]


class Sums(NamedTuple):
    """Weighted, over the basis functions ``b`` and the residual ``r``."""

    products: Floats
    """(slots, 4, 4). Among the corners of the cell that starts at a slot."""
    cross: Floats
    totals: Floats
    """The rows, and the sums of ``weight``, ``weight r^2``."""

    def gram(self) -> Floats:
        corners = np.minimum(np.arange(SLOTS)[:, None] + (0, 1, KNOTS, KNOTS + 1), SLOTS - 1)
        cells = (SLOTS * corners[:, :, None] + corners[:, None, :]).ravel()
        gram = np.bincount(cells, self.products.ravel(), SLOTS * SLOTS)
        return np.asarray(gram, np.float64).reshape(SLOTS, SLOTS)


def empty_sums() -> Sums:
    return Sums(np.zeros((SLOTS, 4, 4)), np.zeros(SLOTS), np.zeros(3))


@njit(cache=True, inline="always")
def _corners(u: float, v: float) -> tuple[tuple[int, ...], tuple[float, ...]]:
    i, j = min(int(u), KNOTS - 2), min(int(v), KNOTS - 2)
    s, t, slot = u - i, v - j, i * KNOTS + j
    slots = slot, slot + 1, slot + KNOTS, slot + KNOTS + 1
    return slots, ((1 - s) * (1 - t), (1 - s) * t, s * (1 - t), s * t)


@njit(cache=True)
def accumulate(sums: Sums, u: Floats, v: Floats, residual: Floats, weight: Floats) -> None:
    products, cross, totals = sums
    for row in range(len(u)):
        slots, shares = _corners(u[row], v[row])
        totals[0] += 1
        totals[1] += weight[row]
        totals[2] += weight[row] * residual[row] ** 2
        for a in range(4):
            cross[slots[a]] += weight[row] * shares[a] * residual[row]
            for b in range(4):
                products[slots[0], a, b] += weight[row] * shares[a] * shares[b]


@njit(cache=True)
def add(
    heights: Floats,
    first: int,
    first_table: Floats,
    second: int,
    second_table: Floats,
    bins: Bytes,
    fit: Floats,
    totals: Floats,
) -> None:
    """Adds to each row's total the surface's height over two axes."""
    for row in range(len(fit)):
        u = place(first, first_table, bins, fit, row)
        slots, shares = _corners(u, place(second, second_table, bins, fit, row))
        for a in range(4):
            totals[row] += shares[a] * heights[slots[a]]


def solve(sums: Sums, first_is_text: bool, second_is_text: bool) -> Floats:
    """The posterior mean of the heights, over Gaussian priors of several lengths and sizes."""
    rows, weight, squares = sums.totals
    gram, evidence, means = sums.gram(), [], []
    for length in LENGTHS:
        root = _prior_root(length, first_is_text, second_is_text)
        strengths, directions = np.linalg.eigh(root.T @ gram @ root)
        shapes, sizes = root @ directions, _SIZES[:, None] / weight
        along, growth = sums.cross @ shapes, 1 + sizes * strengths.clip(0)
        coefficients = sizes * along / growth
        left = np.maximum(1 - coefficients @ along / max(squares, 1e-300), 1e-12)
        evidence.append(-0.5 * (rows * np.log(left) + np.log(growth).sum(axis=1)))
        means.append(coefficients @ shapes.T)
    odds = np.exp(np.concatenate(evidence) - np.max(evidence))
    heights: Floats = odds @ np.concatenate(means) / odds.sum()
    return heights


@cache
def _prior_root(length: float, *is_text: bool) -> Floats:
    """``R`` with ``R R'`` the prior covariance, without the directions that it all but forbids."""
    knots = np.arange(KNOTS)
    near = np.exp(-0.5 * ((knots[:, None] - knots) / length) ** 2)
    near[0, 1:] = near[1:, 0] = 0
    variances, shapes = np.linalg.eigh(
        np.kron(*(np.eye(KNOTS) if text else near for text in is_text))
    )
    kept = variances > 1e-3 * variances.max()
    root: Floats = shapes[:, kept] * np.sqrt(variances[kept])
    return root
