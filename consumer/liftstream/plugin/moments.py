"""What the power sums of two arms' outcomes say of how near to normal their difference is."""

import math

from liftstream.columns import Floats
from liftstream.plugin.intervals import confidence_sequence

INTERVAL_ROWS = 30
EVENTS = 10


def half_width(rows: float, alpha: float, planned_rows: float, skewness: float) -> float:
    """The confidence sequence's, in standard errors, with the first Cornish-Fisher term for a
    studentized mean allowed for on both sides."""
    z = confidence_sequence(rows, alpha, planned_rows)
    return z + skewness * (2 * z * z + 1) / 6


def central(sums: Floats) -> tuple[float, float, float, float]:
    """The count, the mean, and the sums of squares and cubes about the mean."""
    rows, first, second, third = sums.tolist()
    mean = first / max(rows, 1)
    squares = second - mean * first
    cubes = third - 3 * mean * second + 2 * mean * mean * first
    return rows, mean, squares if squares > 1e-12 * second else 0.0, cubes


def _events(sums: Floats) -> float:
    """``rows / skewness^2``, at most the rows: the conversions of a rare binary outcome, and fewer
    for a long-tailed one. It says how near to normal the mean is."""
    rows, _, squares, cubes = central(sums)
    if squares == 0:
        return 0.0
    return 1 / max((cubes / squares**1.5) ** 2, 1 / rows)


def skew(control: Floats, treated: Floats) -> float:
    """The skewness of a difference of means, were both arms as skewed as the more skewed one.

    A small arm that has yet to meet its large outcomes cannot show its own skewness.
    """
    a, b = 1 / control[0], 1 / treated[0]
    return float(row_skew(control, treated) * abs(a * a - b * b) / (a + b) ** 1.5)


def row_skew(control: Floats, treated: Floats) -> float:
    """The skewness of one outcome of the more skewed arm."""
    sides = [central(sums) for sums in (control, treated)]
    return max(abs(c) / s**1.5 * math.sqrt(rows) if s else 0.0 for rows, _, s, c in sides)


def settled(control: Floats, treated: Floats) -> bool:
    """Whether both arms have had enough events for a normal interval."""
    if min(control[0], treated[0]) < INTERVAL_ROWS:
        return False
    return _enough(control, treated) and _enough(treated, control)


def _enough(own: Floats, other: Floats) -> bool:
    if _events(own) >= EVENTS:
        return True
    # An arm that hardly varies, where the other does, is known well once it has missed many events.
    quiet = central(own)[2] / own[0] < 0.05 * central(other)[2] / other[0]
    return bool(quiet and _events(other) * min(own[0] / other[0], 1) >= 5 * EVENTS)
