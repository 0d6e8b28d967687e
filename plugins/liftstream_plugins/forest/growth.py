"""Chooses a tree's splits from histograms of binned rows."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from liftstream.plugin import Bools, Bytes, Floats
from liftstream_plugins.forest.trees import MAX_NODES, Sums, Trees
from liftstream_plugins.splitting import Splitting, is_decided

Places = NDArray[np.uint32]
"""Unsigned, so that indexing by them needs no test for a negative."""
FINE_ROWS = 400
"""A node with fewer rows merges its bins eight to one."""
CHANCE_Z = 2.8
"""About what the best of many useless splits reaches."""


class Limits(NamedTuple):
    splitting: Splitting
    min_leaf: int
    min_z: float


class Sample(NamedTuple):
    bins: Bytes
    y: Floats
    weight: Floats
    order: Places
    """The rows, arranged so that those of a node lie together."""


def grow(
    trees: Trees,
    sums: Sums,
    tree: int,
    bins: Bytes,
    y: Floats,
    weight: Floats,
    is_text: Bools,
    splitting: Splitting,
    rng: np.random.Generator,
) -> None:
    """Replaces one tree by a new one with empty leaves."""
    for by_node in (*trees, *sums):
        by_node[tree] = 0
    trees.children[tree] = np.arange(MAX_NODES)
    width = bins.shape[1]
    tried = min(splitting.mtry or max(int(0.8 * width + 0.5), 1), width)
    candidates = rng.random((MAX_NODES, width)).argsort(axis=1)[:, :tried].astype(np.uint32)
    # Leaves grow with the sample, so that the nodes are not used up in one corner.
    min_leaf = max(splitting.grace_period // 2, len(y) // MAX_NODES)
    sample = Sample(bins, y, weight, np.arange(len(y), dtype=np.uint32))
    limits = Limits(splitting, min_leaf, -NormalDist().inv_cdf(splitting.delta / 2))
    _grow(trees, sums.strengths[tree], tree, sample, is_text, candidates, limits)


@njit(cache=True)
def _grow(
    trees: Trees,
    strengths: NDArray[np.float32],
    tree: int,
    sample: Sample,
    is_text: Bools,
    candidates: Places,
    limits: Limits,
) -> None:
    splitting, min_leaf, min_z = limits
    starts, stops = np.zeros(MAX_NODES, np.int64), np.zeros(MAX_NODES, np.int64)
    depths, histograms = np.zeros(MAX_NODES, np.int64), np.empty((candidates.shape[1], 256, 4))
    stops[0], count = len(sample.y), 1
    for node in range(MAX_NODES):
        rows = sample.order[starts[node] : stops[node]]
        if len(rows) < 2 * min_leaf or depths[node] == splitting.max_depth or count == MAX_NODES:
            continue
        (z, feature, low, span), runner_up = _best_split(
            sample, rows, is_text, candidates[node], min_leaf, histograms
        )
        if abs(z) <= min_z or not is_decided(abs(z), runner_up, float(len(rows)), splitting):
            continue
        trees.features[tree, node], trees.children[tree, node] = feature, count
        trees.lows[tree, node], trees.spans[tree, node] = low, span
        strengths[node] = np.sign(z) * np.sqrt(max(z * z - CHANCE_Z**2, 0.0))
        outside = 0
        for i in range(len(rows)):
            row = rows[i]
            rows[i], rows[outside] = rows[outside], row
            outside += int(np.uint8(sample.bins[row, feature] - low) >= span)
        starts[count], stops[count + 1] = starts[node], stops[node]
        stops[count] = starts[count + 1] = starts[node] + outside
        trees.depths[tree] = depths[count] = depths[count + 1] = depths[node] + 1
        count += 2


@njit(cache=True)
def _best_split(
    sample: Sample,
    rows: Places,
    is_text: Bools,
    features: Places,
    min_leaf: int,
    histograms: Floats,
) -> tuple[tuple[float, int, int, int], float]:
    """The range of bins with the greatest ``sum(w_child (mean_child - mean)^2)``, and its z-score;
    then the best z-score of any other feature.

    A text tries each level. A number tries each threshold, with missing values on either side.
    """
    shift = 0 if len(rows) >= FINE_ROWS else 3
    weight, mean, noise = _tally(sample, rows, is_text, features, shift, histograms)
    best, second, found = 0.0, 0.0, (0.0, 0, 0, 0)
    for at in range(len(features)):
        feature, bins = int(np.int64(features[at])), histograms[at]
        own, own_found = second, found
        step = 0 if is_text[feature] else shift
        top = 64 if is_text[feature] else (255 + (1 << step) - 1 >> step) + 1
        for first in range(1 + (bins[0, 2] > 0 and not is_text[feature])):
            inside = total = count = 0.0
            for last in range(first, top):
                if bins[last, 2] == 0:
                    continue
                if is_text[feature]:
                    inside = total = count = 0.0
                inside, count = inside + bins[last, 0], count + bins[last, 2]
                total += bins[last, 1] - mean * bins[last, 0]
                balance = inside * (weight - inside) / weight
                if total * total > own * balance and min_leaf <= count <= len(rows) - min_leaf:
                    own = total * total / max(balance, 1e-300)
                    low = last if is_text[feature] else first
                    z = np.sign(total) * np.sqrt(own / noise)
                    own_found = (z, feature, low, min((last << step) - low + 1, 255))
        second = min(own, best)
        if own > best:
            best, found = own, own_found
    return found, np.sqrt(second / noise)


@njit(cache=True)
def _tally(
    sample: Sample, rows: Places, is_text: Bools, features: Places, shift: int, histograms: Floats
) -> tuple[float, float, float]:
    """Sums weight, weighted score and rows by bin. Returns the node's weight and mean, and the
    variance of a mean of unit weight."""
    bins, y, weights, tried = sample.bins, sample.y, sample.weight, np.uint64(len(features))
    shifts = np.empty(tried, np.uint64)
    for at in range(tried):
        shifts[at] = 0 if is_text[features[at]] else shift
        for bin_ in range(64 if shift else 256):
            histograms[at, bin_, 0] = histograms[at, bin_, 1] = histograms[at, bin_, 2] = 0.0
    weight = total = squares = 0.0
    for row in rows:
        w, weighted = weights[row], weights[row] * y[row]
        weight, total = weight + w, total + weighted
        for at in range(tried):
            place = np.uint64(bins[row, features[at]])
            if shift:  # rounded up, so that missing values keep their own bin
                place = (place + (np.uint64(1) << shifts[at]) - np.uint64(1)) >> shifts[at]
            histograms[at, place, 0] += w
            histograms[at, place, 1] += weighted
            histograms[at, place, 2] += 1.0
    mean = total / weight
    for row in rows:
        squares += (weights[row] * (y[row] - mean)) ** 2
    return weight, mean, max(squares / weight, 1e-20 * weight)
