"""Raw features, stored as cells so that a row pays only for the features that it has."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, repeat
from typing import Any, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from liftstream.cells import BOOLEAN, TEXT, Cells, cells_of
from liftstream.columns import (
    Bools,
    Bytes,
    Codes,
    Floats,
    Hashes,
    Ints,
    Labels,
    Numbering,
    Table,
    hashes,
)
from liftstream.limits import MAX_NESTING
from liftstream.mixing import scrambled

Value = float | int | bool | str | None


def flattened(row: Mapping[str, Any]) -> dict[str, Any]:
    """Nested objects give dotted names. Lists are no features."""
    return dict(_leaves(row, "", MAX_NESTING))


def _leaves(row: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if not depth or len(prefix) > 1_000:
        raise ValueError(f"they are nested over {MAX_NESTING} deep, or under a very long name")
    for name, value in row.items():
        if name == "__faust":  # the name of its class, which Faust adds to every record
            continue
        if type(value) is dict:
            yield from _leaves(value, f"{prefix}{name}.", depth - 1)
        elif type(value) is not list:
            yield f"{prefix}{name}", value


@njit(cache=True)
def _gather(cells: Cells, counts: Codes, rows: Ints, taken: Cells, levels: int) -> Ints:
    """Takes the cells of some rows with their texts numbered anew. Returns each one's old level."""
    starts = np.zeros(len(counts) + 1, np.uint64)  # unsigned, which makes indexing quicker
    for row, count in enumerate(counts):
        starts[row + 1] = starts[row] + np.uint64(count)
    new_level, old_level = np.full(levels, -1), np.empty(levels, np.int64)
    (names, kinds, values), (new_names, new_kinds, new_values) = cells, taken
    filled, found = np.uint64(0), 0
    for row in rows:
        for cell in range(starts[row], starts[row + 1]):
            value, kind = values[cell], kinds[cell]
            if kind == TEXT:
                level = np.uint64(value)
                if new_level[level] < 0:
                    new_level[level], old_level[found] = found, level
                    found += 1
                value = new_level[level]
            new_names[filled], new_kinds[filled], new_values[filled] = names[cell], kind, value
            filled += np.uint64(1)
    return old_level[:found]


@njit(cache=True)
def _renumber(kinds: Bytes, values: Floats, numbers: Codes, renumbered: Floats) -> None:
    for cell in range(len(kinds)):
        is_text = kinds[cell] == TEXT
        renumbered[cell] = numbers[np.uint64(values[cell])] if is_text else values[cell]


@njit(cache=True)
def _digests(cells: Cells, counts: Codes, name_hashes: Hashes, level_hashes: Hashes) -> Hashes:
    (names, kinds, values), cell = cells, np.uint64(0)
    digests = np.empty(len(counts), np.uint64)
    for row, count in enumerate(counts):
        total = np.uint64(0)
        for _ in range(count):
            if kinds[cell] == TEXT:
                content = level_hashes[np.uint64(values[cell])]
            else:  # adding zero turns -0.0 into 0.0
                content = np.float64(values[cell] + 0.0).view(np.uint64)
            total += scrambled(name_hashes[np.uint32(names[cell])] + content + kinds[cell])
            cell += np.uint64(1)
        digests[row] = total
    return digests


class Features(Table):
    """Row ``i`` owns the next ``counts[i]`` cells. A missing feature has no cell.

    Each cell has a name, a kind and a finite value. A boolean's value is 0 or 1, and a text's is
    its position in ``levels``. The order of a row's cells, and of the levels, means nothing.
    """

    counts: Codes
    names: Labels
    kinds: Bytes
    values: Floats
    levels: list[str]

    @classmethod
    def of(cls, rows: Sequence[dict[str, Value]]) -> Self:
        """From a dict a row, holding built-in types. ``None``, NaN and infinity are missing.

        Raises ``TypeError`` on any other value, and ``OverflowError`` on a number beyond floats.
        """
        try:
            counts, cells, names, levels = cells_of(rows)
        except OverflowError:  # a whole number of over 64 bits
            rows = [{k: float(v) if type(v) is int else v for k, v in r.items()} for r in rows]
            counts, cells, names, levels = cells_of(rows)
        return cls(counts, Labels(cells.names, names), cells.kinds, cells.values, levels)

    def without_missing(self) -> Self:
        return self.only(np.isfinite(self.values))

    def only(self, kept: Bools) -> Self:
        """With only the marked cells."""
        if kept.all():
            return self
        counts = np.bincount(self.rows()[kept], minlength=len(self)).astype(np.int32)
        return type(self)(
            counts, self.names[kept], self.kinds[kept], self.values[kept], self.levels
        )

    def over(self, others: Self) -> Self:
        """These features, and in each row those of the others whose names it lacks."""
        both = self.concat([self, others])
        places = (both.rows() % len(self)) * len(both.names.words) + both.names.codes
        places, cells = np.unique(places, return_index=True)
        counts = np.bincount(places // max(len(both.names.words), 1), minlength=len(self))
        parts = both.names[cells], both.kinds[cells], both.values[cells], both.levels
        return type(self)(counts.astype(np.int32), *parts)

    def rows(self) -> NDArray[np.int64]:
        """The row of each cell."""
        return np.repeat(np.arange(len(self)), self.counts)

    def dicts(self) -> list[Mapping[str, Value]]:
        """The rows as users wrote them, with whole numbers as integers."""
        cells = self.values.astype(object)
        whole = (self.values == np.floor(self.values)) & (np.abs(self.values) <= 2**53)
        cells[whole] = self.values[whole].astype(np.int64)
        cells[self.kinds == BOOLEAN] = self.values[self.kinds == BOOLEAN] != 0
        is_text = self.kinds == TEXT
        cells[is_text] = Labels(self.values[is_text].astype(np.int32), self.levels).texts()
        # By name, so that a row's order does not depend on how it was batched.
        ranks = np.argsort(np.argsort(np.array(self.names.words, object)))
        order = np.argsort(self.rows() * len(ranks) + ranks.take(self.names.codes), kind="stable")
        pairs = zip(self.names[order].texts(), cells.take(order).tolist(), strict=True)
        return list(map(dict, map(islice, repeat(pairs), self.counts.tolist())))

    def digests(self) -> Hashes:
        """A hash of each row's content."""
        return _digests(self._cells(), self.counts, hashes(self.names.words), hashes(self.levels))

    def take(self, rows: NDArray[Any]) -> Self:
        counts = self.counts.take(rows)
        taken = Cells.empty(counts.sum())
        rows = rows.astype(np.int64)
        used = _gather(self._cells(), self.counts, rows, taken, len(self.levels))
        names = Labels.used(taken.names, self.names.words)
        levels = [self.levels[level] for level in used.tolist()]
        return type(self)(counts, names, taken.kinds, taken.values, levels)

    @classmethod
    def _concat(cls, parts: Sequence[Self]) -> Self:
        kinds, numbering = np.concatenate([part.kinds for part in parts]), Numbering()
        values, start = np.empty(len(kinds)), 0
        for part in parts:
            _renumber(part.kinds, part.values, numbering.codes(part.levels), values[start:])
            start += len(part.kinds)
        counts = np.concatenate([part.counts for part in parts])
        return cls(counts, Labels.concat([p.names for p in parts]), kinds, values, list(numbering))

    def _cells(self) -> Cells:
        return Cells(self.names.codes, self.kinds, self.values)
