"""Trees as arrays: finding a row's leaf, filling leaves, and turning their sums into values."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from liftstream.plugin import Bytes, Floats, Ints
from liftstream_plugins.forest.buffer import Rows
from liftstream_plugins.lanes import add_products, four

MAX_NODES = 255
BLOCK, VECTOR = 4_096, 32  # in rows
DOUBT = 3.0
WEIGHT, TOTAL, SQUARES, ROWS = range(4)


class Trees(NamedTuple):
    """By tree and node. A row goes to ``child + 1`` if its bin is in ``low`` to ``low + span - 1``,
    and else to ``child``. A leaf is its own child, with a span of 0."""

    features: NDArray[np.uint16]
    lows: Bytes
    spans: Bytes
    children: Bytes
    values: Floats
    variances: NDArray[np.float32]


class Sums(NamedTuple):
    leaves: Floats
    """By tree and node: the weighted sums of 1, y and y^2, and the sum of the Poisson counts."""
    strengths: NDArray[np.float32]
    """A split's z-score on the rows that chose it, less what choosing alone would give."""
    gains: NDArray[np.float32]
    """The variance that a split adds to its tree's predictions."""


def bare_trees(count: int) -> tuple[Trees, Sums]:
    shape = (count, MAX_NODES)
    features, values = np.zeros(shape, np.uint16), np.zeros(shape)
    variances, strengths, gains = (np.zeros(shape, np.float32) for _ in range(3))
    lows, spans, children = (np.zeros(shape, np.uint8) for _ in range(3))
    trees = Trees(features, lows, spans, children, values, variances)
    return trees, Sums(np.zeros((*shape, 4)), strengths, gains)


@njit(cache=True)
def is_inside(bin_: int, low: int, span: int) -> bool:
    return bool(np.uint8(bin_ - low) < span)


@njit(cache=True, forceinline=True)
def _leaves(trees: Trees, tree: int, bins: Bytes, start: int, nodes: Bytes) -> None:
    """The leaves of the rows from ``start`` on. Each split is tried on all whole vectors of rows,
    and the rows that are left over walk down one by one."""
    features, lows = trees.features[tree], trees.lows[tree]
    spans, children = trees.spans[tree], trees.children[tree]
    first, count, whole = np.uint64(start), np.uint64(len(nodes)), np.uint64(len(nodes) & -VECTOR)
    for i in range(count):
        nodes[i] = 0
    for split in range(MAX_NODES if whole else 0):
        feature, low, span, child = features[split], lows[split], spans[split], children[split]
        for i in range(whole if span else np.uint64(0)):
            node, below = nodes[i], np.uint8(child + is_inside(bins[feature, first + i], low, span))
            # A child comes after its parent, and a maximum needs no branch.
            nodes[i] = max(node, below if node == np.uint8(split) else np.uint8(0))
    for i in range(whole, count):
        node = np.uint8(0)
        while spans[node]:
            inside = is_inside(bins[features[node], first + i], lows[node], spans[node])
            node = np.uint8(children[node] + inside)
        nodes[i] = node


@njit(cache=True, error_model="numpy")
def descend(
    trees: Trees, bins: Bytes, origin: float, unit: float, means: Floats, errors: Floats
) -> None:
    """The mean of each row's leaves, and an error from the trees' disagreement and the
    uncertainty that each has about its leaf. ``bins`` is (columns, rows)."""
    values, variances = trees.values, trees.variances
    for start in range(0, len(means), BLOCK):
        totals, squares = means[start : start + BLOCK], errors[start : start + BLOCK]
        nodes = np.empty(len(totals), np.uint8)
        for i in range(len(nodes)):
            totals[i] = squares[i] = 0.0
        for tree in range(len(values)):
            _leaves(trees, tree, bins, start, nodes)
            for i in range(len(nodes)):
                value, variance = values[tree, nodes[i]], variances[tree, nodes[i]]
                totals[i] += value
                squares[i] += value * value + variance
    for i in range(len(means)):
        mean = means[i] / len(values)
        means[i] = origin + unit * mean
        errors[i] = unit * np.sqrt(max(errors[i] / len(values) - mean * mean, 0.0))


