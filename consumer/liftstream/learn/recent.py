"""The effect since the last detected change."""

from liftstream.learn.choices import Choices
from liftstream.learn.member import Member, Reasons
from liftstream.learn.panel import Panel
from liftstream.plugin import Batch, State


class Recent:
    """For each treatment whose effect has changed, the reporting estimators once more.

    They start at the alarm and not where the change seems to have begun: the rows between were
    picked for being surprising, and an interval that included them would not hold.
    """

    def __init__(self, seed: int, lapses: Reasons) -> None:
        self._seed, self._lapses = seed, lapses
        self.starts: dict[int, int] = {}
        self._panels: dict[int, Panel] = {}

    def restart(self, arm: int, n: int, reporting: Choices) -> None:
        self.starts[arm], self._panels[arm] = n, Panel(reporting, self._seed, self._lapses)

    def use(self, reporting: Choices) -> None:
        for panel in self._panels.values():
            panel.use(reporting)

    def learn(self, batch: Batch) -> None:
        for panel in self._panels.values():
            panel.learn(batch)

    def missed(self, arm: int, label: str) -> int:
        return self._panels[arm].missed(label)

    def failures(self) -> Reasons:
        return {k: why for panel in self._panels.values() for k, why in panel.failures().items()}

    def reporters(self) -> dict[int, dict[str, Member]]:
        """Copies, which the caller may teach."""
        return {arm: panel.reporters() for arm, panel in self._panels.items()}

    def state(self) -> State:
        return {"arms": [(arm, self.starts[arm], p.state()) for arm, p in self._panels.items()]}

    def restore(self, state: State, reporting: Choices) -> None:
        for arm, n, learned in state["arms"]:
            self.restart(arm, n, reporting)
            self._panels[arm].restore(learned)
