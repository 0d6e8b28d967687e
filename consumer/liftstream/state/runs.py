"""Runs: rows of 64-bit words, sorted by their first word, which is a uniform hash.

Each run has a Bloom filter, so that looking up a key that is absent costs one word
of it. A file's mapped pages are given back after use, so memory does not grow with the run.
"""

import mmap
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numba import njit
from xxhash import xxh3_64

from liftstream.columns import Bools, Hashes, Ints

KEYS_A_WORD = 4  # sixteen bits of filter a key: one absent key in two hundred passes
MERGE_ROWS = 250_000
RESIDENT_BYTES = 4_000_000  # a run up to this size stays mapped


@njit(cache=True, inline="always")
def _place(key: np.uint64, size: int) -> np.int64:
    """Where a key falls among ``size`` places, in the order of the keys."""
    return np.int64(((key >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32))


@njit(cache=True, inline="always")
def _pattern(key: np.uint64) -> np.uint64:
    """Four bits of a word, chosen by the key's lowest 24 bits."""
    bits = np.uint64(0)
    for shift in (0, 6, 12, 18):
        bits |= np.uint64(1) << ((key >> np.uint64(shift)) & np.uint64(63))
    return bits


@njit(cache=True)
def _mark(words: Hashes, rows: Hashes) -> None:
    for row in range(len(rows)):
        words[_place(rows[row, 0], len(words))] |= _pattern(rows[row, 0])


@njit(cache=True)
def _first_at_least(rows: Hashes, key: np.uint64) -> int:
    """Gallops out from where a uniform key should be, then bisects."""
    low = high = int(_place(key, len(rows)))
    stride = 32
    while low > 0 and rows[low - 1, 0] >= key:
        low, high, stride = max(low - stride, 0), low, stride * 2
    while high < len(rows) and rows[high, 0] < key:
        low, high, stride = high, min(high + stride, len(rows)), stride * 2
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rows[middle, 0] < key else (low, middle)
    return low


@njit(cache=True)
def _search(words: Hashes, rows: Hashes, keys: Hashes) -> Ints:
    found = []
    for key in keys:
        if words[_place(key, len(words))] & _pattern(key) == _pattern(key):
            row = _first_at_least(rows, key)
            while row < len(rows) and rows[row, 0] == key:
                found.append(row)
                row += 1
    return np.array(found, np.int64)


def _sorted(rows: Hashes) -> Hashes:
    return rows.take(np.argsort(rows[:, 0]), axis=0)


def _filter_size(rows: int) -> int:
    return rows // KEYS_A_WORD + 1


class Run:
    def __init__(self, words: Hashes, rows: Hashes, mapping: mmap.mmap | None = None) -> None:
        self._words, self._rows, self._mapping = words, rows, mapping

    @classmethod
    def of(cls, rows: Hashes) -> "Run":
        """A run in memory, from rows in any order."""
        words = np.zeros(_filter_size(len(rows)), np.uint64)
        _mark(words, rows)
        return cls(words, _sorted(rows))

    @classmethod
    def open(cls, path: Path, width: int) -> "Run":
        with path.open("rb") as file:
            # A private mapping gives writable arrays, which the kernels are already compiled for.
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        content = np.frombuffer(mapping, np.uint64)
        size = int(content[-1])
        return cls(content[-size - 1 : -1], content[: -size - 1].reshape(-1, width), mapping)

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, keys: Hashes) -> Hashes:
        """The rows of these keys, which are distinct and ascending."""
        found = []
        # A few keys at a time, so that a large run is never all in memory.
        for some in np.array_split(keys, self._rows.nbytes // 64_000_000 + 1):
            found.append(self._rows.take(_search(self._words, self._rows, some), axis=0))
            self._release()
        return np.concatenate(found)

    def _share(self, part: int, parts: int) -> Hashes:
        """The rows in one of several equal ranges of keys."""
        start, stop = (
            len(self)
            if edge == parts
            else _first_at_least(self._rows, np.uint64(2**64 * edge // parts))
            for edge in (part, part + 1)
        )
        rows = self._rows[start:stop].copy()
        self._release()
        return rows

    def _release(self) -> None:
        if self._mapping is not None and len(self._mapping) > RESIDENT_BYTES:
            self._mapping.madvise(mmap.MADV_DONTNEED)


def write_run(path: Path, runs: Sequence[Run], keep: Callable[[Hashes], Bools]) -> None:
    """Merges runs into a file: the rows, the filter, and the filter's size."""
    total = sum(map(len, runs))
    words = np.zeros(_filter_size(total), np.uint64)
    parts = total // MERGE_ROWS + 1
    with path.open("wb") as file:
        for part in range(parts):
            rows = np.concatenate([run._share(part, parts) for run in runs])
            rows = _sorted(rows.compress(keep(rows), axis=0))
            _mark(words, rows)
            file.write(rows.data)
        file.write(words.data)
        file.write(np.uint64(len(words)).tobytes())
        file.flush()
        os.fsync(file.fileno())


def digest(path: Path) -> int:
    hasher = xxh3_64()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            hasher.update(chunk)
    return hasher.intdigest()


def warm_up() -> None:
    """Compiles the kernels, or loads them."""
    run = Run.of(np.zeros((2, 2), np.uint64))
    run.find(np.zeros(2, np.uint64))
    run._share(0, 1)
