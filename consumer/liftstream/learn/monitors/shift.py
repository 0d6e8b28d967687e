"""Detects a shift in a mean, by betting on each row's surprise.

The bets form Shiryaev-Roberts e-detectors (Shin, Ramdas and Rinaldo), which need a mean of zero and
no particular distribution. Their wealth grows by one a row on average while nothing changes, so
its threshold is the rows between false alarms.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.columns import Codes, Floats, Ints
from liftstream.learn.monitors.detector import Detector, Tails, extend_tails, grown, tick_end
from liftstream.learn.monitors.segments import Atlas, add_to_cells
from liftstream.learn.stretches import TICK

WARM_ROWS = 300
MOMENT_TICKS = 200
SEGMENT_ERRORS = 4.0
"""A segment is named when its shift differs from the others' by this many standard errors."""
AVERAGE, SLOPE = range(2)
# As shares of a typical large surprise: bets on a rise, then on a fall.
STAKES = np.outer([1, -1], 0.5 ** np.arange(1, 7)).ravel()
_PRIOR = np.tile([0.3, 0.4, 0.14, 0.08, 0.05, 0.03], 2) / 2


class Surprises(NamedTuple):
    ticks: Ints
    surprise: Floats
    weight: Floats
    square: Floats
    fourth: Floats
    """Like ``square``, a stand-in for that power of ``weight * surprise`` which is averaged over
    the arms that the row might have had, since a small arm's rare events may be yet to come."""
    along: Floats
    """(lines, rows). A line bets on the surprise times this, which is 1 for the average."""
    cells: Codes


class Bets(NamedTuple):
    """A row a line."""

    wealth: Floats
    prior: Floats
    moments: Floats
    rows: Floats
    offset: Floats
    """The mean surprise so far, which is taken off the next. So the error of what was expected,
    which all rows share, cannot build up as evidence."""
    precision: Floats
    """The weight behind the offset."""


class Shifted(NamedTuple):
    since: int
    line: int
    rising: bool
    """Along that line."""
    average: float
    error: float
    spread: float
    """The root mean square of the rows' surprises, where weights are about 1."""
    segment: str | None
    inside: float
    outside: float


class Shift(Detector):
    def __init__(self, line_shares: list[float]) -> None:
        self._prior = np.outer(line_shares, _PRIOR)
        self._restart(0, 0)

    def _restart(self, n: int, cells: int) -> None:
        lines = len(self._prior)
        self.since = n
        self.wealth, self.moments = np.zeros(self._prior.shape), np.zeros((lines, 2))
        self.rows, self.offset, self.precision = (np.zeros(lines) for _ in range(3))
        self._clear_tails(n, lines + cells, 3)

    def fit_cells(self, cells: int) -> None:
        """Makes room for new cells, or drops those of an earlier encoding."""
        size = len(self._prior) + cells
        self.sums = grown(np.ascontiguousarray(self.sums[:, :size]), size, axis=1)

    def _bet(self, seen: Surprises, threshold: float, margin: float = 0.0) -> int:
        """The rows so far at the first alarm, or 0. A shift of up to ``margin`` is none."""
        bets = Bets(self.wealth, self._prior, self.moments, self.rows, self.offset, self.precision)
        return _bet(bets, self._tails(), seen, float(threshold), float(margin))

    def _shifted(self, n: int, atlas: Atlas, favour: float = 0.0) -> Shifted:
        """Measures the shift, and starts anew. ``favour`` is what the longest tail is spared in
        standard errors, where a shift is likeliest to have been there all along."""
        lines = len(self._prior)
        line, stake = divmod(int((self.wealth * self._prior).argmax()), len(STAKES))
        total, weight, squares = self.sums[:, line].T
        clarity = np.sign(STAKES[stake]) * total / np.sqrt(weight + 1e-300)
        # The clearest tail owes some of that to luck. A longer one that is as good is less biased.
        noise = np.sqrt(squares.max() / weight.max())
        needed = 0.95 * clarity.max() - favour * noise * (weight == weight.max())
        tail = int(np.where(clarity >= needed, weight, -1).argmax())
        sums, since = self.sums[tail], int(self.starts[tail])
        where = _segment(sums[lines:], atlas) if len(sums) > lines else (None, 0.0, 0.0)
        self._restart(n, len(sums) - lines)
        error = _error(sums[AVERAGE])
        average = _mean(sums[AVERAGE]), error, error * float(np.sqrt(sums[AVERAGE, 1]))
        return Shifted(since, line, bool(STAKES[stake] > 0), *average, *where)


