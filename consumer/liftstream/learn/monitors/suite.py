"""Runs a model's monitors, which share one budget of false alarms."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from liftstream.learn.alerts import Alert
from liftstream.learn.monitors.attrition import Attrition
from liftstream.learn.monitors.baseline import BaselineDrift
from liftstream.learn.monitors.detector import Detector, Seen
from liftstream.learn.monitors.effect import EffectDrift
from liftstream.learn.monitors.episodes import RELEARNING_ROWS, Episodes
from liftstream.learn.monitors.mix import FeatureDrift
from liftstream.learn.monitors.overlap import OverlapCheck
from liftstream.learn.monitors.segments import Atlas, Segments
from liftstream.learn.pieces import Piece
from liftstream.plugin import Batch, Column, State
from liftstream.plugin.roles import Stateful
from liftstream_schemas.outputs import Overlap

# Shares of the false alarms. An effect's changes are the hardest to see, so it gets most.
EFFECTS, BASELINE, FEATURES, ATTRITION = 0.88, 0.04, 0.04, 0.04
_NEW_MIX = " The mix of units changed at about the same time, which may be the cause."

Columns = Callable[[], list[Column]]
"""Called only when there is something to name."""


class Treatment(NamedTuple):
    effect: EffectDrift
    attrition: Attrition
    overlap: OverlapCheck


class Alarm(NamedTuple):
    n: int
    detectors: list[Detector]


class Monitors:
    def __init__(self, seed: int, clip: float) -> None:
        self._seed, self._clip = seed, clip
        self._segments, self._episodes = Segments(), Episodes()
        self.baseline, self._mix = BaselineDrift(), FeatureDrift()
        self._treatments: list[Treatment] = []

    def watch(
        self, piece: Piece, measured: tuple[Batch, Piece] | None, rows: float, smallest: float
    ) -> Alarm:
        """Takes whole ticks, with ``rows`` between false alarms. An alarm before the last tick
        undoes the call, and the rows up to it are to be given again. Without an alarm, ``n`` is
        the rows so far."""
        self._widen(piece.allotted.shares.shape[1] - 1)
        bookmarks, end = self._bookmarks(), int(piece.positions[-1]) + 1
        arms = len(self._treatments)
        rung: dict[Detector, int] = {}
        if measured:
            seen = Seen.of(*measured, self._segments)
            rung[self._mix] = self._mix.watch(seen, rows / FEATURES)
            rung[self.baseline] = self.baseline.watch(seen, rows / BASELINE)
            for effect, _, _ in self._treatments:
                rung[effect] = effect.watch(seen, rows * arms / EFFECTS, smallest)
        for _, attrition, _ in self._treatments:
            rung[attrition] = attrition.watch(piece, rows * arms / ATTRITION)
        if (first := min(filter(None, rung.values()), default=end)) < end:
            for detector, bookmark in bookmarks:
                detector.rewind(bookmark)
        return Alarm(first, [detector for detector, n in rung.items() if n == first])

    def conclude(self, alarm: Alarm, columns: Columns) -> tuple[list[Alert], list[int]]:
        """The alerts of an alarm, and the arms whose models it outdates."""
        changes = [each.conclude(alarm.n, self._atlas(columns)) for each in alarm.detectors]
        alerts = [self._with_cause(each.alert) for each in changes if self._episodes.begins(each)]
        return alerts, [each.alert.arm for each in changes if each.outdates]

    def learn(self, batch: Batch, piece: Piece, n: int, columns: Columns) -> Iterator[Alert]:
        """Takes a step's rows, and raises the alerts that need no haste."""
        changed = self._segments.learn(batch.x)
        self._widen(batch.arms - 1)
        seen, cells = Seen.of(batch, piece, self._segments), len(self._segments)
        if changed:
            self._mix.learn(seen, np.isin(self._segments.owners, changed))
        for effect, attrition, overlap in self._treatments:
            effect.learn(seen)
            overlap.learn(seen, cells)
            if overlap.begins_to_fail(n):
                yield overlap.alert(n, self._atlas(columns))
            if (change := attrition.compare_apart(n)) and self._episodes.begins(change):
                yield change.alert

    def forget(self) -> None:
        """Drops what rests on an encoding, before the same rows are learned in another."""
        self._segments = Segments()
        self._mix.forget()
        for effect, _, overlap in self._treatments:
            effect.forget()
            overlap.forget()
        self._widen(0)

    def overlap(self, arm: int, columns: Columns) -> Overlap | None:
        if arm > len(self._treatments) or not self._treatments[arm - 1].overlap.rows.any():
            return None
        return self._treatments[arm - 1].overlap.describe(self._atlas(columns))

    def _with_cause(self, alert: Alert) -> Alert:
        """A model's misfit for the new units looks like a change in what it models."""
        near = alert.since - (alert.n - alert.since) - RELEARNING_ROWS
        if alert.kind in ("effect_drift", "baseline_drift") and self._mix.since > max(near, 0):
            return structs.replace(alert, text=alert.text + _NEW_MIX)
        return alert

    def _widen(self, treatments: int) -> None:
        for arm in range(len(self._treatments) + 1, treatments + 1):
            monitors = EffectDrift(arm, self._seed), Attrition(arm), OverlapCheck(arm, self._clip)
            self._treatments.append(Treatment(*monitors))
        for shift in (self.baseline, *(each.effect for each in self._treatments)):
            shift.fit_cells(len(self._segments))

    def _atlas(self, columns: Columns) -> Atlas:
        return Atlas(self._segments, columns())

    def _bookmarks(self) -> list[tuple[Detector, dict[str, Any]]]:
        return [(part, part.bookmark()) for part in self._parts() if isinstance(part, Detector)]

    def _parts(self) -> list[Stateful]:
        by_arm = (monitor for treatment in self._treatments for monitor in treatment)
        return [self._segments, self._episodes, self.baseline, self._mix, *by_arm]

    def state(self) -> State:
        parts = [part.state() for part in self._parts()]
        return {"treatments": len(self._treatments), "parts": parts}

    def restore(self, state: State) -> None:
        self._widen(state["treatments"])
        for part, learned in zip(self._parts(), state["parts"], strict=True):
            part.restore(learned)
