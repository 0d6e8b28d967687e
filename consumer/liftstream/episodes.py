"""Tells when some fault becomes frequent, and when that is over."""

from msgspec import Struct

SHARE, LEAST, STRETCH = 0.01, 10, 1_000


class Excess(Struct):
    """An episode begins with ten faults that are one in a hundred of the recent cases. It ends with
    a thousand cases that have a quarter of that."""

    faults: int = 0  # the totals when the recent stretch began
    cases: int = 0
    ongoing: bool = False
    episodes: int = 0

    def update(self, faults: int, cases: int) -> tuple[int, int]:
        """Takes running totals, and returns the recent counts."""
        recent = faults - self.faults, cases - self.cases
        if not self.ongoing and recent[0] >= max(LEAST, SHARE * recent[1]):
            self.ongoing, self.episodes = True, self.episodes + 1
        if recent[1] >= STRETCH:
            self.ongoing &= recent[0] >= SHARE / 4 * recent[1]
            self.faults, self.cases = faults, cases
        return recent

    def begins(self, faults: int, cases: int) -> tuple[int, int] | None:
        """The recent counts, if these totals begin an episode."""
        episodes, recent = self.episodes, self.update(faults, cases)
        return recent if self.episodes > episodes else None
