"""An additive spline regression, exact in one pass because it needs only a Gram matrix."""

import numpy as np
from numba import njit

from liftstream.plugin import (
    Column,
    Explanation,
    Floats,
    Inputs,
    Learner,
    State,
    importance,
    require,
)
from liftstream_plugins.spline.basis import Basis, empty_basis, evaluate, extended, knot_ranks
from liftstream_plugins.spline.gram import accumulate
from liftstream_plugins.spline.shrinkage import backfit, covariance_of

MEMORY = 1_000_000
_SCORING = ("basis", "coefficients", "intercept", "bounds")


class Spline(Learner):
    """A piecewise linear curve a feature, each shrunk as far as its evidence asks."""

    def __init__(self, seed: int, memory: int = MEMORY) -> None:
        super().__init__(seed)
        require(memory > 0, "memory", "positive")
        self._memory = memory
        self.basis = empty_basis()
        self.coefficients = np.zeros(1)
        self.intercept = 0.0
        self.origin = 0.0  # outcomes are summed about the first, to keep their precision
        self.bounds = [0.0, 0.0]  # the least and greatest outcome, which no prediction passes
        self.gram = np.zeros((1, 1))
        self.moments = np.zeros((2, 1))  # by slot: the weighted sums of 1 and of y
        self.totals = np.zeros(4)  # rows, and the weighted sums of 1, y and y^2

    def learn(self, x: Inputs, y: Floats, weight: Floats) -> None:
        used = np.flatnonzero(weight > 0)
        if not len(used):
            return
        if not self.totals[0]:
            self.origin = float(y[used[0]])
            self.bounds = [self.origin, self.origin]
        self._make_room(x)
        self._discount(np.exp(-len(used) / self._memory))
        y, weight = (np.asarray(each[used], np.float64) for each in (y, weight))
        least, greatest = self.bounds
        self.bounds = list(_summarize(y, weight, self.origin, least, greatest, self.totals))
        accumulate(self.basis, x, used, y - self.origin, weight, self.gram, self.moments)
        self._solve()

    def predict(self, x: Inputs) -> Floats:
        prediction, (low, high) = np.empty(len(x.bins)), self.bounds
        fit = self.coefficients, self.intercept, low, high
        evaluate(self.basis, x.bins, x.values, *fit, prediction)
        return prediction

    def explain(self, columns: list[Column]) -> Explanation:
        return Explanation(importance(columns, self.variances()))

    def variances(self) -> Floats:
        """Of each column's curve."""
        if not self.totals[1]:
            return np.zeros(len(self.basis.sizes))
        variances = _variations(self.basis, self._covariance(), self.coefficients)
        return np.asarray(variances.clip(0) / self.totals[1])

    def fade(self, rows: int) -> None:
        self._discount(rows / max(self.totals[0], rows))

    def _discount(self, kept: float) -> None:
        for sums in (self.gram, self.moments, self.totals):
            sums *= kept

    def _ranks(self, features: int) -> tuple[float, ...]:
        return knot_ranks(features)

    def _covariance(self) -> Floats:
        return covariance_of(self.gram, self.moments[0], self.totals[1])

    def _make_room(self, x: Inputs) -> None:
        self.basis = extended(self.basis, x, self._ranks(len(x.sizes)))
        if new := len(self.basis.knots) - len(self.coefficients):
            gram, size = self.gram, len(self.coefficients)
            self.gram = np.zeros((size + new, size + new))
            self.gram[:size, :size] = gram
            self.moments = np.hstack([self.moments, np.zeros((2, new))])
            self.coefficients = np.append(self.coefficients, np.zeros(new))

    def _solve(self) -> None:
        rows, weight, total, squares = self.totals.tolist()
        means, mean = self.moments[0] / weight, total / weight
        cross = self.moments[1] - means * total
        if (variation := squares - mean * total) > 1e-12 * squares:
            backfit(
                self.basis, self._covariance(), cross, variation, rows, weight, self.coefficients
            )
        self.intercept = self.origin + mean - float((means * self.coefficients).sum())

    def scoring_state(self) -> State:
        return {name: getattr(self, name) for name in _SCORING}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.basis = Basis(*state["basis"])


class Linear(Spline):
    """A straight line a feature, each shrunk as far as its evidence asks."""

    def _ranks(self, features: int) -> tuple[float, ...]:
        return (0, 1)


@njit(cache=True)
def _variations(basis: Basis, covariance: Floats, coefficients: Floats) -> Floats:
    """``c' covariance c`` over each column's own slots."""
    variations = np.zeros(len(basis.sizes))
    for column, size in enumerate(basis.sizes):
        for a in basis.members[column, :size]:
            for b in basis.members[column, :size]:
                variations[column] += coefficients[a] * coefficients[b] * covariance[a, b]
    return variations


@njit(cache=True)
def _summarize(
    y: Floats, weight: Floats, origin: float, least: float, greatest: float, totals: Floats
) -> tuple[float, float]:
    """Adds the rows to the totals, and returns the bounds widened to hold them."""
    mass = total = squares = 0.0
    for i in range(len(y)):
        least, greatest, gap = min(least, y[i]), max(greatest, y[i]), y[i] - origin
        mass, total = mass + weight[i], total + weight[i] * gap
        squares += weight[i] * gap * gap
    for at, added in enumerate((float(len(y)), mass, total, squares)):
        totals[at] += added
    return least, greatest
