"""The effect as a share of the control's mean."""

import math

from liftstream.plugin import Floats

DISTINCT_ERRORS = 2
"""A mean within this many standard errors of zero is nothing to divide by."""


def relative_effect(
    effect: float, control: float, covariance: Floats, errors: float
) -> tuple[float, float, float]:
    """``effect / |control|`` and Fieller's bounds: the ratios ``r`` for which ``effect - r
    |control|`` is within ``errors`` standard errors of zero. At the true ratio that is a mean of
    scores like any other, so the bounds hold as often as the effect's do."""
    (of_effect, joint), (_, of_control) = covariance.tolist()
    size, joint = abs(control), joint if control > 0 else -joint
    if size <= DISTINCT_ERRORS * math.sqrt(of_control):
        return math.nan, -math.inf, math.inf
    ratio, reach = effect / size, (errors / size) ** 2
    if not (square := 1 - reach * of_control) > 0:
        return ratio, -math.inf, math.inf
    middle = ratio - reach * joint
    root = math.sqrt(max(middle**2 - square * (ratio**2 - reach * of_effect), 0.0))
    return ratio, (middle - root) / square, (middle + root) / square
