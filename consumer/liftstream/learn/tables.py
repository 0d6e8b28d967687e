"""Reads arrays, dataframes and dicts as features."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from liftstream.cells import NUMBER, TEXT
from liftstream.columns import Floats, Labels
from liftstream.errors import InputError
from liftstream.features import Features, Value

_TEXT, _PLAIN = frozenset([str]), frozenset([float, bool, str, type(None)])
_NUMBERS = (float, int, np.bool_, Real, Decimal)


def features(x: Any) -> Features:
    """From a 2-D array, a pandas or polars dataframe, a dict of columns or a list of dicts."""
    if isinstance(x, Features):
        return x
    if hasattr(x, "columns"):
        if len(set(x.columns)) < len(x.columns):
            raise InputError("x has two columns of the same name. Rename one.")
        return _of_columns({str(name): x[name] for name in x.columns}, len(x))
    if isinstance(x, Mapping):
        shapes = {np.shape(column) for column in x.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
            raise InputError("A dict x must hold columns of one length. Give one row as [x].")
        return _of_columns({str(name): column for name, column in x.items()}, shape[0])
    if isinstance(x, list | tuple) and all(isinstance(row, Mapping) for row in x):
        return Features.of(list(map(plain_row, x)))
    table = x if isinstance(x, np.ndarray) else np.array(x, dtype=object)
    if table.ndim != 2:
        raise InputError(f"x must have a row a unit and a column a feature, not {table.shape}.")
    return _of_columns({f"x{i}": column for i, column in enumerate(table.T)}, len(table))


def plain_row(x: Mapping[str, Any]) -> dict[str, Value]:
    """A copy that holds built-in types only."""
    try:
        if _PLAIN.issuperset(map(type, x.values())) and _TEXT.issuperset(map(type, x)):
            return dict(x)
        return {str(k): v if type(v) in _PLAIN else _plain(k, v) for k, v in x.items()}
    except OverflowError:
        raise InputError("A feature holds a whole number that is too large for a float.") from None
    except (AttributeError, TypeError):
        raise InputError(f"A row must be a dict of features, not a {type(x).__name__}.") from None


def _of_columns(columns: Mapping[str, Any], rows: int) -> Features:
    values = np.empty((rows, len(columns)))
    kinds = np.full(values.shape, NUMBER, np.uint8)
    levels: dict[str, int] = {}
    for at, (name, column) in enumerate(columns.items()):
        cells = np.array(column, object) if isinstance(column, list | tuple) else np.asarray(column)
        if cells.dtype.kind in "biufmM":
            values[:, at] = _numbers(cells)
            continue
        plain = [_plain(name, cell) for cell in cells.tolist()]
        kinds[:, at] = [TEXT if isinstance(cell, str) else NUMBER for cell in plain]
        codes = [levels.setdefault(c, len(levels)) if isinstance(c, str) else c for c in plain]
        values[:, at] = np.array(codes, np.float64)
    names = Labels.used(np.tile(np.arange(len(columns), dtype=np.int32), rows), list(columns))
    counts = np.full(rows, len(columns), np.int32)
    return Features(counts, names, kinds.ravel(), values.ravel(), list(levels)).without_missing()


def _numbers(cells: Any) -> Floats:
    """Times become epoch seconds, and durations seconds."""
    if cells.dtype.kind == "M":
        cells = cells - np.datetime64(0, "s")
    return np.asarray(cells / np.timedelta64(1, "s") if cells.dtype.kind == "m" else cells, float)


def _plain(name: object, cell: object) -> Value:
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, _NUMBERS):
        return float(cell)
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    raise InputError(
        f"The feature {name!r} holds a {type(cell).__name__}. "
        "Give a number, text, a boolean or None."
    )
