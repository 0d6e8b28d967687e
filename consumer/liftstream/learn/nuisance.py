"""The outcome and propensity models that all estimators share."""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.columns import Bools, Floats, Ints
from liftstream.learn import registry
from liftstream.learn.standby import WithStandby
from liftstream.plugin import Inputs, Learner, LearnerChoice, State

DEFAULT_LEARNERS = {"outcome_learner": "surfaces", "propensity_learner": "spline"}
FOLDS = 5
NEWTON_STEPS = 2
MODELLED_ROWS = 20
FADED_ROWS = 200


class Predicted(NamedTuple):
    outcome: Floats
    """(rows, arms)."""
    tilt: Floats
    """(rows, arms). What the features add to the log odds of an arm against the control."""


class Observed(NamedTuple):
    x: Inputs
    w: Ints
    y: Floats
    shares: Floats


class Nuisance:
    """One outcome model an arm, and one logistic model a treatment."""

    def __init__(self, seed: int, choices: dict[str, LearnerChoice]) -> None:
        self._seed, self._choices = seed, choices
        self._outcomes: list[Learner] = []
        self._tilts: list[Learner] = []
        self._rows: list[int] = []

    def fresh(self) -> "Nuisance":
        return Nuisance(self._seed, self._choices)

    def modelled(self, arms: int) -> Bools:
        return np.array([*self._rows, *[0] * arms][:arms]) >= MODELLED_ROWS

    def predict(self, x: Inputs, arms: int) -> Predicted:
        outcome, tilt = np.zeros((2, len(x), arms))
        known = [arm for arm, rows in enumerate(self._rows) if rows]
        for arm in range(arms):
            if known:  # a new arm is at first like the oldest
                outcome[:, arm] = self._outcomes[arm if arm in known else known[0]].predict(x)
            if 0 < arm <= len(self._tilts):
                tilt[:, arm] = self._tilts[arm - 1].predict(x)
        return Predicted(outcome, tilt)

    def learn(self, seen: Observed, tilt: Floats) -> None:
        """``tilt`` is the best guess so far, from which the logistic models take a Newton step."""
        self._learn(seen, _newton(seen, tilt), np.ones(len(seen.w), np.bool_))

    def adapt(self, arm: int) -> None:
        """Either side's outcomes may have changed, and a stale model makes noisy scores."""
        for side in (0, arm):
            self._outcomes[side].fade(FADED_ROWS)

    def cross_fit(self, seen: Observed) -> Predicted:
        """Learns from its first rows, and predicts each by models fitted to the other folds."""
        count, arms = seen.shares.shape
        tilt = np.zeros((count, arms))
        for _ in range(NEWTON_STEPS):
            for arm, (response, weight) in enumerate(_newton(seen, tilt), 1):
                learner = self._new("propensity_learner")
                learner.learn(seen.x, response, weight)
                tilt[:, arm] = learner.predict(seen.x)
        working = _newton(seen, tilt)
        folds = np.random.default_rng(self._seed).permutation(count) % FOLDS
        predicted = Predicted(*np.empty((2, count, arms)))
        for fold in range(FOLDS):
            others, held = self.fresh(), np.flatnonzero(folds == fold)
            others._learn(seen, working, folds != fold)
            predicted.outcome[held], predicted.tilt[held] = others.predict(seen.x[held], arms)
        self._learn(seen, working, np.ones(count, np.bool_))
        return predicted

    def _learn(self, seen: Observed, working: list[tuple[Floats, Floats]], used: Bools) -> None:
        self._widen(seen.shares.shape[1])
        for arm, learner in enumerate(self._outcomes):
            rows = used & (seen.w == arm)
            if count := int(np.count_nonzero(rows)):
                learner.learn(seen.x, seen.y, rows.astype(np.float64))
                self._rows[arm] += count
        for learner, (response, weight) in zip(self._tilts, working, strict=True):
            learner.learn(seen.x, response, weight * used)

    def _widen(self, arms: int) -> None:
        for arm in range(len(self._rows), arms):
            self._rows.append(0)
            self._outcomes.append(self._new("outcome_learner"))
            if arm:
                self._tilts.append(self._new("propensity_learner"))

    def _new(self, role: str) -> Learner:
        chosen = registry.learner(self._choices[role], self._seed)
        if self._choices[role] == DEFAULT_LEARNERS[role]:
            return chosen
        return WithStandby(role, chosen, registry.learner(DEFAULT_LEARNERS[role], self._seed))

    def failures(self) -> dict[str, str]:
        guarded = (each for each in self._outcomes + self._tilts if isinstance(each, WithStandby))
        return {each.label: each.failure for each in guarded if each.failure}

    def state(self) -> State:
        learners = [learner.state() for learner in self._outcomes + self._tilts]
        return {"rows": self._rows, "learners": learners}

    def restore(self, state: State) -> None:
        self._widen(len(state["rows"]))
        self._rows = state["rows"]
        for learner, learned in zip(self._outcomes + self._tilts, state["learners"], strict=True):
            learner.restore(learned)


def _newton(seen: Observed, tilt: Floats) -> list[tuple[Floats, Floats]]:
    """For each treatment, on its rows and the control's, the working response
    ``tilt + (w - e) / (e (1 - e))`` and its weight ``e (1 - e)``."""
    responses, weights = np.empty((2, seen.shares.shape[1] - 1, len(seen.w)))
    _linearize(seen.w, seen.shares, tilt, responses, weights)
    return list(zip(responses, weights, strict=True))


@njit(cache=True, error_model="numpy")
def _linearize(w: Ints, shares: Floats, tilt: Floats, responses: Floats, weights: Floats) -> None:
    for arm in range(1, shares.shape[1]):
        for i in range(len(w)):
            control, treated, bounded = shares[i, 0], shares[i, arm], min(max(tilt[i, arm], -5), 5)
            response = variance = 0.0
            if (control > 0) & (treated > 0) & ((w[i] == 0) | (w[i] == arm)):
                odds = treated * np.exp(bounded)
                e = odds / (control + odds)
                variance = e * (1 - e)
                response = bounded + ((w[i] == arm) - e) / variance
            responses[arm - 1, i], weights[arm - 1, i] = response, variance
