"""The DR-learner."""

from liftstream.plugin import Learner, PerTreatment
from liftstream.plugin import learner as base_learner


class DrLearner(PerTreatment):
    """Uplift as a regression of the doubly robust score, by default smooth and additive."""

    def __init__(self, seed: int, learner: str = "spline") -> None:
        super().__init__(seed)
        self._learner = learner
        self.new_learner(seed)  # refuses an unknown name at once

    def new_learner(self, seed: int) -> Learner:
        return base_learner(self._learner, seed)
