"""Rows on their way into a model, and the checks that they pass first."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec import structs

from liftstream.columns import Bytes, Floats, Ints, Table
from liftstream.errors import InputError

MAX_ARMS, MAX_OUTCOME = 256, 1e60
SOURCES = ("logged", "configured", "learned")
LOGGED, CONFIGURED, LEARNED = range(3)
_WHOLE, _NUMBER = (int, np.integer), (float, int, np.floating, np.integer)


class Rows(Table):
    raw: Floats
    w: Ints
    y: Floats
    given: Floats
    """The logged or else configured probability of the row's arm, or NaN."""
    planned: Floats
    """The same for every arm, as far as it is known."""
    source: Bytes

    def cut(self, start: int, stop: int) -> Self:
        return type(self)(*(column[start:stop] for column in structs.astuple(self)))

    @classmethod
    def _concat(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*map(structs.astuple, parts), strict=True)
        return cls(*(stacked(same, np.nan) for same in columns))


def stacked(parts: Sequence[Any], fill: float) -> Any:
    """Concatenates arrays, widening the matrices that were made before a column appeared."""
    if parts[0].ndim == 2:
        width = max(part.shape[1] for part in parts)
        parts = [widened(part, width, fill) for part in parts]
    return np.concatenate(parts)


def widened(matrix: Floats, width: int, fill: float) -> Floats:
    if matrix.shape[1] >= width:
        return matrix
    return np.hstack([matrix, np.full((len(matrix), width - matrix.shape[1]), fill)])


def is_ordinary(w: Any, y: Any, propensity: Any) -> bool:
    """Whether one row's numbers are sure to pass ``checked``."""
    return bool(
        isinstance(w, _WHOLE)
        and 0 <= w < MAX_ARMS
        and isinstance(y, _NUMBER)
        and -MAX_OUTCOME <= y <= MAX_OUTCOME
        and (propensity is None or (isinstance(propensity, _NUMBER) and 0 < propensity <= 1))
    )


def checked(count: int, w: Any, y: Any, propensity: Any, split: Any, seen: int) -> Rows:
    """A copy of the arguments as rows, as yet without features. ``seen`` is the highest arm yet."""
    arms, y = _column("w", w, count), _column("y", y, count)
    if not ((arms >= 0) & (arms < MAX_ARMS) & (arms == np.floor(arms))).all():
        raise InputError(f"w must be 0 for the control and 1 to {MAX_ARMS - 1} for a treatment.")
    if (np.abs(y) > MAX_OUTCOME).any():
        raise InputError("y must be finite and below 1e60, or NaN where a unit has no outcome.")
    w = arms.astype(np.int64)
    planned, given = np.empty((count, 0)), np.full(count, np.nan)
    if split is not None:
        planned = _distribution("split", _numbers("split", split), count)
        given = _own(planned, w)
        # Whether the caller already lists an arm that is yet to appear depends on its batching.
        highest = np.maximum.accumulate(np.maximum(w, seen))
        planned[np.arange(planned.shape[1]) > highest[:, None]] = np.nan
        # The split is at fault, not the row, whose propensity can still be learned.
        planned[given == 0], given[given == 0] = np.nan, np.nan
    source = np.where(np.isnan(given), LEARNED, CONFIGURED).astype(np.uint8)
    if propensity is not None:
        logged, every = _logged(_numbers("propensity", propensity), w)
        has = ~np.isnan(logged)
        width = max(planned.shape[1], every.shape[1])
        planned = widened(planned, width, np.nan)
        planned[has] = widened(every, width, np.nan)[has]
        given[has], source[has] = logged[has], LOGGED
    return Rows(np.empty((count, 0)), w, y, given, planned, source)


def _logged(propensity: Floats, w: Ints) -> tuple[Floats, Floats]:
    if propensity.ndim == 2:
        every = _distribution("propensity", propensity, len(w))
        if every.shape[1] <= w.max(initial=1):
            raise InputError("propensity must be (rows,), or have a column for every arm.")
        own = _own(every, w)
    else:
        own, every = _column("propensity", propensity, len(w)), np.empty((len(w), 0))
    if ((own <= 0) | (own > 1)).any():
        raise InputError("The propensity of the arm that was given must be above 0 and at most 1.")
    return own, every


def _own(every: Floats, w: Ints) -> Floats:
    return widened(every, int(w.max(initial=0)) + 1, np.nan)[np.arange(len(w)), w]


def _distribution(name: str, values: Floats, count: int) -> Floats:
    if values.ndim not in (1, 2) or (values.ndim == 2 and len(values) != count):
        raise InputError(f"{name} must have a row for each of {count} rows, not {values.shape}.")
    if (values < 0).any() or (np.nansum(values, axis=-1) > 1.02).any():
        raise InputError(f"{name} must hold probabilities that sum to at most 1 over the arms.")
    return np.broadcast_to(values, (count, values.shape[-1])).copy()


def _column(name: str, values: Any, count: int) -> Floats:
    column = _numbers(name, values)
    if column.shape != (count,):
        raise InputError(f"x has {count} rows, so {name} must be ({count},), not {column.shape}.")
    return column


def _numbers(name: str, values: Any) -> Floats:
    try:
        return np.asarray(values).astype(np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
