"""The effect since the last detected change."""

from liftstream.learn.panel import Choices, Panel
from liftstream.plugin import Batch, Estimator, State


class Recent:
    """For each treatment whose effect has changed, the reporting estimators once more.

    They start at the alarm and not where the change seems to have begun: the rows between were
    picked for being surprising, and an interval that included them would not hold.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.starts: dict[int, int] = {}
        self._panels: dict[int, Panel] = {}

    def restart(self, arm: int, n: int, reporting: Choices) -> None:
        self._panels.pop(arm, None)
        if reporting:
            self.starts[arm], self._panels[arm] = n, Panel(reporting, self._seed)

    def use(self, reporting: Choices) -> None:
        for panel in self._panels.values() if reporting else ():
            panel.use(reporting)

    def learn(self, batch: Batch) -> None:
        for panel in self._panels.values():
            panel.learn(batch)

    def reporters(self) -> dict[int, dict[str, Estimator]]:
        """Copies, which the caller may teach."""
        return {arm: panel.reporters() for arm, panel in self._panels.items()}

    def state(self) -> State:
        panels = self._panels.items()
        return {"arms": [(arm, self.starts[arm], p.choices, p.state()) for arm, p in panels]}

    def restore(self, state: State) -> None:
        for arm, n, choices, learned in state["arms"]:
            self.restart(arm, n, choices)
            self._panels[arm].restore(learned)
