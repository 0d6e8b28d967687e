"""The model of one experiment and metric: what the worker runs, and what a notebook gets."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import structs

from liftstream.columns import Bools, Floats, Ints
from liftstream.errors import InputError
from liftstream.features import Features
from liftstream.learn import registry
from liftstream.learn.alerts import Alert
from liftstream.learn.envelope import seal, unseal
from liftstream.learn.panel import DEFAULT_ESTIMATORS, Choices, Panel
from liftstream.learn.predictor import Predictor
from liftstream.learn.rows import MAX_ARMS, checked
from liftstream.learn.tables import features
from liftstream.learn.trainer import Settings, Trainer
from liftstream.plugin import Explanation, require
from liftstream.score.decisions import best_arms
from liftstream_schemas.evaluations import ModelEvaluation
from liftstream_schemas.outputs import Overlap

__all__ = ["DEFAULT_ESTIMATORS", "Alert", "Effect", "Model", "warm_up"]

_SHARED = frozenset(Settings.__struct_fields__) - {"seed", "strict"}


class Effect(NamedTuple):
    """A treatment's average effect against the control, with an always-valid 95% interval."""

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
    propensity: str
    recent: "Effect | None" = None
    """The same over the last ``recent.n`` rows, which came since a change was last detected."""


class Model:
    """Learns effects and uplift from rows in time order. How they are batched changes nothing.

    >>> rng = np.random.default_rng(0)
    >>> x, w = rng.normal(size=(5000, 2)), rng.integers(2, size=5000)
    >>> model = Model()
    >>> model.learn_many(x, w, w * (1 + x[:, 0]) + rng.normal(size=5000))
    >>> model.effect().low < 1 < model.effect().high
    True
    >>> round(model.predict_one({"x0": 1.0, "x1": 0.0}))
    2
    """

    def __init__(self, estimator: str = "auto", seed: int = 0, **parameters: Any) -> None:
        """``aipw`` runs beside an estimator that reports no effect of its own."""
        shared = {key: parameters.pop(key) for key in _SHARED if key in parameters}
        choices = {estimator: parameters}
        if (
            estimator != "auto"
            and not registry.estimator(estimator, 0, parameters).reports_effects()
        ):
            choices["aipw"] = {}
        self._start(choices, Settings(seed, True, **shared))

    @classmethod
    def of(cls, estimators: Choices, seed: int = 0, strict: bool = False, **shared: Any) -> Self:
        """Runs just these estimators. Unless ``strict``, propensities that contradict the arms'
        shares raise an alert and not an error."""
        model = cls.__new__(cls)
        model._start(estimators, Settings(seed, strict, **shared))
        return model

    def _start(self, choices: Choices, settings: Settings) -> None:
        seed, clip = settings.seed, settings.clip
        require(isinstance(seed, int) and 0 <= seed < 2**62, "seed", "a whole number from 0")
        require(isinstance(clip, float) and 0 < clip < 0.5, "clip", "between 0 and 0.5")
        for name in (settings.outcome_learner, settings.propensity_learner):
            registry.learner(name, seed)
        self._trainer = Trainer(settings, Panel(choices, seed))
        self.set_sensitivity(settings.units_between_false_alarms, settings.smallest_change)

    def set_sensitivity(self, units_between_false_alarms: float, smallest_change: float) -> None:
        """From the next row on. A change in an effect of up to ``smallest_change`` is none."""
        units, smallest = units_between_false_alarms, smallest_change
        fits = isinstance(units, Real) and 1e4 <= units <= 1e15
        require(fits, "units_between_false_alarms", "a number from 10,000 to 1e15")
        fits = isinstance(smallest, Real) and 0 <= smallest <= 1e60
        require(fits, "smallest_change", "a number from 0, in the outcome's units")
        self._trainer.settings = structs.replace(
            self.settings, units_between_false_alarms=float(units), smallest_change=float(smallest)
        )

    def use(self, estimators: Choices) -> None:
        """Starts the estimators that are newly named, and stops the others, keeping their state."""
        if self._trainer.panel.use(estimators):
            self._trainer.recent.use(self._trainer.panel.reporting())
            self._trainer.version += 1

    def use_cost(self, cost: Mapping[int, float]) -> None:
        """Each arm's cost in the outcome's units. After a change, the policy is valued afresh."""
        is_valid = isinstance(cost, Mapping) and all(
            arm in range(MAX_ARMS) and isinstance(each, Real) and math.isfinite(each)
            for arm, each in cost.items()
        )
        require(is_valid, "cost", "finite numbers by arm, such as {1: 0.5}")
        self._trainer.evaluator.use_cost({int(arm): float(each) for arm, each in cost.items()})

    @property
    def settings(self) -> Settings:
        return self._trainer.settings

    @property
    def n(self) -> int:
        return self._trainer.n

    @property
    def version(self) -> int:
        """Grows whenever predictions change."""
        return self._trainer.version

    @property
    def alerts(self) -> list[Alert]:
        return self._trainer.alerts

    def learn_many(
        self, x: Any, w: Any, y: Any, propensity: Any = None, *, split: Any = None
    ) -> None:
        """``w`` is 0 for the control. ``propensity`` is (rows, arms), or (rows,) for the arm that
        was given. ``split`` is the planned (arms,) or (rows, arms). NaN is unknown in all but w."""
        table = features(x)
        rows = checked(len(table), w, y, propensity, split, self._trainer.highest_arm)
        if len(rows):
            rows.raw = self._trainer.catalog.learn(table)
            self._trainer.take(rows)

    def learn_one(self, x: Mapping[str, Any], w: int, y: Any, propensity: Any = None) -> None:
        self.learn_many([x], [w], [y], None if propensity is None else [propensity])

    def predict_many(self, x: Any) -> Floats:
        """Uplift: (rows,) with one treatment, else (rows, treatments). NaN until it is ready."""
        return _shaped(self._predictor().predict(self._scorable(x)))

    def predict_one(self, x: Mapping[str, Any]) -> Any:
        """A float with one treatment, else an array."""
        uplift = self.predict_many([x])[0]
        return uplift if uplift.ndim else float(uplift)

    def predict_interval(self, x: Any) -> tuple[Floats, Floats]:
        """Pointwise 95% bounds, shaped as ``predict_many``. Infinite where there are none."""
        predicted = self._predictor().predict_with_interval(self._scorable(x))
        return _shaped(predicted.low), _shaped(predicted.high)

    def best_arms(self, x: Any) -> Ints:
        """For each row, the arm that adds most net of its cost, among those that are ready."""
        uplift = np.insert(self._predictor().predict(self._scorable(x)), 0, 0, axis=1)
        return best_arms(uplift, self._trainer.evaluator.costs(uplift.shape[1]))

    def no_data(self, x: Any) -> Bools:
        """(rows, arms), the control too: whether the arm has no data where the row lies."""
        return self._predictor().predict_with_interval(self._scorable(x)).no_data

    def effects(self) -> list[Effect]:
        """For each treatment, the effect by each estimator that reports one, from every row."""
        reporters, recent, arms, source = self._trainer.provisional()

        def since_change(arm: int, name: str) -> Effect | None:
            if arm not in recent:
                return None
            rows = self.n - self._trainer.recent.starts[arm]
            return Effect(arm, name, rows, *recent[arm][name].effect(arm), source)

        return [
            Effect(arm, name, self.n, *reporter.effect(arm), source, since_change(arm, name))
            for arm in range(1, arms)
            for name, reporter in reporters.items()
        ]

    def effect(self, arm: int = 1) -> Effect:
        effects = self.effects()
        if not effects:
            raise InputError("None of this model's estimators reports an effect. Add 'aipw'.")
        self._check_treatment(arm)
        return next(effect for effect in effects if effect.arm == arm)

    @property
    def changes(self) -> dict[int, int]:
        """By treatment: the rows learned when its effect was last found to have changed."""
        return dict(self._trainer.recent.starts)

    def overlap(self, arm: int = 1) -> Overlap | None:
        """The propensities of its units and of the control's, and how their features differ."""
        self._check_treatment(arm)
        return self._trainer.monitors.overlap(arm, self._trainer.columns)

    def weights(self, arm: int = 1) -> dict[str, float]:
        """Each estimator's share in a treatment's uplift. Empty until that is ready."""
        self._check_treatment(arm)
        return self._predictor().shares(arm)

    def explain(self, arm: int = 1) -> dict[str, Explanation]:
        """Feature importance, rules and projections, by the estimator that found them."""
        self._check_treatment(arm)
        trainer = self._trainer
        explainers, columns = trainer.panel.explainers(), trainer.columns()
        if columns and any(each.reports_effects() for each in explainers.values()):
            explainers |= trainer.provisional().reporters  # to rest on the rows of its effect
        found = {name: each.explain(columns, arm) for name, each in explainers.items()}
        return {name: each for name, each in found.items() if each != Explanation()}

    def evaluations(self, arms: Sequence[str] = ()) -> list[ModelEvaluation]:
        """For each treatment, how its scores did on rows that they had not seen. ``arms`` are the
        names to use. Empty for a model without features, or without scores."""
        trainer, scorers = self._trainer, self._trainer.panel.scorers()
        if not scorers or not trainer.catalog.columns:
            return []
        names = arms or [str(arm) for arm in range(trainer.highest_arm + 1)]
        require(not trainer.seen[len(names) :].any(), "arms", "a name for every arm")
        return trainer.evaluator.report(names, self.n, scorers)

    def evaluation(self, arm: int = 1) -> ModelEvaluation:
        self._check_treatment(arm)
        if not (evaluations := self.evaluations()):
            raise InputError("An evaluation needs rows with features, and an estimator of uplift.")
        return evaluations[arm - 1]

    def _check_treatment(self, arm: int) -> None:
        if arm not in range(1, (highest := self._trainer.highest_arm) + 1):
            raise InputError(f"arm must be a treatment from 1 to {highest}, not {arm!r}.")

    def predictor_bytes(self) -> bytes | None:
        """What ``Predictor.from_bytes`` needs to score as this model does, once it is ready."""
        predictor = self._predictor()
        return predictor.to_bytes() if predictor.ready() else None

    def to_bytes(self) -> bytes:
        trainer = self._trainer
        start = {"choices": trainer.panel.choices, "settings": structs.asdict(trainer.settings)}
        return seal("model", start | trainer.state())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ``StateError`` on bytes that are torn, foreign or newer than this release."""
        state = unseal("model", data)
        model = cls.of(state["choices"], **state["settings"])
        model._trainer.restore(state)
        return model

    def _predictor(self) -> Predictor:
        trainer, panel = self._trainer, self._trainer.panel
        counts = trainer.version, trainer.trained_arms - 1, trainer.settings.seed
        members = panel.choices, panel.scorers(), panel.weights()
        return Predictor(*counts, trainer.catalog, trainer.encoder, trainer.support, *members)

    def _scorable(self, x: Any) -> Features:
        if not self._trainer.panel.scorers():
            raise InputError("None of this model's estimators predicts uplift. Use 'auto'.")
        table, known = features(x), {name for name, _ in self._trainer.catalog.columns}
        if known and table.names.words and known.isdisjoint(table.names.words):
            raise InputError(
                f"x has none of the features that were learned, such as {min(known)!r}. "
                "The columns of an array are called x0, x1 and so on."
            )
        return table


def _shaped(columns: Floats) -> Floats:
    return columns[:, 0] if columns.shape[1] == 1 else columns


def warm_up(estimators: Choices) -> None:
    """Compiles or loads every kernel that learning and scoring with these estimators need."""
    rng, count = np.random.default_rng(0), 1_600
    number, w = rng.normal(size=count), rng.integers(2, size=count)
    text = rng.choice(["a", "b"], count)
    x = features({"number": number, "text": text})
    model = Model.of(estimators)
    model.learn_many(x, w, w * number * np.where(text == "a", 3, -1) + rng.normal(size=count))
    model.effects()
    if published := model.predictor_bytes():
        Predictor.from_bytes(published).predict_with_interval(x)
