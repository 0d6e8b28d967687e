"""Judges each step's predictions, made before it was learned, by its doubly robust scores."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct, field

from liftstream.columns import Bools, Floats
from liftstream.learn.allocation import Allotted
from liftstream.learn.blend import Forecast, blend_name
from liftstream.learn.evaluation.means import ALPHA, Contrasts
from liftstream.learn.evaluation.policy import Policy
from liftstream.learn.evaluation.ranking import DECILES, RankingSums
from liftstream.learn.evaluation.segments import Responders, Units
from liftstream.learn.evaluation.support import Support
from liftstream.plugin import Batch
from liftstream_schemas.evaluations import ModelEvaluation, Ranking, Verdict

THIN = 0.1
"""Below this part of an arm's share, a learned propensity is too rough to weigh a row by."""


class Treatment(Struct):
    since: int = 0
    rankings: dict[str, RankingSums] = {}
    responders: Responders = field(default_factory=Responders)

    def add(self, units: Units, forecast: Forecast, rows: Contrasts, used: Bools) -> None:
        rows = Contrasts._make(column.compress(used) for column in rows)
        for name, predicted in forecast.by_estimator.items():
            self.rankings.setdefault(name, RankingSums()).add(predicted[used], rows)
        self.responders.add(units.among(used), forecast.uplift[used], rows)


class Evaluator(Struct):
    cost: dict[int, float] = {}
    origin: float = math.nan  # outcomes are summed about the first, to keep their precision
    treatments: dict[int, Treatment] = {}
    policy: Policy = field(default_factory=Policy)

    def use_cost(self, cost: dict[int, float]) -> None:
        if any(self.cost.get(arm, 0) != cost.get(arm, 0) for arm in self.policy.arms):
            self.policy = Policy()
        self.cost = cost

    def costs(self, arms: int) -> Floats:
        return np.array([self.cost.get(arm, 0.0) for arm in range(arms)])

    def add(self, batch: Batch, units: Units, forecasts: dict[int, Forecast], known: Bools) -> None:
        """``known`` is as ``known_arms`` gives it."""
        if math.isnan(self.origin):
            self.origin = float(batch.y[0])
        y, uplift = batch.y - self.origin, np.full(known.shape, np.nan)
        uplift[:, 0] = 0
        for arm, forecast in forecasts.items():
            uplift[:, arm] = forecast.uplift
            if np.count_nonzero(known[:, arm]) >= DECILES:
                rows = Contrasts.of(batch.contrast(arm).score, y, batch.w == 0, batch.w == arm)
                treatment = self.treatments.setdefault(arm, Treatment())
                treatment.add(units, forecast, rows, known[:, arm])
        self.policy.add(uplift, self.costs(batch.arms), known, batch.scores, batch.w, y)

    def restart(self, arm: int, n: int) -> None:
        """A treatment's effect has changed, so what the scores did before says nothing now."""
        self.treatments[arm], self.policy = Treatment(since=n), Policy()

    def report(
        self, arms: Sequence[str], n: int, scorers: Collection[str]
    ) -> list[ModelEvaluation]:
        estimator, policy, evaluations = blend_name(scorers), self.policy.report(arms), []
        for arm, name in enumerate(arms[1:], 1):
            treatment = self.treatments.get(arm, Treatment())
            shown = [each for each in sorted({estimator, *scorers}) if each in treatment.rankings]
            alpha = ALPHA / (len(arms) - 1)
            rankings = {each: treatment.rankings[each].report(alpha) for each in shown}
            verdict = _verdict(rankings.get(estimator))
            segments = treatment.responders.report() if verdict == "heterogeneity found" else []
            evaluations.append(
                ModelEvaluation(
                    name,
                    arms[0],
                    n,
                    treatment.since,
                    estimator,
                    verdict,
                    rankings,
                    segments,
                    policy,
                )
            )
        return evaluations


def known_arms(batch: Batch, allotted: Allotted, support: Support) -> Bools:
    """(rows, arms). Whether both the arm and the control could have been given to the row."""
    believed = allotted.trusted[:, None] | (batch.propensity >= THIN * allotted.shares)
    possible = believed & ~support.in_holes(batch.x, batch.arms)
    concurrent = np.column_stack([batch.concurrent(arm) for arm in range(batch.arms)])
    known: Bools = concurrent & possible & possible[:, :1]
    return known


def _verdict(ranking: Ranking | None) -> Verdict:
    if ranking is None or ranking.qini.low is None:
        return "too early"
    return "heterogeneity found" if ranking.qini.low > 0 else "no heterogeneity found"
