"""One metric of one experiment: its model, its arms' names, and the rows it has yet to learn."""

import math
import sys
from typing import Any, Self

import numpy as np
from msgspec import Struct, field, structs

from liftstream.alerts import Numbered, make_alert
from liftstream.blocks import PublishedModel, Rows
from liftstream.config import Config
from liftstream.errors import StateError
from liftstream.learn.alerts import Alert, lapse
from liftstream.learn.backlog import Backlog
from liftstream.learn.configured import estimators, new_model
from liftstream.learn.effects import Effect
from liftstream.learn.envelope import unseal
from liftstream.learn.history import History, by_arm
from liftstream.learn.marks import Marks
from liftstream.learn.model import Model
from liftstream.learn.trainer import Trainer
from liftstream.limits import MAX_ARMS
from liftstream.plugin import Estimate as Figures
from liftstream.status import Flag, Standing
from liftstream.times import DAWN, SECOND, format_time
from liftstream_schemas import Estimate, Evaluation
from liftstream_schemas.outputs import Recent

TEACHING_ROWS = 32_768  # bounds the copies that teaching makes
ROWS_WITHOUT_CONTROL = 1_000  # by then the user hears of it


class StudyState(Struct):
    experiment: str
    metric: str
    arms: list[str]  # the control, then the treatments as they first appeared
    time: int
    model: bytes
    backlog: Backlog
    marks: Marks
    history: History = field(default_factory=History)


