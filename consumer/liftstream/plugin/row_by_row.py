"""Lifts a two-arm, River-style estimator to batches and to any number of arms."""

import inspect
from collections.abc import Callable
from typing import Protocol

import numpy as np

from liftstream.columns import Floats, Ints
from liftstream.errors import InputError
from liftstream.plugin.batch import Batch, Inputs
from liftstream.plugin.comparison import Comparison
from liftstream.plugin.lifting import PerTreatment
from liftstream.plugin.river_style import DIVERGED, SignedModel, as_dicts
from liftstream.plugin.roles import State


class RowModel(Protocol):
    """An estimator of one treatment's uplift, which can be pickled."""

    def learn_one(self, x: dict[str, float], w: int, y: float, /) -> object:
        """``w`` is 0 or 1. A parameter called ``propensity`` is given ``P(w = 1 | x)``."""

    def predict_one(self, x: dict[str, float], /) -> float:
        """The uplift."""


class RowByRow(PerTreatment):
    """Keeps one ``build(seed)`` for each treatment, and teaches it that arm and the control.

    A model that takes no ``propensity`` is given a sample of the rows in which both arms are
    equally likely, so that it sees a randomized trial. Outcomes are standardized, and the uplift is
    scaled back, unless ``raw_outcomes``.
    """

    def __init__(
        self, seed: int, build: Callable[[int], RowModel], *, raw_outcomes: bool = False
    ) -> None:
        super().__init__(seed)
        self._build, self._raw_outcomes = build, raw_outcomes
        self.new_comparison(seed)  # refuses a wrong parameter or a missing key at once

    def new_comparison(self, seed: int) -> Comparison:
        # Many libraries take only 32 bits, or count up from a seed into the next treatment's.
        seed = int(np.random.SeedSequence(seed).generate_state(1)[0]) >> 1
        return _Rows(self._build(seed), seed, self._raw_outcomes)


class _Rows(Comparison):
    def __init__(self, model: RowModel, seed: int, raw_outcomes: bool) -> None:
        super().__init__()
        name = f"the model {type(model).__name__}"
        if not (hasattr(model, "learn_one") and hasattr(model, "predict_one")):
            raise InputError(f"RowByRow needs learn_one(x, w, y) and predict_one(x) of {name}.")
        self._takes_propensity = "propensity" in inspect.signature(model.learn_one).parameters
        self._model, self._seed, self._raw_outcomes = SignedModel(model, name), seed, raw_outcomes
        self.rows, self.origin, self.unit = 0, 0.0, 0.0

    def learn(self, batch: Batch, arm: int) -> None:
        rows, w, y, e = _two_arms(batch, arm)
        if not len(rows):
            return
        if not self._raw_outcomes and not self.unit:
            self._find_scale(y)
        chance = np.random.default_rng([self._seed, self.rows]).random(len(rows))
        self.rows += len(rows)
        if not self._takes_propensity:
            kept = chance * np.where(w, e, 1 - e) < np.minimum(e, 1 - e)
            rows, w, y, e = rows[kept], w[kept], y[kept], e[kept]
        y = (y - self.origin) / (self.unit or 1.0)
        columns = as_dicts(batch.x[rows]), w.tolist(), y.tolist(), e.tolist()
        for *row, propensity in zip(*columns, strict=True):
            given = {"propensity": propensity} if self._takes_propensity else {}
            self._model.learn_one(*row, **given)

    def _find_scale(self, y: Floats) -> None:
        """From the first outcomes that vary. Until then each is the origin, and is taught as 0."""
        if not self.rows:
            self.origin = float(y.mean() if np.ptp(y) else y[0])
        self.unit = float(np.sqrt(np.mean((y - self.origin) ** 2)))

    def predict(self, x: Inputs) -> Floats:
        limit = np.inf if self._raw_outcomes else DIVERGED
        return (self.unit or 1.0) * self._model.predict(as_dicts(x), limit)

    def state(self) -> State:
        return super().state() | {"model": self._model.dumps()}

    def scoring_state(self) -> State:
        return self.state()

    def restore(self, state: State) -> None:
        self._model.restore(state["model"])
        self.rows, self.origin, self.unit = state["rows"], state["origin"], state["unit"]


def _two_arms(batch: Batch, arm: int) -> tuple[Ints, Ints, Floats, Floats]:
    """The rows that compare this arm with the control, in order, with ``w``, ``y`` and ``e``.

    A row written apart comes once for each arm, with that arm's doubly robust score as its outcome,
    so that no model is taught one whole arm before the other.
    """
    pair, apart = batch.pair(arm), (batch.apart > 0) & (batch.contrast(arm).weight > 0)
    rows = np.arange(len(batch)).repeat((pair.arm_residual != 0) + 2 * apart)
    twice, w, y = apart[rows], batch.w[rows], batch.y[rows]
    w[twice] = np.resize([0, arm], np.count_nonzero(twice))
    y[twice] = batch.scores[rows[twice], w[twice]]
    return rows, (w == arm).astype(np.int64), y, pair.propensity[rows]
