"""Keeps the shared models going when a base learner that the user chose for them fails."""

import numpy as np

from liftstream.columns import Floats
from liftstream.errors import InputError, StateError
from liftstream.learn import guard
from liftstream.packing import check_packable
from liftstream.plugin import Inputs, Learner, State


class WithStandby(Learner):
    """The default learner learns beside the chosen one, and takes over for good at its fault."""

    def __init__(self, label: str, chosen: Learner, standby: Learner) -> None:
        self.label, self._chosen, self._standby = label, chosen, standby
        self.failure: str | None = None
        self.has_learned = False

    def learn(self, x: Inputs, y: Floats, weight: Floats) -> None:
        self._standby.learn(x, y, weight)
        if self.failure:
            return
        try:
            if self.has_learned:  # what it failed on as these rows came, it fails on again here
                guard.numbers(self._chosen.predict(x), len(x))
            self._chosen.learn(x, y.copy(), weight.copy())
            check_packable(self._chosen.state())
        except guard.FAULTS as fault:
            self.failure = guard.reason(self.label, fault)
        self.has_learned = True

    def predict(self, x: Inputs) -> Floats:
        """The standby answers for just the rows that fail, however the rows are batched."""
        if self.failure or not self.has_learned:
            return self._standby.predict(x)
        try:
            return guard.numbers(self._chosen.predict(x), len(x))
        except guard.FAULTS as fault:
            guard.reason(self.label, fault)
        if (half := len(x) // 2) == 0:
            return self._standby.predict(x)
        return np.concatenate([self.predict(x[:half]), self.predict(x[half:])])

    def fade(self, rows: int) -> None:
        self._standby.fade(rows)
        try:
            self._chosen.fade(rows)
        except guard.FAULTS as fault:
            self.failure = self.failure or guard.reason(self.label, fault)

    def state(self) -> State:
        chosen = None if self.failure else self._chosen.state()
        own = {"failure": self.failure, "has_learned": self.has_learned}
        return own | {"chosen": chosen, "standby": self._standby.state()}

    def restore(self, state: State) -> None:
        self.failure, self.has_learned = state["failure"], state["has_learned"]
        self._standby.restore(state["standby"])
        try:
            if not self.failure:
                self._chosen.restore(state["chosen"])
        except (InputError, StateError):
            raise
        except guard.FAULTS as fault:
            self.failure = guard.reason(self.label, fault)
