"""Builds a River model from text that looks like Python, and is never run as Python.

The text may come from stored state that others can write to. So it can name only River's own
models and their parts, with literals and other such objects as arguments.
"""

import ast
import importlib
import inspect
from typing import Any

from river import base

from liftstream.plugin import InputError

MODULES = (
    "compose",
    "drift",
    "dummy",
    "ensemble",
    "facto",
    "feature_extraction",
    "feature_selection",
    "forest",
    "linear_model",
    "metrics",
    "model_selection",
    "neighbors",
    "optim",
    "optim.initializers",
    "optim.losses",
    "optim.schedulers",
    "preprocessing",
    "rules",
    "stats",
    "tree",
    "tree.splitter",
)


def build(text: str, seed: int) -> Any:
    """Each part that takes a seed and is given none gets this one."""
    try:
        return _value(ast.parse(f"({text})", mode="eval").body, seed)
    except Exception as error:
        raise InputError(f"Cannot build the River model {text!r}: {error}") from None


def _value(node: ast.expr, seed: int) -> Any:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _value(left, seed) | _value(right, seed)
        case ast.BinOp(left, ast.Add(), right):
            return _value(left, seed) + _value(right, seed)
        case ast.List(items):
            return [_value(item, seed) for item in items]
        case ast.Attribute():
            return _value(ast.Call(node, [], []), seed)
        case ast.Call(name, arguments, keywords):
            kind = _river_class(ast.unparse(name))
            named = {str(keyword.arg): _value(keyword.value, seed) for keyword in keywords}
            if "seed" in inspect.signature(kind).parameters:
                named.setdefault("seed", seed)
            return kind(*(_value(argument, seed) for argument in arguments), **named)
    return ast.literal_eval(node)


def _river_class(path: str) -> type:
    module, _, name = path.removeprefix("river.").rpartition(".")
    if module in MODULES:
        kind = getattr(importlib.import_module(f"river.{module}"), name, None)
        if isinstance(kind, type) and issubclass(kind, base.Base):
            return kind
    raise ValueError(f"{path} is not a class of River's in any of {', '.join(MODULES)}.")
