"""A column of many distinct texts, held as bytes so that moving rows makes no Python objects."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec import json
from numba import njit
from numpy.typing import NDArray

from liftstream.columns import Bools, Bytes, Ints, Table

Unsigned = NDArray[np.uint64]  # as indices, they spare numba a test for negative ones

_encode, _decode = json.Encoder().encode_lines, json.Decoder(str).decode_lines
_EMPTY = len(_encode([""]))


class Texts(Table):
    """JSON Lines: row ``i`` owns the next ``sizes[i]`` bytes, the last of which is a newline."""

    sizes: Ints
    data: Bytes

    @classmethod
    def of(cls, values: Sequence[object]) -> Self:
        data = np.frombuffer(bytearray(_encode(values)), np.uint8)
        sizes = np.flatnonzero(data == ord("\n")) + 1
        sizes[1:] -= sizes[:-1].copy()
        return cls(sizes, data)

    def texts(self) -> list[str]:
        return _decode(self.data.data)

    def are_given(self) -> Bools:
        return self.sizes > _EMPTY

    def take(self, rows: NDArray[Any]) -> Self:
        starts, sizes = (np.cumsum(self.sizes) - self.sizes).take(rows), self.sizes.take(rows)
        taken = np.empty(sizes.sum(), np.uint8)
        _gather(self.data, starts.view(np.uint64), sizes.view(np.uint64), taken)
        return type(self)(sizes, taken)


@njit(cache=True)
def _gather(data: Bytes, starts: Unsigned, sizes: Unsigned, taken: Bytes) -> None:
    filled = np.uint64(0)
    for row in range(len(starts)):
        filled = copy(data, starts[row], sizes[row], taken, filled)


@njit(cache=True, forceinline=True)
def copy(data: Bytes, start: np.uint64, size: np.uint64, to: Bytes, filled: np.uint64) -> np.uint64:
    """Returns how far ``to`` is filled then."""
    for at in range(size):
        to[filled + at] = data[start + at]
    return filled + size
