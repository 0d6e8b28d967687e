"""Cuts the sequence of arms into stretches of steady shares, and judges given propensities."""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.columns import Bytes, Floats, Ints

TICK = 100
"""Rows are scored and watched this many at a time."""
WINDOW = 4_000
"""The most rows that a share is taken from."""
LIVE_ROWS = 5
AWAY_ROWS = 14
"""An arm that has missed this many of its rows is not absent by chance."""

FITS, APART, ALONE, UNSURE, CONTRADICTS = range(5)
"""Given propensities fit the shares; or some arms are away; or all but one are; or they fit
badly, for no clear reason; or the arms that are present stand in the wrong ratio."""

_X_LOG_X = np.arange(WINDOW + 1, dtype=np.float64) * np.log(np.maximum(np.arange(WINDOW + 1), 1))


class Totals(NamedTuple):
    """Running sums by arm. Row ``i`` covers the rows before ``i``."""

    rows: Ints
    given: Ints
    inverse: Floats
    inverse_squared: Floats
    variance: Floats


def survey(w: Ints, given: Floats, known: int, arms: int) -> tuple[Floats, Bytes, int]:
    """Each arm's share and a verdict for the rows after the first ``known``, which are the stretch
    so far; and where the last stretch begins."""
    shape = (len(w) + 1, arms)
    totals = Totals(np.zeros(shape, np.int64), np.zeros(shape, np.int64), *np.zeros((3, *shape)))
    _accumulate(w, given, totals)
    shares, verdicts = np.empty((len(w) - known, arms)), np.empty(len(w) - known, np.uint8)
    return shares, verdicts, _survey(totals, known, _X_LOG_X, shares, verdicts)


@njit(cache=True)
def _accumulate(w: Ints, given: Floats, totals: Totals) -> None:
    rows, counted, inverse, squared, variance = totals
    for i in range(len(w)):
        has = given[i] == given[i]
        # Multiples of 1/1024 add exactly, so a difference is the same wherever the sums began.
        own = np.floor(1024 / max(given[i], 1e-4)) / 1024 if has else 0.0
        odds = np.floor(1024 / max(1 - given[i], 1e-4)) / 1024 - 1 if given[i] < 1 else 0.0
        for arm in range(rows.shape[1]):
            hit = w[i] == arm
            # A unit that was sure of its arm is no sign that another arm's units are missing.
            stands = hit or given[i] == 1
            rows[i + 1, arm] = rows[i, arm] + hit
            counted[i + 1, arm] = counted[i, arm] + (hit and has)
            inverse[i + 1, arm] = inverse[i, arm] + stands * own
            squared[i + 1, arm] = squared[i, arm] + stands * np.floor(1024 * own * own) / 1024
            variance[i + 1, arm] = variance[i, arm] + (own - has if hit else odds)


@njit(cache=True)
def _survey(totals: Totals, known: int, x_log_x: Floats, shares: Floats, verdicts: Bytes) -> int:
    rows, last = totals.rows, known + len(shares)
    begin = int(np.int64(0))  # not a literal, for which every callee would be compiled twice
    for tick in range(known, last, TICK):
        stop = min(tick + TICK, last)
        begin = max(begin, stop - WINDOW)
        while True:
            end = cut = stop
            while cut:
                end, cut = cut, _change(rows, begin, cut, x_log_x)
            verdict = _verdict(totals, begin, end)
            needed = LIVE_ROWS if _none_given(totals, begin, end) else 1
            for i in range(max(tick, begin), end):
                verdicts[i - known] = verdict
                for arm in range(rows.shape[1]):
                    count = rows[end, arm] - rows[begin, arm]
                    shares[i - known, arm] = count / (end - begin) if count >= needed else 0.0
            if end == stop:
                break
            begin = end
    return begin


@njit(cache=True)
def _none_given(totals: Totals, begin: int, end: int) -> bool:
    given = 0
    for arm in range(totals.given.shape[1]):
        given += totals.given[end, arm] - totals.given[begin, arm]
    return given == 0


@njit(cache=True)
def _change(rows: Ints, begin: int, end: int, x_log_x: Floats) -> int:
    """Where the shares change, or 0: the cut with the greatest multinomial likelihood ratio."""
    best, best_cut = 9.5 - x_log_x[end - begin], 0
    for arm in range(rows.shape[1]):
        count = rows[end, arm] - rows[begin, arm]
        best += x_log_x[count] + 1.5 * (count > 0)
    cut = begin + 1
    while cut < end:
        fit = -x_log_x[cut - begin] - x_log_x[end - cut]
        for arm in range(rows.shape[1]):
            fit += x_log_x[rows[cut, arm] - rows[begin, arm]]
            fit += x_log_x[rows[end, arm] - rows[cut, arm]]
        if fit > best:
            best, best_cut = fit, cut
        # A sharp change is found while it is near the end. Slow ones need no exact place.
        cut += 1 if cut - begin < 32 or end - cut < 2 * TICK else 32
    return best_cut


@njit(cache=True)
def _verdict(totals: Totals, begin: int, end: int) -> int:
    """With true propensities, ``sum([w = k] / e_k)`` over ``m`` rows has mean ``m`` and variance
    ``sum(1 / e_k - 1)`` for every arm ``k``."""
    if _none_given(totals, begin, end):
        return FITS
    size = end - begin
    present, misfit, unlisted, all_total, all_squares = 0, False, False, 0.0, 0.0
    floor, ceiling = 0.0, np.inf  # what the arms' sums allow for the mean that they share
    for arm in range(totals.rows.shape[1]):
        count = totals.rows[end, arm] - totals.rows[begin, arm]
        if count == 0:
            continue
        bare = count - totals.given[end, arm] + totals.given[begin, arm]
        total = totals.inverse[end, arm] - totals.inverse[begin, arm] + bare * size / count
        squares = totals.inverse_squared[end, arm] - totals.inverse_squared[begin, arm]
        squares += bare * (size / count) ** 2
        variance = max(
            totals.variance[end, arm] - totals.variance[begin, arm],
            max(size, total) * (squares / total - 1),
        )
        # Propensities are logged rounded, and the sum over a rare arm is skewed.
        margin = 5.5 * np.sqrt(variance) + 0.02 * size + 2 * squares / total
        present, all_total, all_squares = present + 1, all_total + total, all_squares + squares
        misfit |= abs(total - size) > margin
        unlisted |= bare == count
        floor, ceiling = max(floor, total - margin), min(ceiling, total + margin)
    if unlisted:
        return UNSURE if misfit else FITS
    if floor > ceiling:
        return CONTRADICTS
    # The mean of 1 / e counts the arms. What exceeds those present belongs to arms that are away.
    away = all_total / present - size
    noise = np.sqrt(max(all_squares - all_total**2 / size, 0.0)) / present
    rounding = 0.02 if present == totals.rows.shape[1] else 0.002
    if away > 5.5 * noise + rounding * size + AWAY_ROWS:
        return ALONE if present == 1 else APART
    return UNSURE if misfit else FITS
