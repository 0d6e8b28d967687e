"""The records that liftstream writes. Times are ISO 8601 in UTC."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct


class Joined(Struct, gc=False):
    """One unit's closed window for one metric."""

    experiment: str
    metric: str
    unit: str
    time: str
    x: Mapping[str, float | bool | str | None]
    w: str
    y: float | None


class Score(Struct, gc=False):
    """What each treatment is predicted to add for one unit. Null until a model is ready."""

    experiment: str
    metric: str
    unit: str
    uplift: dict[str, float] | None
    low: dict[str, float | None] | None
    high: dict[str, float | None] | None
    best_arm: str | None  # net of cost
    no_data: tuple[str, ...] | None  # the arms that have seen no units like this one
    estimator: str | None
    model_version: int | None
    arm: str | None  # drawn for a request, with this probability
    propensity: float | None


class Answer(Score, gc=False):
    """A score from ``Scorer``. Its ``unit`` is empty, and no arm is drawn, if none was given."""

    missing: tuple[str, ...]  # the features that the model uses and the caller left out


class Finding(Struct):
    """A number with a pointwise 95% interval. Each is null where the rows cannot tell."""

    name: str
    estimate: float | None = None
    standard_error: float | None = None
    low: float | None = None
    high: float | None = None


class Explanation(Struct, omit_defaults=True):
    """What one estimator has found about whom a treatment works for."""

    importance: dict[str, float] = {}  # each feature's share of the variance of the uplift
    rules: list[Finding] = []  # the effect in each segment, which is named by its conditions
    projection: list[Finding] = []  # the coefficients of the best linear projection


class Recent(Struct):
    """An estimate's figures over the ``n`` rows since its effect was last found to have changed."""

    since: str | None  # null for a table without times
    n: int
    estimate: float | None
    standard_error: float | None
    low: float | None
    high: float | None
    mean: float | None
    control_mean: float | None
    relative: float | None
    relative_low: float | None
    relative_high: float | None
    level: float = 0.95


class Estimate(Struct):
    """An arm's average effect against the control, over ``n`` closed rows of all arms."""

    experiment: str
    metric: str
    arm: str
    control: str
    estimator: str
    n: int
    estimate: float | None
    standard_error: float | None
    low: float | None
    high: float | None
    propensity: str
    sample_ratio: str
    conditional: bool
    time: str | None  # null for a table without times
    mean: float | None = None  # the mean outcome, had every unit been given this arm
    control_mean: float | None = None
    relative: float | None = None  # the effect over the size of the control's mean
    relative_low: float | None = None
    relative_high: float | None = None
    level: float = 0.95  # of the intervals
    missed: int = 0  # rows of the ``n`` that passed before the estimator began, or while it was out
    recent: Recent | None = None
    weights: dict[str, float] = {}  # each estimator's share in this arm's scores
    explanations: dict[str, Explanation] = {}  # by estimator


class Balance(Struct):
    """The segment of one feature in which two arms' units differ most."""

    segment: str
    control_share: float
    arm_share: float
    difference: float  # in standard deviations
    weighted_difference: float | None  # the same once units are weighted by their propensities


class Overlap(Struct):
    """How alike the units of a treatment and of the control are."""

    edges: list[float]  # of the ranges of the treatment's propensity among the two
    control: list[float]  # the share of the control's units in each range
    arm: list[float]
    balance: list[Balance]  # the least balanced features, worst first


class Alert(Struct):
    """Something to act on. ``experiment`` and ``metric`` are null where it concerns them all."""

    id: str
    kind: str
    experiment: str | None
    metric: str | None
    time: str | None  # null for a table without times
    message: str
    arm: str | None = None
    since: str | None = None  # about when it began
    change: float | None = None
    segment: str | None = None
    overlap: Overlap | None = None
    estimator: str | None = None  # the one that failed


class Reject(Struct, omit_defaults=True):
    """A late record with its ``fields``, or an unreadable one with its first 64 kB as ``raw``."""

    topic: str
    partition: int
    offset: int
    reason: str
    fields: dict[str, Any] | None = None
    raw: bytes | None = None
