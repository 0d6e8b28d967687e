"""When rows were learned: enough to put a time to an alert and to the start of its change."""

from collections.abc import Container

from msgspec import Struct, field

from liftstream.columns import Ints
from liftstream.learn.stretches import TICK

PER_DOUBLING = 8


class Mark(Struct, array_like=True):
    closed: int
    assigned: int


class Marks(Struct):
    """The times of the first row and of each tick's last, thinned with age."""

    at: dict[int, Mark] = field(default_factory=dict)  # by the rows up to and with that one

    def add(self, learned: int, closed: Ints, assigned: Ints) -> None:
        """Takes the rows after the first ``learned``."""
        if not learned:
            self.at[0] = Mark(int(closed[0]), int(assigned[0]))
        for row in range(TICK - 1 - learned % TICK, len(closed), TICK):
            self.at[learned + row + 1] = Mark(int(closed[row]), int(assigned[row]))

    def near(self, row: int, n: int) -> Mark:
        """The last mark up to ``row`` among those kept after ``n`` rows. Since no later thinning
        has a say in it, neither has batching."""
        return self.at[max(mark for mark in self.at if mark <= row and _is_kept(mark, n))]

    def thin(self, n: int, pinned: Container[int]) -> None:
        self.at = {row: mark for row, mark in self.at.items() if _is_kept(row, n) or row in pinned}


def _is_kept(row: int, n: int) -> bool:
    ticks = row // TICK
    return not ticks or n // TICK - ticks <= 2 * PER_DOUBLING * (ticks & -ticks)
