"""The model of one experiment and metric: what the worker runs, and what a notebook gets."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from msgspec import structs

from liftstream.columns import Floats
from liftstream.errors import InputError, suggestion
from liftstream.features import Features
from liftstream.learn.alerts import Alert
from liftstream.learn.choices import Choices, Tables, chosen
from liftstream.learn.effects import Effect, effects
from liftstream.learn.envelope import is_sealed, seal, unseal
from liftstream.learn.predictor import Predictor
from liftstream.learn.rows import MAX_ARMS, checked, is_ordinary
from liftstream.learn.settings import Settings
from liftstream.learn.stretches import TICK
from liftstream.learn.tables import features, plain_row
from liftstream.learn.trainer import Trainer
from liftstream.learn.unlearned import unlearned
from liftstream.learn.uplift import UpliftModel
from liftstream.plugin import Explanation, require
from liftstream_schemas.evaluations import ModelEvaluation
from liftstream_schemas.outputs import Overlap

_SHARED = frozenset(Settings.__struct_fields__) - {"seed", "strict"}


class Model(UpliftModel):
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
        tables: dict[str, Any] = {estimator: parameters}
        if estimator != "auto" and not chosen(tables)[estimator].build(0).reports_effects():
            tables["aipw"] = {}
        self._start(Trainer(Settings(seed, True, **shared), _installed(tables)))

    @classmethod
    def of(cls, estimators: Tables, seed: int = 0, strict: bool = False, **shared: Any) -> Self:
        """Runs just these estimators, by label. Unless ``strict``, propensities that contradict
        the arms' shares raise an alert and not an error."""
        return cls.of_trainer(Trainer(Settings(seed, strict, **shared), _installed(estimators)))

    @classmethod
    def of_trainer(cls, trainer: Trainer) -> Self:
        model = cls.__new__(cls)
        model._start(trainer)
        return model

    def _start(self, trainer: Trainer) -> None:
        self._behind = trainer  # by the single rows, which wait until they fill a tick
        self._singles: list[tuple[Any, ...]] = []

    @property
    def _trainer(self) -> Trainer:
        if self._singles:
            (x, *columns), self._singles = zip(*self._singles, strict=True), []
            self.learn_many(Features.of(x), *columns)
        return self._behind

    def set_sensitivity(self, units_between_false_alarms: float, smallest_change: float) -> None:
        """From the next row on. A change in an effect of up to ``smallest_change`` is none."""
        settings = structs.asdict(self.settings)
        settings["smallest_change"] = smallest_change
        settings["units_between_false_alarms"] = units_between_false_alarms
        self._trainer.settings = Settings(**settings)

    def use(self, estimators: Tables) -> None:
        """Starts the estimators that are newly named, and stops the others, keeping their state."""
        self._trainer.use(_installed(estimators))

    def enable(self, label: str) -> None:
        """Lets an estimator that has failed go on from its last good state."""
        if label not in (choices := self._trainer.panel.choices):
            raise InputError(f"No estimator is called {label!r}. {suggestion(label, choices)}")
        again = structs.replace(choices[label], attempt=choices[label].attempt + 1)
        self._trainer.use(choices | {label: again})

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
        if not is_ordinary(w, y, propensity):
            return self.learn_many([x], [w], [y], None if propensity is None else [propensity])
        self._singles.append((plain_row(x), w, y, propensity))
        if not (n := self._behind.n) or (n + len(self._singles)) % TICK == 0:
            _ = self._trainer
        return None

    def effects(self) -> list[Effect]:
        """For each treatment, the effect by each estimator that reports one, from every row."""
        return effects(self._trainer)

    def effect(self, arm: int = 1) -> Effect:
        if not (found := self.effects()):
            advice = self._excuses() or "Add 'aipw'."
            raise InputError(f"None of this model's estimators reports an effect. {advice}")
        self._check_treatment(arm)
        return next(effect for effect in found if effect.arm == arm)

    @property
    def changes(self) -> dict[int, int]:
        """By treatment: the rows learned when its effect was last found to have changed."""
        return dict(self._trainer.team.recent.starts)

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
        explainers, columns = trainer.panel.running(lambda e: e.explains()), trainer.columns()
        if columns and explainers.keys() & trainer.panel.reporting():
            # So that an explanation rests on the rows of its effect.
            explainers |= trainer.team.reporters(unlearned(trainer).batches).overall
        found = {label: each.explain(columns, arm) for label, each in explainers.items()}
        return {label: each for label, each in found.items() if each and each != Explanation()}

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

    def lapses(self, ending: bool = False) -> dict[str, str]:
        """By estimator: why it did not start, or was left out of an answer. One that fails on the
        latest rows has its alert when their step is over, unless the stream is ``ending``."""
        return self._behind.team.lapses | self._behind.team.doubts(ending)

    def plugin_seconds(self) -> dict[str, float]:
        """The CPU time that each estimator has taken to learn since the last call."""
        return self._trainer.panel.spent()

    def to_bytes(self) -> bytes:
        return seal("model", self._trainer.state())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        """Opens what ``to_bytes`` or an export wrote. Raises ``StateError`` on bytes that are
        torn, foreign or newer than this release."""
        if is_sealed("export", data):
            return ExportedModel(data)
        return cls.of_trainer(Trainer.restored(unseal("model", data)))

    def _predictor(self) -> Predictor:
        return self._behind.predictor()

    def _costs(self, arms: int) -> Floats:
        return self._trainer.evaluator.costs(arms)

    def _excuses(self) -> str:
        failed = self.lapses(ending=True) | self._behind.panel.failures()
        return " ".join(f"{label!r} has failed. {why}" for label, why in failed.items())


class ExportedModel(Model):
    """A worker's published model, which scores and does nothing else."""

    def __init__(self, data: bytes) -> None:
        state = unseal("export", data)
        self._data, self._exported = data, Predictor.from_bytes(state["predictor"])
        self.arms: list[str] = state["arms"]
        """The control's name, and then each treatment's."""
        self._cost = np.array(state["cost"])
        self._singles = []

    @staticmethod
    def pack(predictor: bytes, arms: list[str], cost: list[float]) -> bytes:
        return seal("export", {"predictor": predictor, "arms": arms, "cost": cost})

    def to_bytes(self) -> bytes:
        return self._data

    @property
    def _behind(self) -> Trainer:  # type: ignore[override]
        raise InputError("An exported model only scores. It neither learns nor holds effects.")

    def _predictor(self) -> Predictor:
        return self._exported

    def _costs(self, arms: int) -> Floats:
        return self._cost[:arms]


def _installed(tables: Tables) -> Choices:
    choices = chosen(tables)
    for choice in choices.values():
        choice.build(0)
    return choices
