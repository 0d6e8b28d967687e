"""Makes the scores of one experiment and metric, for the worker and for ``Scorer`` alike."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import compress

import numpy as np

from liftstream.columns import Bools, Floats, Hashes, Ints, hashes
from liftstream.config import Config
from liftstream.learn.predictor import Predictor
from liftstream.limits import MAX_EXPERIMENTS
from liftstream.mixing import mix
from liftstream.score.decisions import Rules, decide

Name = tuple[str, str]  # an experiment and a metric

_UNSCORED: tuple[object, ...] = (None,) * 7
_UNDRAWN: tuple[object, ...] = (None,) * 2


class Scorecard:
    def __init__(
        self,
        config: Config,
        name: Name,
        treatments: Sequence[str] = (),
        predictor: Predictor | None = None,
    ) -> None:
        (experiment, metric), self.predictor = name, predictor
        self._name, settings = name, config.experiment(experiment)
        arms = [settings.control, *sorted({*treatments, *settings.arms} - {settings.control})]
        # An arm has a name a step before it has a column.
        self._treatments = treatments = treatments[: predictor.treatments if predictor else 0]
        self.modelled = [settings.control, *treatments]
        self._arms, self._named = arms, arms.__getitem__
        starts = np.array([period.start for period in settings.periods], np.int64)
        # Where no split is in force, every known arm is live.
        planned = np.nan_to_num(settings.shares(np.r_[-(2**63), starts], arms))
        planned[~planned.any(axis=1)] = 1
        self._rules = Rules(
            np.array([treatments.index(arm) if arm in treatments else -1 for arm in arms]),
            np.array([settings.cost_of(arm, metric) for arm in arms], np.float64),
            starts,
            planned / planned.sum(axis=1, keepdims=True),
            float(settings.exploration),
            int(mix(hashes([experiment])).view(np.int64)[0]),
        )
        self._version = predictor.version if predictor else None

    def costs(self, time: int) -> list[float]:
        """Of the modelled arms. One that the split has retired by then costs infinitely much."""
        rules, places = self._rules, [self._arms.index(arm) for arm in self.modelled]
        planned = rules.planned[rules.starts.searchsorted(time, "right")]
        costs: list[float] = np.where(planned > 0, rules.cost, np.inf)[places].tolist()
        return costs

    def fields(self, units: object, raw: Floats | None, times: Ints, keys: Hashes) -> list[object]:
        """Of ``Score``, for ``Records``. With the units' ``keys``, an arm is drawn for each."""
        if self.predictor and raw is not None:
            uplift, low, high, no_data, estimator = self.predictor.predict_with_interval(raw)
        else:
            uplift = np.full((len(times), len(self._treatments)), np.nan)
        best, arms, chances = decide(self._rules, uplift, times, keys)
        scored, drawn = _UNSCORED, _UNDRAWN
        if any(is_ready := list(map(math.isfinite, uplift[0].tolist()))):
            scored = (
                _by_arm(self._treatments, is_ready, uplift),
                _by_arm(self._treatments, is_ready, low),
                _by_arm(self._treatments, is_ready, high),
                list(map(self._named, best.tolist())),
                marked(self.modelled, no_data),
                estimator,
                self._version,
            )
        if len(keys) and len(self._arms) > 1:
            drawn = list(map(self._named, arms.tolist())), chances.tolist()
        return [*self._name, units, *scored, *drawn]


def blank_cards(config: Config) -> Callable[[Name], Scorecard]:
    """For experiments without a model. Only so many are kept, since a request may name any."""
    return lru_cache(MAX_EXPERIMENTS)(partial(Scorecard, config))


def marked(names: list[str], marks: Bools) -> list[tuple[str, ...]] | tuple[()]:
    """For each row, the names of its marked columns; or one empty tuple that stands for all."""
    if not np.count_nonzero(marks):
        return ()
    found: list[tuple[str, ...]] = [()] * len(marks)
    for row in set(marks.nonzero()[0].tolist()):
        found[row] = tuple(compress(names, marks[row].tolist()))
    return found


def _by_arm(arms: Sequence[str], is_ready: list[bool], values: Floats) -> dict[str, list[float]]:
    return dict(compress(zip(arms, values.T.tolist(), strict=True), is_ready))
