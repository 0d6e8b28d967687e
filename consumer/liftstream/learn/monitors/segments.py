"""Cuts each feature into a few *cells*, by which the monitors keep their sums."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from liftstream.columns import Bools, Codes, Floats, Ints
from liftstream.learn.encoder import BINS
from liftstream.plugin import Bytes, Column, Inputs, rule
from liftstream.plugin.roles import Stateful

QUANTILES = 4
LEVELS = 12
"""A text's later levels share a cell with its missing values."""


class Segments(Stateful):
    """A number has a cell a quartile, and a text one a level. Cells are only ever appended."""

    def __init__(self) -> None:
        self.table = np.zeros((0, BINS), np.uint16)  # the cell of each column's bins
        self.owners = np.zeros(0, np.int64)  # the column of each cell

    def __len__(self) -> int:
        return len(self.owners)

    def learn(self, x: Inputs) -> list[int]:
        """Takes in new columns and levels. Returns the columns whose cells have changed."""
        changed = list(range(len(self.table), len(x.sizes)))
        for column in changed:
            groups = np.zeros(BINS, np.int64) if x.is_text[column] else _quartiles(x, column)
            self.table = np.vstack([self.table, (len(self) + groups).astype(np.uint16)])
            self.owners = np.append(self.owners, np.full(groups.max() + 1, column))
        for column in np.flatnonzero(x.is_text).tolist():
            cells = self.table[column, : min(x.sizes[column], LEVELS) + 1]
            if len(new := 1 + np.flatnonzero(cells[1:] == cells[0])):
                cells[new] = len(self) + np.arange(len(new))
                self.owners = np.append(self.owners, np.full(len(new), column))
                changed.append(column)
        return changed

    def locate(self, x: Inputs) -> Codes:
        """(rows, columns)."""
        return _locate(self.table, x.bins)


class Atlas(NamedTuple):
    """Segments with the user's names for them."""

    segments: Segments
    columns: list[Column]

    def divisions(self) -> list[Bools]:
        """Ways to cut the units in two, each as the cells of one side. Both are of one column."""
        owners, found = self.segments.owners, []
        for cell, column in enumerate(owners):
            cells = np.arange(len(owners))
            missing = self.segments.table[column, 0]
            is_ordered = self.columns[column].levels is None and cell != missing
            found.append((cells >= cell if is_ordered else cells == cell) & (owners == column))
        return found

    def others(self, cells: Bools) -> Bools:
        owners = self.segments.owners
        rest: Bools = (owners == owners[cells.argmax()]) & ~cells
        return rest

    def name(self, cells: Bools) -> str:
        column = int(self.segments.owners[cells.argmax()])
        return rule(self.columns, {column: cells[self.segments.table[column]]})


def _quartiles(x: Inputs, column: int) -> Ints:
    """By bin: 0 for missing, then from 1 up. Ties stay together, so there may be fewer."""
    size = x.sizes[column]
    counts = np.bincount(x.bins[:, column], minlength=BINS)[1 : size + 1] + 1 / BINS
    middles = (counts.cumsum() - counts / 2) / counts.sum()
    ranks = np.arange(size) if size <= QUANTILES else np.floor(QUANTILES * middles)
    groups = 1 + np.unique(ranks, return_inverse=True)[1]
    return np.concatenate([[0], groups, np.full(BINS - 1 - size, groups[-1])])


@njit(cache=True)
def _locate(table: NDArray[np.uint16], bins: Bytes) -> Codes:
    cells = np.empty((len(bins), len(table)), np.int32)
    for row in range(len(bins)):
        for column in range(len(table)):
            cells[row, column] = table[column, bins[row, column]]
    return cells


@njit(cache=True, inline="always")
def add_to_cells(sums: Floats, cells: Codes, row: int, a: float, b: float, c: float) -> None:
    for column in range(cells.shape[1]):
        cell = np.uint32(cells[row, column])
        sums[cell, 0] += a
        sums[cell, 1] += b
        sums[cell, 2] += c
