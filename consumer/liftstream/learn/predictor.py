"""The part of a model that scores: small enough to publish to every worker."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from msgspec import convert

from liftstream.columns import Bools, Floats
from liftstream.features import Features
from liftstream.learn import registry
from liftstream.learn.blend import Forecast, blend_name, forecast
from liftstream.learn.catalog import Catalog
from liftstream.learn.encoder import Encoder
from liftstream.learn.envelope import seal, unseal
from liftstream.learn.evaluation.support import Support
from liftstream.learn.panel import Choices
from liftstream.plugin import Estimator, Inputs
from liftstream.plugin.explaining import Z_95


class Prediction(NamedTuple):
    uplift: Floats
    low: Floats
    high: Floats
    """Pointwise 95% bounds, which are infinite where there are none."""
    no_data: Bools
    """(rows, arms), the control too: whether the arm has no data where the row lies."""


@dataclass(frozen=True)
class Predictor:
    version: int
    treatments: int
    seed: int
    catalog: Catalog
    encoder: Encoder
    support: Support
    choices: Choices
    scorers: dict[str, Estimator]
    weights: list[Floats]

    @property
    def estimator(self) -> str:
        return blend_name(self.scorers)

    def predict(self, x: Features) -> Floats:
        """(rows, treatments), with NaN for a treatment that is not ready."""
        inputs = self._encode(x)
        uplift = np.full((len(x), self.treatments), np.nan)
        for arm in range(1, self.treatments + 1):
            if made := self._forecast(inputs, arm):
                uplift[:, arm - 1] = made.uplift
        return uplift

    def predict_with_interval(self, x: Features) -> Prediction:
        inputs, shape = self._encode(x), (len(x), self.treatments)
        uplift, low, high = (np.full(shape, unknown) for unknown in (np.nan, -np.inf, np.inf))
        for arm in range(1, self.treatments + 1):
            if made := self._forecast(inputs, arm):
                margin = Z_95 * self._standard_error(made, inputs, arm)
                uplift[:, arm - 1] = made.uplift
                low[:, arm - 1], high[:, arm - 1] = made.uplift - margin, made.uplift + margin
        return Prediction(uplift, low, high, self.support.lacks(inputs, self.treatments + 1))

    def shares(self, arm: int) -> dict[str, float]:
        """Each scorer's share in a treatment's uplift. Empty until it is ready."""
        made = self._forecast(self._encode(Features.of([{}])), arm)
        return made.shares if made else {}

    def ready(self) -> bool:
        return not np.isnan(self.predict(Features.of([{}]))).all()

    def _encode(self, x: Features) -> Inputs:
        return self.encoder.encode(self.catalog.matrix(x))

    def _forecast(self, x: Inputs, arm: int) -> Forecast | None:
        return forecast(self.scorers, self.weights, x, arm)

    def _standard_error(self, made: Forecast, x: Inputs, arm: int) -> Floats | float:
        """The root mean squared error, about the blend, of the scorers that have an error."""
        squares = [
            error**2 + (made.by_estimator[name] - made.uplift) ** 2
            for name, scorer in self.scorers.items()
            if name in made.by_estimator and (error := scorer.standard_error(x, arm)) is not None
        ]
        return np.sqrt(sum(squares) / len(squares)) if squares else np.inf

    def to_bytes(self) -> bytes:
        state = {
            "counts": [self.version, self.treatments, self.seed],
            "keys": self.catalog.keys()[: self.encoder.sources.max(initial=-1) + 1],
            "encoder": self.encoder.state(),
            "support": self.support,
            "choices": {name: self.choices[name] for name in self.scorers},
            "scorers": {name: each.scoring_state() for name, each in self.scorers.items()},
            "weights": self.weights,
        }
        return seal("predictor", state)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ``StateError`` on bytes that are torn, foreign or newer than this release."""
        state = unseal("predictor", data)
        version, treatments, seed = state["counts"]
        catalog, encoder, choices = Catalog(state["keys"]), Encoder(), state["choices"]
        encoder.restore(state["encoder"])
        scorers = {name: registry.estimator(name, seed, choices[name]) for name in choices}
        for name, scorer in scorers.items():
            scorer.restore(state["scorers"][name])
        support, members = convert(state["support"], Support), (choices, scorers, state["weights"])
        return cls(version, treatments, seed, catalog, encoder, support, *members)
