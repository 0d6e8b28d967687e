"""Finds plugins by their entry points, and imports only those that are named."""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, NamedTuple

from liftstream.errors import InputError, NotInstalledError, PluginImportError, suggestion

if TYPE_CHECKING:
    from liftstream.plugin import Estimator, Learner

LearnerChoice = str | Mapping[str, Any]
"""A base learner's name, or a table of its ``name`` and its parameters."""


class PluginInfo(NamedTuple):
    name: str
    group: str
    distribution: str
    summary: str


def installed() -> list[PluginInfo]:
    """Every installed plugin. This imports them all, to read their summaries."""
    return [
        PluginInfo(name, group, point.dist.name if point.dist else "", _summary(group, name))
        for group in ("estimator", "learner")
        for name, point in sorted(_points(group).items())
    ]


def estimator(name: str, seed: int, parameters: Mapping[str, Any]) -> "Estimator":
    built: Estimator = _build("estimator", name, seed, parameters)
    return built


def learner(choice: LearnerChoice, seed: int) -> "Learner":
    """A new base learner, by the name of its entry point."""
    parameters = dict(choice) if isinstance(choice, Mapping) else {"name": choice}
    if not isinstance(name := parameters.pop("name", None), str):
        raise InputError(
            f'A learner is a name, or a table like {{ name = "trees", n_trees = 8 }}: {choice!r}.'
        )
    built: Learner = _build("learner", name, seed, parameters)
    return built


def _build(group: str, name: str, seed: int, parameters: Mapping[str, Any]) -> Any:
    plugin, defaults = _load(group, name)
    for key, value in parameters.items():
        if key not in defaults:
            fix = suggestion(key, defaults) if defaults else "It takes none."
            raise InputError(f"The {group} {name!r} has no parameter {key!r}. {fix}")
        kind = Mapping if key == "learner" else type(defaults[key])  # checked when it is built
        if kind in _KINDS and not isinstance(value, _KINDS[kind][0]):
            expected = _KINDS[kind][1]
            raise InputError(f"The parameter {key!r} of {name!r} must be {expected}: {value!r}.")
    return plugin(seed, **parameters)


_KINDS: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    str: ((str,), "text"),
}


@cache
def _points(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"liftstream.{group}s")}


@cache
def _load(group: str, name: str) -> tuple[Any, dict[str, Any]]:
    """The plugin's class, and its parameters with their defaults."""
    points = _points(group)
    if name not in points:
        raise NotInstalledError(
            f"No {group} called {name!r} is installed. {suggestion(name, points)}"
        )
    try:
        plugin = points[name].load()
    except (Exception, SystemExit) as error:
        raise PluginImportError(f"The {group} {name!r} failed to import: {error!r}.") from error
    _, *parameters = inspect.signature(plugin).parameters.values()
    return plugin, {parameter.name: parameter.default for parameter in parameters}


def _summary(group: str, name: str) -> str:
    try:
        return (inspect.getdoc(_load(group, name)[0]) or "").partition("\n")[0]
    except InputError as error:
        return str(error)
