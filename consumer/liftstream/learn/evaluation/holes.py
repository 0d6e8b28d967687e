"""Boxes of features in which an arm is not given: some rows suggest one, and later rows agree."""

import numpy as np
from msgspec import Struct

from liftstream.columns import Bools, Bytes
from liftstream.learn.encoder import BINS
from liftstream.learn.evaluation.boxes import Box, Limits, inside, partition
from liftstream.plugin import Inputs

MOST_HOLES = 24
CUT_CHI_SQUARE = 25
SCARCE = 0.3
"""A box is searched where the arm has less than this part of its usual share."""
SUGGESTING_ROWS, CONFIRMING_ROWS = 12, 50
"""How many of the arm's rows a hole has to miss."""
STRAY_SHARE, FILLING_ROWS = 0.01, 30
EDGE_SHARE = 0.1


class Hole(Struct):
    box: Box
    expected: float = 0.0  # the arm's rows, were it given here as often as anywhere
    found: int = 0

    def is_confirmed(self) -> bool:
        return self.expected >= CONFIRMING_ROWS and self.found <= STRAY_SHARE * self.expected

    def is_filled(self) -> bool:
        return self.found > min(2 + STRAY_SHARE * self.expected, FILLING_ROWS)

    def count(self, bins: Bytes, given: Bools) -> None:
        within = inside(self.box, bins)
        self.expected += float(given.mean() * within.sum())
        for stray in bins[within & given]:
            if not self.is_filled() and inside(self.box, stray[None])[0]:
                # A sample puts the edges a little too far out, so a row near one only moves it.
                members = bins[within]
                box = _without(self.box, stray, members)
                if inside(box, members).mean() >= 1 - EDGE_SHARE:
                    self.box = box
                else:
                    self.found += 1


class Holes(Struct):
    """Those of one arm. ``given`` marks the rows that got it."""

    holes: list[Hole] = []

    def contain(self, bins: Bytes) -> Bools:
        return _in_any([hole for hole in self.holes if hole.is_confirmed()], bins)

    def count(self, bins: Bytes, given: Bools) -> None:
        for hole in self.holes:
            hole.count(bins, given)
        self.holes = [hole for hole in self.holes if not hole.is_filled()]

    def search(self, x: Inputs, given: Bools) -> None:
        share, rest = float(given.mean()), ~_in_any(self.holes, x.bins)
        x, given = x[rest], given[rest]
        if not given.any():
            return
        limits = Limits(boxes=12, columns=4, rows=10, gain=CUT_CHI_SQUARE / len(x))
        for box in partition(x, given.astype(np.float64), limits):
            within = inside(box, x.bins)
            if box and given[within].mean() < SCARCE * share:
                box, rows = _emptied(box, x.bins[within], given[within])
                if share * rows >= SUGGESTING_ROWS and len(self.holes) < MOST_HOLES:
                    self.holes.append(Hole(box))


def _in_any(holes: list[Hole], bins: Bytes) -> Bools:
    within = np.zeros(len(bins), np.bool_)
    for hole in holes:
        within |= inside(hole.box, bins)
    return within


def _emptied(box: Box, members: Bytes, given: Bools) -> tuple[Box, int]:
    """A part of the box without any of the arm's rows, and how many members it keeps."""
    while given.any():
        box = _without(box, members[given.argmax()], members)
        kept = inside(box, members)
        members, given = members[kept], given[kept]
    return box, len(members)


def _without(box: Box, stray: Bytes, members: Bytes) -> Box:
    """Draws in, past the stray row, the edge that loses the fewest members."""
    every = np.arange(BINS)
    cuts = [(at, kept) for at in box for kept in (every < stray[at], every > stray[at])]
    column, kept = max(cuts, key=lambda cut: np.count_nonzero(cut[1].take(members[:, cut[0]])))
    return box | {column: box[column] & kept}
