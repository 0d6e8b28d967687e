"""The latest rows, binned, from which trees are grown."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from liftstream.plugin import Bytes, Floats, State

MAX_BYTES = 1_350_000
MIN_ROWS = 10_000


class Rows(NamedTuple):
    """A row lies along the last axis, so that a split reads neighbouring bytes."""

    bins: Bytes
    y: NDArray[np.float32]
    weight: NDArray[np.float32]

    @classmethod
    def of(cls, bins: Bytes, y: Floats, weight: Floats) -> Self:
        return cls(bins.T.copy(), y.astype(np.float32), weight.astype(np.float32))

    def cut(self, rows: slice) -> "Rows":
        return Rows(np.ascontiguousarray(self.bins[:, rows]), self.y[rows], self.weight[rows])


class Buffer:
    """A ring: once it is full, a new row takes the place of the oldest."""

    def __init__(self) -> None:
        self.rows = Rows.of(np.zeros((0, 0), np.uint8), np.zeros(0), np.zeros(0))
        self.oldest = 0
        self.share = 1.0  # of the greatest size

    def add(self, rows: Rows) -> None:
        (width, count), (known, held) = rows.bins.shape, self.rows.bins.shape
        capacity = int(self.share * max(MAX_BYTES // (width + 8), MIN_ROWS))
        if held == capacity >= count and width == known:
            room = min(capacity - self.oldest, count)
            pairs: Any = zip(self.rows, rows, strict=True)
            for ring, new in pairs:
                ring[..., self.oldest : self.oldest + room] = new[..., :room]
                ring[..., : count - room] = new[..., room:]
            self.oldest = (self.oldest + count) % capacity
            return
        # A column that is new was missing from the earlier rows.
        missing = np.zeros((width - known, held), np.uint8)
        self.rows = self.rows._replace(bins=np.vstack([self.rows.bins, missing]))
        self.keep(capacity, rows)

    def keep(self, latest: int, *added: Rows) -> None:
        older, newer = self.rows.cut(slice(self.oldest, None)), self.rows.cut(slice(self.oldest))
        parts = zip(older, newer, *added, strict=True)
        self.rows = Rows._make(
            np.concatenate(same, axis=-1)[..., -latest:].copy() for same in parts
        )
        self.oldest = 0

    def state(self) -> State:
        return vars(self)

    def restore(self, state: State) -> None:
        vars(self).update(state, rows=Rows(*state["rows"]))
