"""What all change detectors share: the rows that they see, and their memory of the recent past."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit

from liftstream.columns import Codes, Floats, Ints
from liftstream.learn.alerts import Alert
from liftstream.learn.monitors.segments import Atlas, Segments
from liftstream.learn.pieces import Piece
from liftstream.learn.stretches import TICK
from liftstream.plugin import Batch
from liftstream.plugin.roles import Stateful

OCTAVES = 10
SAMPLE_ROWS = 256
"""Enough of a step's last rows to tell where a model's predictions lie."""


class Seen(NamedTuple):
    """The rows of whole ticks that have an outcome."""

    batch: Batch
    piece: Piece
    cells: Codes
    ticks: Ints
    residual: Floats
    """The outcome less what was predicted for the row's own arm."""

    @classmethod
    def of(cls, batch: Batch, piece: Piece, segments: Segments) -> Self:
        residual = batch.y - batch.outcome.take(np.arange(len(batch)) * batch.arms + batch.w)
        return cls(batch, piece, segments.locate(batch.x), piece.positions // TICK, residual)


class Tails(NamedTuple):
    """Sums over the latest rows, for two lengths in every doubling. A change began about where
    the tail that shows it best does."""

    turn: Ints
    starts: Ints
    sums: Floats
    """(tails, subjects, sums)."""


class Change(NamedTuple):
    alert: Alert
    subject: str
    """What an alarm must share with an earlier one of its kind and arm to continue its episode."""
    outdates: bool = False
    """What was learned of the alert's arm no longer holds. For the control, that is of all arms."""


class Detector(Stateful, ABC):
    """While it watches it changes nothing but its arrays, so that it can be rewound."""

    def _clear_tails(self, n: int, subjects: int, sums: int) -> None:
        self.turn, self.starts = np.zeros(1, np.int64), np.full(2 * OCTAVES, n)
        self.sums = np.zeros((2 * OCTAVES, subjects, sums))

    def _tails(self) -> Tails:
        return Tails(self.turn, self.starts, self.sums)

    def bookmark(self) -> dict[str, Any]:
        """What ``rewind`` needs to undo the watching that follows."""
        return {name: a.copy() for name, a in vars(self).items() if isinstance(a, np.ndarray)}

    def rewind(self, bookmark: dict[str, Any]) -> None:
        vars(self).update(bookmark)

    @abstractmethod
    def conclude(self, n: int, atlas: Atlas) -> Change:
        """Describes the change that has just raised an alarm, and starts anew from it."""


def grown(sums: Floats, size: int, axis: int = 0) -> Floats:
    """With zeros for the cells that have been appended."""
    if sums.shape[axis] == size:
        return sums
    shape = (*sums.shape[:axis], size - sums.shape[axis], *sums.shape[axis + 1 :])
    return np.concatenate([sums, np.zeros(shape)], axis)


@njit(cache=True)
def extend_tails(tails: Tails, tick: int, latest: Floats) -> None:
    """Adds one tick's sums. The tails take turns to start anew, each octave half as often."""
    tails.turn[0] += 1
    turn, octave = tails.turn[0], 0
    while turn % 2 == 0 and octave < OCTAVES - 1:
        turn, octave = turn // 2, octave + 1
    renewed = 2 * octave + turn // 2 % 2
    tails.starts[renewed] = tick * TICK
    sums, flat = tails.sums.reshape(len(tails.starts), latest.size), latest.reshape(latest.size)
    for tail in range(len(sums)):
        for at in range(len(flat)):
            sums[tail, at] = flat[at] + (0.0 if tail == renewed else sums[tail, at])


@njit(cache=True, inline="always")
def tick_end(ticks: Ints, start: int) -> int:
    stop = start
    while stop < len(ticks) and ticks[stop] == ticks[start]:
        stop += 1
    return stop
