"""Takes a stream through scoring, watching and training, at row counts that the rows alone decide.

Rows *wait* until they fill a tick. Whole ticks are scored, watched and then *held* until they fill
a step, which trains every model. A young stream also *keeps* its rows, and each time it has grown
by half, everything is fitted again to all of them, so that its first rows are not left with the
scores of untrained models. A changed effect or a leap of the baseline ends the step at once, and
ends youth.
"""

from collections.abc import Iterable
from functools import partial
from typing import Self

import numpy as np
from msgspec import convert, structs

from liftstream.columns import Floats, Ints
from liftstream.errors import InputError
from liftstream.learn import alerts
from liftstream.learn.allocation import Allocation
from liftstream.learn.catalog import Catalog
from liftstream.learn.choices import Choices
from liftstream.learn.encoder import Encoder
from liftstream.learn.evaluation.evaluator import Evaluator, known_arms
from liftstream.learn.evaluation.segments import Units
from liftstream.learn.evaluation.support import Support
from liftstream.learn.monitors.suite import Monitors
from liftstream.learn.nuisance import Nuisance
from liftstream.learn.panel import Panel
from liftstream.learn.pieces import Held, Piece, allot, joined, loaded, observed, stored
from liftstream.learn.predictor import Predictor
from liftstream.learn.refitting import refit
from liftstream.learn.rows import MAX_ARMS, SOURCES, Rows, widened
from liftstream.learn.schedule import Schedule
from liftstream.learn.scoring import scored
from liftstream.learn.settings import Settings
from liftstream.learn.stretches import TICK
from liftstream.learn.team import Team
from liftstream.learn.threads import one_thread
from liftstream.plugin import Batch, Column, State

MAX_ALERTS = 1_000  # of each kind


