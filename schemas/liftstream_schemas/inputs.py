"""The records that liftstream reads. Fields that are not named here are ignored."""

from typing import Annotated, Any

from msgspec import Meta, Struct

MAX_FEATURES = 1_000
MAX_VALUE = 1e18

Name = Annotated[str, Meta(min_length=1, max_length=1_000)] | int
Time = Annotated[Any, Meta(description="ISO 8601, or epoch seconds, milliseconds or microseconds")]
FeatureValues = Annotated[dict[str, float | bool | str | None], Meta(max_length=MAX_FEATURES)]


class Assignment(Struct, gc=False):
    """A unit was given an arm of an experiment."""

    unit: Name
    experiment: Name
    arm: Name | bool
    time: Time
    features: FeatureValues | None = None
    propensity: Annotated[float, Meta(gt=0, le=1)] | None = None


class Profile(Struct, gc=False):
    """What was known of a unit at a time. It replaces the unit's earlier profile as a whole."""

    unit: Name
    time: Time
    features: FeatureValues | None = None


class Request(Struct, gc=False):
    """A unit that has no arm yet, and is to be scored. Without a time, it is now."""

    unit: Name
    experiment: Name
    time: Time = None
    features: FeatureValues | None = None


class Outcome(Struct, gc=False):
    """A unit did something."""

    unit: Name
    event: Name
    time: Time
    value: Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)] | None = None
    id: Annotated[str, Meta(max_length=1_000)] | int | None = None
