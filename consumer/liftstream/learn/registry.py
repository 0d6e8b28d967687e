"""Finds plugins by their entry points, and imports only those that are named."""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any, Literal, NamedTuple

from liftstream.errors import InputError, NotInstalledError, PluginImportError, suggestion
from liftstream.plugin import VERSION, Estimator, Learner, LearnerChoice
from liftstream.plugin.parameters import build

Group = Literal["estimator", "learner"]
ROLES: dict[Group, type] = {"estimator": Estimator, "learner": Learner}


class PluginInfo(NamedTuple):
    name: str
    group: str
    distribution: str
    summary: str


def installed() -> list[PluginInfo]:
    """Every installed plugin. This imports them all, to read their summaries."""
    return [
        PluginInfo(point.name, group, _package(point), _summary(group, point.name))
        for group in ROLES
        for point in sorted(_points(group), key=lambda point: point.name)
    ]


def names(group: Group) -> set[str]:
    return _points(group).names


def estimator(name: str, seed: int, parameters: Mapping[str, Any]) -> Estimator:
    """Raises ``NotInstalledError``, ``PluginImportError``, or ``InputError`` for a parameter."""
    built: Estimator = build(load("estimator", name), f"estimator {name!r}", seed, parameters)
    return built


def learner(choice: LearnerChoice, seed: int) -> Learner:
    parameters = dict(choice) if isinstance(choice, Mapping) else {"name": choice}
    if not isinstance(name := parameters.pop("name", None), str):
        raise InputError(
            f'A learner is a name, or a table like {{ name = "trees", n_trees = 8 }}: {choice!r}.'
        )
    built: Learner = build(load("learner", name), f"learner {name!r}", seed, parameters)
    return built


@cache
def load(group: Group, name: str) -> type[Any]:
    """The plugin's class."""
    point, subject = _point(group, name), f"{group} {name!r}"
    try:
        plugin = point.load()
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        message = f"The {subject} failed to import: {error!r}."
        if isinstance(error, ImportError) and error.name == "liftstream.plugin":
            message += f" It may need a newer plugin contract than version {VERSION}."
        raise PluginImportError(message) from error
    return vetted(plugin, group, subject)


def vetted(plugin: Any, group: Group, subject: str) -> type[Any]:
    """Raises ``PluginImportError`` unless this release can run the class."""
    role = ROLES[group]
    if not (isinstance(plugin, type) and issubclass(plugin, role)):
        fault = f"is {plugin!r}, and must be a subclass of liftstream.plugin.{role.__name__}"
    elif type(contract := getattr(plugin, "contract", None)) is not int or contract < 1:
        fault = f"has contract = {contract!r}, which must be a whole number such as {VERSION}"
    elif contract > VERSION:
        fault = (
            f"needs version {contract} of the plugin contract, and this liftstream has version "
            f"{VERSION}. Upgrade liftstream, or install an earlier release of the plugin"
        )
    elif lacking := sorted(getattr(plugin, "__abstractmethods__", ())):
        fault = f"must define {' and '.join(lacking)}"
    elif not _takes_a_seed(plugin):
        fault = "must take a seed first, as in __init__(self, seed, size=10)"
    else:
        return plugin
    raise PluginImportError(f"The {subject} {fault}.")


def _takes_a_seed(plugin: type) -> bool:
    """By name, since any other parameter in first place would be given it without a sound."""
    first = next(iter(inspect.signature(plugin).parameters.values()), None)
    if first is None or first.kind >= first.KEYWORD_ONLY:
        return False
    return first.name == "seed" or first.kind is first.VAR_POSITIONAL


@cache
def _points(group: Group) -> EntryPoints:
    return entry_points(group=f"liftstream.{group}s")


def _point(group: Group, name: str) -> EntryPoint:
    claims = {point.value: point for point in _points(group).select(name=name)}
    if not claims:
        fix = suggestion(name, names(group))
        raise NotInstalledError(f"No {group} called {name!r} is installed. {fix}")
    if len(claims) > 1:
        packages = " and ".join(sorted(map(_package, claims.values())))
        raise PluginImportError(
            f"The {group} {name!r} is offered by {packages}. "
            "Uninstall one, or rename its entry point."
        )
    return claims.popitem()[1]


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _summary(group: Group, name: str) -> str:
    try:
        return (inspect.getdoc(load(group, name)) or "").partition("\n")[0]
    except InputError as error:
        return str(error)
