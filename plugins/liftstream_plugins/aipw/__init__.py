"""The average effect as the mean doubly robust score."""

import math

import numpy as np

from liftstream.plugin import Batch, Estimate, Estimator, State, half_width, require
from liftstream_plugins.aipw.relative import relative_effect
from liftstream_plugins.aipw.strata import Apart, Mixed, Stratum, Terms


class Aipw(Estimator):
    """The average effect, doubly robust, with an interval that holds however often it is read.

    Rows of arms that were written one after another form a stratum of their own, which is
    estimated by the difference of the arms' weighted means: that is right in any order.
    """

    _needs_overlap = True

    def __init__(self, seed: int, alpha: float = 0.05, planned_rows: int = 10_000) -> None:
        super().__init__(seed)
        require(0 < alpha < 1, "alpha", "between 0 and 1")
        require(planned_rows > 0, "planned_rows", "positive")
        self._alpha, self._planned_rows = alpha, planned_rows
        self.origin = math.nan  # outcomes are summed about the first, to keep their precision
        self._mixed: list[Mixed] = []  # by treatment
        self._apart = Apart()

    def learn(self, batch: Batch) -> None:
        self._mixed += [Mixed() for _ in range(len(self._mixed) + 1, batch.arms)]
        if math.isnan(self.origin) and len(batch):
            self.origin = float(batch.y[0])
        self._apart.learn(batch, self.origin)
        for arm in range(1, batch.arms):
            self._mixed[arm - 1].learn(batch, arm, self._terms(batch, arm), self.origin)

    def _terms(self, batch: Batch, arm: int) -> Terms:
        leverage = 1 / batch.own_propensity.clip(1e-9)
        return Terms(np.ones(len(batch)), batch.contrast(arm).score, batch.scores[:, 0], leverage)

    def effect(self, arm: int) -> Estimate:
        strata = self._strata(arm) if arm <= len(self._mixed) else []
        if not strata:
            return Estimate(level=1 - self._alpha)
        # A stratum with too few events waits, rather than spoil one that has enough.
        whole = Stratum.pooled([stratum for stratum in strata if stratum.settled] or strata)
        effect, control = float(whole.means[0]), float(whole.means[1]) + self.origin
        error, errors = math.sqrt(whole.covariance[0, 0]), math.inf
        if whole.settled:
            alpha = self._alpha / len(self._mixed)
            errors = half_width(whole.size, alpha, self._planned_rows, whole.skew)
        margin = error * errors if whole.settled else math.inf
        relative = relative_effect(effect, control, whole.covariance, errors)
        absolute = effect, error, effect - margin, effect + margin
        return Estimate(*absolute, control + effect, control, *relative, 1 - self._alpha)

    def _strata(self, arm: int) -> list[Stratum]:
        mixed = self._mixed[arm - 1]
        is_usable = mixed.overlaps() or not self._needs_overlap
        strata = mixed.stratum() if is_usable else None, self._apart.stratum(arm, mixed.rows)
        return [stratum for stratum in strata if stratum]

    def state(self) -> State:
        return super().state() | {"strata": [vars(each) for each in (self._apart, *self._mixed)]}

    def restore(self, state: State) -> None:
        super().restore({name: value for name, value in state.items() if name != "strata"})
        self._mixed = [Mixed() for _ in state["strata"][1:]]
        for stratum, sums in zip((self._apart, *self._mixed), state["strata"], strict=True):
            vars(stratum).update(sums)
