"""The average effect by inverse propensity weighting."""

import numpy as np

from liftstream.plugin import Batch, Floats
from liftstream_plugins.aipw import Aipw


class Ipw(Aipw):
    """The average effect without an outcome model: noisier, and wholly reliant on propensities."""

    def _score(self, batch: Batch, arm: int) -> Floats:
        side = (batch.w == arm).astype(np.float64) - (batch.w == 0)
        own = batch.own_propensity
        score: Floats = np.divide(side * batch.y, own, out=np.zeros(len(batch)), where=own > 0)
        return score
