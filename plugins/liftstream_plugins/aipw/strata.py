"""The two kinds of rows by which a treatment is compared with the control."""

from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from liftstream.plugin import EVENTS, Batch, Floats, row_skew, settled, skew

MIN_ROWS = 5
OVERLAP = 0.8


class Terms(NamedTuple):
    """By row. The effect is ``sum(effect) / sum(weight)``, and the control's mean likewise."""

    weight: Floats
    effect: Floats
    control: Floats
    leverage: Floats
    """What the row's own outcome is multiplied by in ``effect``, without its sign."""


class Stratum(NamedTuple):
    size: float
    means: Floats
    """The effect, and the control's mean less the origin."""
    covariance: Floats
    skew: float
    settled: bool

    @classmethod
    def pooled(cls, strata: list[Self]) -> Self:
        size = sum(each.size for each in strata)
        parts = [(each.size / size, each) for each in strata]
        means = np.sum([share * each.means for share, each in parts], axis=0)
        covariance = np.sum([share**2 * each.covariance for share, each in parts], axis=0)
        skew = sum(share * each.skew for share, each in parts)
        return cls(size, means, covariance, skew, all(each.settled for each in strata))


class Mixed:
    """The rows assigned while both arms were. The sides are the control and the treatment."""

    def __init__(self) -> None:
        self.rows, self.settled = 0, False
        self.sums, self.products = np.zeros(3), np.zeros((3, 3))  # of the first three terms
        self.outcomes, self.leverages = np.zeros((2, 4)), np.zeros((2, 4))  # power sums by side
        self.noise = np.zeros((2, 2))  # by side: squared residuals, plain and times the leverage
        self.spread = np.zeros(2)  # by side: the variance of its sum of 1 / e

    def learn(self, batch: Batch, arm: int, terms: Terms, origin: float) -> None:
        rows = np.flatnonzero(batch.concurrent(arm))
        weight, effect, control, leverage = (term.take(rows) for term in terms)
        columns, w = (weight, effect, control - origin * weight), batch.w.take(rows)
        self.rows += len(rows)
        self.sums += [column.sum() for column in columns]
        for a, b in combinations_with_replacement(range(3), 2):
            self.products[a, b] += (columns[a] * columns[b]).sum()
            self.products[b, a] = self.products[a, b]
        for at, side in enumerate((0, arm)):
            own = np.flatnonzero(w == side)
            given, lever = rows.take(own), leverage.take(own)
            y = batch.y.take(given)
            squares = (y - batch.outcome[:, side].take(given)) ** 2
            self.outcomes[at] += _powers(y - origin)
            self.leverages[at] += _powers(lever)
            self.noise[at] += squares.sum(), (squares * lever * lever).sum()
            self.spread[at] += (1 / batch.propensity[:, side].take(rows) - 1).sum()
        self.settled |= settled(*self.outcomes)

    def overlaps(self) -> bool:
        """Weighted, each arm's rows should stand for all rows. Where some kinds of unit never get
        an arm they fall short, and the estimate would be an extrapolation."""
        stood_for = self.leverages[:, 1] + np.sqrt(self.spread.clip(0))
        return bool((stood_for >= OVERLAP * self.rows).all())

    def stratum(self) -> Stratum | None:
        if self.outcomes[:, 0].min() < MIN_ROWS:
            return None
        total = self.sums[0]
        means = self.sums[1:] / total
        centring = np.column_stack([-means, np.eye(2)])
        covariance = np.einsum("ia,ab,jb->ij", centring, self.products, centring)
        covariance[[0, 1], [0, 1]] = covariance.diagonal().clip(0)
        covariance *= self.rows / (self.rows - 1)
        skewness, (squares, cubes) = row_skew(*self.outcomes), self.leverages[:, 2:].T
        covariance += _of_sides(self._unseen(skewness))
        skewness *= abs(cubes[0] - cubes[1]) / squares.sum() ** 1.5
        return Stratum(self.rows, means, covariance / total**2, float(skewness), self.settled)

    def _unseen(self, skewness: float) -> Floats:
        """By side, the variance that its heaviest rows have yet to show. Under a bandit, a losing
        arm's few late rows weigh most, and may be too few to hold one of its rare events."""
        rows, _, squares, cubes = self.leverages.T
        missing = (self.noise[:, 0] / rows * squares - self.noise[:, 1]).clip(0)
        inverse_events = (skewness * cubes / squares**1.5) ** 2
        unseen: Floats = missing * np.minimum(EVENTS * inverse_events, 1)
        return unseen


class Apart:
    """The rows of randomized arms that were written one after another."""

    def __init__(self) -> None:
        self.sums = np.zeros((0, 3, 4))  # by arm: power sums, unweighted, weighted, twice weighted
        self.settled = np.zeros(0, np.bool_)

    def learn(self, batch: Batch, origin: float) -> None:
        if new := batch.arms - len(self.sums):
            self.sums = np.concatenate([self.sums, np.zeros((new, 3, 4))])
            self.settled = np.append(self.settled, np.zeros(new, np.bool_))
        for arm in range(batch.arms) if batch.apart.any() else ():
            rows = (batch.apart > 0) & (batch.w == arm)
            y, weight = batch.y[rows] - origin, batch.apart[rows]
            self.sums[arm] += [_powers(y, weight**k) for k in range(3)]
            self.settled[arm] |= settled(*self.sums[[0, arm], 0])

    def stratum(self, arm: int, mixed_rows: int) -> Stratum | None:
        """A weighted mean has the variance ``sum(v^2 (y - mean)^2) / sum(v)^2``."""
        plain, once, twice = self.sums[[0, arm]].transpose(1, 2, 0)
        # Around a larger mixed run, one-arm rows are more likely a launch and a rollout than a job.
        if plain[0].min() < MIN_ROWS or once[0].min() <= mixed_rows:
            return None
        means = once[1] / once[0]
        squares = (twice[2] - 2 * means * twice[1] + means * means * twice[0]).clip(0)
        covariance = _of_sides(squares / once[0] ** 2 * plain[0] / (plain[0] - 1))
        both, skewness = np.array([means[1] - means[0], means[0]]), skew(*plain.T)
        return Stratum(float(once[0].min()), both, covariance, skewness, bool(self.settled[arm]))


def _of_sides(variances: Floats) -> Floats:
    """The covariance of the effect and the control's mean, from two independent sides."""
    control, treated = variances
    return np.array([[control + treated, -control], [-control, control]])


def _powers(values: Floats, weight: Floats | None = None) -> list[float]:
    """``sum(weight * values^k)`` for ``k`` from 0 to 3."""
    first = values if weight is None else weight * values
    second = first * values
    total = len(values) if weight is None else weight.sum()
    return [total, first.sum(), second.sum(), (second * values).sum()]
