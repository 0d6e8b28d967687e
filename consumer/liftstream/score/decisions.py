"""From uplifts to arms. Arm 0 is the control throughout."""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.columns import Floats, Hashes, Ints
from liftstream.mixing import scrambled

NO_KEYS = np.empty(0, np.uint64)


class Rules(NamedTuple):
    """How one experiment's arms are chosen."""

    columns: Ints
    """By arm: its column of the uplift, or -1 if it has none."""
    cost: Floats
    starts: Ints
    """When each period of the split but the first begins."""
    planned: Floats
    """(periods, arms). An arm without a share is never chosen."""
    exploration: float
    salt: int
    """Keeps one experiment's draws apart from another's."""


def best_arms(uplift: Floats, cost: Floats) -> Ints:
    """With a column for every arm: that which adds most net of its cost, where NaN is never it."""
    rules = Rules(
        np.arange(len(cost)), cost, np.empty(0, np.int64), np.ones((1, len(cost))), 1.0, 0
    )
    return decide(rules, uplift, np.zeros(len(uplift), np.int64), NO_KEYS)[0]


def decide(rules: Rules, uplift: Floats, times: Ints, keys: Hashes) -> tuple[Ints, Ints, Floats]:
    """Each row's best arm and, unless there are no ``keys``, an arm drawn for it and its chance.

    The draw is epsilon-greedy. An arm that has no model yet keeps its planned share, and any other
    gets an even part of ``exploration``, or its share if that is less. A unit always rolls the same
    number, so it keeps its arm while the chances stand.
    """
    return _decide(*rules, uplift, times, keys)


@njit(cache=True)
def _decide(
    columns: Ints,
    cost: Floats,
    starts: Ints,
    planned: Floats,
    exploration: float,
    salt: int,
    uplift: Floats,
    times: Ints,
    keys: Hashes,
) -> tuple[Ints, Ints, Floats]:
    best, drawn = np.zeros(len(times), np.int64), np.zeros(len(keys), np.int64)
    given, chances = np.empty(len(keys)), np.empty(len(cost))
    for row in range(len(times)):
        period = live = 0
        for start in starts:
            period += start <= times[row]
        for arm in range(len(cost)):
            live += planned[period, arm] > 0
        most, left = -np.inf, 1.0
        for arm in range(len(cost)):
            gain = uplift[row, columns[arm]] if columns[arm] >= 0 else np.nan if arm else 0.0
            share = planned[period, arm]
            if share > 0 and gain - cost[arm] > most:
                best[row], most = arm, gain - cost[arm]
            chances[arm] = share if np.isnan(gain) else min(exploration / live, share)
            left -= chances[arm]
        if len(keys):
            chances[best[row]] += left if left > 1e-12 else 0.0  # a planned share stays as written
            drawn[row] = _roll(chances, keys[row] ^ np.uint64(salt))
            given[row] = chances[drawn[row]]
    return best, drawn, given


@njit(cache=True, inline="always")
def _roll(chances: Floats, key: np.uint64) -> int:
    # Scrambled anew, so that the arm has nothing to do with the order of learning.
    roll, arm, below = (scrambled(~key) >> np.uint64(11)) / 2**53, 0, chances[0]
    while roll >= below and arm < len(chances) - 1:
        arm += 1
        below += chances[arm]
    return arm
