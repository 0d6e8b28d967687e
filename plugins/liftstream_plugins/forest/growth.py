"""Chooses a tree's splits from histograms of binned rows."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from liftstream.plugin import Bools, Bytes, Floats, Inputs, Ints
from liftstream_plugins.forest.buffer import Rows
from liftstream_plugins.forest.trees import MAX_NODES, Sums, Trees, is_inside
from liftstream_plugins.lanes import add_products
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
    """The rows that choose, arranged so that those of a node lie together."""

    bins: Bytes
    places: Places
    """Each row's place in ``bins``."""
    terms: Floats
    """Each row's weight, and its weighted score."""


class Histograms(NamedTuple):
    sums: Floats
    """By feature and bin: the weight, the weighted score and the rows."""
    extents: Ints
    """By feature: the start and stop of the rows that it holds, and its shift."""
    is_text: Bools
    sizes: Ints


class Split(NamedTuple):
    z: float
    """Positive if the rows in the range score higher than the others."""
    feature: int
    low: int
    span: int


def grow(
    trees: Trees,
    sums: Sums,
    tree: int,
    rows: Rows,
    counts: Bytes,
    x: Inputs,
    splitting: Splitting,
    rng: np.random.Generator,
) -> None:
    """Replaces one tree by a new one with empty leaves. Each row weighs ``counts`` times, and
    ``x`` describes the features."""
    for by_node in (*trees, *sums):
        by_node[tree] = 0
    trees.children[tree] = np.arange(MAX_NODES)
    width, size = len(rows.bins), int(np.count_nonzero(counts))
    tried = min(splitting.mtry or max(int(0.8 * width + 0.5), 1), width)
    # Leaves grow with the sample, so that the nodes are not used up in one corner.
    min_leaf = max(splitting.grace_period // 2, size // MAX_NODES)
    limits = Limits(splitting, min_leaf, -NormalDist().inv_cdf(splitting.delta / 2))
    places, terms = np.empty(size + 1, np.uint32), np.empty((size + 1, 2))
    _draw(rows, counts, places, terms)
    sample, lots = Sample(rows.bins, places[:size], terms[:size]), rng.random((MAX_NODES, tried))
    sums_by_bin, extents = np.empty((width, 256, 4)), np.zeros((width, 3), np.int64)
    histograms = Histograms(sums_by_bin, extents, x.is_text, x.sizes)
    _grow(trees, sums.strengths[tree], tree, sample, histograms, lots, limits)


@njit(cache=True)
def _draw(rows: Rows, counts: Bytes, places: Places, terms: Floats) -> None:
    """Keeps the rows that have a count. One spare place saves a branch."""
    at = np.uint64(0)
    for row in range(len(counts)):
        weight = counts[row] * np.float64(rows.weight[row])
        places[at], terms[at, 0], terms[at, 1] = row, weight, weight * rows.y[row]
        at += np.uint64(counts[row] > 0)


@njit(cache=True, error_model="numpy")
def _grow(
    trees: Trees,
    strengths: NDArray[np.float32],
    tree: int,
    sample: Sample,
    histograms: Histograms,
    lots: Floats,
    limits: Limits,
) -> None:
    """After a split comes its larger child, whose histograms are nearly ready. After a leaf comes
    the largest node that waits. ``lots`` draws each node's features."""
    splitting, min_leaf, min_z = limits
    starts, waiting = np.zeros(MAX_NODES, np.int64), np.zeros(MAX_NODES, np.int64)  # its rows
    depths, features = np.zeros(MAX_NODES, np.int64), np.arange(len(sample.bins))
    waiting[0], count, node = len(sample.places), 1, 0
    while count < MAX_NODES:
        if waiting[node] < 2 * min_leaf:
            for other in range(count):
                node = other if waiting[other] > waiting[node] else node
            if waiting[node] < 2 * min_leaf:
                break
        start, size, waiting[node] = starts[node], waiting[node], 0
        for at in range(lots.shape[1]):
            drawn = at + int(lots[node, at] * (len(features) - at))
            features[at], features[drawn] = features[drawn], features[at]
        tried = features[: lots.shape[1]]
        best, runner_up = _best_split(sample, start, size, histograms, tried, min_leaf)
        if not abs(best.z) > min_z or not is_decided(
            abs(best.z), runner_up, float(size), splitting
        ):
            continue
        trees.features[tree, node], trees.children[tree, node] = best.feature, count
        trees.lows[tree, node], trees.spans[tree, node] = best.low, best.span
        strengths[node] = np.sign(best.z) * np.sqrt(max(best.z**2 - CHANCE_Z**2, 0.0))
        depths[count] = depths[count + 1] = depths[node] + 1
        if depths[count] < splitting.max_depth:
            outside = _divide(sample, start, start + size, best) - start
            starts[count], starts[count + 1] = start, start + outside
            waiting[count], waiting[count + 1] = outside, size - outside
        node, count = count + (waiting[count + 1] > waiting[count]), count + 2


@njit(cache=True, error_model="numpy")
def _best_split(
    sample: Sample,
    start: int,
    size: int,
    histograms: Histograms,
    features: Ints,
    min_leaf: int,
) -> tuple[Split, float]:
    """The range of bins with the greatest ``sum(w_child (mean_child - mean)^2)``, and the best
    z-score of any other feature."""
    (sums, extents, is_text, sizes), stop = histograms, start + size
    weight, mean, noise = _moments(sample.terms, start, stop)
    best, second, found = 0.0, 0.0, Split(0.0, 0, 0, 0)
    for feature in features:
        shift = 0 if size >= FINE_ROWS or is_text[feature] else 3
        top = 1 - (-sizes[feature] >> shift)
        before, after = start - extents[feature, 0], extents[feature, 1] - stop
        if min(before, after) >= 0 and before + after < size and shift == extents[feature, 2]:
            _tally(sample, start - before, start, feature, shift, -1.0, sums)
            _tally(sample, stop, stop + after, feature, shift, -1.0, sums)
        else:
            for place in range(top):
                for k in range(4):
                    sums[feature, place, k] = 0.0
            _tally(sample, start, stop, feature, shift, 1.0, sums)
        extents[feature, 0], extents[feature, 1], extents[feature, 2] = start, stop, shift
        whole = weight, mean, float(size)
        gain, low, last = _best_range(sums, feature, top, is_text[feature], whole, min_leaf, second)
        second = min(max(abs(gain), second), best)
        if abs(gain) > best:
            best, z = abs(gain), np.copysign(np.sqrt(abs(gain) / noise), gain)
            found = Split(z, feature, low, min((last << shift) - low + 1, 255))
    return found, np.sqrt(second / noise)


@njit(cache=True, error_model="numpy")
def _moments(terms: Floats, start: int, stop: int) -> tuple[float, float, float]:
    """A node's weight and mean, and the variance of a mean of unit weight, which is
    ``sum(w^2 (y - mean)^2) / sum(w)``."""
    weight = total = ww = wt = tt = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):
        w, t = terms[i, 0], terms[i, 1]
        weight, total, ww, wt, tt = weight + w, total + t, ww + w * w, wt + w * t, tt + t * t
    mean = total / weight
    squares = max(tt - 2 * mean * wt + mean * mean * ww, 1e-14 * tt)
    return weight, mean, max(squares / weight, 1e-20 * weight)


