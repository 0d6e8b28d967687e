"""The row counts at which a model is trained, and at which a young one is fitted again."""

from liftstream.learn.stretches import TICK
from liftstream.plugin.roles import Stateful

FIRST_FIT = 3 * TICK
YOUTH = 10_000
STEP, OLD_STEP = 50 * TICK, 100 * TICK
SAMPLED = 5
# In rows since the last new arm or change:
CALM = 250_000
"""From here on, one step in ``SAMPLED`` is enough to judge the scorers by."""
OLD = 500_000
"""From here on, a step of twice the length leaves the models at most 2% of the rows behind."""


class Schedule(Stateful):
    def __init__(self) -> None:
        self.renewed_at, self.next_step, self.next_refit = 0, FIRST_FIT, FIRST_FIT

    @property
    def is_young(self) -> bool:
        return self.next_refit <= YOUTH

    @property
    def has_fitted(self) -> bool:
        return self.next_refit > FIRST_FIT

    def refits_at(self, n: int) -> bool:
        return self.is_young and n == self.next_refit

    def judges_at(self, n: int) -> bool:
        calm = n - self.renewed_at
        return calm <= CALM or calm // _step_after(calm) % SAMPLED == 0

    def end_youth(self) -> None:
        self.next_refit = YOUTH + 1

    def advance(self, n: int) -> None:
        """After a step."""
        if self.refits_at(n):
            self.next_refit += -(-n // (2 * TICK)) * TICK
        self.next_step = FIRST_FIT if n < FIRST_FIT else n + _step_after(n - self.renewed_at)
        if self.is_young:
            self.next_step = min(self.next_step, self.next_refit)


def _step_after(calm: int) -> int:
    """Steps are short while any arm, or its effect, is young."""
    return min(max(calm // 4 // TICK * TICK, TICK), STEP if calm < OLD else OLD_STEP)
