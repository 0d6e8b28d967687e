"""Forms the doubly robust scores, once for all estimators."""

import numpy as np
from numba import njit

from liftstream.columns import Bools, Floats, Ints
from liftstream.learn.nuisance import Predicted
from liftstream.learn.pieces import Piece
from liftstream.learn.rows import widened
from liftstream.plugin import Batch, Inputs


def scored(
    piece: Piece,
    x: Inputs,
    predicted: Predicted,
    modelled: Bools,
    clip: float,
    cross_fitted: bool = False,
) -> Batch:
    """The rows as estimators see them. Each row's numbers depend on that row alone."""
    rows, allotted = piece.rows, piece.allotted
    propensity = np.empty(allotted.shares.shape)
    _learned(allotted.shares, predicted.tilt, clip, propensity)
    given = np.where(allotted.trusted, rows.given, np.nan)
    planned = widened(rows.planned, len(modelled), np.nan)
    scores, own = predicted.outcome.copy(), np.empty(len(rows))
    _correct(rows.w, rows.y, given, planned, propensity, own, scores)
    if not cross_fitted and not modelled.all():
        # Nothing adjusts for confounding yet in an arm that has only just appeared.
        propensity[np.ix_(~allotted.trusted & ~allotted.apart, ~modelled)] = 0
    apart = np.where(allotted.apart, 1 / rows.given, 0.0)
    outcome = predicted.outcome.view()
    return Batch(x, rows.w.view(), rows.y.view(), propensity, own, outcome, scores, apart, modelled)


@njit(cache=True)
def _learned(shares: Floats, tilt: Floats, clip: float, propensity: Floats) -> None:
    """``e_k`` in proportion to ``share_k exp(tilt_k)``, and at least ``clip`` or half the share."""
    for i in range(len(shares)):
        total = 1e-300
        for arm in range(shares.shape[1]):
            odds = np.exp(min(max(tilt[i, arm], -30.0), 30.0)) if arm else 1.0
            propensity[i, arm] = shares[i, arm] * odds
            total += propensity[i, arm]
        for arm in range(shares.shape[1]):
            propensity[i, arm] = max(propensity[i, arm] / total, min(clip, shares[i, arm] / 2))


@njit(cache=True)
def _correct(
    w: Ints,
    y: Floats,
    given: Floats,
    planned: Floats,
    propensity: Floats,
    owns: Floats,
    scores: Floats,
) -> None:
    """Puts given propensities in the place of learned ones, and adds ``(y - mu_w) / e_w``."""
    for i in range(len(w)):
        own = propensity[i, w[i]]
        if given[i] == given[i]:
            own, live = given[i], 0
            for arm in range(propensity.shape[1]):
                live += propensity[i, arm] > 0
            for arm in range(propensity.shape[1]):
                if propensity[i, arm] == 0:
                    continue
                if planned[i, arm] == planned[i, arm]:
                    propensity[i, arm] = planned[i, arm]
                elif live <= 2 or own == 1:
                    # With more arms the learned ones stay: a weight must not depend on the arm.
                    propensity[i, arm] = own if arm == w[i] else 1 - own
        owns[i] = own
        if own > 0:
            scores[i, w[i]] += (y[i] - scores[i, w[i]]) / own
