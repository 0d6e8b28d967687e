"""Gives each feature a column, so that rows can be kept as one matrix."""

import numpy as np
from numba import njit

from liftstream.columns import Bytes, Codes, Floats, Ints, hashes
from liftstream.features import TEXT, Features

MAX_COLUMNS = 512
MAX_LEVEL_LENGTH = 60
SPARE_LEVELS = 10_000
Key = tuple[str, bool]
"""A feature's name and whether it is text. A name that holds both kinds has two columns."""


class Catalog:
    """Columns in order of first appearance, then of name, which no batching can change."""

    def __init__(self, keys: list[Key]) -> None:
        self.columns = {(name, is_text): at for at, (name, is_text) in enumerate(keys)}
        self.levels: dict[float, str] = {}  # by hash, to explain findings in the user's words
        self._room = SPARE_LEVELS

    def keys(self) -> list[Key]:
        return list(self.columns)

    def admit(self, x: Features) -> None:
        first = _first_rows(x.counts, x.names.codes, x.kinds, len(x.names.words)).tolist()
        for row, key in sorted(zip(first, _keys(x), strict=True)):
            if row >= 0 and len(self.columns) < MAX_COLUMNS:
                self.columns.setdefault(key, len(self.columns))
        names = (level[:MAX_LEVEL_LENGTH] for level in x.levels)
        self.levels.update(zip(_hashed(x).tolist(), names, strict=True))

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


def _hashed(x: Features) -> Floats:
    return (hashes(x.levels) >> 11).astype(np.float64)


def _keys(x: Features) -> list[Key]:
    return [(name, is_text) for name in x.names.words for is_text in (False, True)]


@njit(cache=True)
def _first_rows(counts: Codes, names: Codes, kinds: Bytes, distinct: int) -> Ints:
    first = np.empty(2 * distinct, np.int64)
    first[:] = -1
    cell = 0
    for row in range(len(counts)):
        for _ in range(counts[row]):
            key = 2 * names[cell] + (kinds[cell] == TEXT)
            if first[key] < 0:
                first[key] = row
            cell += 1
    return first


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
