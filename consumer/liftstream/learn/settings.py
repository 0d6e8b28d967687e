"""What holds for all the estimators of a model."""

from numbers import Real

from msgspec import Struct

from liftstream.alerts import UNITS_BETWEEN_FALSE_ALARMS
from liftstream.learn import registry
from liftstream.learn.nuisance import DEFAULT_LEARNERS
from liftstream.plugin import LearnerChoice, require


class Settings(Struct):
    seed: int = 0
    strict: bool = True
    clip: float = 0.01
    outcome_learner: LearnerChoice = DEFAULT_LEARNERS["outcome_learner"]
    propensity_learner: LearnerChoice = DEFAULT_LEARNERS["propensity_learner"]
    units_between_false_alarms: float = UNITS_BETWEEN_FALSE_ALARMS
    smallest_change: float = 0.0

    def __post_init__(self) -> None:
        seed, clip = self.seed, self.clip
        require(isinstance(seed, int) and 0 <= seed < 2**62, "seed", "a whole number from 0")
        require(isinstance(clip, float) and 0 < clip < 0.5, "clip", "between 0 and 0.5")
        for choice in self.learners().values():
            registry.learner(choice, seed)
        units, smallest = self.units_between_false_alarms, self.smallest_change
        fits = isinstance(units, Real) and 1e4 <= units <= 1e15
        require(fits, "units_between_false_alarms", "a number from 10,000 to 1e15")
        fits = isinstance(smallest, Real) and 0 <= smallest <= 1e60
        require(fits, "smallest_change", "a number from 0, in the outcome's units")
        self.units_between_false_alarms, self.smallest_change = float(units), float(smallest)

    def learners(self) -> dict[str, LearnerChoice]:
        return {role: getattr(self, role) for role in DEFAULT_LEARNERS}
