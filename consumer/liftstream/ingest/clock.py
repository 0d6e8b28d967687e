"""One partition's event time, which wild timestamps do not move.

A record *leaps* when it is more than ``lateness`` ahead of the time so far. Any other moves time to
its own. A leap counts when its arrival time agrees, or when the records after it leap as well.
"""

from collections.abc import Callable

import numpy as np
from msgspec import Struct, field

from liftstream.columns import Ints
from liftstream.times import DAWN, MINUTE

# Witnesses are distinct units, since one device with a wrong clock may send many records.
WITNESSES = 5
FUTURE_WITNESSES = 50  # for a time that has not come yet


class Clock(Struct):
    first: int | None = None
    time: int | None = None
    latest: int = DAWN  # also counts leaps that may yet prove right
    leaps: dict[int, int] = field(default_factory=dict)  # the unbroken run so far, by unit

    def read(
        self,
        times: Ints,
        unit: Callable[[int], int],
        arrival: Callable[[int], int | None],
        lateness: int,
        now: int,
    ) -> None:
        """Takes records in their partition's order. ``arrival`` is the broker's timestamp."""
        slack = max(lateness, MINUTE)
        position = 0
        while position < len(times):
            time = int(times[position])
            if self.time is not None and time <= self.time + lateness:
                position += self._follow(times[position : position + 1_000], self.time, lateness)
                continue
            arrived = min(arrival(position) or DAWN, now)
            if abs(time - arrived) <= slack:
                self._move(min(time, arrived))
            else:
                self._witness(time, unit(position), lateness, now + slack)
            position += 1
        plausible = times[times <= now + slack].max(initial=self.latest)
        self.latest = max(int(plausible), self.time or DAWN)

    def _follow(self, times: Ints, start: int, lateness: int) -> int:
        """Moves through the records before the first leap, and returns their number."""
        reached = np.maximum(np.maximum.accumulate(times), start)
        leaps = np.flatnonzero(times[1:] > reached[:-1] + lateness)
        count = int(leaps[0]) + 1 if len(leaps) else len(times)
        self._move(int(reached[count - 1]))
        self.leaps.clear()
        return count

    def _witness(self, time: int, unit: int, lateness: int, present: int) -> None:
        self.leaps[unit] = min(time, self.leaps.get(unit, time))
        earliest = min(self.leaps.values())
        if len(self.leaps) >= (FUTURE_WITNESSES if earliest > present else WITNESSES):
            if self.first is None:
                self.first = _credible_start(sorted(self.leaps.values()), lateness)
            self._move(earliest)
            self.leaps = {unit: time for unit, time in self.leaps.items() if time > earliest}

    def _move(self, time: int) -> None:
        self.first = time if self.first is None else self.first
        self.time = time if self.time is None else max(self.time, time)


def _credible_start(times: list[int], lateness: int) -> int:
    """The first of these ascending times that is not wildly before the rest."""
    middle = times[len(times) // 2]
    return next(time for time in times if middle - time <= lateness + 10 * (times[-2] - middle))
