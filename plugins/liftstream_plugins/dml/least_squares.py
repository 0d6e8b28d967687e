"""Least squares in one pass, with errors that allow for unequal noise."""

import numpy as np

from liftstream.plugin import Bools, Floats, State


class LeastSquares:
    """Terms may be appended, if they were 0 in all earlier rows."""

    def __init__(self, state: State | None = None) -> None:
        self.gram, self.meat, self.cross = np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0)
        vars(self).update(state or {})

    def learn(self, design: Floats, y: Floats) -> None:
        """A row's residual is taken once, from the fit that has just learned it."""
        new = (0, design.shape[1] - len(self.cross))
        self.gram = np.pad(self.gram, new) + design.T @ design
        self.cross = np.pad(self.cross, new) + design.T @ y
        influence = design * (y - design @ (self._inverse() @ self.cross))[:, None]
        self.meat = np.pad(self.meat, new) + influence.T @ influence

    def solve(self) -> tuple[Floats, Floats]:
        """The coefficients, and their sandwich covariance. Both are 0 for a term not identified."""
        inverse = self._inverse()
        return inverse @ self.cross, inverse @ self.meat @ inverse

    def identified(self) -> Bools:
        """The terms that are not combinations of earlier ones."""
        left, found = self.gram.copy(), np.zeros(len(self.gram), np.bool_)
        for term in range(len(left)):
            if left[term, term] > 1e-9 * self.gram[term, term]:
                found[term] = True
                left -= np.outer(left[term], left[term]) / left[term, term]
        return found

    def _inverse(self) -> Floats:
        inverse, block = np.zeros(self.gram.shape), np.ix_(*[self.identified()] * 2)
        inverse[block] = np.linalg.inv(self.gram[block])
        return inverse
