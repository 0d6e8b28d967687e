"""``auto``: weighs the scoring estimators by their loss on rows that they had not seen."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from numba import njit

from liftstream.columns import Floats
from liftstream.plugin import Contrast
from liftstream.plugin.explaining import Z_95

MAX_MEMORY = 250_000
SWEEPS = 20
LEAST_SHARE = 0.01
Weights = dict[str, float]  # by label


class Forecast(NamedTuple):
    """One treatment's uplift for some rows, blended from the scorers that are ready."""

    uplift: Floats
    by_estimator: dict[str, Floats]
    """Of each scorer that is ready, and of the blend under its own name."""


def blend_name(scorers: Collection[str]) -> str:
    return next(iter(scorers)) if len(scorers) == 1 else "auto"


def shares_of(ready: Collection[str], weights: Weights) -> Weights:
    shares = np.array([weights.get(label, 0.0) for label in ready])
    _normalize(shares)
    return dict(zip(ready, shares.tolist(), strict=True))


def blended(made: dict[str, Floats], weights: Weights) -> Floats:
    """Of the predictions of the scorers that are ready."""
    first, *others = made.values()
    if not others:
        return first
    shares, uplift = np.array([weights.get(label, 0.0) for label in made]), np.empty(len(first))
    _blend(np.array([first, *others]), shares, uplift)
    return uplift


def bounded(
    made: dict[str, Floats], errors: dict[str, Floats], weights: Weights, out: Floats
) -> None:
    """Writes the blend and its 95% bounds as the three rows of ``out``.

    Each scorer that has an error gives a mean squared error about the blend. Those are averaged by
    their shares. If none has a share to speak of, the least is taken.
    """
    shares = np.array([weights.get(label, 0.0) for label in (*made, *errors)])
    figures = [*made.values(), *[made[label] for label in errors], *errors.values()]
    _bound(np.array(figures), shares, out)


@njit(cache=True)
def _normalize(shares: Floats) -> None:
    """Even, until one of the scorers has earned a weight."""
    total = 0.0
    for share in shares:
        total += share
    for at in range(len(shares)):
        shares[at] = shares[at] / total if total else 1 / len(shares)


@njit(cache=True)
def _blend(made: Floats, shares: Floats, uplift: Floats) -> None:
    _normalize(shares)
    for row in range(len(uplift)):
        uplift[row] = 0.0
        for at in range(len(shares)):
            uplift[row] += shares[at] * made[at, row]


@njit(cache=True)
def _bound(figures: Floats, shares: Floats, out: Floats) -> None:
    uplift, count = out[0], len(figures) - len(shares)
    scorers, total = len(shares) - count, 0.0
    _blend(figures, shares[:scorers], uplift)
    for share in shares[scorers:]:
        total += share * (share >= LEAST_SHARE)
    for row in range(len(uplift)):
        mean, least = 0.0, np.inf
        for at in range(scorers, scorers + count):
            square = figures[at + count, row] ** 2 + (figures[at, row] - uplift[row]) ** 2
            mean += shares[at] / total * square if shares[at] >= LEAST_SHARE else 0.0
            least = min(least, square)
        margin = Z_95 * np.sqrt(mean if total else least)
        out[1, row], out[2, row] = uplift[row] - margin, uplift[row] + margin


def forecast(made: dict[str, Floats], weights: Weights, scorers: Collection[str]) -> Forecast:
    uplift = blended(made, weights)
    return Forecast(uplift, made | {blend_name(scorers): uplift})


class Blend(Struct):
    """For one treatment, the convex weights of least weighted squared error against the score."""

    weights: Weights = {}
    products: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    rows: float = 0.0
    seen: int = 0

    def keep(self, labels: list[str]) -> None:
        """What is known of these stays known."""
        places = [list(self.weights).index(label) for label in labels]
        self.products = self.products[np.ix_(places, places)]
        self.weights = {label: self.weights[label] for label in labels}

    def learn(self, made: dict[str, Floats], contrast: Contrast) -> None:
        if not (count := int(np.count_nonzero(contrast.weight))):
            return
        if made.keys() <= self.weights.keys():
            self.keep(list(made))
        else:  # a newcomer can be compared only on the rows from here on
            self.products, self.rows, self.seen = np.zeros((len(made), len(made))), 0.0, 0
        self.seen += count
        # Members improve as the stream grows, so their early errors fade.
        kept = np.exp(-count / min(self.seen / 2, MAX_MEMORY))
        errors = [prediction - contrast.score for prediction in made.values()]
        products = [[(contrast.weight * a * b).sum() for a in errors] for b in errors]
        self.products = kept * self.products + np.array(products)
        self.rows = float(kept * self.rows + count)
        # A prior worth a few rows' noise keeps the weights even until members differ clearly.
        prior = 2 * self.products.diagonal().min() / self.rows
        weights = _on_simplex(self.products + prior * np.eye(len(errors)))
        self.weights = dict(zip(made, weights.tolist(), strict=True))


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
