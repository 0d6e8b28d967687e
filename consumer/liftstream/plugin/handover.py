"""Passes the scores from the model of an old effect to the model of the new one."""

import numpy as np

from liftstream.columns import Floats
from liftstream.plugin.batch import Contrast, Inputs
from liftstream.plugin.comparison import Comparison
from liftstream.plugin.roles import Stateful

TRIAL_ROWS = 2_000


class Handover(Stateful):
    """The old model learns no more. It is moved to the new average, and keeps the share of the
    scores that it earns on later rows, so that a small change or a false alarm costs little."""

    def __init__(self, old: Comparison, old_rows: int) -> None:
        self._old = old
        self.old, self.old_rows = old.scoring_state(), old_rows
        self.rows, self.weight, self.shift, self.share = 0, 0.0, 0.0, 1.0
        self.products = np.zeros(2)

    def learn(self, x: Inputs, contrast: Contrast, new: Floats | None) -> None:
        """``new`` is the new model's prediction, from before it learns these rows."""
        score, weight = contrast
        old, count = self._old.predict(x) + self.shift, int(np.count_nonzero(weight))
        self.rows += count
        self.weight += float(weight.sum())
        self.shift += float((weight * (score - old)).sum()) / self.weight
        if new is not None:
            # The new model improves, so its early errors fade.
            self.products *= np.exp(-2 * count / self.rows)
            gap = old - new
            self.products += (weight * gap * (score - new)).sum(), (weight * gap * gap).sum()
            if self.products[1] > 0:
                self.share = float(np.clip(self.products[0] / self.products[1], 0, 1))

    def predict(self, x: Inputs, new: Floats | None) -> Floats:
        old = self._old.predict(x) + self.shift
        return old if new is None else new + self.share * (old - new)

    def is_over(self) -> bool:
        outgrown = self.rows >= max(2 * self.old_rows, TRIAL_ROWS)
        return outgrown or (self.rows >= TRIAL_ROWS and self.share < 0.05)
