"""An honest causal forest."""

from inspect import signature
from typing import Any

import numpy as np

from liftstream.plugin import Batch, Comparison, PerTreatment
from liftstream_plugins.forest.ensemble import HonestTrees


class OwnRows(Comparison):
    """Regresses the doubly robust score of the two arms' own rows, given that a row is in one of
    them. So time and memory are shared out among the treatments, and not multiplied by them."""

    def __init__(self, trees: HonestTrees) -> None:
        super().__init__(trees)
        self._trees = trees

    def learn(self, batch: Batch, arm: int) -> None:
        score, weight = batch.contrast(arm)
        if batch.arms > 2:
            either = batch.propensity[:, 0] + batch.propensity[:, arm]
            either = np.where(batch.concurrent(arm), either, 1.0)
            modelled = batch.outcome[:, arm] - batch.outcome[:, 0]
            score = modelled + either * (score - modelled)
            weight = weight / either * ((batch.w == 0) | (batch.w == arm))
            self._trees.shrink_buffer(2 / batch.arms)
        self._trees.learn(batch.x, score, weight)


class Forest(PerTreatment):
    """Uplift from honest, Poisson-weighted trees, with pointwise intervals."""

    __signature__ = signature(HonestTrees)

    def __init__(self, seed: int, **parameters: Any) -> None:
        super().__init__(seed)
        self._parameters = parameters
        self._adapts = HonestTrees(seed, **parameters).detects_drift

    def new_comparison(self, seed: int) -> Comparison:
        return OwnRows(HonestTrees(seed, **self._parameters))

    def adapt(self, arm: int) -> None:
        if self._adapts:
            super().adapt(arm)
