"""Makes the scores of one experiment and metric, for the worker and for ``Scorer`` alike."""

from collections.abc import Iterable
from itertools import compress, repeat
from typing import Any

import numpy as np

from liftstream.columns import Bools, Floats, Hashes, Ints, hashes
from liftstream.config import Config
from liftstream.learn.predictor import Predictor
from liftstream.score.decisions import best_arms, chances, draw

Column = Iterable[Any]
_NULL = repeat(None)


class Scorecard:
    def __init__(
        self,
        config: Config,
        name: tuple[str, str],
        treatments: Iterable[str] = (),
        predictor: Predictor | None = None,
    ) -> None:
        (experiment, metric), self.predictor = name, predictor
        self._name, self._key = (repeat(experiment), repeat(metric)), hashes([experiment])[0]
        self._settings = settings = config.experiment(experiment)
        self.modelled = [settings.control, *treatments]
        self._arms = [settings.control, *sorted({*treatments, *settings.arms} - {settings.control})]
        self._places = np.array([self._arms.index(arm) for arm in treatments], np.int64)
        self._cost = np.array([settings.cost_of(arm, metric) for arm in self._arms])
        self._starts = np.array([period.start for period in settings.periods], np.int64)
        # By period. Where no split is in force, every known arm is live.
        planned = np.nan_to_num(settings.shares(np.r_[-(2**63), self._starts], self._arms))
        planned[~planned.any(axis=1)] = 1
        self._planned = planned / planned.sum(axis=1, keepdims=True)
        self._unknown = np.array([[0.0, *[np.nan] * (len(self._arms) - 1)]])

    def columns(
        self, units: Column, raw: Floats | None, times: Ints, keys: Hashes | None
    ) -> list[Column]:
        """The fields of ``Score``. With the units' ``keys``, an arm is drawn for each."""
        uplift, best = self._unknown.repeat(len(times), axis=0), None
        planned = self._planned.take(self._starts.searchsorted(times, "right"), axis=0)
        scored: list[Column] = [_NULL] * 7
        if self.predictor and raw is not None:
            predicted, low, high, no_data = self.predictor.predict_with_interval(raw)
            is_ready = [value == value for value in predicted[0].tolist()]
            if any(is_ready):
                uplift[:, self._places] = predicted
                best = best_arms(uplift, self._cost, planned)
                treatments = self.modelled[1:]
                scored = [_by_arm(treatments, is_ready, each) for each in (predicted, low, high)]
                scored += self._named(best), marked(self.modelled, no_data)
                scored += repeat(self.predictor.estimator), repeat(self.predictor.version)
        drawn: list[Column] = [_NULL] * 2
        if keys is not None and len(self._arms) > 1:
            best = best_arms(uplift, self._cost, planned) if best is None else best
            probability = chances(uplift, best, planned, self._settings.exploration)
            arms, propensities = draw(probability, keys, self._key)
            drawn = [self._named(arms), propensities.tolist()]
        return [*self._name, units, *scored, *drawn]

    def _named(self, arms: Ints) -> Column:
        return map(self._arms.__getitem__, arms.tolist())


def marked(names: list[str], marks: Bools) -> Iterable[tuple[str, ...]]:
    """For each row, the names of its marked columns."""
    found: list[tuple[str, ...]] = [()] * len(marks)
    if np.count_nonzero(marks):
        for row in set(marks.nonzero()[0].tolist()):
            found[row] = tuple(compress(names, marks[row].tolist()))
    return found


def _by_arm(arms: list[str], is_ready: list[bool], values: Floats) -> Iterable[dict[str, float]]:
    if len(arms) == 1:  # twice as fast, for the usual case
        arm = arms[0]
        return [{arm: value} for value in values.ravel().tolist()]
    rows = values.tolist() if all(is_ready) else values[:, is_ready].tolist()
    return map(dict, map(zip, repeat(list(compress(arms, is_ready))), rows))
