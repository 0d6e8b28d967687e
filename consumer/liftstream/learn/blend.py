"""``auto``: weighs the scoring estimators by their loss on rows that they had not seen."""

import numpy as np

from liftstream.columns import Floats
from liftstream.plugin import Contrast
from liftstream.plugin.roles import Stateful

MAX_MEMORY = 250_000
SWEEPS = 20


class Blend(Stateful):
    """For one treatment, the convex weights of least weighted squared error against the score."""

    def __init__(self, members: int) -> None:
        self.products = np.zeros((members, members))
        self.rows = 0.0
        self.seen = 0
        self.weights = np.full(members, 1 / max(members, 1))

    def wanted(self, rows: int) -> int:
        """How many rows of a step are worth predicting: few, once the weights are well known."""
        return rows if self.seen < MAX_MEMORY else rows // 5 + 1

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
