"""``auto``: weighs the scoring estimators by their loss on rows that they had not seen."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from liftstream.columns import Floats
from liftstream.plugin import Contrast, Estimator, Inputs
from liftstream.plugin.roles import Stateful

MAX_MEMORY = 250_000
SWEEPS = 20


class Forecast(NamedTuple):
    """One treatment's uplift for some rows, blended from the scorers that are ready."""

    uplift: Floats
    shares: dict[str, float]
    by_estimator: dict[str, Floats]
    """Of each scorer that is ready, and of the blend under its own name."""


def blend_name(scorers: Collection[str]) -> str:
    return next(iter(scorers)) if len(scorers) == 1 else "auto"


def forecast(
    scorers: dict[str, Estimator], weights: list[Floats], x: Inputs, arm: int
) -> Forecast | None:
    """Asks each scorer once. None if no scorer with a weight is ready."""
    given = weights[arm - 1] if arm <= len(weights) else np.ones(len(scorers))
    made = {
        name: own for name, each in scorers.items() if (own := each.predict(x, arm)) is not None
    }
    used = {
        name: share * (name in made) for name, share in zip(scorers, given.tolist(), strict=True)
    }
    if not (weight := sum(used.values())):
        return None
    shares = {name: share / weight for name, share in used.items()}
    uplift = sum((shares[name] * own for name, own in made.items()), np.zeros(len(x)))
    return Forecast(uplift, shares, made | {blend_name(scorers): uplift})


class Blend(Stateful):
    """For one treatment, the convex weights of least weighted squared error against the score."""

    def __init__(self, members: int) -> None:
        self.products = np.zeros((members, members))
        self.rows = 0.0
        self.seen = 0
        self.weights = np.full(members, 1 / max(members, 1))

    def learn(self, predictions: list[Floats], contrast: Contrast) -> None:
        count = int(np.count_nonzero(contrast.weight))
        if not count:
            return
        self.seen += count
        # Members improve as the stream grows, so their early errors fade.
        kept = np.exp(-count / min(self.seen / 2, MAX_MEMORY))
        errors = [prediction - contrast.score for prediction in predictions]
        products = [[(contrast.weight * a * b).sum() for a in errors] for b in errors]
        self.products = kept * self.products + np.array(products)
        self.rows = float(kept * self.rows + count)
        # A prior worth a few rows' noise keeps the weights even until members differ clearly.
        prior = 2 * self.products.diagonal().min() / self.rows
        self.weights = _on_simplex(self.products + prior * np.eye(len(errors)))


def _on_simplex(loss: Floats) -> Floats:
    """Minimizes ``a' loss a`` by shifting weight between one pair of members at a time."""
    weights = np.full(len(loss), 1 / len(loss))
    for _ in range(SWEEPS if len(loss) > 2 else 1):
        for i in range(len(loss)):
            for j in range(i):
                curvature = loss[i, i] + loss[j, j] - 2 * loss[i, j]
                if curvature > 0:
                    slope = ((loss[j] - loss[i]) * weights).sum()
                    shift = min(max(slope / curvature, -weights[i]), weights[j])
                    weights[i] += shift
                    weights[j] -= shift
    return weights