@njit(cache=True)
def fill(trees: Trees, chosen: Ints, rows: Rows, counts: Bytes, leaves: Floats) -> None:
    """Adds each row to its leaf in each chosen tree, as many times as its Poisson count there."""
    for start in range(0, len(rows.y), BLOCK):
        terms = np.empty((min(len(rows.y) - start, BLOCK), 4))
        nodes = np.empty(len(terms), np.uint8)
        for i in range(len(terms)):
            y, weight = np.float64(rows.y[start + i]), np.float64(rows.weight[start + i])
            terms[i, WEIGHT], terms[i, TOTAL] = weight, weight * y
            terms[i, SQUARES], terms[i, ROWS] = weight * y * y, 1.0
        for at in range(len(chosen)):
            _leaves(trees, chosen[at], rows.bins, start, nodes)
            own, drawn = leaves[chosen[at]], counts[at, start:]
            for i in range(len(nodes)):
                count = float(drawn[i])
                add_products(own, 4 * nodes[i], four(terms, i), (count, count, count, count))


@njit(cache=True, error_model="numpy")
def settle(trees: Trees, sums: Sums, repeats: float) -> None:
    """Sets every node's value: its parent's, plus its own difference as far as that is believed.
    ``repeats`` is the factor by which Poisson counts raise the variance of a mean."""
    nodes, (leaves, strengths, gains) = np.empty((MAX_NODES, 4)), sums
    children, values, variances = trees[3:]
    for tree in range(len(values)):
        for node in range(MAX_NODES - 1, -1, -1):
            left, right = children[tree, node], children[tree, node] + 1
            for k in range(4):
                own = leaves[tree, node, k]
                nodes[node, k] = nodes[left, k] + nodes[right, k] if left > node else own
        if nodes[0, WEIGHT] == 0:
            continue
        values[tree, 0], variances[tree, 0] = nodes[0, TOTAL] / nodes[0, WEIGHT], 0.0
        overall = _spread(nodes, 0) / nodes[0, ROWS]
        for node in range(MAX_NODES):
            left, right = children[tree, node], children[tree, node] + 1
            if left <= node:
                continue
            gap = doubt = share = 0.0
            if nodes[left, WEIGHT] > 0 and nodes[right, WEIGHT] > 0:
                on_left, on_right = 1 / nodes[left, WEIGHT], 1 / nodes[right, WEIGHT]
                share = nodes[right, WEIGHT] / nodes[node, WEIGHT]
                gap = nodes[right, TOTAL] * on_right - nodes[left, TOTAL] * on_left
                # A small node borrows a few rows from the root.
                variance = (_spread(nodes, node) + 20 * overall) / (nodes[node, ROWS] + 20)
                noise = max(variance * repeats, 1e-300) * (on_left + on_right)
                belief = _belief(gap / np.sqrt(noise), strengths[tree, node])
                doubt = belief * noise + belief * (1 - belief) * gap * gap
                gap *= belief
            mass = nodes[node, WEIGHT] / nodes[0, WEIGHT]
            gains[tree, node] = mass * share * (1 - share) * gap * gap
            values[tree, left] = values[tree, node] - share * gap
            values[tree, right] = values[tree, node] + (1 - share) * gap
            variances[tree, left] = variances[tree, node] + share**2 * doubt
            variances[tree, right] = variances[tree, node] + (1 - share) ** 2 * doubt
        of_root = max(overall * repeats, 1e-300) / nodes[0, WEIGHT]
        for node in range(MAX_NODES):
            variances[tree, node] = variances[tree, node] * 0.5 + of_root


@njit(cache=True, inline="always")
def _spread(nodes: Floats, node: int) -> float:
    """``sum(w (y - mean)^2)``."""
    return float(nodes[node, SQUARES] - nodes[node, TOTAL] ** 2 / nodes[node, WEIGHT])


@njit(cache=True)
def _belief(honest: float, chosen: float) -> float:
    """``q^2 / (q^2 + DOUBT^2)``, where ``q`` is a split's squared z-score over both halves."""
    q = min((honest + chosen) ** 2 / (2 if chosen else 1), 1e9)
    return q * q / (q * q + DOUBT * DOUBT)
