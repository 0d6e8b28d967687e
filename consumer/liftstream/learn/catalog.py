"""Gives each feature a column, so that rows can be kept as one matrix."""

from collections.abc import Iterator
from math import isfinite, nan

import numpy as np
from numba import njit
from xxhash import xxh3_64_intdigest

from liftstream.cells import TEXT
from liftstream.columns import Bytes, Codes, Floats, Ints, hashes
from liftstream.features import Features, Value

MAX_COLUMNS = 512
FREE_COLUMNS, SIGHTINGS, MAX_CANDIDATES = 256, 16, 10_000
"""A row's new features get columns at once if they all fit among the first few. If not, each waits
until so many rows have had it, so that a stray record cannot use the columns up."""
MAX_LEVEL_LENGTH = 60
SPARE_LEVELS = 10_000
Key = tuple[str, bool]
"""A feature's name and whether it is text. A name that holds both kinds has two columns."""
_DROPPED_BITS = 11  # of a text's hash, so that a float holds the rest


class Catalog:
    """Columns in order of admission, then of name, which no batching can change."""

    def __init__(self, keys: list[Key]) -> None:
        self.columns = {(name, is_text): at for at, (name, is_text) in enumerate(keys)}
        # The same by name alone, for numbers and for texts.
        self._places = [{k: at for at, (k, t) in enumerate(keys) if t == kind} for kind in (0, 1)]
        self.names = {name for name, _ in keys}
        self.levels: dict[float, str] = {}  # by hash, to explain findings in the user's words
        self.candidates: dict[int, int] = {}  # by hash: the rows that have had a waiting feature
        self._room = SPARE_LEVELS

    def keys(self) -> list[Key]:
        return list(self.columns)

    def learn(self, x: Features) -> Floats:
        """The matrix, in which a feature is missing until the row that got it its column."""
        admitted = list(self._admit(x))
        names = (level[:MAX_LEVEL_LENGTH] for level in x.levels)
        self.levels.update(zip(_hashed(x).tolist(), names, strict=True))
        matrix = self.matrix(x)
        for row, column in admitted:
            matrix[:row, column] = np.nan
        return matrix

    def _admit(self, x: Features) -> Iterator[tuple[int, int]]:
        keys, cells = _keys(x), 2 * x.names.codes + (x.kinds == TEXT)
        unknown = np.array([key not in self.columns for key in keys], np.bool_)
        unknown &= np.bincount(cells, minlength=len(keys)) > 0
        if not unknown.any():
            return
        pending = np.flatnonzero(unknown.take(cells))
        ends = np.cumsum(x.counts)
        while unknown.any() and len(pending) and len(self.columns) < MAX_COLUMNS:
            row = int(ends.searchsorted(pending[0], "right"))
            count = int(pending.searchsorted(ends[row]))
            new, pending = cells[pending[:count]].tolist(), pending[count:]
            new.sort(key=keys.__getitem__)
            if len(self.columns) + len(new) > FREE_COLUMNS:
                new = [code for code in new if self._is_regular(keys[code])]
            for code in new[: MAX_COLUMNS - len(self.columns)]:
                name, is_text = keys[code]
                self.names.add(name)
                self._places[is_text][name] = self.columns.setdefault(keys[code], len(self.columns))
                yield row, self._places[is_text][name]
            unknown[new] = False
            if new and unknown.any():
                pending = pending[unknown.take(cells.take(pending))]

    def _is_regular(self, key: Key) -> bool:
        if len(self.candidates) >= MAX_CANDIDATES:
            self.candidates = {}
        hashed = xxh3_64_intdigest(key[0].encode(), key[1])
        self.candidates[hashed] = rows = self.candidates.get(hashed, 0) + 1
        return rows >= SIGHTINGS

    def is_crowded(self) -> bool:
        return len(self.levels) > self._room

    def keep_levels(self, hashed: Floats, matrices: list[Floats]) -> None:
        """Forgets the name of each level that is neither among ``hashed`` nor in a matrix."""
        is_text = np.array([text for _, text in self.columns], np.bool_)
        cells = [matrix[:, is_text[: matrix.shape[1]]].ravel() for matrix in matrices]
        wanted = np.unique(np.concatenate([hashed.ravel(), *cells]))
        self.levels = {key: self.levels[key] for key in wanted[np.isfinite(wanted)].tolist()}
        self._room = 2 * len(self.levels) + SPARE_LEVELS

    def matrix(self, x: Features) -> Floats:
        """NaN where a feature is missing. A text is 53 bits of its hash."""
        columns = np.array([self.columns.get(key, -1) for key in _keys(x)], np.int64)
        matrix = np.full((len(x), len(self.columns)), np.nan)
        _scatter(x.counts, x.names.codes, x.kinds, x.values, _hashed(x), columns, matrix)
        return matrix

    def row(self, x: dict[str, Value]) -> Floats:
        """The matrix of one row, which is not worth making columns of."""
        cells, (numbers, texts) = [nan] * len(self.columns), self._places
        for name, value in x.items():
            if type(value) is str:
                if name in texts:
                    cells[texts[name]] = xxh3_64_intdigest(value.encode()) >> _DROPPED_BITS
            elif name in numbers and value is not None and isfinite(value):  # type: ignore[arg-type]
                cells[numbers[name]] = value  # type: ignore[assignment]
        return np.array([cells], np.float64)


def _hashed(x: Features) -> Floats:
    return (hashes(x.levels) >> _DROPPED_BITS).astype(np.float64)


def _keys(x: Features) -> list[Key]:
    return [(name, is_text) for name in x.names.words for is_text in (False, True)]


@njit(cache=True)
def _scatter(
    counts: Codes,
    names: Codes,
    kinds: Bytes,
    values: Floats,
    levels: Floats,
    columns: Ints,
    matrix: Floats,
) -> None:
    cell = 0
    for row in range(len(counts)):
        for _ in range(counts[row]):
            is_text = kinds[cell] == TEXT
            column = columns[2 * names[cell] + is_text]
            if column >= 0:
                matrix[row, column] = levels[int(values[cell])] if is_text else values[cell] + 0.0
            cell += 1