class Trainer:
    def __init__(self, settings: Settings, choices: Choices) -> None:
        self.settings = settings
        self.team = Team(choices, settings.seed)
        self.catalog, self.encoder, self.allocation = Catalog([]), Encoder(), Allocation()
        self.nuisance = Nuisance(settings.seed, settings.learners())
        self.monitors = Monitors(settings.seed, settings.clip)
        self.alerts: list[alerts.Alert] = []
        self.evaluator, self.support = Evaluator(), Support()
        self.sources = np.zeros(len(SOURCES), np.int64)
        self.seen = np.zeros(MAX_ARMS, np.bool_)
        self.arms, self.trained_arms, self.version = 2, 2, 0
        self.schedule = Schedule()
        self.waiting: list[Rows] = []  # at most one
        self.held: list[Held] = []
        self.kept: list[Piece] = []
        self._predictor: Predictor | None = None

    @property
    def panel(self) -> Panel:
        return self.team.panel

    @property
    def n(self) -> int:
        return self.allocation.n + sum(map(len, self.waiting))

    @property
    def highest_arm(self) -> int:
        return max([self.arms - 1, *(int(rows.w.max()) for rows in self.waiting)])

    def columns(self) -> list[Column]:
        return self.encoder.columns(self.catalog.levels)

    def use(self, choices: Choices) -> None:
        if choices != self.panel.choices:
            self.team.use(choices)
            self.version += 1

    def predictor(self) -> Predictor:
        if not self._predictor or self._predictor.version != self.version:
            panel, scorers, treatments = self.panel, self.panel.scorers(), self.trained_arms - 1
            self._predictor = Predictor(
                self.version,
                treatments,
                self.settings.seed,
                self.catalog,
                self.encoder,
                self.support,
                {label: panel.choices[label] for label in scorers},
                {k: each for k, each in scorers.items() if panel.members[k].knows(treatments)},
                panel.weights(),
                self.team.lapses,
            )
        return self._predictor

    @one_thread()
    def take(self, rows: Rows) -> None:
        rows, self.waiting = Rows.concat([*self.waiting, rows]), []
        start, whole = 0, len(rows) // TICK * TICK
        while start < whole:
            self._admit_arms(rows.w[start : start + TICK])
            self._tell_failures()
            stop = min(whole, start + self.schedule.next_step - self.allocation.n)
            if (newer := np.flatnonzero(~self.seen[rows.w[start:stop]])).size:
                stop = start + int(newer[0]) // TICK * TICK
            before = self.allocation.n
            changed = self._score(rows.cut(start, stop))
            start += self.allocation.n - before
            if changed:
                self._adapt(changed)
            elif self.allocation.n == self.schedule.next_step:
                self._train()
            self._tell_failures()
        if whole < len(rows):
            self.waiting = [rows.take(np.arange(whole, len(rows)))]  # a copy, to free the batch
        if self.catalog.is_crowded():
            self._forget_levels()

    def _forget_levels(self) -> None:
        """Keeps the names of the text levels that have a bin or may yet get one."""
        pieces = self.kept + [held.piece for held in self.held]
        unlearned = [rows.raw for rows in self.waiting + [piece.rows for piece in pieces]]
        self.catalog.keep_levels(self.encoder.edges[self.encoder.is_text], unlearned)

    def hold(self, piece: Piece, arms: int) -> Held:
        """Scores rows by the shared models as they stand."""
        x = self.encoder.encode(self._raw(piece))
        predicted, modelled = self.nuisance.predict(x, arms), self.nuisance.modelled(arms)
        batch = scored(piece, x, predicted, modelled, self.settings.clip)
        return Held(piece, batch, predicted.tilt)

    def _admit_arms(self, w: Ints) -> None:
        """A new arm starts a new step, so that all rows of a step have the same arms."""
        if not self.seen[w].all():
            self.schedule.renewed_at = self.allocation.n
            self._train()
            self.seen[w], self.arms = True, max(self.arms, int(w.max()) + 1)

    def _score(self, rows: Rows) -> list[int]:
        """Stops after a tick that raises an alarm, and returns the arms that it outdates."""
        before, start = dict(self.allocation.state()), self.allocation.n
        piece, counts, episodes = allot(self.allocation, rows, self.arms)
        if episodes and self.settings.strict:
            self.allocation.restore(before)
            raise InputError(
                f"{alerts.CONTRADICTION} The rows after the first {self.n:,} were not learned."
            )
        measured, settings = piece.measured(), self.settings
        held = self.hold(measured, self.arms) if len(measured) else None
        sensitivity = settings.units_between_false_alarms, settings.smallest_change
        alarm = self.monitors.watch(piece, held and (held.batch, measured), *sensitivity)
        if alarm.n < self.allocation.n:
            self.allocation.restore(before)
            return self._score(rows.cut(0, alarm.n - start))
        self.held += [held] if held else []
        self.sources += counts
        raised, changed = self.monitors.conclude(alarm, self.columns)
        self._raise([*map(alerts.sample_ratio, episodes), *raised])
        return changed

    def _raise(self, raised: Iterable[alerts.Alert]) -> None:
        for alert in raised:
            if sum(each.kind == alert.kind for each in self.alerts) < MAX_ALERTS:
                self.alerts.append(alert)

    def _tell_failures(self) -> None:
        for label, why in self.team.new_failures(self.nuisance.failures()).items():
            self._raise([alerts.plugin_failed(self.allocation.n, label, why)])
            self.version += 1

    def _adapt(self, arms: list[int]) -> None:
        self.schedule.end_youth()  # a refit would mix the rows before the change with those after
        self.schedule.renewed_at = self.allocation.n
        self._train()
        for arm in range(1, self.arms) if 0 in arms else arms:
            self.nuisance.adapt(arm)
        for arm in filter(None, arms):
            self.team.adapt(arm, self.allocation.n)
            self.evaluator.restart(arm, self.allocation.n)

    def _train(self) -> None:
        n, held, self.held = self.allocation.n, self.held, []
        refits = self.schedule.refits_at(n)
        if held:
            piece, batch, tilt = joined(held)
            if self.schedule.judges_at(n):
                self._judge(batch, piece)
            if self.schedule.is_young:
                self.kept.append(piece)
            if not refits:
                self.nuisance.learn(observed(piece, batch.x), tilt)
                self._teach(batch, piece)
                self.encoder.extend(self._raw(piece), self.catalog.keys(), batch.x.bins)
        if refits:
            self._refit()
        if held:
            self.monitors.baseline.rebase(batch, piece, partial(self._control_outcome, piece))
        self.schedule.advance(n)
        if not self.schedule.is_young:
            self.kept = []

    def _judge(self, batch: Batch, piece: Piece) -> None:
        if (forecasts := self.panel.judge(batch)) and batch.x.names:
            units = Units(self._raw(piece), batch.x, self.encoder, self.columns)
            known = known_arms(batch, piece.allotted, self.support)
            self.evaluator.add(batch, units, forecasts, known)

    def _control_outcome(self, piece: Piece, rows: Ints) -> Floats:
        x = self.encoder.encode(self._raw(piece).take(rows, axis=0))
        return self.nuisance.predict(x, arms=1).outcome[:, 0]

    def _refit(self) -> None:
        if fitted := refit(self.kept, self.catalog, self.allocation, self.arms, self.settings):
            self.encoder, self.nuisance, piece, batch = fitted
            self.kept = [piece]
            self.panel.forget()
            self.support = Support()
            self.monitors.forget()
            self._teach(batch, piece)

    def _teach(self, batch: Batch, piece: Piece) -> None:
        n = self.allocation.n
        self._raise(self.monitors.learn(batch, piece, n, self.columns))
        has_doubled = n.bit_length() > self.version.bit_length()
        self.team.learn(batch, self.columns() if has_doubled else None)
        self.support.learn(batch.x, batch.w, batch.arms)
        self.version, self.trained_arms = max(n, self.version + 1), batch.arms

    def _raw(self, piece: Piece) -> Floats:
        return widened(piece.rows.raw, len(self.catalog.columns), np.nan)

    def state(self) -> State:
        self._forget_levels()
        return {
            "settings": self.settings,
            "choices": self.panel.choices,
            "counters": {name: getattr(self, name) for name in _COUNTERS},
            "keys": self.catalog.keys(),
            "levels": sorted(self.catalog.levels.items()),
            "candidates": sorted(self.catalog.candidates.items()),
            "parts": {name: getattr(self, name).state() for name in _PARTS},
            "alerts": self.alerts,
            "waiting": [structs.astuple(Rows.concat(self.waiting))] if self.waiting else [],
            "held": stored([held.piece for held in self.held]),
            "kept": stored(self.kept),
            "evaluator": self.evaluator,
            "support": self.support,
        }

    @classmethod
    def restored(cls, state: State, choices: Choices | None = None) -> Self:
        """With other ``choices``, the stored ones are not even imported."""
        stored = convert(state["choices"], Choices)
        trainer = cls(Settings(**state["settings"]), choices or stored)
        trainer._restore(state)
        trainer.version += trainer.panel.choices != stored or bool(trainer.team.lapses)
        return trainer

    def _restore(self, state: State) -> None:
        for name in _COUNTERS:
            setattr(self, name, state["counters"][name])
        self.catalog = Catalog(state["keys"])
        self.catalog.levels = dict(state["levels"])
        self.catalog.candidates = dict(state["candidates"])
        for name in _PARTS:
            getattr(self, name).restore(state["parts"][name])
        self.alerts = convert(state["alerts"], list[alerts.Alert])
        self.waiting = [Rows(*columns) for columns in state["waiting"]]
        self.held = [self.hold(piece, self.arms) for piece in loaded(state["held"])]
        self.kept = loaded(state["kept"])
        self.evaluator = convert(state["evaluator"], Evaluator)
        self.support = convert(state["support"], Support)


_PARTS = ("schedule", "encoder", "allocation", "nuisance", "team", "monitors")
_COUNTERS = ("sources", "seen", "arms", "trained_arms", "version")
