"""Rows that have been given their arms' shares, and then their scores."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from liftstream.columns import Floats, Ints, Table
from liftstream.learn.allocation import Allocation, Allotted
from liftstream.learn.nuisance import Observed
from liftstream.learn.rows import LEARNED, SOURCES, Rows
from liftstream.plugin import Batch, Inputs

_BY_ROW = ("w", "y", "propensity", "own_propensity", "outcome", "scores", "apart")


class Piece(Table):
    """Rows, each with its place in the stream and its arms' shares."""

    positions: Ints
    rows: Rows
    allotted: Allotted

    def measured(self) -> "Piece":
        """A copy of the rows that have an outcome. Only those are scored and learned."""
        return self.take(np.flatnonzero(~np.isnan(self.rows.y)))


class Held(NamedTuple):
    piece: Piece
    batch: Batch
    tilt: Floats
    """As the propensity models predicted it."""


def allot(allocation: Allocation, rows: Rows, arms: int) -> tuple[Piece, Ints, list[int]]:
    """The rows as a piece, their count by source of propensity, and any episodes."""
    positions = allocation.n + np.arange(len(rows))
    allotted, episodes = allocation.follow(rows, arms)
    sources = np.where(allotted.trusted | allotted.apart, rows.source, LEARNED)
    return Piece(positions, rows, allotted), np.bincount(sources, minlength=len(SOURCES)), episodes


def observed(piece: Piece, x: Inputs) -> Observed:
    return Observed(x, piece.rows.w, piece.rows.y, piece.allotted.shares)


def joined(parts: list[Held]) -> Held:
    if len(parts) == 1:
        return parts[0]
    pieces, batches, tilts = zip(*parts, strict=True)
    first, xs = batches[0], [batch.x for batch in batches]
    bins, values = np.concatenate([x.bins for x in xs]), np.concatenate([x.values for x in xs])
    by_row = {name: np.concatenate([getattr(each, name) for each in batches]) for name in _BY_ROW}
    x = structs.replace(first.x, bins=bins, values=values)
    batch = Batch(x, **by_row, modelled=first.modelled)
    return Held(Piece.concat(pieces), batch, np.concatenate(tilts))


def stored(pieces: list[Piece]) -> list[Any]:
    """As plain data, which does not show how the rows were cut into pieces."""
    if not pieces:
        return []
    piece = Piece.concat(pieces)
    return [(piece.positions, structs.astuple(piece.rows), structs.astuple(piece.allotted))]


def loaded(plain: list[Any]) -> list[Piece]:
    return [Piece(positions, Rows(*rows), Allotted(*rest)) for positions, rows, rest in plain]
