"""Checks what a plugin returns, and puts its faults into words."""

import math
import traceback
import warnings
from pathlib import Path

import numpy as np
from msgspec import convert, json, to_builtins
from numba import njit

from liftstream.columns import Floats
from liftstream.errors import LiftstreamError, PluginWarning
from liftstream.plugin import Estimate, Estimator, Explanation, Inputs

FAULTS = BaseException  # a library written in Rust raises its panics as one
MAX_EXPLANATION_BYTES = 100_000


class AnswerError(LiftstreamError):
    """A plugin has returned what the contract does not allow."""


def reason(label: str, fault: BaseException) -> str:
    """Also warns, for a caller that is not watching the alerts."""
    if isinstance(fault, KeyboardInterrupt):
        raise fault
    text = str(fault)[:400].rstrip(".")
    if not isinstance(fault, LiftstreamError):
        place = traceback.extract_tb(fault.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        text = f"It raised {type(fault).__name__} at {where}: {text}"
    warnings.warn(f"{label!r} has failed. {text}.", PluginWarning, stacklevel=2)
    return f"{text}."


def numbers(values: object, rows: int) -> Floats:
    """A finite number a row."""
    column = _column(values, rows)
    if not math.isfinite(_squares(column)):
        raise AnswerError("It predicted NaN or an infinite number.")
    return column


def uplift(estimator: Estimator, x: Inputs, arm: int) -> Floats | None:
    predicted = estimator.predict(x, arm)
    return None if predicted is None else numbers(predicted, len(x.bins))


def uplift_with_error(
    estimator: Estimator, x: Inputs, arm: int
) -> tuple[Floats | None, Floats | None]:
    predicted, error = estimator.predict_with_error(x, arm)
    if predicted is None:
        return None, None
    if error is not None:
        error = _column(error, len(x.bins))
        if math.isnan(_squares(error)):
            raise AnswerError("It gave NaN for a standard error.")
    return numbers(predicted, len(x.bins)), error


def effect(estimator: Estimator, arm: int) -> Estimate:
    if not isinstance(given := estimator.effect(arm), Estimate):
        raise AnswerError(f"Its effect is a {type(given).__name__}, and not an Estimate.")
    found = Estimate._make(map(float, given))
    if not 0 < found.level < 1:
        raise AnswerError(f"Its effect's level is {found.level}, and must be between 0 and 1.")
    if not (found.low <= found.high and found.relative_low <= found.relative_high):
        raise AnswerError("A bound of its effect is NaN, or its bounds are the wrong way round.")
    is_none_yet = math.isnan(found.estimate) and not any(map(math.isfinite, found[1:4]))
    if not (is_none_yet or math.isfinite(found.estimate)):
        raise AnswerError("Its effect is NaN or infinite.")
    if math.isinf(found.low) or math.isinf(found.high):  # half an interval is none
        found = found._replace(low=-math.inf, high=math.inf)
    if math.isinf(found.relative_low) or math.isinf(found.relative_high):
        found = found._replace(relative_low=-math.inf, relative_high=math.inf)
    return found


def explanation(given: object) -> Explanation:
    """One that would not leave room in its record is left out."""
    found = convert(to_builtins(given, enc_hook=float), Explanation)
    return found if len(json.encode(found)) <= MAX_EXPLANATION_BYTES else Explanation()


def _column(given: object, rows: int) -> Floats:
    values = np.asarray(given, np.float64, "C")
    if values.shape != (rows,):
        raise AnswerError(f"It predicted an array of shape {values.shape} for {rows} rows.")
    return values


@njit(cache=True)
def _squares(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value * value
    return total
