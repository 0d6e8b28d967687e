"""The score stage. It keeps no state of its own: the models come from learn."""

from collections.abc import Iterable
from itertools import compress, repeat
from typing import Any

import numpy as np

from liftstream.blocks import Assignments, EventBlock, PublishedModel
from liftstream.columns import Bools, Floats, Ints, Labels, hashes, mix
from liftstream.config import Config
from liftstream.learn.predictor import Predictor
from liftstream.output import Output
from liftstream.score.decisions import best_arms, chances, draw
from liftstream_schemas import Score

Columns = dict[str, Iterable[Any]]  # of scores, by field


class Scoring:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._models: dict[tuple[str, str], tuple[list[str], Predictor]] = {}

    def use(self, model: PublishedModel) -> None:
        predictor = Predictor.from_bytes(model.predictor)
        self._models[model.experiment, model.metric] = model.treatments, predictor

    def step(self, block: EventBlock, output: Output) -> None:
        for units, are_requests in ((block.assignments, False), (block.requests, True)):
            if not units:
                continue
            for experiment, rows in units.experiment.groups():
                share = units if len(rows) == len(units) else units[rows]
                for metric in self._config.metrics:
                    columns = self._columns(experiment, metric, share, are_requests)
                    ordered = (columns.get(name, repeat(None)) for name in Score.__struct_fields__)
                    output.scores += map(Score, *ordered)

    def _columns(self, experiment: str, metric: str, units: Assignments, deciding: bool) -> Columns:
        settings = self._config.experiment(experiment)
        treatments, predictor = self._models.get((experiment, metric), ([], None))
        arms = [settings.control, *sorted({*treatments, *settings.arms} - {settings.control})]
        cost = np.array([settings.cost_of(arm, metric) for arm in arms])
        uplift = np.full((len(units), len(arms)), np.nan)
        uplift[:, 0] = 0
        # Where no split is in force, every known arm is live.
        planned = np.nan_to_num(settings.shares(units.time, arms))
        planned[~planned.any(axis=1)] = 1
        columns: Columns = {"experiment": repeat(experiment), "metric": repeat(metric)}
        columns["unit"] = units.unit.tolist()
        if predictor:
            predicted, low, high, no_data = predictor.predict_with_interval(units.features)
            ready = np.flatnonzero(np.isfinite(predicted).all(axis=0))
            if names := [treatments[index] for index in ready]:
                uplift[:, [arms.index(name) for name in names]] = predicted[:, ready]
                for field, values in (("uplift", predicted), ("low", low), ("high", high)):
                    columns[field] = _by_arm(names, values[:, ready])
                columns["best_arm"] = _named(
                    arms, best_arms(np.where(planned, uplift, np.nan), cost)
                )
                columns["no_data"] = _marked([settings.control, *treatments], no_data)
                columns["estimator"] = repeat(predictor.estimator)
                columns["model_version"] = repeat(predictor.version)
        if deciding and len(arms) > 1:
            planned /= planned.sum(axis=1, keepdims=True)
            probability = chances(uplift, cost, planned, settings.exploration)
            arm, propensity = draw(probability, units.key ^ mix(hashes([experiment])))
            columns |= {"arm": _named(arms, arm), "propensity": propensity.tolist()}
        return columns


def _by_arm(arms: list[str], values: Floats) -> Iterable[dict[str, float]]:
    if len(arms) == 1:  # twice as fast, for the usual case
        return [{arms[0]: value} for value in values[:, 0].tolist()]
    return map(dict, map(zip, repeat(arms), values.tolist()))


def _marked(arms: list[str], marks: Bools) -> list[tuple[str, ...]]:
    marked: list[tuple[str, ...]] = [()] * len(marks)
    rows = np.unique(marks.nonzero()[0])
    for row, own in zip(rows.tolist(), marks[rows].tolist(), strict=True):
        marked[row] = tuple(compress(arms, own))
    return marked


def _named(arms: list[str], indices: Ints) -> Iterable[str]:
    return Labels(indices.astype(np.int32), arms).texts()
