"""Double machine learning: the outcome's residual regressed on the arm's."""

import math
from collections.abc import Sequence

import numpy as np

from liftstream.plugin import Batch, Column, Explanation, Finding, State, finding, require
from liftstream_plugins.aipw import Aipw
from liftstream_plugins.dml.least_squares import LeastSquares
from liftstream_plugins.dml.terms import PRESENT, SLOPE, Term, design, terms_of

MAX_FEATURES = 20


class Dml(Aipw):
    """The effect where the arms overlap, and its best linear projection on chosen features."""

    def __init__(
        self,
        seed: int,
        alpha: float = 0.05,
        planned_rows: int = 10_000,
        features: Sequence[str] = (),
    ) -> None:
        super().__init__(seed, alpha, planned_rows)
        named = isinstance(features, list | tuple) and all(isinstance(f, str) for f in features)
        fits = named and len(features) <= MAX_FEATURES
        require(fits, "features", f"a list of at most {MAX_FEATURES} names")
        self._features = list(features)
        self._fits: list[tuple[LeastSquares, LeastSquares]] = []  # the mean, and the projection
        self.terms: list[Term] = []

    def learn(self, batch: Batch) -> None:
        super().learn(batch)
        self.terms += [term for term in terms_of(batch.x, self._features) if term not in self.terms]
        self._fits += [
            (LeastSquares(), LeastSquares()) for _ in range(len(self._fits) + 1, batch.arms)
        ]
        terms = design(batch.x, self.terms)
        for arm in range(1, batch.arms):
            (_, rw, ry), (mean, projection) = batch.pair(arm), self._fits[arm - 1]
            mean.learn(rw[:, None], ry)
            projection.learn(rw[:, None] * terms, ry)

    def _mixed(self, arm: int) -> tuple[float, float]:
        estimate, variance = self._fits[arm - 1][0].solve()
        return estimate.item(), variance.item()

    def explain(self, columns: list[Column], arm: int) -> Explanation:
        if not (self._features and columns and arm <= len(self._fits) and self._is_settled(arm)):
            return Explanation()
        fit = self._fits[arm - 1][1]
        (coefficients, covariance), identified = fit.solve(), fit.identified()
        # The intercept is for a unit whose numbers are 0 and whose texts are at their references.
        zero = np.array([1.0, *(1.0 if t.kind == PRESENT else -t.centre for t in self.terms)])
        found = [finding("intercept", zero @ coefficients, _root(zero @ covariance @ zero))]
        for at, term in enumerate(self.terms, 1):
            if term.kind != PRESENT:
                name = _name(term, columns[term.column])
                known = finding(name, coefficients[at], _root(covariance[at, at]))
                found.append(known if identified[at] else Finding(name))
        seen = {columns[term.column].name for term in self.terms if term.kind != PRESENT}
        return Explanation(projection=found + [Finding(f) for f in self._features if f not in seen])

    def state(self) -> State:
        return super().state() | {"fits": [[vars(fit) for fit in fits] for fits in self._fits]}

    def restore(self, state: State) -> None:
        super().restore({name: value for name, value in state.items() if name != "fits"})
        self.terms = [Term(*term) for term in self.terms]
        self._fits = [(LeastSquares(mean), LeastSquares(rest)) for mean, rest in state["fits"]]


def _name(term: Term, column: Column) -> str:
    if term.kind == SLOPE or column.levels is None:
        return column.name
    return f"{column.name} = {column.levels[term.kind]!r} against {column.levels[1]!r}"


def _root(variance: float) -> float:
    return math.sqrt(max(variance, 0.0))
