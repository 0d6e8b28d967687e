"""From uplifts to arms. Column 0 is the control throughout."""

from typing import NamedTuple

import numpy as np

from liftstream.columns import Floats, Hashes, Ints, mix


class Draw(NamedTuple):
    arm: Ints
    propensity: Floats


def best_arms(uplift: Floats, cost: Floats) -> Ints:
    """The arm that adds most net of its cost, among those whose uplift is not NaN."""
    best: Ints = np.nan_to_num(uplift - cost, nan=-np.inf).argmax(axis=1)
    return best


def chances(uplift: Floats, cost: Floats, planned: Floats, exploration: float) -> Floats:
    """Epsilon-greedy over the arms with a planned share. One that has no model yet keeps that
    share, and any other gets an even part of ``exploration``, or its share if that is less."""
    live = planned > 0
    floor = exploration / live.sum(axis=1, keepdims=True)
    probability = np.where(np.isnan(uplift), planned, live * np.minimum(floor, planned))
    best = best_arms(np.where(live, uplift, np.nan), cost)
    probability[np.arange(len(best)), best] += 1 - probability.sum(axis=1)
    return probability


def draw(probability: Floats, enrolments: Hashes) -> Draw:
    """A unit always rolls the same number, so it keeps its arm while the chances stand."""
    # Scrambled anew, so that the arm has nothing to do with the order of learning.
    rolls = (mix(~enrolments) >> np.uint64(11)) / 2**53
    arm = (rolls[:, None] >= probability.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Draw(arm, probability[np.arange(len(arm)), arm])
