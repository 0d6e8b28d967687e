"""Average effects as a model's caller sees them."""

from typing import NamedTuple

from liftstream.learn.trainer import Trainer
from liftstream.learn.unlearned import unlearned


class Effect(NamedTuple):
    """A treatment's average effect against the control, with an always-valid interval."""

    arm: int
    estimator: str
    n: int
    estimate: float
    standard_error: float
    low: float
    high: float
    mean: float
    """The mean outcome, had every unit been given this arm."""
    control_mean: float
    relative: float
    """The effect over the size of the control's mean. Its interval is always valid too."""
    relative_low: float
    relative_high: float
    level: float
    propensity: str
    missed: int
    """Rows of the ``n`` that passed before the estimator began, or while it was out."""
    recent: "Effect | None" = None
    """The same over the last ``recent.n`` rows, which came since a change was last detected."""


def effects(trainer: Trainer) -> list[Effect]:
    team, (batches, source) = trainer.team, unlearned(trainer)
    overall, recent = team.reporters(batches)

    def since_change(arm: int, label: str) -> Effect | None:
        if label not in recent.get(arm, ()) or not (found := recent[arm][label].effect(arm)):
            return None
        rows, missed = trainer.n - team.recent.starts[arm], team.recent.missed(arm, label)
        return Effect(arm, label, rows, *found, source, missed)

    return [
        Effect(arm, k, trainer.n, *found, source, team.panel.missed(k), since_change(arm, k))
        for arm in range(1, trainer.highest_arm + 1)
        for k, reporter in overall.items()
        if (found := reporter.effect(arm))
    ]
