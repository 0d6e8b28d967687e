"""A model's estimators, over all rows and since each change, and what is known of their faults."""

from typing import NamedTuple

from liftstream.learn.choices import Choices
from liftstream.learn.member import Member, Reasons
from liftstream.learn.panel import Panel
from liftstream.learn.recent import Recent
from liftstream.learn.threads import one_thread
from liftstream.plugin import Batch, Column, State


class Copies(NamedTuple):
    overall: dict[str, Member]
    recent: dict[int, dict[str, Member]]  # by treatment


class Team:
    def __init__(self, choices: Choices, seed: int) -> None:
        self.lapses: Reasons = {}
        self.panel, self.recent = Panel(choices, seed, self.lapses), Recent(seed, self.lapses)
        self._told: list[str] = []  # the failures that have had their alert
        # The failures of copies, each with the rows that had been learned by then.
        self._doubts: dict[str, tuple[int, str]] = {}

    def use(self, choices: Choices) -> None:
        self.panel.use(choices)
        self.recent.use(self.panel.reporting())
        self._doubts = {}

    def learn(self, batch: Batch, columns: list[Column] | None) -> None:
        self.recent.learn(batch)
        self.panel.learn(batch, columns)

    def adapt(self, arm: int, n: int) -> None:
        self.panel.adapt(arm)
        self.recent.restart(arm, n, self.panel.reporting())

    @one_thread()
    def reporters(self, batches: list[Batch]) -> Copies:
        """Copies of the estimators that report effects, which have also learned these batches."""
        copies = Copies(self.panel.reporters(), self.recent.reporters())
        for group in (copies.overall, *copies.recent.values()):
            for label, copy in group.items():
                for batch in batches:
                    copy.learn(batch)
                if copy.failure:
                    self._doubts.setdefault(label, (self.panel.rows, copy.failure))
        return copies

    def doubts(self, ending: bool) -> Reasons:
        """The estimators whose copies failed, and that no step has since disabled."""
        return {
            label: why
            for label, (rows, why) in self._doubts.items()
            if (ending or rows != self.panel.rows) and label not in self._told
        }

    def new_failures(self, others: Reasons) -> Reasons:
        """Each once. An estimator that fails on the rows since a change is disabled for all."""
        for label, why in self.recent.failures().items():
            if self.panel.members[label].estimator is not None:
                self.panel.members[label].disable(why)
        failed = self.panel.failures() | others
        news, self._told = sorted(failed.keys() - self._told), sorted(failed)
        if news:
            self.recent.use(self.panel.reporting())
        return {label: failed[label] for label in news}

    def state(self) -> State:
        return {"panel": self.panel.state(), "recent": self.recent.state(), "told": self._told}

    def restore(self, state: State) -> None:
        self.panel.restore(state["panel"])
        self.recent.restore(state["recent"], self.panel.reporting())
        self._told = state["told"]
