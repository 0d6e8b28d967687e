"""Intervals that survive being watched."""

import math


def confidence_sequence(rows: float, alpha: float, planned_rows: float) -> float:
    """The half-width after ``t = rows``, in standard errors (arXiv 2103.06476).

    It is ``sqrt(2 (t r + 1) / (t r) * log(sqrt(t r + 1) / alpha))``, narrowest near
    ``planned_rows``.

    >>> round(confidence_sequence(10_000, 0.05, 10_000), 2)
    3.04
    """
    spread = _NARROWEST * rows / planned_rows
    return math.sqrt(2 * (spread + 1) / spread * math.log(math.sqrt(spread + 1) / alpha))


# Solves u - log(1 + u) = -2 log(0.05). It must not follow alpha, which shrinks as arms are added.
_NARROWEST = 8.212
