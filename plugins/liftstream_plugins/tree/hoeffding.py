"""A regression tree that splits a leaf once its rows show that the gain is real."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from liftstream.plugin import (
    Bools,
    Column,
    Explanation,
    Floats,
    Inputs,
    Ints,
    Learner,
    State,
    finding,
    importance,
    rule,
)
from liftstream_plugins.splitting import Splitting, is_decided
from liftstream_plugins.tree import histograms as sums_by_bin
from liftstream_plugins.tree.histograms import CHOOSING, ESTIMATING, ROWS, SLOTS, TOTAL, WEIGHT

MAX_LEAVES = 64
INTERVAL_ROWS = 30


@dataclass
class Node:
    sums: Floats
    """Of rows that chose no split above it."""
    depth: int = 0
    feature: int = -1
    child: int = 0
    """A row goes to ``child + 1`` if its bin is ``inside``, and else to ``child``."""
    inside: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))
    features: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    histograms: Floats = field(default_factory=lambda: np.zeros((2, 0, SLOTS, 4)))
    waited: int = 0
    looks: int = 0

    @property
    def mean(self) -> float:
        return float(self.sums[TOTAL] / self.sums[WEIGHT]) if self.sums[ROWS] else 0.0

    @property
    def standard_error(self) -> float:
        enough = self.sums[ROWS] >= INTERVAL_ROWS
        return float(np.sqrt(sums_by_bin.variance_of_mean(self.sums))) if enough else np.inf


class HoeffdingTree(Learner):
    """Honest: half of a leaf's rows choose its split, and its children inherit the other half."""

    def __init__(self, seed: int, splitting: Splitting) -> None:
        super().__init__(seed)
        self._splitting, self._nodes = splitting, [Node(np.zeros(4))]
        self.rows, self.origin = 0, 0.0

    def learn(self, x: Inputs, y: Floats, weight: Floats) -> None:
        used = np.flatnonzero(weight)
        if not self.rows and len(used):
            self.origin = float(y[used[0]])
        y = y - self.origin
        sums = np.column_stack([np.ones(len(y)), weight, weight * y, weight * y * y])
        while len(used):
            # Looks thin out as the stream grows, since each one costs time and some of delta.
            count = max(self._splitting.grace_period, self.rows // 10)
            rows, used = used[:count], used[count:]
            self._learn(x[rows], sums[rows])

    def _learn(self, x: Inputs, sums: Floats) -> None:
        rng = np.random.default_rng([self.seed, self.rows])
        roles, widths = rng.integers(2, size=len(x)), sums_by_bin.bins_a_slot(x)
        self.rows += len(x)
        for leaf, rows in list(self._route(x)):
            leaf.sums = leaf.sums + sums[rows].sum(axis=0)
            if leaf.depth == self._splitting.max_depth or len(self._nodes) >= 2 * MAX_LEAVES - 1:
                continue
            self._admit_features(leaf, len(widths), rng)
            seen = x.bins[rows], roles[rows], sums[rows]
            sums_by_bin.tally(leaf.histograms, leaf.features, widths, *seen)
            leaf.waited += len(rows)
            if leaf.waited >= self._splitting.grace_period and len(leaf.features):
                leaf.waited, leaf.looks = 0, leaf.looks + 1
                self._try_split(leaf, x.is_text, widths)

    def _admit_features(self, leaf: Node, width: int, rng: np.random.Generator) -> None:
        if room := min(self._splitting.mtry or width, width) - len(leaf.features):
            new = np.sort(rng.permutation(np.setdiff1d(np.arange(width), leaf.features))[:room])
            leaf.features = np.append(leaf.features, new)
            leaf.histograms = np.pad(leaf.histograms, ((0, 0), (0, room), (0, 0), (0, 0)))

    def _try_split(self, leaf: Node, is_text: Bools, widths: Ints) -> None:
        choosing, splitting = leaf.histograms[CHOOSING], self._splitting
        split = sums_by_bin.best_split(choosing, is_text[leaf.features], INTERVAL_ROWS)
        if not split or not sums_by_bin.is_real(split, leaf.looks, splitting.delta):
            return
        honest = leaf.histograms[ESTIMATING, split.place]
        sides = [honest[slots].sum(axis=0) for slots in (~split.inside, split.inside)]
        rows = float(choosing[split.place, :, ROWS].sum())
        if all(side[ROWS] for side in sides) and is_decided(
            split.z, split.runner_up, rows, splitting
        ):
            leaf.feature, leaf.child = int(leaf.features[split.place]), len(self._nodes)
            slots = -(-np.arange(256) // widths[leaf.feature])
            leaf.inside = split.inside[slots.clip(max=SLOTS - 1)]
            leaf.histograms = leaf.histograms[:, :0].copy()
            self._nodes += [Node(side, leaf.depth + 1) for side in sides]

    def _route(self, x: Inputs) -> Iterator[tuple[Node, Ints]]:
        """Each leaf that is reached, with its rows."""
        pending = [(self._nodes[0], np.arange(len(x)))]
        while pending:
            node, rows = pending.pop()
            if not node.child:
                yield node, rows
            elif len(rows):
                inside = node.inside[x.bins[rows, node.feature]]
                pending += zip(self._children(node), (rows[~inside], rows[inside]), strict=True)

    def _children(self, node: Node) -> list[Node]:
        return self._nodes[node.child : node.child + 2]

    def predict(self, x: Inputs) -> Floats:
        return self.predict_with_error(x)[0]

    def predict_with_error(self, x: Inputs) -> tuple[Floats, Floats]:
        means, errors = np.empty((2, len(x)))
        for leaf, rows in self._route(x):
            if len(rows):
                means[rows], errors[rows] = self.origin + leaf.mean, leaf.standard_error
        return means, errors

    def explain(self, columns: list[Column]) -> Explanation:
        gains, rules = np.zeros(len(columns)), []
        pending: list[tuple[Node, float, dict[int, Bools]]] = [(self._nodes[0], 1.0, {})]
        while pending:
            node, mass, admitted = pending.pop()
            if not node.child:
                name = rule(columns, admitted)
                rules.append(finding(name, self.origin + node.mean, node.standard_error))
                continue
            out, within = self._children(node)
            share = within.sums[WEIGHT] / (out.sums[WEIGHT] + within.sums[WEIGHT])
            gains[node.feature] += mass * share * (1 - share) * (within.mean - out.mean) ** 2
            for child, part, bins in ((out, 1 - share, ~node.inside), (within, share, node.inside)):
                narrowed = {node.feature: bins & admitted.get(node.feature, bins)}
                pending.append((child, mass * part, admitted | narrowed))
        return Explanation(importance(columns, gains), rules)

    def state(self) -> State:
        return super().state() | {"nodes": [vars(node) for node in self._nodes]}

    def scoring_state(self) -> State:
        bare = [replace(node, histograms=node.histograms[:, :0]) for node in self._nodes]
        return super().state() | {"nodes": [vars(node) for node in bare]}

    def restore(self, state: State) -> None:
        self.rows, self.origin = state["rows"], state["origin"]
        self._nodes = [Node(**node) for node in state["nodes"]]
