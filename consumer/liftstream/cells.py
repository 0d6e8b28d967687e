"""Turns rows of features into cells without touching each cell in Python.

msgspec writes the rows as MessagePack, which takes a tenth of the time that reading their values
one by one does, and a kernel walks those bytes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from msgspec import msgpack
from numba import njit

from liftstream.columns import Bytes, Codes, Floats, Ints

NUMBER, BOOLEAN, TEXT = 0, 1, 2
_NIL, _FALSE, _TRUE, _FLOAT, _UINT, _INT, _STR, _MAP = 192, 194, 195, 203, 204, 208, 217, 222
_SHORT_MAP, _SHORT_STR, _NEGATIVE = 128, 160, 224
_encode_into = msgpack.Encoder().encode_into


class Cells(NamedTuple):
    names: Codes
    kinds: Bytes
    values: Floats

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(np.empty(size, np.int32), np.empty(size, np.uint8), np.empty(size))


class Words(NamedTuple):
    """Numbers the distinct texts in some bytes, in the order in which they come."""

    spans: Ints
    """By number: where it starts and stops."""
    slots: Codes
    """A hash table of each number plus one. The last entry counts them."""


def cells_of(rows: Sequence[object]) -> tuple[Codes, Cells, list[str], list[str]]:
    """Each row's count of cells, the cells, and the names and levels that they number.

    Raises ``TypeError`` unless each row maps text to numbers, booleans, text or None.
    """
    _encode_into(rows, packed := bytearray())
    data, room = np.frombuffer(packed, np.uint8), 1_024
    counts, cells = np.zeros(len(rows), np.int32), Cells.empty(len(data) // 2)
    while True:
        names, levels = _new_words(room), _new_words(room)
        if (size := _read(data, counts, cells, names, levels)) >= 0:
            cells = Cells(*(column[:size].copy() for column in cells))  # type: ignore[arg-type]
            return counts, cells, _texts(packed, names), _texts(packed, levels)
        if size == _UNFIT:
            raise TypeError("features must be numbers, booleans or text, under names that are text")
        room *= 16


_UNFIT, _FULL = -1, -2


def _new_words(room: int) -> Words:
    return Words(np.empty((room, 2), np.int64), np.zeros(2 * room + 1, np.int32))


def _texts(packed: bytearray, words: Words) -> list[str]:
    return [packed[start:stop].decode() for start, stop in words.spans[: words.slots[-1]].tolist()]


@njit(cache=True)
def _read(data: Bytes, counts: Codes, cells: Cells, names: Words, levels: Words) -> int:
    """Returns the number of cells. A value that is None, NaN or infinite gets none."""
    at, size = 1 if len(counts) < 16 else 3 if len(counts) < 2**16 else 5, 0
    for row in range(len(counts)):
        pairs, at = _length(data, at, _SHORT_MAP, 16, _MAP, 1)
        if pairs < 0:
            return _UNFIT
        first = size
        for _ in range(pairs):
            length, name = _length(data, at, _SHORT_STR, 32, _STR, 0)
            if length < 0:
                return _UNFIT
            text, at = _length(data, name + length, _SHORT_STR, 32, _STR, 0)
            if text >= 0:
                kind, value = TEXT, float(_number(data, at, at + text, levels.spans, levels.slots))
                at += text
            else:
                kind, value, at = _scalar(data, at)
            if kind < 0:
                return _UNFIT
            if np.isfinite(value):
                code = _number(data, name, name + length, names.spans, names.slots)
                if code < 0 or (kind == TEXT and value < 0):
                    return _FULL
                cells.names[size], cells.kinds[size], cells.values[size] = code, kind, value
                size += 1
        counts[row] = size - first
    return size


# Inlined by the compiler. Numba's own inlining counts references to the arrays at every call.
@njit(cache=True, forceinline=True)
def _whole(data: Bytes, at: int, width: int) -> np.uint64:
    value = np.uint64(0)
    for byte in range(width):
        value = value << np.uint64(8) | np.uint64(data[np.uint64(at + byte)])
    return value


@njit(cache=True, forceinline=True)
def _length(data: Bytes, at: int, short: int, most: int, long: int, skip: int) -> tuple[int, int]:
    """Of a map or a text, and where its content starts. For anything else, -1 and ``at``."""
    tag = np.int64(data[np.uint64(at)])
    if short <= tag < short + most:
        return int(tag - short), at + 1
    if long <= tag < long + 3 - skip:
        width = int(1 << (tag - long + skip))
        return int(np.int64(_whole(data, at + 1, width))), at + 1 + width
    return -1, at


@njit(cache=True, forceinline=True)
def _scalar(data: Bytes, at: int) -> tuple[int, float, int]:
    """Its kind or -1, its value, and where the next starts."""
    tag = int(np.int64(data[np.uint64(at)]))
    if tag == _FLOAT:
        return NUMBER, float(np.uint64(_whole(data, at + 1, 8)).view(np.float64)), at + 9
    if tag < _SHORT_MAP or tag >= _NEGATIVE:
        return NUMBER, float(np.int8(tag)), at + 1
    if _UINT <= tag < _INT + 4:
        width = 1 << (tag & 3)
        bits, spare = _whole(data, at + 1, width), 64 - 8 * width
        value = float(bits) if tag < _INT else float(np.int64(bits) << spare >> spare)
        return NUMBER, value, at + 1 + width
    if tag in (_FALSE, _TRUE):
        return BOOLEAN, float(tag - _FALSE), at + 1
    return NUMBER if tag == _NIL else -1, np.nan, at + 1


@njit(cache=True, forceinline=True)
def _number(data: Bytes, start: int, stop: int, spans: Ints, slots: Codes) -> int:
    """The number of a text, or -1 if it is new and there is no room."""
    hashed, mask = np.uint64(0), np.uint64(len(slots) - 2)
    for at in range(start, stop):
        hashed = (hashed + np.uint64(data[np.uint64(at)])) * np.uint64(0x9E3779B97F4A7C15)
    slot = hashed >> np.uint64(32) & mask
    while slots[slot]:
        known = slots[slot] - 1
        first, same = spans[known, 0], 0
        if spans[known, 1] - first == stop - start:
            while start + same < stop and data[first + same] == data[start + same]:
                same += 1
            if start + same == stop:
                return int(known)
        slot = (slot + np.uint64(1)) & mask
    count = slots[-1] + 0
    if count == len(spans):
        return -1
    spans[count, 0], spans[count, 1] = start, stop
    slots[slot] = slots[-1] = count + 1
    return int(count)
