"""Every setting, with its type and default. Each check names its key relative to its table."""

import math
import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from liftstream.errors import InputError, suggestion
from liftstream.times import DAY, MINUTE, SECOND

Text = Annotated[str, Meta(min_length=1)]

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")


class Duration(int):
    """Written as "10m"; held in microseconds."""


class Time(int):
    """Written as ISO 8601; held in microseconds."""


def _check_topic_name(key: str, name: str) -> None:
    if not _TOPIC_NAME.fullmatch(name):
        raise InputError(
            f"{key}: {name!r} cannot name a Kafka topic. "
            "Use up to 200 letters, digits, dots, dashes and underscores."
        )


class Input(Struct, frozen=True):
    topic: str
    format: Literal["json", "msgpack"] = "json"

    def __post_init__(self) -> None:
        _check_topic_name("topic", self.topic)


class Metric(Struct, frozen=True):
    event: Text
    aggregate: Literal["any", "count", "sum", "mean", "last"]
    window: Duration
    cap: Annotated[float, Meta(gt=0)] | None = None

    def __post_init__(self) -> None:
        if not self.window:
            raise InputError('window: it must be longer than zero, such as "24h".')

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


class Experiment(Struct, frozen=True):
    control: Text = "control"
    split: dict[str, Annotated[float, Meta(gt=0, le=1)]] | None = None
    end: Time | None = None

    def __post_init__(self) -> None:
        if self.split is None:
            return
        if self.control not in self.split:
            raise InputError(
                f"control: {self.control!r} is not an arm of the split. "
                + suggestion(self.control, self.split)
            )
        if not math.isclose(total := sum(self.split.values()), 1, abs_tol=0.011):
            raise InputError(f"split: the shares add up to {total:g}. Make them add up to 1.")


class Output(Struct, frozen=True):
    joined: bool = False


class Config(Struct, frozen=True):
    name: str
    assignments: Input
    outcomes: Input
    metrics: dict[str, Metric]
    estimators: Annotated[list[str], Meta(min_length=1)] | None = None
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    state_dir: Text = ".liftstream"
    partitions: Annotated[int, Meta(ge=1, le=1_024)] = 4
    kafka: dict[str, str | int | float | bool] = field(default_factory=dict)
    join: Join = field(default_factory=Join)
    experiments: dict[str, Experiment] = field(default_factory=dict)
    output: Output = field(default_factory=Output)

    def __post_init__(self) -> None:
        _check_topic_name("name", self.name)
        if not self.metrics:
            raise InputError(
                "metrics: there is none. Add a table such as [metrics.spend], "
                "with event, aggregate and window."
            )
        if self.assignments.topic == self.outcomes.topic:
            raise InputError("outcomes.topic: it must differ from assignments.topic.")

    def experiment(self, name: str) -> Experiment:
        return self.experiments.get(name, Experiment())

    @property
    def windows(self) -> list[int]:
        """The distinct windows, shortest first."""
        return sorted({int(metric.window) for metric in self.metrics.values()})

    @property
    def retention(self) -> int:
        """How far behind the watermark outcomes are kept."""
        return self.windows[-1] + self.join.keep
