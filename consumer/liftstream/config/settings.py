"""Every setting, with its type and default. Each check names its key relative to its table."""

import math
from collections.abc import Sequence
from ipaddress import ip_address
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct, field

from liftstream.alerts import UNITS_BETWEEN_FALSE_ALARMS
from liftstream.blocks import Kind
from liftstream.columns import Floats, Ints
from liftstream.config.inputs import RECORDS, REGISTRY_FORMATS, Input, check_topic_name, listed
from liftstream.errors import InputError, suggestion
from liftstream.times import DAWN, DAY, MINUTE, SECOND

Text = Annotated[str, Meta(min_length=1)]
Estimators = Annotated[list[Text], Meta(min_length=1)]


class Duration(int):
    """Written as "10m"; held in microseconds."""


class Time(int):
    """Written as ISO 8601; held in microseconds."""


class Metric(Struct, frozen=True):
    event: Text | Annotated[list[Text], Meta(min_length=1)]
    aggregate: Literal["any", "count", "sum", "mean", "last"]
    window: Duration
    cap: Annotated[float, Meta(gt=0)] | None = None
    smallest_change: Annotated[float, Meta(ge=0, le=1e60)] = 0.0  # in its effect, to alert on
    estimators: Estimators | None = None

    def __post_init__(self) -> None:
        if not self.window:
            raise InputError('window: it must be longer than zero, such as "24h".')

    @property
    def events(self) -> list[str]:
        return listed(self.event)

    @property
    def needs_value(self) -> bool:
        return self.aggregate not in ("any", "count")

    @property
    def conditional(self) -> bool:
        """Whether a unit without an outcome has no ``y`` at all."""
        return self.aggregate in ("mean", "last")


class Join(Struct, frozen=True):
    lateness: Duration = Duration(10 * MINUTE)
    keep: Duration = Duration(2 * DAY)
    quiet: Duration = Duration(10 * SECOND)
    max_silence: Duration | None = None


Shares = dict[str, Annotated[float, Meta(gt=0, le=1)]]


class Period(Struct, frozen=True, forbid_unknown_fields=True):
    """A split that holds from a time until the next period's."""

    shares: Shares
    start: Time = field(default=Time(DAWN), name="from")


class Experiment(Struct, frozen=True):
    control: Text = "control"
    split: Shares | list[Period] | None = None
    cost: dict[str, float | dict[str, float]] = field(default_factory=dict)  # an arm, or a metric
    exploration: Annotated[float, Meta(gt=0, le=1)] = 0.1
    end: Time | None = None
    estimators: Estimators | dict[str, Estimators] | None = None  # or by metric

    def __post_init__(self) -> None:
        if any(earlier.start >= later.start for earlier, later in pairwise(self.periods)):
            raise InputError("split: each period needs a `from` that is later than the last one's.")
        for period in self.periods:
            if not math.isclose(total := sum(period.shares.values()), 1, abs_tol=0.011):
                raise InputError(f"split: the shares add up to {total:g}. Make them add up to 1.")
        planned = {arm for period in self.periods for arm in period.shares}
        if planned and self.control not in planned:
            hint = suggestion(self.control, planned)
            raise InputError(f"control: {self.control!r} is not an arm of the split. {hint}")
        if planned and (strays := self.arms - planned):
            hint = suggestion(min(strays), planned)
            raise InputError(f"cost: {min(strays)!r} is not an arm of the split. {hint}")

    @property
    def periods(self) -> list[Period]:
        return [Period(self.split)] if isinstance(self.split, dict) else self.split or []

    @property
    def arms(self) -> set[str]:
        """Those that the configuration names."""
        costed = (cost if isinstance(cost, dict) else [key] for key, cost in self.cost.items())
        return {self.control}.union(*costed, *(period.shares for period in self.periods))

    def period_of(self, times: Ints) -> Ints:
        """Positions in ``periods``, or -1 before the first."""
        return np.searchsorted([period.start for period in self.periods], times, "right") - 1

    def shares(self, times: Ints, arms: Sequence[str]) -> Floats:
        """Each arm's planned share at each time, or NaN where there is none."""
        splits = [*(period.shares for period in self.periods), {}]
        table = np.array([[split.get(arm, np.nan) for arm in arms] for split in splits])
        return table.take(self.period_of(times), axis=0)

    def cost_of(self, arm: str, metric: str) -> float:
        """In the metric's own units. A table under a metric's name holds for that one alone."""
        own = self.cost.get(metric)
        cost = (own if isinstance(own, dict) else self.cost).get(arm)
        return cost if isinstance(cost, int | float) else 0.0


