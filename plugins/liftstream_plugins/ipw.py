"""The average effect by inverse propensity weighting."""

from liftstream.plugin import Batch
from liftstream_plugins.aipw import Aipw
from liftstream_plugins.aipw.strata import Terms


class Ipw(Aipw):
    """The average effect without an outcome model: noisier, and wholly reliant on propensities."""

    def _terms(self, batch: Batch, arm: int) -> Terms:
        terms = super()._terms(batch, arm)
        control, treated = (batch.y * terms.leverage * (batch.w == side) for side in (0, arm))
        return terms._replace(effect=treated - control, control=control)
