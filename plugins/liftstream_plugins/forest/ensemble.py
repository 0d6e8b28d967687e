"""Honest trees as a base learner: grown from a bounded buffer, and filled by the stream."""

import math
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from liftstream.plugin import (
    Bytes,
    Column,
    Explanation,
    Floats,
    Inputs,
    Learner,
    State,
    importance,
    require,
)
from liftstream_plugins.forest.buffer import Buffer, Rows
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
        self._repeats = 1.0 + subsample_rate  # E[count^2] / E[count]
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
        used = np.flatnonzero(weight > 0)
        if not len(used):
            return
        y = y[used]
        if not self.rows:
            self.origin = float(y[0])
        self.unit = self.unit or float(np.abs(y - self.origin).max())
        y = (y - self.origin) / (self.unit or 1.0)
        rows = Rows.of(x.bins.take(used, axis=0), y, weight[used])
        count, rng = len(self.trees.values), np.random.default_rng([self.seed, self.rows])
        self._buffer.add(rows)
        if self.rows:
            self.due += count * len(y) / min(self.rows - self.forgotten, MAX_TURN)
        self.rows += len(y)
        regrown = [(self.grown + i) % count for i in range(min(int(self.due), count))]
        self.grown, self.due = self.grown + len(regrown), self.due % 1
        self._fill(rows, sorted(set(range(count)) - set(regrown)), rng)
        if (stale := np.flatnonzero(self.detectors.evidence > ALARM)).size:
            self._forget(int(self.detectors.rows[stale].max()))
        for _, pair in groupby(sorted({*regrown, *stale.tolist()}), lambda tree: tree // 2):
            self._regrow(pair, x, rng)
        settle(self.trees, self.sums, self._repeats)

    def fade(self, rows: int) -> None:
        if self.rows:
            self._forget(rows)
            self.due = float(len(self.trees.values))

    def _forget(self, kept: int) -> None:
        self._buffer.keep(kept)
        self.forgotten = max(self.forgotten, self.rows - kept)

    def _fill(self, rows: Rows, trees: list[int], rng: np.random.Generator) -> None:
        # In a long stream the trees share out the rows, at little loss to their mean.
        parts, size = 2 if self.rows > LONG else 1, len(rows.y)
        added = np.zeros(self.sums.leaves.shape)
        for part in range(parts):
            own = rows.cut(slice(part * size // parts, (part + 1) * size // parts))
            chosen = np.array([tree for tree in trees if tree % parts == part], np.int64)
            fill(self.trees, chosen, own, self._counts(len(chosen), len(own.y), rng), added)
        self.sums.leaves[:] += added
        if self.detects_drift:
            weigh(self.detectors, self.trees, added, size)

    def _regrow(self, pair: Iterable[int], x: Inputs, rng: np.random.Generator) -> None:
        """The two trees swap halves, so that every row has both roles equally often."""
        rows = self._buffer.rows
        halves = np.frombuffer(_random_bytes(len(rows.y), rng), np.uint8) & 1
        for tree in pair:
            counts = self._counts(1, len(rows.y), rng)
            choosing = counts[0] * (halves == tree % 2)
            grow(self.trees, self.sums, tree, rows, choosing, x, self._splitting, rng)
            fill(self.trees, np.array([tree]), rows, counts - choosing, self.sums.leaves)
            self.detectors.evidence[tree] = self.detectors.rows[tree] = 0

    def _counts(self, trees: int, rows: int, rng: np.random.Generator) -> Bytes:
        counts = _random_bytes(trees * rows, rng).translate(self._poisson)
        return np.ndarray((trees, rows), np.uint8, counts)

    def predict(self, x: Inputs) -> Floats:
        return self.predict_with_error(x)[0]

    def predict_with_error(self, x: Inputs) -> tuple[Floats, Floats]:
        means, errors = np.empty(len(x.bins)), np.empty(len(x.bins))
        descend(self.trees, x.bins.T.copy(), self.origin, self.unit, means, errors)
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
        if "buffer" in state:
            self._buffer.restore(state["buffer"])


def _random_bytes(count: int, rng: np.random.Generator) -> bytearray:
    """Several times quicker than ``rng.bytes``."""
    return bytearray(rng.bit_generator.random_raw(count // 8 + 1).view(np.uint8)[:count].data)


def _poisson(mean: float) -> bytes:
    """256 evenly spaced quantiles, so that a random byte draws a Poisson count."""
    masses = [math.exp(-mean) * mean**k / math.factorial(k) for k in range(64)]
    return bytes(np.searchsorted(np.cumsum(masses), (np.arange(256) + 0.5) / 256).tolist())
