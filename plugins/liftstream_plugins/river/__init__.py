"""Any River regressor or pipeline as a base learner."""

import inspect
from collections.abc import Iterator

import numpy as np
from river import compose

from liftstream.plugin import Floats, Inputs, Learner, SignedModel, State, as_dicts, require
from liftstream_plugins.river.expression import build


class River(Learner):
    """A River regressor or pipeline, which is given features and outcomes free of their units."""

    def __init__(self, seed: int, model: str = "linear_model.BayesianLinearRegression") -> None:
        super().__init__(seed)
        built = build(model, seed)
        self._model = SignedModel(built, f"the River model {model!r}")
        steps = built.steps.values() if isinstance(built, compose.Pipeline) else ()
        last = [built, *steps][-1]
        regresses = hasattr(last, "predict_one") and not hasattr(last, "predict_proba_one")
        require(regresses, "model", "a regressor, or a pipeline that ends in one")
        # A pipeline drops ``w`` silently if its last step does not name it, and so do the forests.
        self._takes_weights = "w" in inspect.signature(last.learn_one).parameters
        self.rows, self.weight, self.origin, self.unit = 0, 0.0, 0.0, 0.0

    def learn(self, x: Inputs, y: Floats, weight: Floats) -> None:
        used = np.flatnonzero(weight)
        if not len(used):
            return
        y, weight, rng = y[used], weight[used], np.random.default_rng([self.seed, self.rows])
        if not self.rows:
            self.origin = float(np.average(y, weights=weight) if np.ptp(y) else y[0])
        self.unit = self.unit or float(np.sqrt(np.average((y - self.origin) ** 2, weights=weight)))
        self.rows, self.weight = self.rows + len(y), self.weight + float(weight.sum())
        y, weight = (y - self.origin) / (self.unit or 1.0), weight * self.rows / self.weight
        rows = zip(_rows(x[used]), y.tolist(), weight.tolist(), rng.random(len(y)), strict=True)
        for features, target, share, chance in rows:
            if self._takes_weights:
                self._model.learn_one(features, target, w=share)
            else:
                for _ in range(int(share + chance)):
                    self._model.learn_one(features, target)

    def predict(self, x: Inputs) -> Floats:
        if not self.rows:
            return np.zeros(len(x))
        return self.origin + self.unit * self._model.predict(_rows(x))

    def state(self) -> State:
        return super().state() | {"model": self._model.dumps()}

    def restore(self, state: State) -> None:
        self._model.restore(state["model"])
        self.rows, self.weight = state["rows"], state["weight"]
        self.origin, self.unit = state["origin"], state["unit"]


def _rows(x: Inputs) -> Iterator[dict[str, float]]:
    """With a constant, since some models have no intercept and cannot take an empty row."""
    return (row | {"(constant)": 1.0} for row in as_dicts(x))
