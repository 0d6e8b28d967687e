"""Which estimators run, under which labels and with which parameters."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from msgspec import Meta, Struct, ValidationError, convert

from liftstream.errors import InputError
from liftstream.learn import registry
from liftstream.plugin import Estimator

Tables = Mapping[str, Mapping[str, Any]]
"""Estimators by label, each with its parameters as the user wrote them."""
DEFAULT_ESTIMATORS = ("aipw", "forest", "dr-learner")
_OURS = ("plugin", "cpu_budget", "attempt")


class Choice(Struct, frozen=True):
    plugin: str
    parameters: dict[str, Any]
    cpu_budget: Annotated[float, Meta(gt=0)] = 5.0  # milliseconds a row and treatment
    attempt: int = 1

    @classmethod
    def of(cls, label: str, table: Mapping[str, Any]) -> Self:
        ours = {key: value for key, value in table.items() if key in _OURS}
        parameters = {key: value for key, value in table.items() if key not in _OURS}
        try:
            return convert({"plugin": label, **ours, "parameters": parameters}, cls)
        except ValidationError as error:
            raise InputError(f"A parameter of {label!r} does not fit: {error}.") from None

    def build(self, seed: int) -> Estimator:
        return registry.estimator(self.plugin, seed, self.parameters)

    def continues(self, other: Self) -> bool:
        """Whether it can go on from the other's state."""
        return (self.plugin, self.parameters) == (other.plugin, other.parameters)


Choices = dict[str, Choice]


def chosen(tables: Tables, named: Collection[str] = ()) -> Choices:
    """Those ``named``, or else all that have a table. ``auto`` is always the blend of the others.
    Named alone, it stands for the defaults."""
    if tables.get("auto"):
        raise InputError(
            f"'auto' has no parameter {next(iter(tables['auto']))!r}. "
            "Name the estimator that takes it."
        )
    if not (named := named or tables):
        raise InputError(f"Name at least one estimator, such as {DEFAULT_ESTIMATORS[0]!r}.")
    labels = [label for label in named if label != "auto"] or DEFAULT_ESTIMATORS
    return {label: Choice.of(label, tables.get(label, {})) for label in sorted(labels)}
