"""Trees as arrays: finding a row's leaf, filling leaves, and turning their sums into values."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from liftstream.plugin import Bytes, Floats, Ints

MAX_NODES = 255
BLOCK = 1024
DOUBT = 3.0
WEIGHT, TOTAL, SQUARES, ROWS, REPEATS = range(5)


class Trees(NamedTuple):
    """By tree and node. A row goes to ``child + 1`` if its bin is in ``low`` to ``low + span - 1``,
    and else to ``child``. A leaf is its own child, with a span of 0."""

    features: NDArray[np.uint16]
    lows: Bytes
    spans: Bytes
    children: Bytes
    values: Floats
    variances: NDArray[np.float32]
    depths: Ints
    """By tree."""


class Sums(NamedTuple):
    leaves: Floats
    """By tree and node: the weighted sums of 1, y and y^2, and the sums of counts and counts^2."""
    strengths: NDArray[np.float32]
    """A split's z-score on the rows that chose it, less what choosing alone would give."""
    gains: NDArray[np.float32]
    """The variance that a split adds to its tree's predictions."""


def bare_trees(count: int) -> tuple[Trees, Sums]:
    shape = (count, MAX_NODES)
    features, values = np.zeros(shape, np.uint16), np.zeros(shape)
    variances, strengths, gains = (np.zeros(shape, np.float32) for _ in range(3))
    lows, spans, children = (np.zeros(shape, np.uint8) for _ in range(3))
    trees = Trees(features, lows, spans, children, values, variances, np.zeros(count, np.int64))
    return trees, Sums(np.zeros((*shape, 5)), strengths, gains)


@njit(cache=True)
def _leaves(trees: Trees, tree: int, bins: Bytes, nodes: Bytes) -> None:
    """Takes all rows down a level at a time, which needs no branch."""
    features, lows = trees.features[tree], trees.lows[tree]
    spans, children = trees.spans[tree], trees.children[tree]
    for i in range(len(bins)):
        nodes[i] = 0
    for _ in range(trees.depths[tree]):
        for i in range(len(bins)):
            node = nodes[i]
            inside = np.uint8(bins[i, features[node]] - lows[node]) < spans[node]
            nodes[i] = children[node] + inside


@njit(cache=True)
def descend(
    trees: Trees, bins: Bytes, origin: float, unit: float, means: Floats, errors: Floats
) -> None:
    """The mean of each row's leaves, and an error from the trees' disagreement and the
    uncertainty that each has about its leaf."""
    nodes, count = np.empty(BLOCK, np.uint8), len(trees.depths)
    means[:] = errors[:] = 0.0
    for start in range(0, len(bins), BLOCK):
        block = slice(start, start + BLOCK)
        rows, totals, squares = bins[block], means[block], errors[block]
        for tree in range(count):
            _leaves(trees, tree, rows, nodes)
            for i in range(len(rows)):
                value = trees.values[tree, nodes[i]]
                totals[i] += value
                squares[i] += value * value + trees.variances[tree, nodes[i]]
    for i in range(len(bins)):
        mean = means[i] / count
        means[i] = origin + unit * mean
        errors[i] = unit * np.sqrt(max(errors[i] / count - mean * mean, 0.0))


@njit(cache=True)
def fill(
    trees: Trees, sums: Sums, tree: int, bins: Bytes, y: Floats, counts: Floats, weight: Floats
) -> None:
    """Adds each row to its leaf as many times as its Poisson count."""
    nodes, leaves = np.empty(len(bins), np.uint8), sums.leaves[tree]
    _leaves(trees, tree, bins, nodes)
    for i in range(len(bins)):
        drawn = counts[i] * weight[i]
        leaves[nodes[i], WEIGHT] += drawn
        leaves[nodes[i], TOTAL] += drawn * y[i]
        leaves[nodes[i], SQUARES] += drawn * y[i] * y[i]
        leaves[nodes[i], ROWS] += counts[i]
        leaves[nodes[i], REPEATS] += counts[i] * counts[i]


@njit(cache=True)
def settle(trees: Trees, sums: Sums) -> None:
    """Sets every node's value: its parent's, plus its own difference as far as that is believed."""
    nodes = np.empty((MAX_NODES, 5))
    for tree in range(len(trees.depths)):
        children, values, variances = (
            trees.children[tree],
            trees.values[tree],
            trees.variances[tree],
        )
        for node in range(MAX_NODES - 1, -1, -1):
            child = children[node]
            for k in range(5):
                own = sums.leaves[tree, node, k]
                nodes[node, k] = nodes[child, k] + nodes[child + 1, k] if child > node else own
        if nodes[0, WEIGHT] == 0:
            continue
        values[0] = nodes[0, TOTAL] / nodes[0, WEIGHT]
        variances[0] = 0.0
        for node in range(MAX_NODES):
            child = children[node]
            if child <= node:
                continue
            left, right, whole = nodes[child], nodes[child + 1], nodes[node]
            gap = doubt = share = 0.0
            if left[WEIGHT] > 0 and right[WEIGHT] > 0:
                share = right[WEIGHT] / whole[WEIGHT]
                gap = right[TOTAL] / right[WEIGHT] - left[TOTAL] / left[WEIGHT]
                noise = _noise(whole, nodes[0]) * (1 / left[WEIGHT] + 1 / right[WEIGHT])
                belief = _belief(gap / np.sqrt(noise), sums.strengths[tree, node])
                doubt = belief * noise + belief * (1 - belief) * gap * gap
                gap *= belief
            mass = whole[WEIGHT] / nodes[0, WEIGHT]
            sums.gains[tree, node] = mass * share * (1 - share) * gap * gap
            values[child] = values[node] - share * gap
            values[child + 1] = values[node] + (1 - share) * gap
            variances[child] = variances[node] + share**2 * doubt
            variances[child + 1] = variances[node] + (1 - share) ** 2 * doubt
        for node in range(MAX_NODES):
            variances[node] = variances[node] * 0.5 + _noise(nodes[0], nodes[0]) / nodes[0, WEIGHT]


@njit(cache=True)
def _noise(node: Floats, root: Floats) -> float:
    """The variance of a mean of unit weight. A small node borrows a few rows from the root."""
    own = node[SQUARES] - node[TOTAL] ** 2 / node[WEIGHT]
    overall = root[SQUARES] - root[TOTAL] ** 2 / root[WEIGHT]
    variance = (own + 20 * overall / root[ROWS]) / (node[ROWS] + 20)
    return float(max(variance * root[REPEATS] / root[ROWS], 1e-300))


@njit(cache=True)
def _belief(honest: float, chosen: float) -> float:
    """``q^2 / (q^2 + DOUBT^2)``, where ``q`` is a split's squared z-score over both halves."""
    q = min((honest + chosen) ** 2 / (2 if chosen else 1), 1e9)
    return q * q / (q * q + DOUBT * DOUBT)
