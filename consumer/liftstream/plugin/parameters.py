"""Builds a plugin from parameters, which are checked against its signature first."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from inspect import Parameter
from typing import Any, TypeVar

import msgspec
import numpy as np

from liftstream.errors import InputError, suggestion
from liftstream.plugin.learners import LearnerChoice
from liftstream.plugin.roles import Plugin

P = TypeVar("P", bound=Plugin)

_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def build(plugin: Callable[..., P], name: str, seed: int, parameters: Mapping[str, Any]) -> P:
    """``name`` is for messages, as in "estimator 'forest'"."""
    named, takes_others = _parameters(plugin)
    others = [key for key in parameters if key not in named]
    if others and not takes_others:
        fix = suggestion(others[0], named) if named else "It takes none."
        raise InputError(f"The {name} has no parameter {others[0]!r}. {fix}")
    values = dict(parameters)
    for key, parameter in named.items():
        if key in parameters:
            values[key] = _converted(parameters[key], parameter, name)
        elif parameter.default is Parameter.empty:
            raise InputError(f"The {name} needs the parameter {key!r}, which has no default.")
    try:
        return plugin(seed, **values)
    except TypeError as error:
        if not others:
            raise
        raise InputError(f"The {name} refused {', '.join(map(repr, others))}: {error}.") from error


@cache
def _parameters(plugin: Callable[..., Plugin]) -> tuple[dict[str, Parameter], bool]:
    """Those after the seed, and whether ``**keywords`` takes any others."""
    try:
        signature = inspect.signature(plugin, eval_str=True)
    except (NameError, AttributeError, TypeError):  # an annotation for type checkers alone
        signature = inspect.signature(plugin)
    _, *parameters = signature.parameters.values()
    keywords = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
    named = {each.name: each for each in parameters if each.kind in keywords}
    return named, any(each.kind is Parameter.VAR_KEYWORD for each in parameters)


def _converted(value: Any, parameter: Parameter, name: str) -> Any:
    if value is parameter.default:
        return value
    kind, value = _kind(parameter), value.item() if isinstance(value, np.generic) else value
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        fault = f"must be {_WORDS[kind]}" if kind in _WORDS else f"does not fit ({error})"
        raise InputError(
            f"The parameter {parameter.name!r} of the {name} {fault}: {value!r}."
        ) from None
    except TypeError:  # a type that msgspec cannot check
        return value


def _kind(parameter: Parameter) -> Any:
    """Its annotation, or else the type of its default."""
    if parameter.annotation is not Parameter.empty and not isinstance(parameter.annotation, str):
        return parameter.annotation
    if parameter.name == "learner":
        return LearnerChoice
    kind = type(parameter.default)
    return kind if kind in (*_WORDS, list, tuple, dict) else Any
