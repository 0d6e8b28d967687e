"""The score stage. It keeps no state of its own: the models come from learn."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np

from liftstream.blocks import Assignments, PublishedModel
from liftstream.config import Config
from liftstream.features import Features
from liftstream.learn.predictor import Predictor
from liftstream.output import Output
from liftstream_schemas import Score


class Scoring:
    def __init__(self, config: Config) -> None:
        self._metrics = list(config.metrics)
        self._models: dict[tuple[str, str], tuple[list[str], Predictor]] = {}

    def use(self, model: PublishedModel) -> None:
        predictor = Predictor.from_bytes(model.predictor)
        self._models[model.experiment, model.metric] = model.treatments, predictor

    def step(self, assignments: Assignments, output: Output) -> None:
        for experiment, rows in assignments.experiment.groups():
            units = assignments.unit[rows].tolist()
            features = assignments.features
            if len(rows) < len(features):
                features = features[rows]
            for metric in self._metrics:
                columns = repeat(experiment), repeat(metric), units
                output.scores += map(Score, *columns, *self._predict(experiment, metric, features))

    def _predict(
        self, experiment: str, metric: str, features: Features
    ) -> tuple[Iterable[dict[str, float] | None], Iterable[str | None], Iterable[int | None]]:
        """Columns of uplift, estimator and model version."""
        if model := self._models.get((experiment, metric)):
            treatments, predictor = model
            uplift = predictor.predict(features)
            ready = np.flatnonzero(np.isfinite(uplift).all(axis=0))
            if arms := [treatments[arm] for arm in ready]:
                by_arm = map(dict, map(zip, repeat(arms), uplift[:, ready].tolist()))
                return by_arm, repeat(predictor.estimator), repeat(predictor.version)
        return repeat(None), repeat(None), repeat(None)
