"""Boxes of binned features, and a small regression tree that cuts rows into them."""

from typing import NamedTuple

import numpy as np
from numba import njit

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
    sums = _by_bin(x.bins, rows, columns, target[rows] - target[rows].mean())
    gain, place, first, last = _best_cut(sums, x.is_text[columns], len(rows), limits.rows)
    column, every = int(columns[place]), np.arange(BINS)
    admitted = box.get(column, np.ones(BINS, np.bool_))
    if x.is_text[column]:
        chosen = every == last
    else:
        chosen = (first <= every) & (every <= last)
        admitted = admitted & ((every > 0) | (sums[place, 0, 0] > 0))
    halves = [box | {column: admitted & side} for side in (chosen, ~chosen)]
    return _Leaf(box, rows, gain, halves)


@njit(cache=True)
def _by_bin(bins: Bytes, rows: Ints, columns: Ints, centred: Floats) -> Floats:
    """By column and bin: the rows, and the sum of their targets."""
    sums = np.zeros((len(columns), BINS, 2))
    for i in range(len(rows)):
        for place in range(len(columns)):
            bin_ = bins[rows[i], columns[place]]
            sums[place, bin_, 0] += 1
            sums[place, bin_, 1] += centred[i]
    return sums


@njit(cache=True)
def _best_cut(sums: Floats, is_text: Bools, rows: int, least: int) -> tuple[float, int, int, int]:
    """The greatest ``total^2 rows / (size (rows - size))``, its column, and the first and last bin
    of one side: a text's single level, or a number's bins from 0 (the missing values) or from 1."""
    best = 0.0, 0, 0, 0
    for first in range(2):
        for place in range(len(sums)):
            size = total = 0.0
            for last in range(first, BINS):
                if is_text[place]:
                    size = total = 0.0
                size, total = size + sums[place, last, 0], total + sums[place, last, 1]
                if sums[place, last, 0] and min(size, rows - size) >= least:
                    gain = total * total * rows / (size * (rows - size))
                    best = (gain, place, first, last) if gain > best[0] else best
    return best