class Nuisance(Struct, frozen=True):
    """The outcome and propensity models that all estimators share."""

    outcome_learner: str | dict[str, Any] = "surfaces"
    propensity_learner: str | dict[str, Any] = "spline"
    clip: float = 0.01


class Alerts(Struct, frozen=True):
    units_between_false_alarms: Annotated[float, Meta(ge=1e4, le=1e15)] = UNITS_BETWEEN_FALSE_ALARMS


class Output(Struct, frozen=True):
    joined: bool = False
    format: Literal["json", "msgpack", "avro"] = "json"


class Http(Struct, frozen=True):
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8080  # 0 takes any free one
    host: Text = "127.0.0.1"
    token: Text | None = None
    stuck_after: Duration = Duration(5 * MINUTE)

    def __post_init__(self) -> None:
        if not self.is_loopback and self.token is None:
            raise InputError(
                f"token: other machines can reach {self.host!r}, so results and scoring need one. "
                'Add token = "${LIFTSTREAM_TOKEN}", and export a long random text as that.'
            )
        if self.stuck_after < 5 * SECOND:
            raise InputError('stuck_after: it must be at least "5s".')

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


class Config(Struct, frozen=True):
    name: str
    assignments: list[Input]
    outcomes: list[Input]
    metrics: dict[str, Metric]
    profiles: list[Input] = field(default_factory=list)
    requests: list[Input] = field(default_factory=list)
    estimators: Estimators | None = None
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    nuisance: Nuisance = field(default_factory=Nuisance)
    state_dir: Text = ".liftstream"
    partitions: Annotated[int, Meta(ge=1, le=1_024)] = 4
    kafka: dict[str, str | int | float | bool] = field(default_factory=dict)
    registry: dict[str, str | int | float | bool] = field(default_factory=dict)
    join: Join = field(default_factory=Join)
    experiments: dict[str, Experiment] = field(default_factory=dict)
    alerts: Alerts = field(default_factory=Alerts)
    output: Output = field(default_factory=Output)
    http: Http | None = None

    def __post_init__(self) -> None:
        check_topic_name("name", self.name)
        if not self.metrics:
            raise InputError(
                "metrics: there is none. Add a table such as [metrics.spend], "
                "with event, aggregate and window."
            )
        for topic, mappings in self.topics.items():
            (one, first), *others = mappings
            for kind, mapping in others:
                if mapping.format != first.format:
                    raise InputError(
                        f"{kind}.format: {topic!r} is {first.format} for {one}. Make them equal."
                    )
                if kind in ("profiles", "requests") and not mapping.where:
                    raise InputError(
                        f"{kind}.where: {topic!r} holds {one} too. Say which records are which."
                    )
        formats = {mappings[0][1].format for mappings in self.topics.values()} | {
            self.output.format
        }
        if formats & set(REGISTRY_FORMATS) and "url" not in self.registry:
            raise InputError(
                'registry.url: this format needs one. Add [registry], with url = "https://...".'
            )
        for name, experiment in self.experiments.items():
            for key, cost in experiment.cost.items():
                if isinstance(cost, dict) and key not in self.metrics:
                    hint = suggestion(key, self.metrics)
                    raise InputError(f"experiments.{name}.cost.{key}: no such metric. {hint}")
            by_metric = experiment.estimators if isinstance(experiment.estimators, dict) else {}
            for key in by_metric.keys() - self.metrics.keys():
                hint = suggestion(key, self.metrics)
                raise InputError(f"experiments.{name}.estimators.{key}: no such metric. {hint}")

    @property
    def topics(self) -> dict[str, list[tuple[Kind, Input]]]:
        """Each input topic, with the mappings that draw on it."""
        topics: dict[str, list[tuple[Kind, Input]]] = {}
        for kind in RECORDS:
            for mapping in getattr(self, kind):
                topics.setdefault(mapping.topic, []).append((kind, mapping))
        return topics

    def experiment(self, name: str) -> Experiment:
        return self.experiments.get(name, Experiment())

    def estimators_of(self, experiment: str, metric: str) -> list[str] | None:
        """The experiment's own, else the metric's, else the application's."""
        own = self.experiment(experiment).estimators
        own = own.get(metric) if isinstance(own, dict) else own
        return own or self.metrics[metric].estimators or self.estimators

    @property
    def windows(self) -> list[int]:
        """The distinct windows, shortest first."""
        return sorted({int(metric.window) for metric in self.metrics.values()})

    @property
    def retention(self) -> int:
        """How far behind the watermark outcomes are kept."""
        return self.windows[-1] + self.join.keep
