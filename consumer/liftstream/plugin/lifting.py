"""Lifts an estimator of one contrast to any number of arms."""

from abc import abstractmethod

import numpy as np

from liftstream.columns import Floats
from liftstream.plugin.batch import Batch, Inputs
from liftstream.plugin.roles import Estimator, Learner, State

READY_ROWS = 200
READY_ROWS_AN_ARM = 20


class PerTreatment(Estimator):
    """Predicts each treatment's uplift by regressing its doubly robust score on the features."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.rows: list[list[int]] = []  # for each treatment: all, controls, treated
        self._learners: list[Learner] = []

    @abstractmethod
    def new_learner(self, seed: int) -> Learner:
        """An untrained regressor for one treatment."""

    def learn(self, batch: Batch) -> None:
        for arm in range(1, batch.arms):
            if arm > len(self._learners):
                self._learners.append(self.new_learner(self.seed + arm))
                self.rows.append([0, 0, 0])
            score, weight = batch.contrast(arm)
            used = weight > 0
            if used.any():
                self._learners[arm - 1].learn(batch.x, score, weight)
                # A row written apart is compared with a model of the other arm's rows.
                apart = batch.apart > 0
                sides = (used, used & (apart | (batch.w == 0)), used & (apart | (batch.w == arm)))
                for side, rows in enumerate(sides):
                    self.rows[arm - 1][side] += int(np.count_nonzero(rows))

    def predict(self, x: Inputs, arm: int) -> Floats | None:
        return self._learners[arm - 1].predict(x) if self._ready(arm) else None

    def standard_error(self, x: Inputs, arm: int) -> Floats | None:
        return self._learners[arm - 1].standard_error(x) if self._ready(arm) else None

    def _ready(self, arm: int) -> bool:
        if arm > len(self.rows):
            return False
        total, *sides = self.rows[arm - 1]
        return total >= READY_ROWS and min(sides) >= READY_ROWS_AN_ARM

    def state(self) -> State:
        return {"rows": self.rows, "learners": [each.state() for each in self._learners]}

    def scoring_state(self) -> State:
        return {"rows": self.rows, "learners": [each.scoring_state() for each in self._learners]}

    def restore(self, state: State) -> None:
        self.rows = state["rows"]
        self._learners = [self.new_learner(self.seed + 1 + i) for i in range(len(self.rows))]
        for learner, learned in zip(self._learners, state["learners"], strict=True):
            learner.restore(learned)
