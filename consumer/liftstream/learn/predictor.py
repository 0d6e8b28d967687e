"""The part of a model that scores: small enough to publish to every worker."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from msgspec import convert

from liftstream.columns import Bools, Floats, Ints
from liftstream.errors import StateError
from liftstream.learn import guard
from liftstream.learn.blend import Weights, blend_name, blended, bounded, shares_of
from liftstream.learn.catalog import Catalog
from liftstream.learn.choices import Choice, Choices
from liftstream.learn.encoder import Encoder
from liftstream.learn.envelope import seal, unseal
from liftstream.learn.evaluation.support import Support
from liftstream.learn.member import Reasons
from liftstream.packing import pack, unpack
from liftstream.plugin import Estimator, Inputs, State


class Prediction(NamedTuple):
    """Each is (rows, treatments), and ``uplift`` is NaN for a treatment that is not ready."""

    uplift: Floats
    low: Floats
    high: Floats
    """Pointwise 95% bounds, which are infinite where there are none."""
    no_data: Bools
    """With the control too: whether the arm has no data where the row lies."""
    estimator: str
    """Names any scorer that failed on these rows or did not load, since the numbers lack it."""


@dataclass(frozen=True)
class Predictor:
    """Takes rows as its catalog lays them out. A scorer that fails on them is left out of their
    blend, and named in ``lapses``."""

    version: int
    treatments: int
    seed: int
    catalog: Catalog
    encoder: Encoder
    support: Support
    choices: Choices
    scorers: dict[str, Estimator]
    """Those of the choices that have learned of every arm."""
    weights: list[Weights]
    lapses: Reasons

    @property
    def estimator(self) -> str:
        return blend_name(self.choices)

    def predict(self, raw: Floats) -> list[Floats | None]:
        """By treatment, with None for one that is not ready."""
        x, uplifts = self.encoder.encode(raw), []
        for arm in range(1, self.treatments + 1):
            made = self._ask(x, arm)[0]
            uplifts.append(blended(made, self._weights(arm)) if made else None)
        return uplifts

    def predict_with_interval(self, raw: Floats) -> Prediction:
        x, figures = self.encoder.encode(raw), np.empty((self.treatments, 3, len(raw)))
        lacking = [*self._absent]
        for arm in range(1, self.treatments + 1):
            made, errors, failed = self._ask(x, arm, with_errors=True)
            lacking += failed
            if made:
                bounded(made, errors, self._weights(arm), figures[arm - 1])
            else:
                figures[arm - 1] = [[np.nan], [-np.inf], [np.inf]]
        figures = np.ascontiguousarray(figures.transpose(1, 2, 0))
        no_data = self.support.lacks(x, self.treatments + 1)
        name = f"auto without {', '.join(sorted(set(lacking)))}" if lacking else self.estimator
        return Prediction(figures[0], figures[1], figures[2], no_data, name)

    def shares(self, arm: int) -> Weights:
        """Each scorer's share in a treatment's uplift. Empty until it is ready."""
        made = self._ask(self.encoder.encode(self.typical()), arm)[0]
        return shares_of(made, self._weights(arm))

    def typical(self) -> Floats:
        """One row, with a middling value for each feature."""
        raw, encoder = self.catalog.row({}), self.encoder
        raw[0, encoder.sources] = encoder.edges[
            np.arange(len(encoder.sizes)), -(-encoder.sizes // 2)
        ]
        return np.where(np.isfinite(raw), raw, np.nan)

    def ready(self) -> bool:
        return any(map(self.shares, range(1, self.treatments + 1)))

    def missing(self, raw: Floats) -> tuple[list[str], Bools]:
        """The features that the model uses, and for each row which of them it lacks."""
        names, sources, starts = self._sources_by_name
        absent = np.isnan(raw.take(sources, axis=1))
        # A name that has held both numbers and text has two columns.
        if len(names) < len(sources):
            absent = np.logical_and.reduceat(absent, starts, axis=1)
        return names, absent

    @cached_property
    def _sources_by_name(self) -> tuple[list[str], Ints, Ints]:
        names = np.array(self.encoder.names, object)
        order = np.argsort(names)
        distinct, starts = np.unique(names[order], return_index=True)
        return distinct.tolist(), self.encoder.sources[order], starts

    @cached_property
    def _absent(self) -> set[str]:
        return self.choices.keys() - self.scorers

    def _weights(self, arm: int) -> Weights:
        return self.weights[arm - 1] if arm <= len(self.weights) else {}

    def _ask(
        self, x: Inputs, arm: int, with_errors: bool = False
    ) -> tuple[dict[str, Floats], dict[str, Floats], list[str]]:
        """The uplifts of the scorers that are ready, their errors, and the scorers that failed."""
        made, errors, failed = {}, {}, []
        for label, scorer in self.scorers.items():
            try:
                if with_errors:
                    own, error = guard.uplift_with_error(scorer, x, arm)
                else:
                    own, error = guard.uplift(scorer, x, arm), None
            except guard.FAULTS as fault:
                self.lapses[label] = guard.reason(label, fault)
                failed.append(label)
                continue
            if own is not None:
                made[label] = own
            if error is not None:
                errors[label] = error
        return made, errors, failed

    def to_bytes(self) -> bytes:
        scorers = {}
        for label, scorer in self.scorers.items():
            try:
                scorers[label] = self.choices[label], pack(scorer.scoring_state())
            except guard.FAULTS as fault:
                self.lapses[label] = guard.reason(label, fault)
        state = {
            "counts": [self.version, self.treatments, self.seed],
            "keys": self.catalog.keys()[: self.encoder.sources.max(initial=-1) + 1],
            "encoder": self.encoder.state(),
            "support": self.support,
            "scorers": scorers,
            "weights": self.weights,
        }
        return seal("predictor", state)

    @classmethod
    def from_bytes(cls, data: bytes, plugins: Container[str] | None = None) -> Self:
        """Raises ``StateError`` on bytes that are torn, foreign or newer than this release.

        Given ``plugins``, it imports no others, and goes on without a scorer that does not load.
        """
        state, encoder = unseal("predictor", data), Encoder()
        encoder.restore(state["encoder"])
        version, treatments, seed = state["counts"]
        choices, scorers, lapses = {}, {}, {}
        for label, (table, packed) in state["scorers"].items():
            choices[label] = choice = convert(table, Choice)
            try:
                if plugins is None or choice.plugin in plugins:
                    scorer = choice.build(seed)
                    scorer.restore(unpack(packed, State))
                    scorers[label] = scorer
            except guard.FAULTS as fault:
                if plugins is None or isinstance(fault, StateError):
                    raise
                lapses[label] = guard.reason(label, fault)
        parts = Catalog(state["keys"]), encoder, convert(state["support"], Support)
        return cls(version, treatments, seed, *parts, choices, scorers, state["weights"], lapses)
