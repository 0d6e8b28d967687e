"""One metric of one experiment: its model, its arms' names, and the rows it has yet to learn."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from msgspec import Struct

from liftstream.blocks import PublishedModel, Rows
from liftstream.config import Config
from liftstream.errors import InputError, StateError, suggestion
from liftstream.learn.model import DEFAULT_ESTIMATORS, Model
from liftstream.learn.spans import MAX_SPAN_ROWS, learning_order
from liftstream.times import DAWN, format_time
from liftstream_schemas import Alert, Estimate

TEACHING_ROWS = 32_768  # bounds the copies that teaching makes
ROWS_WITHOUT_CONTROL = 1_000  # by then the user hears of it


class StudyState(Struct):
    experiment: str
    metric: str
    arms: list[str]  # the control, then the treatments as they first appeared
    time: int
    lone_end: int
    model: bytes
    waiting: list[Rows]


def estimators(config: Config) -> dict[str, dict[str, object]]:
    """The configured estimators with their parameters."""
    names = config.estimators or DEFAULT_ESTIMATORS
    for name in config.parameters.keys() - set(names):
        raise InputError(f"parameters.{name}: no such estimator runs. {suggestion(name, names)}")
    return {name: config.parameters.get(name, {}) for name in names}


def check_estimators(config: Config) -> None:
    """Refuses a misnamed estimator or parameter before any work is done."""
    chosen = estimators(config)
    try:
        Model.of(chosen)
    except InputError as error:
        raise InputError(f"estimators: {error}") from None


class Study:
    def __init__(self, config: Config, experiment: str, metric: str, model: Model) -> None:
        self._config, self.experiment, self.metric, self.model = config, experiment, metric, model
        self._settings = config.experiment(experiment)
        self._arms = [self._settings.control]
        self._time = DAWN  # when the last learned row's window closed
        self._lone_end = DAWN
        self._waiting: list[Rows] = []
        self._alerts: list[tuple[int, Alert]] = []

    @classmethod
    def start(cls, config: Config, experiment: str, metric: str) -> Self:
        return cls(config, experiment, metric, Model.of(estimators(config)))

    @classmethod
    def restore(cls, config: Config, state: StudyState) -> Self:
        study = cls(config, state.experiment, state.metric, Model.from_bytes(state.model))
        study.model.use(estimators(config))
        study._time, study._lone_end = state.time, state.lone_end
        study._waiting = list(state.waiting)
        if study.model.n:
            if state.experiment in config.experiments and study._arms[0] != state.arms[0]:
                raise StateError(
                    f"experiments.{state.experiment}.control: the stored models compare with "
                    f"{state.arms[0]!r}. Put that back, or start afresh with `liftstream reset`."
                )
            study._arms = list(state.arms)
        return study

    def state(self) -> StudyState:
        model = self.model.to_bytes()
        return StudyState(
            self.experiment,
            self.metric,
            self._arms,
            self._time,
            self._lone_end,
            model,
            self._waiting,
        )

    def add(self, rows: Rows) -> None:
        self._waiting.append(rows)

    def learn(self, complete: int) -> bool:
        """Learns the finished spans, given that all rows up to a time have been added."""
        if not self._waiting:
            return False
        duration = self._config.join.lateness
        # Until the control shows up the rows wait, so that a misnamed control can be put right.
        is_open = self._waiting[0].time.min() + duration > complete
        if (is_open or self._lacks_control()) and self._waiting_count() < MAX_SPAN_ROWS:
            if len(self._waiting) > 64:
                self._waiting = [Rows.concat(self._waiting)]
            return False
        rows = Rows.concat(self._waiting)
        finished, rest, self._lone_end = learning_order(rows, complete, duration, self._lone_end)
        self._waiting = [rows[rest]] if len(rest) else []
        for start in range(0, len(finished), TEACHING_ROWS):
            self._teach(rows[finished[start : start + TEACHING_ROWS]])
        return True

    def estimates(self) -> list[Estimate]:
        return [
            Estimate(
                self.experiment,
                self.metric,
                arm=self._arms[effect.arm],
                control=self._arms[0],
                estimator=effect.estimator,
                n=effect.n,
                estimate=_finite(effect.estimate),
                standard_error=_finite(effect.standard_error),
                low=_finite(effect.low),
                high=_finite(effect.high),
                propensity=effect.propensity,
                conditional=self._config.metrics[self.metric].conditional,
                time=format_time(self._time),
            )
            for effect in self.model.effects()
            if effect.arm < len(self._arms)
        ]

    def published_model(self) -> PublishedModel | None:
        if predictor := self.model.predictor_bytes():
            return PublishedModel(self.experiment, self.metric, self._arms[1:], predictor)
        return None

    def alerts(self, ending: bool = False) -> Iterator[tuple[int, Alert]]:
        """The alerts of the rows learned since the last call, each with its count of rows."""
        yield from self._alerts
        self._alerts = []
        if self._lacks_control() and self._waiting_count() >= (
            1 if ending else ROWS_WITHOUT_CONTROL
        ):
            arms = sorted({arm for rows in self._waiting for arm in rows.arm.words})
            message = (
                f"No unit of {self.experiment!r} is in the control arm {self._arms[0]!r}, so there "
                f"is nothing to compare with. Its arms are {', '.join(map(repr, arms))}. "
                f"Name the control under [experiments.{self.experiment}]."
            )
            time = min(int(rows.time.min()) for rows in self._waiting)
            yield 0, self._alert("overlap", time, message)

    def _teach(self, rows: Rows) -> None:
        _, firsts = np.unique(rows.arm.codes, return_index=True)
        appearing = [rows.arm.words[code] for code in np.argsort(firsts)]
        self._arms += [arm for arm in appearing if arm not in self._arms]
        w = np.array([self._arms.index(arm) for arm in rows.arm.words]).take(rows.arm.codes)
        shares = self._settings.split
        split = np.array([shares.get(arm, np.nan) for arm in self._arms]) if shares else None
        learned = self.model.n
        self.model.learn_many(rows.features, w, rows.y, rows.propensity, split=split)
        times = np.maximum(np.maximum.accumulate(rows.time), self._time)
        self._time = int(times[-1])
        for alert in self.model.alerts:
            if alert.n > learned:
                time, message = int(times[alert.n - learned - 1]), alert.message(self._arms)
                self._alerts.append((alert.n, self._alert(alert.kind, time, message)))

    def _alert(self, kind: str, time: int, message: str) -> Alert:
        return Alert(kind, self.experiment, self.metric, format_time(time), message)

    def _lacks_control(self) -> bool:
        return not self.model.n and all(self._arms[0] not in r.arm.words for r in self._waiting)

    def _waiting_count(self) -> int:
        return sum(map(len, self._waiting))


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
