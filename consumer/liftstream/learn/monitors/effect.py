"""Watches one treatment's doubly robust scores for a change in its effect.

The scores are compared with a regression on their own past, so a new mix of customers is no
surprise. They are watched on average, and along that regression, which shows segments that swap.
"""

import numpy as np

from liftstream.columns import Floats
from liftstream.learn import registry
from liftstream.learn.alerts import Alert
from liftstream.learn.monitors.contrasts import powers, signed_inverse, tick_levels
from liftstream.learn.monitors.detector import SAMPLE_ROWS, Change, Seen
from liftstream.learn.monitors.segments import Atlas
from liftstream.learn.monitors.shift import AVERAGE, Shift, Surprises
from liftstream.learn.monitors.wording import on_average, rough, whereabouts
from liftstream.plugin import State

REFERENCE_ROWS = 700
REFERENCE_LEARNER = "spline"
"""Not the user's choice: the bias of another learner would look like a change."""


class EffectDrift(Shift):
    def __init__(self, arm: int, seed: int) -> None:
        super().__init__([0.93, 0.07])
        self._arm, self._seed = arm, seed
        self.forget()

    def forget(self) -> None:
        """Drops the reference, which is about to be taught again, and keeps the evidence."""
        self._reference = registry.learner(REFERENCE_LEARNER, self._seed)
        self.learned, self.weight, self.total = 0, 0.0, 0.0
        self.centre, self.spread = 0.0, np.inf  # of the reference, over the latest rows

    def learn(self, seen: Seen) -> None:
        score, weight, _ = self._levelled(seen)
        weight = weight * (seen.piece.positions >= self.since)
        if not weight.any():
            return
        self._reference.learn(seen.batch.x, score, weight)
        self.learned += int(np.count_nonzero(weight))
        self.weight += float(weight.sum())
        self.total += float((weight * score).sum())
        expected = self._reference.predict(seen.batch.x[-SAMPLE_ROWS:])
        self.centre, spread = float(expected.mean()), float(expected.std())
        self.spread = spread if spread > 1e-9 * abs(self.centre) else np.inf
        self.offset[:], self.precision[:] = 0.0, self.weight

    def watch(self, seen: Seen, threshold: float, smallest: float) -> int:
        if self.learned < REFERENCE_ROWS:
            return 0
        score, weight, residual = self._levelled(seen)
        expected, along = self._reference.predict(seen.batch.x), np.ones((2, len(score)))
        np.clip((expected - self.centre) / self.spread, -2.5, 2.5, out=along[1])
        moments = powers(residual, weight, seen.batch.propensity, self._arm)
        surprises = Surprises(seen.ticks, score - expected, weight, *moments, along, seen.cells)
        return self._bet(surprises, threshold, smallest)

    def conclude(self, n: int, atlas: Atlas) -> Change:
        before, shifted = self.total / self.weight, self._shifted(n, atlas)
        self.forget()
        what, where = f"has {on_average(shifted)} from {rough(before)}", whereabouts(shifted)
        if shifted.line != AVERAGE:
            what = (
                f"has {'risen' if shifted.rising else 'fallen'} for those who gained most, "
                f"against those who gained least, and on average has {on_average(shifted)}"
            )
            where = where if shifted.segment else "No single feature tells them apart."
        text = (
            f"Since about {{since}}, the effect of {{arm}} against {{control}} {what}. {where} "
            "Check what changed in the treatment. Scores now follow the new effect. The estimate "
            "still includes the earlier rows, so go by the effect since the change, beside it."
        )
        alert = Alert(
            "effect_drift", n, text, self._arm, shifted.since, shifted.average, shifted.segment
        )
        return Change(alert, f"{shifted.line} {shifted.rising}", outdates=True)

    def _levelled(self, seen: Seen) -> tuple[Floats, Floats, Floats]:
        """Scores, weights and residuals, without what moved in all arms alike during each tick."""
        batch = seen.batch
        score, weight = batch.contrast(self._arm)
        level, weight = tick_levels(seen.residual, seen.ticks), weight * batch.concurrent(self._arm)
        inverse = signed_inverse(batch.w, self._arm, batch.own_propensity, weight)
        return score - inverse * level, weight, seen.residual - level

    def state(self) -> State:
        return super().state() | {"reference": self._reference.state()}

    def restore(self, state: State) -> None:
        super().restore({name: value for name, value in state.items() if name != "reference"})
        self._reference.restore(state["reference"])
