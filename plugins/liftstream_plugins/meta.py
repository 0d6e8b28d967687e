"""The meta-learners: recipes that make uplift out of any base learner."""

from typing import ClassVar

import numpy as np

from liftstream.plugin import (
    Batch,
    Bools,
    Comparison,
    Floats,
    Inputs,
    Learner,
    LearnerChoice,
    PerTreatment,
)
from liftstream.plugin import learner as base_learner


class OneModel(Comparison):
    """``f(1, x) - f(0, x)``."""

    def learn(self, batch: Batch, arm: int) -> None:
        """A row written apart stands for both arms, so that no model is grown on one alone."""
        mixed = np.flatnonzero(rw := batch.pair(arm).arm_residual)
        apart = np.flatnonzero((batch.apart > 0) & (batch.contrast(arm).weight > 0)).repeat(2)
        rows, w = np.r_[mixed, apart], np.r_[batch.w[mixed], np.resize([0, arm], len(apart))]
        y = np.r_[batch.y[mixed], batch.scores[apart, w[len(mixed) :]]]
        weight = np.r_[np.abs(rw[mixed]), np.full(len(apart), 0.25)]
        self.learners[0].learn(_with_arm(batch.x[rows], w == arm), y, weight)

    def predict(self, x: Inputs) -> Floats:
        control, treated = (self.learners[0].predict(_with_arm(x, w)) for w in (False, True))
        return treated - control


class ModelAnArm(Comparison):
    """``f_1(x) - f_0(x)``."""

    def learn(self, batch: Batch, arm: int) -> None:
        for learner, weight in zip(self.learners, _side_weights(batch, arm), strict=True):
            learner.learn(batch.x, batch.y, weight)

    def predict(self, x: Inputs) -> Floats:
        control, treated = (learner.predict(x) for learner in self.learners)
        return treated - control


class ImputedEffects(Comparison):
    """``e tau_0 + (1 - e) tau_1``, from ``mu_1 - y`` on controls and ``y - mu_0`` on the treated.
    A third learner holds ``e``, since a unit that is scored comes without one."""

    def __init__(self, *learners: Learner) -> None:
        super().__init__(*learners)
        self.taught = [False, False]

    def learn(self, batch: Batch, arm: int) -> None:
        weights, comparable = _side_weights(batch, arm), batch.contrast(arm).weight > 0
        control, treated = (
            _levelled(batch.outcome[:, side], batch.y, weight)
            for side, weight in zip((0, arm), weights, strict=True)
        )
        for side, imputed in enumerate((treated - batch.y, batch.y - control)):
            self.learners[side].learn(batch.x, imputed, weights[side] * comparable)
            self.taught[side] |= bool(weights[side][comparable].any())
        self.learners[2].learn(batch.x, batch.pair(arm).propensity, comparable.astype(np.float64))

    def predict(self, x: Inputs) -> Floats:
        on_controls, on_treated, e = (learner.predict(x) for learner in self.learners)
        if not all(self.taught):  # as where one whole arm was written before the other
            return on_controls if self.taught[0] else on_treated
        uplift: Floats = on_treated + e.clip(0, 1) * (on_controls - on_treated)
        return uplift


class ResidualOnResidual(Comparison):
    """The regression of ``ry / rw`` with weight ``rw^2``. Rows of arms that were written in turn
    have no ``rw``, and give their doubly robust score."""

    def learn(self, batch: Batch, arm: int) -> None:
        (_, rw, ry), (score, weight) = batch.pair(arm), batch.contrast(arm)
        target = np.divide(ry, rw, out=score.copy(), where=rw != 0)
        self.learners[0].learn(batch.x, target, np.where(batch.apart > 0, weight, rw * rw))


class MetaLearner(PerTreatment):
    _recipe: ClassVar[type[Comparison]] = Comparison
    _learner_count = 1

    def __init__(self, seed: int, learner: LearnerChoice = "surfaces") -> None:
        super().__init__(seed)
        self._learner = learner
        base_learner(learner, seed)  # refuses a wrong choice at once

    def new_comparison(self, seed: int) -> Comparison:
        learners = (base_learner(self._learner, seed) for _ in range(self._learner_count))
        return self._recipe(*learners)


class SLearner(MetaLearner):
    """Uplift from one outcome model, which has the arm as a feature."""

    _recipe = OneModel

    def __init__(self, seed: int, learner: LearnerChoice = "trees") -> None:
        super().__init__(seed, learner)  # they let the arm interact with any feature


class TLearner(MetaLearner):
    """Uplift as the difference of one outcome model an arm."""

    _recipe, _learner_count = ModelAnArm, 2


class XLearner(MetaLearner):
    """Uplift from effects imputed in each arm, which suits a small holdout."""

    _recipe, _learner_count = ImputedEffects, 3


class RLearner(MetaLearner):
    """Uplift as a regression of the outcome's residual on the arm's, which suits poor overlap."""

    _recipe = ResidualOnResidual


class DrLearner(MetaLearner):
    """Uplift as a regression of the doubly robust score, by default a smooth one."""


def _side_weights(batch: Batch, arm: int) -> list[Floats]:
    """For the controls and the treated, weights that make the two alike in features and in time,
    so that a ramped split does not turn a moving baseline into uplift."""
    weight = np.where(batch.apart > 0, 0.5, np.abs(batch.pair(arm).arm_residual))
    return [weight * (batch.w == side) for side in (0, arm)]


def _levelled(predicted: Floats, y: Floats, weight: Floats) -> Floats:
    """Less its mean error on these rows, which would pass whole into the imputed effects."""
    return predicted + np.average(y - predicted, weights=weight) if weight.any() else predicted


def _with_arm(x: Inputs, treated: Bools | bool) -> Inputs:
    """The arm comes first, since features may be appended."""
    flags = np.broadcast_to(treated, len(x)).astype(np.uint8)
    edges = np.r_[-np.inf, 0.0, 1.0, np.full(x.edges.shape[1] - 3, np.inf)]
    is_text, sizes, edges = np.r_[False, x.is_text], np.r_[2, x.sizes], np.vstack([edges, x.edges])
    for each in (is_text, sizes, edges):
        each.setflags(write=False)
    cells = np.column_stack([flags + 1, x.bins]), np.column_stack([flags, x.values])
    return Inputs(*cells, ["(arm)", *x.names], is_text, sizes, edges)
