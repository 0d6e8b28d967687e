"""The latest rows, binned, from which trees are grown."""

import numpy as np

from liftstream.plugin import Bytes, Floats, State

MAX_BYTES = 1_350_000
MIN_ROWS = 10_000


class Buffer:
    """A ring: once it is full, a new row takes the place of the oldest."""

    def __init__(self) -> None:
        self.bins = np.zeros((0, 0), np.uint8)
        self.numbers = np.zeros((0, 2), np.float32)  # the score and its weight
        self.oldest = 0
        self.share = 1.0  # of the greatest size

    def add(self, bins: Bytes, y: Floats, weight: Floats) -> None:
        numbers = np.column_stack([y, weight]).astype(np.float32)
        width = bins.shape[1]
        capacity = int(self.share * max(MAX_BYTES // (width + 8), MIN_ROWS))
        if len(self.bins) == capacity >= len(y) and width == self.bins.shape[1]:
            places = (self.oldest + np.arange(len(y))) % capacity
            self.bins[places], self.numbers[places] = bins, numbers
            self.oldest = (self.oldest + len(y)) % capacity
            return
        # A column that is new was missing from the earlier rows.
        earlier = np.zeros((len(self.bins), width), np.uint8)
        earlier[:, : self.bins.shape[1]] = self.bins
        self.bins = np.concatenate([np.roll(earlier, -self.oldest, 0), bins])[-capacity:]
        self.numbers = np.concatenate([np.roll(self.numbers, -self.oldest, 0), numbers])[-capacity:]
        self.oldest = 0

    def keep(self, latest: int) -> None:
        self.bins = np.roll(self.bins, -self.oldest, 0)[-latest:].copy()
        self.numbers = np.roll(self.numbers, -self.oldest, 0)[-latest:].copy()
        self.oldest = 0

    def rows(self) -> tuple[Bytes, Floats, Floats]:
        y, weight = self.numbers.T.astype(np.float64, order="C")
        return self.bins, y, weight

    def state(self) -> State:
        return vars(self)
