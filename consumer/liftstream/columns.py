"""Tables: many rows as named columns, which are cut, joined and packed as one."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Hashes = NDArray[np.uint64]
Ints = NDArray[np.int64]
Selection = Ints | Bools | slice


def hashes(texts: Sequence[str]) -> Hashes:
    """XXH3 of each text. Stored state depends on these values, so they never change."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts))


def ranges(starts: Ints, counts: Ints) -> Ints:
    """``start, start + 1, ...`` for ``count`` steps, for each pair in turn."""
    positions = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    positions += np.arange(len(positions))
    return positions


def groups(keys: NDArray[np.integer]) -> Iterator[tuple[int, Ints]]:
    """Each distinct key, ascending, with the positions that hold it."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(run_starts(keys[order]))
    for start, stop in pairwise([*starts, len(keys)]):
        yield int(keys[order[start]]), order[start:stop]


def order_by(first: NDArray[Any], *others: NDArray[Any]) -> Ints:
    """A stable order by several columns, which is quick where the first has few ties."""
    order = np.argsort(first)
    starts = run_starts(first.take(order))
    tied = np.flatnonzero(~starts | ~np.roll(starts, -1))
    rows = order[tied]
    order[tied] = rows[np.lexsort([rows, *(each[rows] for each in (*others[::-1], first))])]
    return order


def run_starts(*columns: NDArray[Any]) -> Bools:
    """Marks each row that differs from the one before it in any column."""
    starts = np.ones(len(columns[0]), np.bool_)
    starts[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return starts


class Table(Struct):
    """Fields of equal length, each a numpy array or a table."""

    def __len__(self) -> int:
        return len(getattr(self, self.__struct_fields__[0]))

    def __getitem__(self, rows: Selection) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        return self.take(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)

    @property
    def nbytes(self) -> int:
        """Of its arrays, and so without its lists of words."""
        return sum(getattr(column, "nbytes", 0) for column in structs.astuple(self))

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(
            *(
                column.take(rows) if isinstance(column, Table) else column.take(rows, axis=0)
                for column in structs.astuple(self)
            )
        )

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """The rows of one or more tables, in order."""
        return parts[0] if len(parts) == 1 else cls._concat(parts)

    @classmethod
    def _concat(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *(
                same[0].concat(same) if isinstance(same[0], Table) else np.concatenate(same)
                for same in zip(*map(structs.astuple, parts), strict=True)
            )
        )


class Timed(Table):
    time: Ints


class Numbering(dict[str, int]):
    def __missing__(self, word: str) -> int:
        self[word] = code = len(self)
        return code

    def codes(self, words: Iterable[str]) -> Codes:
        return np.fromiter(map(self.__getitem__, words), np.int32)


class Labels(Table):
    """A text column with few distinct values: row ``i`` holds ``words[codes[i]]``.

    Words are distinct, and each is used. Their order follows how rows were batched, so no
    result may depend on it.
    """

    codes: Codes
    words: list[str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        numbering = Numbering()
        codes = numbering.codes(texts)
        return cls(codes, list(numbering))

    @classmethod
    def repeat(cls, word: str, count: int) -> Self:
        return cls.used(np.zeros(count, np.int32), [word])

    def texts(self) -> list[str]:
        texts: list[str] = np.array(self.words, dtype=object).take(self.codes).tolist()
        return texts

    def hashes(self) -> Hashes:
        return hashes(self.words).take(self.codes)

    def find(self, hashed: Hashes) -> Self:
        """The column of the words that have these hashes."""
        known = hashes(self.words)
        order = np.argsort(known)
        return self.used(order[np.searchsorted(known[order], hashed)].astype(np.int32), self.words)

    def among(self, words: Container[str]) -> Bools:
        return np.array([word in words for word in self.words], np.bool_).take(self.codes)

    def groups(self) -> Iterator[tuple[str, Ints]]:
        return ((self.words[code], rows) for code, rows in groups(self.codes))

    def take(self, rows: NDArray[Any]) -> Self:
        return self.used(self.codes.take(rows), self.words)

    @classmethod
    def used(cls, codes: Codes, words: list[str]) -> Self:
        """The same column without the words that no row holds."""
        present = np.zeros(len(words), np.bool_)
        for some in (codes[: 8 * len(words)], codes):  # the first few often hold them all
            present[some] = True
            if present.all():
                return cls(codes, words)
        renumbered = np.cumsum(present, dtype=np.int32) - 1
        return cls(renumbered.take(codes), [words[code] for code in np.flatnonzero(present)])

    @classmethod
    def _concat(cls, parts: Sequence[Self]) -> Self:
        if all(part.words == parts[0].words for part in parts):
            return cls(np.concatenate([part.codes for part in parts]), parts[0].words)
        numbering = Numbering()
        codes = np.concatenate([numbering.codes(part.words).take(part.codes) for part in parts])
        return cls(codes, list(numbering))
