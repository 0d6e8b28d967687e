"""The rows that a study has yet to learn: their span must finish, and then their turn come."""

from typing import Self

import numpy as np
from msgspec import Struct, field

from liftstream.blocks import Rows
from liftstream.columns import Ints
from liftstream.learn.spans import MAX_SPAN_ROWS, learning_order
from liftstream.times import DAWN

MAX_PARTS = 64


class Backlog(Struct):
    waiting: list[Rows] = field(default_factory=list)
    lone_end: int = DAWN
    finished: Rows | None = None
    order: Ints = field(default_factory=lambda: np.arange(0))  # of those of them still to come

    def add(self, rows: Rows) -> None:
        self.waiting.append(rows)
        if len(self.waiting) > MAX_PARTS:
            self.whole()

    def whole(self) -> Rows:
        """The waiting rows, of which there must be some."""
        self.waiting = [Rows.concat(self.waiting)]
        return self.waiting[0]

    def lacks(self, arm: str) -> bool:
        return all(arm not in rows.arm.words for rows in self.waiting)

    def is_full(self) -> bool:
        return sum(map(len, self.waiting)) >= MAX_SPAN_ROWS

    def finish_spans(self, complete: int, duration: int) -> None:
        """Given that all rows up to a time have been added, and the finished ones taken."""
        if self.waiting and (self.waiting[0].time.min() + duration <= complete or self.is_full()):
            rows = self.whole()
            order, rest, self.lone_end = learning_order(rows, complete, duration, self.lone_end)
            self.waiting = [rows[rest]] if len(rest) else []
            self.finished, self.order = rows if len(order) else None, order

    def take(self, count: int) -> Rows:
        """Up to so many of the finished rows, in the order of learning."""
        assert self.finished
        rows, self.order = self.finished[self.order[:count]], self.order[count:]
        if not len(self.order):
            self.finished = None
        return rows

    def copy(self) -> Self:
        """Without the rows that have been taken."""
        left = self.finished and self.finished[self.order]
        return type(self)(list(self.waiting), self.lone_end, left, np.arange(len(self.order)))
