"""Double machine learning: the outcome's residual regressed on the arm's."""

import math
from collections.abc import Sequence

import numpy as np

from liftstream.plugin import Batch, Column, Explanation, Finding, State, finding, require
from liftstream_plugins.aipw import Aipw
from liftstream_plugins.aipw.strata import Terms
from liftstream_plugins.dml.least_squares import LeastSquares
from liftstream_plugins.dml.terms import PRESENT, SLOPE, Term, design, terms_of

MAX_FEATURES = 20


class Dml(Aipw):
    """The effect where the arms overlap, and its best linear projection on chosen features."""

    _needs_overlap = False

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
        self._fits: list[LeastSquares] = []
        self.terms: list[Term] = []

    def learn(self, batch: Batch) -> None:
        super().learn(batch)
        self.terms += [term for term in terms_of(batch.x, self._features) if term not in self.terms]
        self._fits += [LeastSquares() for _ in range(len(self._fits) + 1, batch.arms)]
        terms = design(batch.x, self.terms)
        for arm in range(1, batch.arms):
            _, rw, ry = batch.pair(arm)
            self._fits[arm - 1].learn(rw[:, None] * terms, ry)

    def _terms(self, batch: Batch, arm: int) -> Terms:
        """The control's term has the mean ``e (1 - e) mu_0``, whatever was predicted for it."""
        (_, rw, ry), expected = batch.pair(arm), batch.outcome[:, 0]
        control = rw * rw * expected - np.minimum(rw, 0) * (batch.y - expected)
        return Terms(rw * rw, rw * ry, control, np.abs(rw))

    def explain(self, columns: list[Column], arm: int) -> Explanation:
        if not (self._features and columns and arm <= len(self._fits)):
            return Explanation()
        if not self._mixed[arm - 1].settled:
            return Explanation()
        fit = self._fits[arm - 1]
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
        return super().state() | {"fits": [vars(fit) for fit in self._fits]}

    def restore(self, state: State) -> None:
        super().restore({name: value for name, value in state.items() if name != "fits"})
        self.terms = [Term(*term) for term in self.terms]
        self._fits = [LeastSquares(fit) for fit in state["fits"]]


def _name(term: Term, column: Column) -> str:
    if term.kind == SLOPE or column.levels is None:
        return column.name
    return f"{column.name} = {column.levels[term.kind]!r} against {column.levels[1]!r}"


def _root(variance: float) -> float:
    return math.sqrt(max(variance, 0.0))
