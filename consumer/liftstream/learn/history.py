"""How a study's effects have moved. Rows alone decide the points, however fast they are learned."""

from collections.abc import Sequence

from msgspec import Struct, field

from liftstream.learn.stretches import TICK
from liftstream.status import Flag, Point
from liftstream_schemas import Estimate

FIRST_POINT, LEAST_STEP = 4 * TICK, 2 * TICK
GROWTH = 12  # a step is this part of the rows since the last change
MAX_POINTS, MAX_FLAGS = 80, 30


class History(Struct, frozen=True):
    due: int = FIRST_POINT  # the row after which the next point is taken
    points: dict[str, list[Point]] = field(default_factory=dict)  # by arm
    flags: list[tuple[int, Flag]] = field(default_factory=list)  # with its arm, or 0 for all

    def extended(self, n: int, estimates: Sequence[Estimate]) -> "History":
        points = {
            arm: _thinned([*self.points.get(arm, ()), Point.of(own[0])])
            for arm, own in by_arm(estimates).items()
        }
        young = min((each.recent.n for each in estimates if each.recent), default=n)
        step = max(LEAST_STEP, young // GROWTH // TICK * TICK)
        return History(n + step, self.points | points, self.flags)

    def flagged(self, arm: int, flag: Flag) -> "History":
        return History(self.due, self.points, [*self.flags, (arm, flag)][-MAX_FLAGS:])

    def up_to(self, estimate: Estimate) -> list[Point]:
        earlier = (point for point in self.points.get(estimate.arm, ()) if point.n < estimate.n)
        return [*earlier, Point.of(estimate)]

    def flags_of(self, arm: int) -> list[Flag]:
        return [flag for concerned, flag in self.flags if concerned in (0, arm)]


def by_arm(estimates: Sequence[Estimate]) -> dict[str, list[Estimate]]:
    """Each arm's estimates, led by the doubly robust one where that runs."""
    arms: dict[str, list[Estimate]] = {}
    for estimate in sorted(estimates, key=lambda each: each.estimator != "aipw"):
        arms.setdefault(estimate.arm, []).append(estimate)
    return arms


def _thinned(points: list[Point]) -> list[Point]:
    """Drops the point that leaves the smallest gap."""
    if len(points) > MAX_POINTS:
        del points[min(range(1, MAX_POINTS), key=lambda at: points[at + 1].n - points[at - 1].n)]
    return points
