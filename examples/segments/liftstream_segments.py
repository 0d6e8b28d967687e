import numpy as np

from liftstream.plugin import Estimate, Estimator, confidence_sequence, require


class Segments(Estimator):
    """The mean doubly robust score in each bin of one feature, shrunk toward that of all."""

    contract = 1

    def __init__(self, seed: int, feature: str, prior_rows: float = 50.0):
        super().__init__(seed)
        require(prior_rows > 0, "prior_rows", "positive")
        self._feature, self._prior_rows = feature, prior_rows
        self.sums = {}  # by arm: each bin's count, sum of scores and sum of squares

    def learn(self, batch):
        for arm in range(1, batch.arms):
            rows = batch.concurrent(arm)
            bins, score = self._bins(batch.x)[rows], batch.contrast(arm).score[rows]
            sums = np.array([np.bincount(bins, score**power, 256) for power in range(3)])
            self.sums[arm] = self.sums.get(arm, 0) + sums

    def effect(self, arm):
        rows, total, squares = self.sums.get(arm, np.zeros((3, 1))).sum(axis=1)
        if rows < 200 or squares <= total**2 / rows:
            return Estimate()
        mean, error = total / rows, np.sqrt(squares - total**2 / rows) / rows
        margin = error * confidence_sequence(rows, alpha=0.05, planned_rows=10_000)
        return Estimate(mean, error, mean - margin, mean + margin)

    def predict(self, x, arm):
        if np.isnan(mean := self.effect(arm).estimate):
            return None
        rows, totals, _ = self.sums[arm][:, self._bins(x)]
        return (totals + self._prior_rows * mean) / (rows + self._prior_rows)

    def _bins(self, x):
        if self._feature not in x.names:  # it may come later, and is missing until then
            return np.zeros(len(x), int)
        return x.bins[:, x.names.index(self._feature)]