def _segment(sums: Floats, atlas: Atlas) -> tuple[str | None, float, float]:
    """The segment that has shifted most unlike the other units, with its shift and theirs."""
    best: tuple[str | None, float, float] = None, 0.0, 0.0
    errors = SEGMENT_ERRORS
    for cells in atlas.divisions():
        sides = [(side, sums[side].sum(axis=0)) for side in (cells, atlas.others(cells))]
        if all(each[1] > 0 for _, each in sides):
            (_, outside), (side, inside) = sorted(sides, key=lambda side: abs(_mean(side[1])))
            error = np.hypot(_error(inside), _error(outside))
            if (gap := abs(_mean(inside) - _mean(outside))) > errors * error:
                name = atlas.name(side & (sums[:, 1] > 0))
                errors, best = gap / error, (name, _mean(inside), _mean(outside))
    return best


def _mean(sums: Floats) -> float:
    return float(sums[0] / max(sums[1], 1e-300))


def _error(sums: Floats) -> float:
    return float(np.sqrt(sums[2]) / max(sums[1], 1e-300))


@njit(cache=True)
def _bet(bets: Bets, tails: Tails, seen: Surprises, threshold: float, margin: float) -> int:
    """Each tick turns wealth ``R`` into ``(R + TICK) prod(1 + stake * u / size)``, where ``u`` is
    a row's weighted surprise and ``size`` is ``sqrt(sum(u^4) / sum(u^2))`` before that tick."""
    lines, start = len(bets.wealth), 0
    while start < len(seen.ticks):
        stop, evidence = tick_end(seen.ticks, start), 0.0
        latest = np.zeros(tails.sums.shape[1:])
        by_cell = latest[lines:]
        for i in range(start, stop):
            if seen.weight[i] > 0:
                u = seen.weight[i] * (seen.surprise[i] - bets.offset[AVERAGE])
                add_to_cells(by_cell, seen.cells, i, u, seen.weight[i], u * u)
        for line in range(lines):
            is_warm = bets.rows[line] >= WARM_ROWS
            evidence += _bet_on_line(bets, line, seen, start, stop, margin, latest[line])
            if not is_warm:
                latest[:] = 0.0
        extend_tails(tails, seen.ticks[start], latest)
        if evidence > threshold:
            return int(seen.ticks[start] + 1) * TICK
        start = stop
    return 0


@njit(cache=True, inline="always")
def _bet_on_line(
    bets: Bets, line: int, seen: Surprises, start: int, stop: int, margin: float, sums: Floats
) -> float:
    """Returns the line's evidence after the tick, whose weighted surprise it puts in ``sums``."""
    wealth, (squares, fourths) = bets.wealth[line], bets.moments[line]
    is_ready = bets.rows[line] >= WARM_ROWS and fourths > 0
    scale = np.sqrt(squares / fourths) if is_ready else 0.0
    squares, fourths = squares * (1 - 1 / MOMENT_TICKS), fourths * (1 - 1 / MOMENT_TICKS)
    for bet in range(len(STAKES)):
        wealth[bet] += TICK * is_ready
    for i in range(start, stop):
        along, weight = seen.along[line, i], seen.weight[i]
        squares += seen.square[i] * along**2
        fourths += seen.fourth[i] * along**4
        if weight > 0:
            u = weight * along * (seen.surprise[i] - bets.offset[line] * along)
            gain, fee = scale * u, scale * margin * weight * abs(along)
            for bet in range(len(STAKES)):
                wealth[bet] *= 1 + min(max(STAKES[bet] * gain - abs(STAKES[bet]) * fee, -1.0), 1.0)
            sums[0] += u
            sums[1] += weight * along**2
            sums[2] += u * u
            bets.rows[line] += 1
    bets.moments[line, 0], bets.moments[line, 1] = squares, fourths
    bets.precision[line] += sums[1]
    if sums[1] > 0:
        bets.offset[line] += sums[0] / bets.precision[line]
    evidence = 0.0
    for bet in range(len(STAKES)):
        evidence += bets.prior[line, bet] * wealth[bet]
    return evidence