class Study:
    def __init__(self, config: Config, experiment: str, metric: str, model: Model) -> None:
        self._config, self.experiment, self.metric, self.model = config, experiment, metric, model
        self._settings = config.experiment(experiment)
        self.arms = [self._settings.control]
        self._time = DAWN  # when the last learned row's window closed
        self._backlog = Backlog()
        self._alerts: list[Numbered] = []
        self._marks, self._history = Marks(), History()
        self._lapsed: set[str] = set()
        self.is_changed = False  # since it was stored: other estimators run
        self.is_dated = True  # if not, the rows' times only give their order
        smallest = config.metrics[metric].smallest_change
        model.set_sensitivity(config.alerts.units_between_false_alarms, smallest)

    @classmethod
    def start(cls, config: Config, experiment: str, metric: str) -> Self:
        return cls(config, experiment, metric, new_model(config, experiment, metric))

    @classmethod
    def restore(cls, config: Config, state: StudyState) -> Self:
        name, model = (state.experiment, state.metric), unseal("model", state.model)
        for key, value in structs.asdict(config.nuisance).items():
            if (stored := model["settings"][key]) != value:
                raise StateError(
                    f"nuisance.{key}: the stored models were made with {stored!r}. "
                    "Put that back, or start afresh with `liftstream reset`."
                )
        trainer = Trainer.restored(model, estimators(config, *name))
        study = cls(config, *name, Model.of_trainer(trainer))
        study.is_changed = trainer.version != model["counters"]["version"]
        study._time, study._backlog = state.time, state.backlog
        study._marks, study._history = Marks(dict(state.marks.at)), state.history
        if study.model.n:
            study.arms = list(state.arms)
        return study

    def state(self) -> StudyState:
        model = self.model.to_bytes()
        return StudyState(
            self.experiment,
            self.metric,
            self.arms,
            self._time,
            model,
            self._backlog.copy(),
            self._marks,
            self._history,
        )

    def add(self, rows: Rows) -> None:
        self._backlog.add(rows)

    def learn(self, complete: int, most: int = sys.maxsize) -> int:
        """Learns from the finished spans, given that all rows up to a time have been added.
        Returns how many rows it took."""
        taken, backlog = 0, self._backlog
        if backlog.waiting and not self.model.n:
            self._check_control(complete)
        while taken < most:
            # Until the control shows up the rows wait, so that a misnamed control can be put right.
            if not backlog.finished and (not self._lacks_control() or backlog.is_full()):
                backlog.finish_spans(complete, self._config.join.lateness)
            if not backlog.finished:
                break
            count = min(max(self._history.due - self.model.n, 1), TEACHING_ROWS, most - taken)
            self._teach(rows := backlog.take(count))
            taken += len(rows)
            if self.model.n >= self._history.due:
                self._history = self._history.extended(self.model.n, self._effects())
        return taken

    def estimates(self, split_failed: bool = False) -> list[Estimate]:
        return [
            structs.replace(
                estimate,
                weights=self.model.weights(arm := self.arms.index(estimate.arm)),
                explanations=self.model.explain(arm),
            )
            for estimate in self._effects(split_failed)
        ]

    def standings(self, estimates: list[Estimate], evaluations: list[Evaluation]) -> list[Standing]:
        estimated, judged = by_arm(estimates), {each.arm: each for each in evaluations}
        return [
            Standing(
                *(self.experiment, self.metric, name, self.arms[0]),
                n=self.model.n,
                time=self._dated(self._time),
                estimates=(own := estimated.get(name, [])),
                evaluation=judged.get(name),
                overlap=self.model.overlap(arm),
                history=self._history.up_to(own[0]) if own else [],
                flags=self._history.flags_of(arm),
            )
            for arm, name in enumerate(self.arms[1:], 1)
        ]

    def _effects(self, split_failed: bool = False) -> list[Estimate]:
        return [
            Estimate(
                self.experiment,
                self.metric,
                arm=self.arms[effect.arm],
                control=self.arms[0],
                estimator=effect.estimator,
                n=effect.n,
                missed=effect.missed,
                **_figures(effect),
                recent=self._recent(effect.recent) if effect.recent else None,
                propensity=effect.propensity,
                sample_ratio=self._sample_ratio(effect.propensity, split_failed),
                conditional=self._config.metrics[self.metric].conditional,
                time=self._dated(self._time),
            )
            for effect in self.model.effects()
            if effect.arm < len(self.arms)
        ]

    def evaluations(self) -> list[Evaluation]:
        time = self._dated(self._time)
        return [
            Evaluation(**fields, experiment=self.experiment, metric=self.metric, time=time)
            for fields in map(structs.asdict, self.model.evaluations(self.arms))
        ]

    def published_model(self) -> PublishedModel | None:
        if predictor := self.model.predictor_bytes():
            return PublishedModel(self.experiment, self.metric, self.arms[1:], predictor)
        return None

    def alerts(self, ending: bool = False) -> list[Numbered]:
        """Those raised since the last call, each with its count of rows."""
        if ending and self._lacks_control() and self._backlog.waiting:
            self._ask_for_control(self._backlog.whole())
        lapses = self.model.lapses(ending) if self.model.n else {}
        for label in sorted(lapses.keys() - self._lapsed):
            self._lapsed.add(label)
            alert = lapse(self.experiment, self.metric, label, lapses[label], self._time)
            self._alerts.append(
                (self.model.n, structs.replace(alert, time=self._dated(self._time)))
            )
        raised, self._alerts = self._alerts, []
        return raised

    def _check_control(self, complete: int) -> None:
        """Asks for the control if it has not come within a span of the thousandth row."""
        rows = self._backlog.whole()
        if len(rows) >= ROWS_WITHOUT_CONTROL and not self._settings.split:
            due = int(np.sort(rows.time)[ROWS_WITHOUT_CONTROL - 1]) + self._config.join.lateness
            early = rows[rows.time <= due]
            if due <= complete and self.arms[0] not in early.arm.words:
                self._ask_for_control(early)

    def _ask_for_control(self, rows: Rows) -> None:
        arms = ", ".join(map(repr, sorted(rows.arm.words)))
        message = (
            f"No unit of {self.experiment!r} is in the control arm {self.arms[0]!r}, so there is "
            f"nothing to compare with. Its arms are {arms}. "
            f"Name the control under [experiments.{self.experiment}], and its split if it has one."
        )
        self._raise("overlap", 0, 0, int(rows.time.min()), message)

    def _teach(self, rows: Rows) -> None:
        _, firsts = np.unique(rows.arm.codes, return_index=True)
        appearing = [rows.arm.words[code] for code in np.argsort(firsts)]
        # Each join keeps to the limit, but they may have let in different arms.
        self.arms = [*self.arms, *(arm for arm in appearing if arm not in self.arms)][:MAX_ARMS]
        if not (rows := rows[rows.arm.among(self.arms)]):
            return
        w = np.array([self.arms.index(arm) for arm in rows.arm.words]).take(rows.arm.codes)
        split = self._settings.shares(rows.assigned, self.arms) if self._settings.split else None
        learned, told = self.model.n, len(self.model.alerts)
        cost = (self._settings.cost_of(arm, self.metric) for arm in self.arms)
        self.model.use_cost(dict(enumerate(cost)))
        self.model.learn_many(rows.features, w, rows.y, rows.propensity, split=split)
        times = np.maximum(np.maximum.accumulate(rows.time), self._time)
        self._time = int(times[-1])
        self._marks.add(learned, times, times - (rows.time - rows.assigned))
        for alert in self.model.alerts[told:]:
            # A broken split was told at assignment. Only logged propensities are checked here.
            is_of_split = alert.kind == "sample_ratio" and split is not None
            if not (is_of_split and np.isnan(rows.propensity[alert.n - learned - 1])):
                self._tell(alert)
        self._marks.thin(self.model.n, self.model.changes.values())

    def _tell(self, alert: Alert) -> None:
        # By its units' assignment, which is where the user will look for a cause.
        since = self._dated(self._marks.near(alert.since, alert.n).assigned)
        self._raise(
            *(alert.kind, alert.n, alert.estimator or alert.arm, self._marks.at[alert.n].closed),
            alert.message(self.arms, since),
            arm=self.arms[alert.arm] if 0 < alert.arm < len(self.arms) else None,
            since=None if alert.kind in ("sample_ratio", "plugin_failed") else since,
            change=alert.change,
            segment=alert.segment,
            overlap=alert.overlap,
            estimator=alert.estimator,
        )

    def _raise(self, kind: str, n: int, about: Any, time: int, text: str, /, **more: Any) -> None:
        alert = make_alert(kind, self.experiment, self.metric, (n, about), time, text)
        self._alerts.append((n, structs.replace(alert, time=self._dated(time), **more)))
        if n and kind != "plugin_failed":
            self._history = self._history.flagged(about, Flag(n, self._dated(time), kind))

    def _recent(self, effect: Effect) -> Recent:
        since = self._dated(self._marks.at[self.model.changes[effect.arm]].assigned)
        return Recent(since, effect.n - effect.missed, **_figures(effect))

    def _dated(self, time: int) -> str | None:
        return format_time(time // SECOND * SECOND) if self.is_dated else None

    def _sample_ratio(self, propensity: str, split_failed: bool) -> str:
        if split_failed or any(alert.kind == "sample_ratio" for alert in self.model.alerts):
            return "failed"
        return "untested" if propensity == "learned" and not self._settings.split else "passed"

    def _lacks_control(self) -> bool:
        return not self.model.n and self._backlog.lacks(self.arms[0])


def _figures(effect: Effect) -> dict[str, Any]:
    values = {name: float(getattr(effect, name)) for name in Figures._fields}
    return {name: value if math.isfinite(value) else None for name, value in values.items()}
