"""Qini, its curves, deciles and calibration, as sums over steps.

Rows are ranked within their step, which one model predicted. So an average effect that moves with
time, or a model whose level moves, is never taken for a difference between units.
"""

import math
from functools import partial

import numpy as np
from msgspec import Struct, field

from liftstream.columns import Floats, run_starts
from liftstream.learn.evaluation.means import Contrasts, Means
from liftstream_schemas.evaluations import CurvePoint, Decile, Measure, Ranking

SHARES = np.arange(21) / 20
DECILES = 10


class Qini(Struct):
    """grf's rank-weighted average treatment effect with ``target = "QINI"`` (arXiv 2111.07966).

    It is ``mean((F - 1/2) c)`` for the centred score ``c`` and the prediction's mid-rank ``F``.
    A row's influence is its own term, plus the sum of ``c`` above it over the number of rows.
    """

    total: float = 0.0
    variance: float = 0.0  # of the total
    curve: Floats = field(default_factory=partial(np.zeros, len(SHARES)))

    def add(self, predicted: Floats, centred: Floats) -> None:
        """The rows come from the highest prediction down."""
        count = len(predicted)
        edges = np.append(np.flatnonzero(run_starts(predicted)), count)  # between groups of ties
        above, ties = np.append(0, centred.cumsum())[edges], np.diff(edges)
        above[-1] = 0  # as it is but for rounding
        terms = (count - edges[:-1] - edges[1:]).repeat(ties) * centred / (2 * count)
        influence = terms + (above[:-1] + above[1:]).repeat(ties) / (2 * count)
        self.total += float(terms.sum())
        self.variance += float(count * influence.var())
        self.curve += np.interp(SHARES * count, edges, above)


class Slope(Struct):
    """Least squares of the centred score ``c`` on the centred prediction ``p``."""

    sums: Floats = field(default_factory=partial(np.zeros, 5))

    def add(self, predicted: Floats, centred: Floats) -> None:
        p = predicted - predicted[0]  # so that equal predictions centre to exactly 0
        p -= p.mean()
        pp, pc = p * p, p * centred
        self.sums += [each.sum() for each in (pp, pc, pp * pp, pp * pc, pc * pc)]

    def fit(self) -> tuple[float, float] | None:
        """The slope ``b``, and its sandwich error ``sqrt(sum(p^2 (c - b p)^2)) / sum(p^2)``."""
        pp, pc, pppp, pppc, ppcc = self.sums.tolist()
        if not pp:
            return None
        slope = pc / pp
        return slope, math.sqrt(max(ppcc - 2 * slope * pppc + slope * slope * pppp, 0)) / pp


class RankingSums(Struct):
    qini: Qini = field(default_factory=Qini)
    slope: Slope = field(default_factory=Slope)
    observed: Means = field(default_factory=partial(Means.empty, DECILES))
    predicted: Floats = field(default_factory=partial(np.zeros, DECILES))

    def add(self, predicted: Floats, rows: Contrasts) -> None:
        """One step, of at least ``DECILES`` rows."""
        order = np.argsort(-predicted)
        ranked, centred = predicted[order], rows.score[order] - rows.score.mean()
        self.qini.add(ranked, centred)
        self.slope.add(ranked, centred)
        deciles = np.empty_like(order)
        deciles[order] = np.arange(len(order)) * DECILES // len(order)
        self.observed.add(deciles, rows)
        self.predicted += np.bincount(deciles, predicted)

    def report(self, alpha: float) -> Ranking:
        """``alpha`` is that of Qini's interval."""
        whole, fit = self.observed.pooled(), self.slope.fit()
        rows, effect = int(whole.rows[0]), whole.mean(0)
        qini = whole.bounded(0, self.qini.total / rows, math.sqrt(self.qini.variance) / rows, alpha)
        curve = [
            CurvePoint(share, share * effect + lift, lift)
            for share, lift in zip(SHARES.tolist(), (self.qini.curve / rows).tolist(), strict=True)
        ]
        deciles = [
            Decile(count, float(self.predicted[at] / count), self.observed.measure(at))
            for at, count in enumerate(self.observed.rows.tolist())
        ]
        return Ranking(rows, qini, whole.bounded(0, *fit) if fit else Measure(), curve, deciles)
