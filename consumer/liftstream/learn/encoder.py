"""Bins features by rank, so that no result depends on their units."""

from functools import cached_property

import numpy as np
from numba import njit

from liftstream.columns import Bools, Bytes, Floats, Ints, run_starts
from liftstream.learn.catalog import Key
from liftstream.plugin import Column, Inputs
from liftstream.plugin.roles import Stateful

BINS = 256
MAX_LEVELS = 63
MAX_NAME_LENGTH = 300  # as results show it, so that they fit their messages
LEVEL_ROWS = 8
"""Rows of one step that earn a text level its own bin. Rarer levels count as missing."""
COLUMN_ROWS = 16


class Encoder(Stateful):
    """Only ever appends columns and levels, so what was learned from its bins stays true."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.sources = np.empty(0, np.int64)
        self.is_text = np.empty(0, np.bool_)
        self.sizes = np.empty(0, np.int64)
        # Each row ascends from place 1. A text's holds its levels' hashes, whose bins are `codes`.
        self.edges = np.empty((0, BINS))
        self.codes = np.empty((0, BINS), np.uint8)

    def extend(self, raw: Floats, keys: list[Key], bins: Bytes | None = None) -> None:
        """Takes in the columns and levels that these rows show to be of use. Their ``bins`` so
        far spare it the levels that it knows."""
        for source in sorted(set(range(raw.shape[1])) - set(self.sources.tolist())):
            rows = np.flatnonzero(~np.isnan(raw[:, source]))
            # A feature that has only just begun will have more values to take its bins from.
            if len(rows) < COLUMN_ROWS or (len(rows) < BINS and rows[0] > len(raw) / 2):
                continue
            present = np.sort(raw[rows, source])
            if len(rows) < len(raw) or present[0] < present[-1]:
                self._add_column(source, keys[source], present)
        for column in np.flatnonzero(self.is_text & (self.sizes < MAX_LEVELS)):
            cells = raw[:, self.sources[column]]
            if bins is not None and column < bins.shape[1]:
                cells = cells[bins[:, column] == 0]
            if len(cells) >= LEVEL_ROWS:
                self._add_levels(int(column), cells)
        vars(self).pop("_described", None)

    def encode(self, raw: Floats) -> Inputs:
        shape = len(raw), len(self.names)
        bins, values = np.empty(shape, np.uint8), np.empty(shape)
        _encode(raw, self.sources, self.is_text, self.edges, self.codes, bins, values)
        return Inputs(bins, values, self.names, *self._described)

    @cached_property
    def _described(self) -> tuple[Bools, Ints, Floats]:
        described = self.is_text.copy(), self.sizes.copy(), self.edges.view()
        for each in described:
            each.setflags(write=False)
        return described

    def only(self, columns: list[int]) -> "Encoder":
        """A copy that encodes just these columns."""
        copy = Encoder()
        copy.restore({name: np.take(part, columns, 0) for name, part in self.state().items()})
        copy.names = [self.names[column] for column in columns]
        return copy

    def columns(self, level_names: dict[float, str]) -> list[Column]:
        columns = []
        for at, name in enumerate(self.names):
            levels = None
            if self.is_text[at]:
                places = 1 + np.argsort(self.codes[at, 1 : self.sizes[at] + 1])
                levels = ["", *(level_names[key] for key in self.edges[at, places].tolist())]
            columns.append(Column(name[:MAX_NAME_LENGTH], self.edges[at], levels))
        return columns

    def _add_column(self, source: int, key: Key, present: Floats) -> None:
        name, is_text = key
        edges = np.full(BINS, np.inf)
        found = np.empty(0) if is_text else present[run_starts(present)]
        if len(found) >= BINS:
            found = np.unique(present[np.arange(BINS - 1) * (len(present) - 1) // (BINS - 2)])
        edges[0], edges[1 : len(found) + 1] = -np.inf, found
        self.names = [*self.names, name]
        self.sources = np.append(self.sources, source)
        self.is_text = np.append(self.is_text, is_text)
        self.sizes = np.append(self.sizes, len(found))
        self.edges = np.vstack([self.edges, edges])
        self.codes = np.vstack([self.codes, np.zeros(BINS, np.uint8)])

    def _add_levels(self, column: int, cells: Floats) -> None:
        size = self.sizes[column]
        known = self.edges[column, 1 : size + 1]
        levels, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        wanted = (counts >= LEVEL_ROWS) & ~np.isin(levels, known)
        if not wanted.any():
            return
        # Half the free bins at most, so that a common level that comes later still finds one.
        room = (MAX_LEVELS - size + 1) // 2 if size else MAX_LEVELS - 8
        new = levels[wanted][np.argsort(-counts[wanted], kind="stable")][:room]
        levels = np.append(known, new)
        codes = np.append(self.codes[column, 1 : size + 1], size + 1 + np.arange(len(new)))
        order = np.argsort(levels)
        self.edges[column, 1 : len(levels) + 1] = levels[order]
        self.codes[column, 1 : len(levels) + 1] = codes[order]
        self.sizes[column] = len(levels)


@njit(cache=True)
def _encode(
    raw: Floats,
    sources: Ints,
    is_text: Bools,
    edges: Floats,
    codes: Bytes,
    bins: Bytes,
    values: Floats,
) -> None:
    for row in range(len(raw)):
        for column in range(len(sources)):
            value = raw[row, sources[column]]
            place = 0  # the last edge at or below the value, found without branching
            for stride in (128, 64, 32, 16, 8, 4, 2, 1):
                place += stride * (edges[column, np.uint8(place + stride)] <= value)
            if is_text[column]:
                level = codes[column, place] if edges[column, place] == value else 0
                bins[row, column] = level
                values[row, column] = level if level else np.nan
            else:
                bins[row, column] = place + (place == 0 and value == value)
                values[row, column] = value
