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

    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    def are_given(self) -> Bools:
        return self.sizes > _EMPTY

    def take(self, rows: NDArray[Any]) -> Self:
        sizes = self.sizes.take(rows)
        return type(self)(sizes, gathered(self.data, self.starts().take(rows), sizes))


def gathered(data: Bytes, starts: Ints, sizes: Ints) -> Bytes:
    """Stretches of the data, one after another."""
    taken = np.empty(sizes.sum(), np.uint8)
    _gather(data, starts.view(np.uint64), sizes.view(np.uint64), taken)
    return taken


@njit(cache=True)
def _gather(data: Bytes, starts: Unsigned, sizes: Unsigned, taken: Bytes) -> None:
    filled = np.uint64(0)
    for piece in range(len(starts)):
        start, size = starts[piece], sizes[piece]
        for at in range(size):
            taken[filled + at] = data[start + at]
        filled += size
