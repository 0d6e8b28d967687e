"""Tests arm counts against a planned split, in a way that survives being watched."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from liftstream.columns import Codes, run_starts

PRIOR_STRENGTHS = (2, 100, 10_000)


def is_mismatch(counts: Mapping[str, int], split: Mapping[str, float], evidence: float) -> bool:
    """The Dirichlet-multinomial Bayes factor of Lindon and Malek (arXiv 2011.03567), averaged over
    prior strengths. Arms that the split does not list are left out."""
    total = sum(split.values())
    arms = [(counts.get(arm, 0), share / total) for arm, share in sorted(split.items())]
    units = sum(count for count, _ in arms)
    log_factors = [
        math.lgamma(strength)
        - math.lgamma(strength + units)
        + sum(
            math.lgamma(strength * share + count)
            - math.lgamma(strength * share)
            - count * math.log(share)
            for count, share in arms
        )
        for strength in PRIOR_STRENGTHS
    ]
    return bool(np.logaddexp.reduce(log_factors) >= math.log(evidence * len(PRIOR_STRENGTHS)))


def written_by_arm(arms: Codes) -> bool:
    """Whether arms in order of time come in far fewer runs than a random order would give, as when
    a job writes one arm and then another. Counts taken in the middle of that mean nothing.

    This is the Wald-Wolfowitz test, at three standard deviations.
    """
    size, counts = len(arms), np.array(sorted(Counter(arms.tolist()).values()), np.float64)
    runs = np.count_nonzero(run_starts(arms))
    if runs == len(counts):
        return True
    squares, cubes = (counts**2).sum(), (counts**3).sum()
    mean = size + 1 - squares / size
    spread = squares * (squares + size * (size + 1)) - 2 * size * cubes - size**3
    return bool(runs < mean - 3 * math.sqrt(max(spread, 0) / (size**2 * (size - 1))))
