"""The part of a model that scores: small enough to publish to every worker."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from liftstream.columns import Floats
from liftstream.features import Features
from liftstream.learn import registry
from liftstream.learn.catalog import Catalog
from liftstream.learn.encoder import Encoder
from liftstream.learn.envelope import seal, unseal
from liftstream.learn.panel import Choices, blended
from liftstream.plugin import Estimator, Inputs


@dataclass(frozen=True)
class Predictor:
    version: int
    treatments: int
    seed: int
    catalog: Catalog
    encoder: Encoder
    choices: Choices
    scorers: dict[str, Estimator]
    weights: list[Floats]

    @property
    def estimator(self) -> str:
        return next(iter(self.scorers)) if len(self.scorers) == 1 else "auto"

    def predict(self, x: Features) -> Floats:
        """(rows, treatments), with NaN for a treatment that is not ready."""
        inputs = self._encode(x)
        uplift = np.full((len(x), self.treatments), np.nan)
        for arm in range(1, self.treatments + 1):
            if (column := self._uplift(inputs, arm)) is not None:
                uplift[:, arm - 1] = column
        return uplift

    def predict_with_interval(self, x: Features) -> tuple[Floats, Floats, Floats]:
        """The uplift and its pointwise 95% bounds, which are infinite where there are none."""
        uplift = self.predict(x)
        margin = 1.959964 * self.standard_errors(x)
        return uplift, np.nan_to_num(uplift) - margin, np.nan_to_num(uplift) + margin

    def standard_errors(self, x: Features) -> Floats:
        """As ``predict``, and infinite where no scorer has one.

        A blend takes the mean squared error of the scorers that have one, about the blend.
        """
        inputs = self._encode(x)
        errors = np.full((len(x), self.treatments), np.inf)
        for arm in range(1, self.treatments + 1):
            centre, squares = self._uplift(inputs, arm), []
            for scorer in self.scorers.values():
                error, own = scorer.standard_error(inputs, arm), scorer.predict(inputs, arm)
                if error is not None and own is not None and centre is not None:
                    squares.append(error**2 + (own - centre) ** 2)
            if squares:
                errors[:, arm - 1] = np.sqrt(sum(squares) / len(squares))
        return errors

    def shares(self, arm: int) -> dict[str, float]:
        """Each scorer's share in a treatment's uplift. Empty until it is ready."""
        return blended(self.scorers, self.weights, self._encode(Features.of([{}])), arm)[1]

    def ready(self) -> bool:
        return not np.isnan(self.predict(Features.of([{}]))).all()

    def _encode(self, x: Features) -> Inputs:
        return self.encoder.encode(self.catalog.matrix(x))

    def _uplift(self, x: Inputs, arm: int) -> Floats | None:
        return blended(self.scorers, self.weights, x, arm)[0]

    def to_bytes(self) -> bytes:
        state = {
            "counts": [self.version, self.treatments, self.seed],
            "keys": self.catalog.keys()[: self.encoder.sources.max(initial=-1) + 1],
            "encoder": self.encoder.state(),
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
        return cls(version, treatments, seed, catalog, encoder, choices, scorers, state["weights"])
