"""Any River regressor or pipeline as a base learner."""

import copy
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import compose

from liftstream.plugin import Floats, InputError, Inputs, Learner, Signer, State, require
from liftstream_plugins.river.expression import build

REACH = 5.0
"""In standard deviations. A wilder feature would throw gradient descent off."""
DIVERGED = 1e6


class River(Learner):
    """A River regressor or pipeline, which is given features and outcomes free of their units."""

    def __init__(self, seed: int, model: str = "linear_model.BayesianLinearRegression") -> None:
        super().__init__(seed)
        self._name = f"the River model {model!r}"
        self._signer, self._model = Signer(self._name), build(model, seed)
        steps = self._model.steps.values() if isinstance(self._model, compose.Pipeline) else ()
        last = [self._model, *steps][-1]
        regresses = hasattr(last, "predict_one") and not hasattr(last, "predict_proba_one")
        require(regresses, "model", "a regressor, or a pipeline that ends in one")
        # A pipeline drops ``w`` silently if its last step does not name it, and so do the forests.
        self._takes_weights = "w" in inspect.signature(last.learn_one).parameters
        self._scorer: Any = None
        self.rows, self.weight, self.origin, self.unit = 0, 0.0, 0.0, 0.0

    def learn(self, x: Inputs, y: Floats, weight: Floats) -> None:
        used = np.flatnonzero(weight)
        if not len(used):
            return
        y, weight, rng = y[used], weight[used], np.random.default_rng([self.seed, self.rows])
        if not self.rows:
            self.origin = float(np.average(y, weights=weight))
        self.unit = self.unit or float(np.sqrt(np.average((y - self.origin) ** 2, weights=weight)))
        self.rows, self.weight = self.rows + len(y), self.weight + float(weight.sum())
        y, weight = (y - self.origin) / (self.unit or 1.0), weight * self.rows / self.weight
        rows = zip(_dicts(x[used]), y.tolist(), weight.tolist(), rng.random(len(y)), strict=True)
        for features, target, share, chance in rows:
            if self._takes_weights:
                self._model.learn_one(features, target, w=share)
            else:
                for _ in range(int(share + chance)):
                    self._model.learn_one(features, target)
        self._scorer = None

    def predict(self, x: Inputs) -> Floats:
        if not self.rows:
            return np.zeros(len(x))
        if (
            self._scorer is None
        ):  # a copy, since some models take note of the features they are asked about
            self._scorer = copy.deepcopy(self._model)
        predictions = np.array([self._scorer.predict_one(row) for row in _dicts(x)], np.float64)
        if not (np.abs(predictions) < DIVERGED).all():
            raise InputError(f"The predictions of {self._name} diverged. Lower its learning rate.")
        return self.origin + self.unit * predictions

    def state(self) -> State:
        return super().state() | {"model": self._signer.dumps(self._model)}

    def restore(self, state: State) -> None:
        self._model, self._scorer = self._signer.loads(state["model"]), None
        self.rows, self.weight = state["rows"], state["weight"]
        self.origin, self.unit = state["origin"], state["unit"]


def _dicts(x: Inputs) -> Iterator[dict[str, float]]:
    """A number is standardized by its bins' edges, a level is a flag, and missing is left out."""
    scaled = np.ones(x.values.shape)
    for column in np.flatnonzero(~x.is_text):
        edges = x.edges[column, 1 : x.sizes[column] + 1]
        typical = edges[1:-1] if len(edges) > 20 else edges
        scaled[:, column] = (x.values[:, column] - typical.mean()) / (typical.std() or np.inf)
    described = list(zip(x.names, x.is_text.tolist(), strict=True))
    for bins, values in zip(x.bins.tolist(), scaled.clip(-REACH, REACH).tolist(), strict=True):
        cells = zip(described, bins, values, strict=True)
        yield {f"{name}={b}" if is_text else name: v for (name, is_text), b, v in cells if b}
