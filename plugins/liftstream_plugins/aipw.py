"""The average effect as the mean doubly robust score."""

import math
from typing import NamedTuple

import numpy as np

from liftstream.plugin import Batch, Estimate, Estimator, Floats, confidence_sequence, require

MIN_ROWS = 5
INTERVAL_ROWS = 30
EVENTS = 10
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
            self.settled[arm] |= _settled(*self.concurrent[arm]), _settled(*self.apart[[0, arm], 0])

    def _score(self, batch: Batch, arm: int) -> Floats:
        return batch.contrast(arm).score

    def _mixed(self, arm: int) -> tuple[float, float] | None:
        """The effect and its variance on the rows assigned while both arms were, if they tell."""
        rows, mean, squares, _ = _central(self.scores[arm])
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
        z = confidence_sequence(float(sizes.sum()), alpha, self._planned_rows)
        # The first Cornish-Fisher term for a studentized mean, allowed for on both sides.
        margin = error * (z + float((shares * skews).sum()) * (2 * z * z + 1) / 6)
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
            strata.append(Stratum(self.scores[arm, 0], *mixed, _skew(*sides), self.settled[arm, 0]))
        sides, weights = self.apart[[0, arm], 0], self.apart[[0, arm], 1, 0]
        # Around a larger mixed run, one-arm rows are more likely a launch and a rollout than a job.
        if sides[:, 0].min() >= MIN_ROWS and weights.min() > self.scores[arm, 0]:
            sizes, means, variances = zip(*map(_weighted_mean, self.apart[[0, arm]]), strict=True)
            numbers = min(sizes), means[1] - means[0], sum(variances), _skew(*sides)
            strata.append(Stratum(*numbers, self.settled[arm, 1]))
        return strata


def _powers(values: Floats, weight: Floats | None = None) -> list[float]:
    """``sum(weight * values^k)`` for ``k`` from 0 to 3."""
    first = values if weight is None else weight * values
    second = first * values
    total = len(values) if weight is None else weight.sum()
    return [total, first.sum(), second.sum(), (second * values).sum()]


def _central(sums: Floats) -> tuple[float, float, float, float]:
    """The count, the mean, and the sums of squares and cubes about the mean."""
    rows, first, second, third = sums.tolist()
    mean = first / max(rows, 1)
    squares = second - mean * first
    cubes = third - 3 * mean * second + 2 * mean * mean * first
    return rows, mean, squares if squares > 1e-12 * second else 0.0, cubes


def _weighted_mean(sums: Floats) -> tuple[float, float, float]:
    """The total weight, the mean, and its variance ``sum(v^2 (y - mean)^2) / sum(v)^2``."""
    unweighted, once, twice = sums
    mean = once[1] / once[0]
    squares = max(twice[2] - 2 * mean * twice[1] + mean * mean * twice[0], 0.0)
    return once[0], mean, squares / once[0] ** 2 * unweighted[0] / (unweighted[0] - 1)


def _events(sums: Floats) -> float:
    """``rows / skewness^2``, at most the rows: the conversions of a rare binary outcome, and fewer
    for a long-tailed one. It says how near to normal the mean is."""
    rows, _, squares, cubes = _central(sums)
    if squares == 0:
        return 0.0
    return 1 / max((cubes / squares**1.5) ** 2, 1 / rows)


def _skew(control: Floats, treated: Floats) -> float:
    """The skewness of a difference of means, were both arms as skewed as the more skewed one.

    A small arm that has yet to meet its large outcomes cannot show its own skewness.
    """
    sides = [_central(sums) for sums in (control, treated)]
    of_a_row = max(abs(c) / s**1.5 * math.sqrt(rows) if s else 0.0 for rows, _, s, c in sides)
    a, b = 1 / control[0], 1 / treated[0]
    return float(of_a_row * abs(a * a - b * b) / (a + b) ** 1.5)


def _settled(control: Floats, treated: Floats) -> bool:
    """Whether both arms have had enough events for a normal interval."""
    if min(control[0], treated[0]) < INTERVAL_ROWS:
        return False
    return _enough(control, treated) and _enough(treated, control)


def _enough(own: Floats, other: Floats) -> bool:
    if _events(own) >= EVENTS:
        return True
    # An arm that hardly varies, where the other does, is known well once it has missed many events.
    quiet = _central(own)[2] / own[0] < 0.05 * _central(other)[2] / other[0]
    return bool(quiet and _events(other) * min(own[0] / other[0], 1) >= 5 * EVENTS)
