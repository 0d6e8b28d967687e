"""Honest trees as a base learner: grown from a bounded buffer, and filled by the stream."""

import math

import numpy as np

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
from liftstream_plugins.forest.buffer import Buffer
from liftstream_plugins.forest.growth import grow
from liftstream_plugins.forest.staleness import ALARM, Detectors, weigh
from liftstream_plugins.forest.trees import Sums, Trees, bare_trees, descend, fill, settle
from liftstream_plugins.splitting import checked

LONG = 250_000
MAX_TURN = 1_000_000
"""The most rows in which every tree is grown again."""


class HonestTrees(Learner):
    """An ensemble of honest, Poisson-weighted trees, for thresholds and interactions.

    A tree takes its splits from half of the buffer. The other half and all later rows fill its
    leaves. Trees are grown again in turn, each about once while the stream doubles."""

    def __init__(
        self,
        seed: int,
        n_trees: int = 32,
        subsample_rate: float = 2.0,
        drift_detection: bool = True,
        grace_period: int = 20,
        delta: float = 0.05,
        tie_threshold: float = 1.0,
        max_depth: int = 10,
        mtry: int = 0,
    ) -> None:
        super().__init__(seed)
        require(2 <= n_trees <= 2_000, "n_trees", "from 2 to 2,000")
        require(0 < subsample_rate <= 20, "subsample_rate", "above 0 and at most 20")
        self._splitting = checked(grace_period, delta, tie_threshold, max_depth, mtry)
        self._poisson, self._buffer = _poisson(subsample_rate), Buffer()
        self.detects_drift = drift_detection
        self.trees, self.sums = bare_trees(n_trees)
        self.detectors = Detectors(np.zeros(n_trees), np.zeros(n_trees, np.int64))
        self.rows, self.grown, self.due = 0, 0, float(n_trees)
        self.forgotten = 0  # the rows from before the last change
        # Scores are kept near 1, since the buffer is single precision.
        self.origin = self.unit = 0.0

    def shrink_buffer(self, share: float) -> None:
        self._buffer.share = share

    def learn(self, x: Inputs, y: Floats, weight: Floats) -> None:
        used = np.flatnonzero(weight)
        if not len(used):
            return
        bins, y, weight = x.bins.take(used, axis=0), y[used], weight[used]
        if not self.rows:
            self.origin = float(y[0])
        self.unit = self.unit or float(np.abs(y - self.origin).max())
        y = (y - self.origin) / (self.unit or 1.0)
        count, rng = len(self.trees.depths), np.random.default_rng([self.seed, self.rows])
        self._buffer.add(bins, y, weight)
        if self.rows:
            self.due += count * len(y) / min(self.rows - self.forgotten, MAX_TURN)
        self.rows += len(y)
        regrown = [(self.grown + i) % count for i in range(min(int(self.due), count))]
        self.grown, self.due = self.grown + len(regrown), self.due % 1
        bins.flags.writeable = False
        before = self.sums.leaves.copy()
        for tree in sorted(set(range(count)) - set(regrown)):
            # In a long stream the trees share out the rows, at little loss to their mean.
            half = len(y) // 2
            own = (slice(half), slice(half, None))[tree % 2] if self.rows > LONG else slice(None)
            counts = self._counts(len(y[own]), rng)
            fill(self.trees, self.sums, tree, bins[own], y[own], counts, weight[own])
        if self.detects_drift:
            weigh(self.detectors, self.trees, before, self.sums.leaves, len(y))
        if (stale := np.flatnonzero(self.detectors.evidence > ALARM)).size:
            self._forget(int(self.detectors.rows[stale].max()))
        for tree in sorted({*regrown, *stale.tolist()}):
            self._regrow(tree, x, rng)
        settle(self.trees, self.sums)

    def fade(self, rows: int) -> None:
        if self.rows:
            self._forget(rows)
            self.due = float(len(self.trees.depths))

    def _forget(self, kept: int) -> None:
        self._buffer.keep(kept)
        self.forgotten = max(self.forgotten, self.rows - kept)

    def _counts(self, rows: int, rng: np.random.Generator) -> Floats:
        return self._poisson.take(rng.bit_generator.random_raw(rows // 8 + 1).view(np.uint8)[:rows])

    def _regrow(self, tree: int, x: Inputs, rng: np.random.Generator) -> None:
        bins, y, weight = self._buffer.rows()
        # Two trees in a row swap halves, so that every row has both roles equally often.
        halves = np.random.default_rng([self.seed, self.rows, tree // 2]).bytes(len(y))
        chooses = np.frombuffer(halves, np.uint8) & 1 == tree % 2
        counts = self._counts(len(y), rng)
        rows, others = np.flatnonzero(chooses & (counts > 0)), np.flatnonzero(~chooses)
        sample = bins.take(rows, axis=0), y[rows], counts[rows] * weight[rows]
        grow(self.trees, self.sums, tree, *sample, x.is_text, self._splitting, rng)
        self.detectors.evidence[tree] = self.detectors.rows[tree] = 0
        honest = bins.take(others, axis=0)
        honest.flags.writeable = False
        fill(self.trees, self.sums, tree, honest, y[others], counts[others], weight[others])

    def predict(self, x: Inputs) -> Floats:
        return self.predict_with_error(x)[0]

    def predict_with_error(self, x: Inputs) -> tuple[Floats, Floats]:
        means, errors = np.empty(len(x.bins)), np.empty(len(x.bins))
        descend(self.trees, x.bins, self.origin, self.unit, means, errors)
        return means, errors

    def explain(self, columns: list[Column]) -> Explanation:
        """A feature's importance is the variance that its splits add, after shrinkage."""
        gains = np.bincount(self.trees.features.ravel(), self.sums.gains.ravel())
        return Explanation(importance(columns, gains.astype(np.float64)))

    def state(self) -> State:
        return super().state() | {"buffer": self._buffer.state()}

    def scoring_state(self) -> State:
        return {"trees": self.trees, "origin": self.origin, "unit": self.unit}

    def restore(self, state: State) -> None:
        super().restore({name: value for name, value in state.items() if name != "buffer"})
        self.trees = Trees(*self.trees)
        self.sums = Sums(*self.sums) if "sums" in state else bare_trees(0)[1]  # scoring needs none
        self.detectors = Detectors(*self.detectors)
        vars(self._buffer).update(state.get("buffer", {}))


def _poisson(mean: float) -> Floats:
    """256 evenly spaced quantiles, so that a random byte draws a Poisson count."""
    masses = [math.exp(-mean) * mean**k / math.factorial(k) for k in range(64)]
    return np.searchsorted(np.cumsum(masses), (np.arange(256) + 0.5) / 256).astype(np.float64)
