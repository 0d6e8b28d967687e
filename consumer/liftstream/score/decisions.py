"""From uplifts to arms. Column 0 is the control throughout."""

import numpy as np
from numba import njit

from liftstream.columns import Floats, Hashes, Ints
from liftstream.mixing import scrambled


def best_arms(uplift: Floats, cost: Floats, planned: Floats | None = None) -> Ints:
    """The arm that adds most net of its cost, among those whose uplift is not NaN and that have a
    planned share."""
    best = np.empty(len(uplift), np.int64)
    _best(uplift, cost, np.ones(uplift.shape) if planned is None else planned, best)
    return best


def chances(uplift: Floats, best: Ints, planned: Floats, exploration: float) -> Floats:
    """Epsilon-greedy over the arms with a planned share. One that has no model yet keeps that
    share, and any other gets an even part of ``exploration``, or its share if that is less."""
    probability = np.empty(uplift.shape)
    _chances(uplift, best, planned, exploration, probability)
    return probability


def draw(probability: Floats, units: Hashes, experiment: np.uint64) -> tuple[Ints, Floats]:
    """Each unit's arm and its chance. A unit always rolls the same number in an experiment, so it
    keeps its arm while the chances stand."""
    arms, propensities = np.empty(len(units), np.int64), np.empty(len(units))
    _draw(probability, units, experiment, arms, propensities)
    return arms, propensities


@njit(cache=True)
def _best(uplift: Floats, cost: Floats, planned: Floats, best: Ints) -> None:
    for row in range(len(uplift)):
        best[row], most = 0, -np.inf
        for arm in range(len(cost)):
            if planned[row, arm] > 0 and uplift[row, arm] - cost[arm] > most:
                best[row], most = arm, uplift[row, arm] - cost[arm]


@njit(cache=True)
def _chances(uplift: Floats, best: Ints, planned: Floats, exploration: float, out: Floats) -> None:
    for row, shares in enumerate(planned):
        live, left = 0, 1.0
        for share in shares:
            live += share > 0
        for arm, share in enumerate(shares):
            out[row, arm] = share if np.isnan(uplift[row, arm]) else min(exploration / live, share)
            left -= out[row, arm]
        out[row, best[row]] += left


@njit(cache=True)
def _draw(chance: Floats, units: Hashes, experiment: np.uint64, arms: Ints, given: Floats) -> None:
    for row in range(len(units)):
        # Scrambled anew, so that the arm has nothing to do with the order of learning.
        roll = (scrambled(~(units[row] ^ scrambled(experiment))) >> np.uint64(11)) / 2**53
        arm, below = 0, chance[row, 0]
        while roll >= below and arm < chance.shape[1] - 1:
            arm += 1
            below += chance[row, arm]
        arms[row], given[row] = arm, chance[row, arm]
