"""Tells which alarms begin an episode, and which only continue one."""

from liftstream.learn.monitors.detector import Change
from liftstream.plugin.roles import Stateful

RELEARNING_ROWS = 1_000
PATIENCE = 10_000
"""Baselines and features move with the hour and the week. To be told of again, one must first have
been calm for this many rows, and for twice as many each time."""


class Episodes(Stateful):
    def __init__(self) -> None:
        self.last: dict[str, list[int]] = {}  # by subject: its last alarm, and the calm it needs
        self.told: dict[str, int] = {}  # by kind and arm: the last alert

    def begins(self, change: Change) -> bool:
        """A slow drift raises alarm after alarm, each about as long in coming as the calm before
        it. And a change that was under way at the last alert is part of what that one told."""
        alert = change.alert
        family = f"{alert.kind} {alert.arm}"
        subject = f"{family} {change.subject}"
        begins, patience = True, 0 if alert.kind == "effect_drift" else PATIENCE
        if subject in self.last:
            alarm, patience = self.last[subject]
            calm = alert.since - alarm
            begins = calm > max(patience, RELEARNING_ROWS + 2 * (alert.n - alert.since))
            patience *= 1 + begins
        self.last[subject] = [alert.n, patience]
        if begins := begins and alert.since >= self.told.get(family, 0):
            self.told[family] = alert.n
        return begins
