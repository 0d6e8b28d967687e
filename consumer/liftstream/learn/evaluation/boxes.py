"""Boxes of binned features, and a small regression tree that cuts rows into them."""

from typing import NamedTuple

import numpy as np

from liftstream.columns import Bools, Bytes, Floats, Ints
from liftstream.learn.encoder import BINS
from liftstream.plugin import Inputs

Box = dict[int, Bools]
"""For each column that matters, the bins that lie inside."""


class Limits(NamedTuple):
    boxes: int
    columns: int  # of one box
    rows: int  # the fewest in a box
    gain: float  # the least share of the target's variance that a cut explains


class _Leaf(NamedTuple):
    box: Box
    rows: Ints
    gain: float  # of its best cut, into these halves
    halves: list[Box]


def inside(box: Box, bins: Bytes) -> Bools:
    within = np.ones(len(bins), np.bool_)
    for column, admitted in box.items():
        within &= admitted.take(bins[:, column])
    return within


def partition(x: Inputs, target: Floats, limits: Limits) -> list[Box]:
    """Makes the cut that explains most of the target, again and again. A missing value lies in no
    box if its column had none among the rows that were cut."""
    centred = target - target[0]
    centred -= centred.mean()
    least = limits.gain * (centred * centred).sum()
    leaves = [_leaf({}, np.arange(len(x)), x, centred, limits)]
    while len(leaves) < limits.boxes:
        best = max(range(len(leaves)), key=lambda at: leaves[at].gain)
        if leaves[best].gain <= least:
            break
        _, rows, _, halves = leaves.pop(best)
        leaves += [
            _leaf(box, rows[inside(box, x.bins)[rows]], x, centred, limits) for box in halves
        ]
    return [leaf.box for leaf in leaves]


def _leaf(box: Box, rows: Ints, x: Inputs, target: Floats, limits: Limits) -> _Leaf:
    columns = np.array(list(box) if len(box) == limits.columns else range(len(x.names)))
    cells = (x.bins[rows][:, columns] + BINS * np.arange(len(columns))).ravel()
    centred = (target[rows] - target[rows].mean()).repeat(len(columns))
    counts, sums = (
        np.bincount(cells, weights, BINS * len(columns)).reshape(-1, BINS)
        for weights in (None, centred)
    )
    sizes, totals = _tried(counts, x.is_text[columns]), _tried(sums, x.is_text[columns])
    others = len(rows) - sizes
    allowed = (np.minimum(sizes, others) >= limits.rows) & (counts > 0)
    gains = allowed * totals * totals * len(rows) / np.maximum(sizes * others, 1)
    first, place, last = np.unravel_index(gains.argmax(), gains.shape)
    column, every = int(columns[place]), np.arange(BINS)
    admitted = box.get(column, np.ones(BINS, np.bool_))
    if x.is_text[column]:
        chosen = every == last
    else:
        chosen = (first <= every) & (every <= last)
        admitted = admitted & ((every > 0) | (counts[place, 0] > 0))
    halves = [box | {column: admitted & side} for side in (chosen, ~chosen)]
    return _Leaf(box, rows, float(gains.max()), halves)


def _tried(by_bin: Floats | Ints, is_text: Bools) -> Floats:
    """The sums on one side of each cut: a text's single level, or a number's bins up to one, from
    bin 0 (with the missing values) and from bin 1."""
    running = by_bin.cumsum(axis=1, dtype=np.float64)
    sides = np.stack([running, running - by_bin[:, :1]])
    sides[:, is_text] = by_bin[is_text]
    return sides
