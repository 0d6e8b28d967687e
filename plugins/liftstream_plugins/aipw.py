"""The average effect as the mean doubly robust score."""

import math
from typing import NamedTuple

import numpy as np

from liftstream.plugin import Batch, Estimate, Estimator, Floats, moments, require

MIN_ROWS = 5
OVERLAP = 0.8


class Stratum(NamedTuple):
    size: float
    estimate: float
    variance: float
    skew: float
    settled: bool


class Aipw(Estimator):
    """The average effect, doubly robust, with an interval that holds however often it is read.

    Rows of arms that were written one after another form a stratum of their own, which is
    estimated by the difference of the arms' weighted means: that is right in any order.
    """

    def __init__(self, seed: int, alpha: float = 0.05, planned_rows: int = 10_000) -> None:
        super().__init__(seed)
        require(0 < alpha < 1, "alpha", "between 0 and 1")
        require(planned_rows > 0, "planned_rows", "positive")
        self._alpha, self._planned_rows = alpha, planned_rows
        self.origin = math.nan  # outcomes are summed about the first, to keep their precision
        # By arm: power sums of the scores, of the control's and the arm's concurrent outcomes, and
        # of the outcomes written apart, unweighted, weighted and twice weighted.
        self.scores = np.zeros((0, 4))
        self.concurrent = np.zeros((0, 2, 4))
        self.apart = np.zeros((0, 3, 4))
        self.overlap = np.zeros((0, 2, 2))  # both sides' sums of [w = k] / e_k and of 1 / e_k - 1
        self.settled = np.zeros((0, 2), np.bool_)  # either stratum has had enough events

    def learn(self, batch: Batch) -> None:
        if batch.arms > len(self.scores):
            for name in ("scores", "concurrent", "apart", "overlap", "settled"):
                sums = getattr(self, name)
                padding = [(0, batch.arms - len(sums))] + [(0, 0)] * (sums.ndim - 1)
                setattr(self, name, np.pad(sums, padding))
        if math.isnan(self.origin) and len(batch):
            self.origin = float(batch.y[0])
        y = batch.y - self.origin
        if batch.apart.any():
            for arm in range(batch.arms):
                rows = (batch.apart > 0) & (batch.w == arm)
                self.apart[arm] += [_powers(y[rows], batch.apart[rows] ** k) for k in range(3)]
        for arm in range(1, batch.arms):
            rows = batch.concurrent(arm)
            self.scores[arm] += _powers(self._score(batch, arm)[rows])
            self.concurrent[arm] += [_powers(y[rows & (batch.w == side)]) for side in (0, arm)]
            for at, side in enumerate((0, arm)):
                inverse = 1 / batch.propensity[:, side][rows]
                given = batch.w[rows] == side
                self.overlap[arm, at] += (inverse * given).sum(), (inverse - 1).sum()
            strata = self.concurrent[arm], self.apart[[0, arm], 0]
            self.settled[arm] |= [moments.settled(*sides) for sides in strata]

    def _score(self, batch: Batch, arm: int) -> Floats:
        return batch.contrast(arm).score

    def _mixed(self, arm: int) -> tuple[float, float] | None:
        """The effect and its variance on the rows assigned while both arms were, if they tell."""
        rows, mean, squares, _ = moments.central(self.scores[arm])
        return (mean, squares / (rows * (rows - 1))) if self._overlaps(arm) else None

    def effect(self, arm: int) -> Estimate:
        strata = self._strata(arm) if arm < len(self.scores) else []
        if not strata:
            return Estimate()
        # A stratum with too few events waits, rather than spoil one that has enough.
        settled = [stratum for stratum in strata if stratum.settled]
        sizes, estimates, variances, skews, _ = np.array(settled or strata).T
        shares = sizes / sizes.sum()
        estimate, variance = float((shares * estimates).sum()), (shares**2 * variances).sum()
        error = math.sqrt(variance)
        if not settled:
            return Estimate(estimate, error)
        alpha = self._alpha / (len(self.scores) - 1)
        skew = float((shares * skews).sum())
        margin = error * moments.half_width(float(sizes.sum()), alpha, self._planned_rows, skew)
        return Estimate(estimate, error, estimate - margin, estimate + margin)

    def _is_settled(self, arm: int) -> bool:
        return bool(self.settled[arm, 0])

    def _overlaps(self, arm: int) -> bool:
        """Weighted, each arm's rows should stand for all rows. Where some kinds of unit never get
        an arm they fall short, and the estimate would be an extrapolation."""
        stood_for, variance = self.overlap[arm].T
        return bool((stood_for + np.sqrt(variance.clip(0)) >= OVERLAP * self.scores[arm, 0]).all())

    def _strata(self, arm: int) -> list[Stratum]:
        strata = []
        if (sides := self.concurrent[arm])[:, 0].min() >= MIN_ROWS and (mixed := self._mixed(arm)):
            numbers = self.scores[arm, 0], *mixed, moments.skew(*sides)
            strata.append(Stratum(*numbers, self.settled[arm, 0]))
        sides, weights = self.apart[[0, arm], 0], self.apart[[0, arm], 1, 0]
        # Around a larger mixed run, one-arm rows are more likely a launch and a rollout than a job.
        if sides[:, 0].min() >= MIN_ROWS and weights.min() > self.scores[arm, 0]:
            sizes, means, variances = zip(*map(_weighted_mean, self.apart[[0, arm]]), strict=True)
            numbers = min(sizes), means[1] - means[0], sum(variances), moments.skew(*sides)
            strata.append(Stratum(*numbers, self.settled[arm, 1]))
        return strata


def _powers(values: Floats, weight: Floats | None = None) -> list[float]:
    """``sum(weight * values^k)`` for ``k`` from 0 to 3."""
    first = values if weight is None else weight * values
    second = first * values
    total = len(values) if weight is None else weight.sum()
    return [total, first.sum(), second.sum(), (second * values).sum()]


def _weighted_mean(sums: Floats) -> tuple[float, float, float]:
    """The total weight, the mean, and its variance ``sum(v^2 (y - mean)^2) / sum(v)^2``."""
    unweighted, once, twice = sums
    mean = once[1] / once[0]
    squares = max(twice[2] - 2 * mean * twice[1] + mean * mean * twice[0], 0.0)
    return once[0], mean, squares / once[0] ** 2 * unweighted[0] / (unweighted[0] - 1)
