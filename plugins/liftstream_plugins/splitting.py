"""The settings and the rule by which a tree's node is split, alone or in a forest."""

import math
from typing import NamedTuple

from numba import njit

from liftstream.plugin import require


class Splitting(NamedTuple):
    grace_period: int
    delta: float
    tie_threshold: float
    max_depth: int
    mtry: int


def checked(
    grace_period: int, delta: float, tie_threshold: float, max_depth: int, mtry: int
) -> Splitting:
    require(grace_period >= 2, "grace_period", "at least 2")
    require(1e-15 <= delta < 1, "delta", "from 1e-15 to below 1")
    require(tie_threshold >= 0, "tie_threshold", "at least 0")
    require(max_depth >= 1, "max_depth", "at least 1")
    require(mtry >= 0, "mtry", "a number of features, or 0 for the default")
    return Splitting(grace_period, float(delta), float(tie_threshold), max_depth, mtry)


@njit(cache=True)
def is_decided(best: float, runner_up: float, rows: float, splitting: Splitting) -> bool:
    """Whether the best feature leads the next by ``sqrt(2 log(1 / delta) / rows)``, or that bound
    is so small that they tie. Gains are ``z / sqrt(rows)``, which has no units."""
    lead = math.sqrt(2 * math.log(1 / splitting.delta))
    return best - runner_up > lead or lead < splitting.tie_threshold * math.sqrt(rows)
