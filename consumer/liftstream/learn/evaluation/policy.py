"""The value of following the scores, paired against giving each single arm to everyone."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec import Struct, field

from liftstream.columns import Bools, Floats, Ints
from liftstream.learn.evaluation.means import ALPHA, Contrasts, Means
from liftstream.score.decisions import best_arms
from liftstream_schemas.evaluations import Alternative, Measure


class SingleArm(Struct):
    cost: float
    value: float = 0.0
    chosen: int = 0
    gains: Means = field(default_factory=partial(Means.empty, 1))

    def report(self, name: str, alpha: float) -> Alternative:
        rows = int(self.gains.rows[0])
        gain = Measure(0.0, 0.0, 0.0, 0.0) if self.chosen == rows else self.gains.measure(0, alpha)
        return Alternative(name, self.cost, rows, self.chosen / rows, self.value / rows, gain)


class Policy(Struct):
    arms: dict[int, SingleArm] = {}

    def add(
        self, uplift: Floats, cost: Floats, known: Bools, scores: Floats, w: Ints, y: Floats
    ) -> None:
        """``known`` says for each row which arms' ``scores`` can be relied on. Only those are
        chosen or compared."""
        chosen, net = best_arms(np.where(known, uplift, np.nan), cost), scores - cost
        followed = np.take_along_axis(net, chosen[:, None], axis=1)[:, 0]
        has_choice = (known & ~np.isnan(uplift))[:, 1:].any(axis=1)
        for arm in range(len(cost)):
            if not (rows := np.flatnonzero(has_choice & known[:, arm])).size:
                continue
            single = self.arms.setdefault(arm, SingleArm(float(cost[arm])))
            own, choice, given = net[:, arm][rows], chosen[rows], w[rows]
            # Only the rows on which the two differ tell anything.
            differs = choice != arm
            sides = differs & (given == arm), differs & (given == choice)
            single.gains.add(
                np.zeros_like(rows), Contrasts.of(followed[rows] - own, y[rows], *sides)
            )
            single.value += float(own.sum())
            single.chosen += len(rows) - int(differs.sum())

    def report(self, names: Sequence[str]) -> list[Alternative]:
        return [
            self.arms[arm].report(names[arm], ALPHA / len(self.arms)) for arm in sorted(self.arms)
        ]