@njit(cache=True)
def _tally(
    sample: Sample, start: int, stop: int, feature: int, shift: int, sign: float, sums: Floats
) -> None:
    """Adds rows or takes them out, by ``ceil(bin / 2^shift)``: missing values keep their bin."""
    (bins, places, terms), rounding = sample, (1 << shift) - 1
    for i in range(np.uint64(start), np.uint64(stop)):
        place = 256 * feature + (bins[feature, places[i]] + rounding >> shift)
        add_products(
            sums, 4 * place, (terms[i, 0], terms[i, 1], 1.0, 0.0), (sign, sign, sign, sign)
        )


@njit(cache=True, error_model="numpy")
def _best_range(
    sums: Floats,
    feature: int,
    top: int,
    is_text: bool,
    whole: tuple[float, float, float],
    min_leaf: int,
    bar: float,
) -> tuple[float, int, int]:
    """The greatest gain above ``bar``, or 0, with the sign of its z; and its first and last bin.

    A text tries each level. A number tries each threshold, with missing values on either side.
    """
    (weight, mean, rows), found, bar = whole, (0.0, 0, 0), bar / whole[0]
    for first in range(1 + (sums[feature, 0, 2] > 0 and not is_text)):
        inside = total = count = 0.0
        for last in range(np.uint64(first), np.uint64(top)):
            if is_text:
                inside = total = count = 0.0
            inside, count = inside + sums[feature, last, 0], count + sums[feature, last, 2]
            total += sums[feature, last, 1] - mean * sums[feature, last, 0]
            balance, allowed = inside * (weight - inside), min(count, rows - count) >= min_leaf
            if (total * total > bar * balance) & allowed & (sums[feature, last, 2] > 0):
                bar = total * total / max(balance, 1e-300)
                high = int(np.int64(last))
                found = np.copysign(bar * weight, total), high if is_text else first, high
    return found


@njit(cache=True)
def _divide(sample: Sample, start: int, stop: int, split: Split) -> int:
    """Moves the rows outside the range to the front. Returns where they end."""
    (bins, places, terms), end = sample, np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        place, w, t = places[i], terms[i, 0], terms[i, 1]
        places[i], terms[i, 0], terms[i, 1] = places[end], terms[end, 0], terms[end, 1]
        places[end], terms[end, 0], terms[end, 1] = place, w, t
        end += np.uint64(not is_inside(bins[split.feature, place], split.low, split.span))
    return int(np.int64(end))
