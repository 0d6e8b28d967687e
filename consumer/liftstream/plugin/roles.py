"""The two kinds of plugin: estimators and base learners."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from liftstream.columns import Floats
from liftstream.errors import InputError
from liftstream.plugin.batch import Batch, Inputs
from liftstream.plugin.explaining import Column
from liftstream_schemas.outputs import Explanation

State = dict[str, Any]
"""Numbers, text, bytes, lists, dicts with text keys, and numeric arrays."""


def require(holds: bool, parameter: str, expected: str) -> None:
    """Refuses a parameter, in words that the user sees at start."""
    if not holds:
        raise InputError(f"The parameter {parameter!r} must be {expected}.")


class Stateful:
    def state(self) -> State:
        """All that was learned: by default, the attributes without a leading underscore."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def restore(self, state: State) -> None:
        """Called on a new object with the same parameters."""
        vars(self).update(state)


class Plugin(Stateful):
    """Built as ``Plugin(seed, **parameters)``. Asking it for results changes nothing."""

    contract: ClassVar[int] = 1
    """The ``VERSION`` that it was written for. A release with an older one refuses it."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def scoring_state(self) -> State:
        """The part of the state that ``predict`` needs. ``restore`` must take this too."""
        return self.state()


class Learner(Plugin, ABC):
    """A weighted online regressor."""

    @abstractmethod
    def learn(self, x: Inputs, y: Floats, weight: Floats) -> None:
        """Weights are precisions. A row of weight 0 must leave no trace."""

    @abstractmethod
    def predict(self, x: Inputs) -> Floats:
        """A number a row, which does not depend on the other rows."""

    def predict_with_error(self, x: Inputs) -> tuple[Floats, Floats | None]:
        """The same predictions, and their standard errors if the learner can tell."""
        return self.predict(x), None

    def explain(self, columns: list[Column]) -> Explanation:
        return Explanation()

    def fade(self, rows: int) -> None:
        """The stream has changed: lets the past count as at most so many rows, if it can."""


class Estimate(NamedTuple):
    """An average effect, with an interval that holds however often it is looked at."""

    estimate: float = math.nan
    standard_error: float = math.nan
    low: float = -math.inf
    high: float = math.inf
    mean: float = math.nan
    """The mean outcome under the treatment, over the units that the effect is of."""
    control_mean: float = math.nan
    relative: float = math.nan
    """The effect over the size of the control's mean."""
    relative_low: float = -math.inf
    relative_high: float = math.inf
    level: float = 0.95
    """The chance that the intervals never miss."""


class Estimator(Plugin, ABC):
    """Defines ``learn``, and ``predict``, ``effect`` or both."""

    @abstractmethod
    def learn(self, batch: Batch) -> None:
        """Arms and columns may have been appended since the last batch."""

    def predict(self, x: Inputs, arm: int) -> Floats | None:
        """Each row's uplift, which does not depend on the other rows. None until it is ready."""
        return None

    def predict_with_error(self, x: Inputs, arm: int) -> tuple[Floats | None, Floats | None]:
        """The same uplifts, and their standard errors if the estimator can tell."""
        return self.predict(x, arm), None

    def effect(self, arm: int) -> Estimate:
        """The average effect of a treatment against the control."""
        return Estimate()

    def explain(self, columns: list[Column], arm: int) -> Explanation:
        """What it has found about whom a treatment works for."""
        return Explanation()

    def adapt(self, arm: int) -> None:
        """Called when a treatment's effect is found to have changed, before the rows after that."""

    @classmethod
    def predicts(cls) -> bool:
        return cls.predict is not Estimator.predict

    @classmethod
    def reports_effects(cls) -> bool:
        return cls.effect is not Estimator.effect

    @classmethod
    def explains(cls) -> bool:
        return cls.explain is not Estimator.explain
