"""Fits a young stream's shared models anew, and scores each row by models that have not seen it."""

from typing import NamedTuple

import numpy as np
from msgspec import structs

from liftstream.learn.allocation import Allocation, Allotted
from liftstream.learn.catalog import Catalog
from liftstream.learn.encoder import Encoder
from liftstream.learn.nuisance import Nuisance
from liftstream.learn.pieces import Piece, observed
from liftstream.learn.rows import widened
from liftstream.learn.scoring import scored
from liftstream.learn.settings import Settings
from liftstream.plugin import Batch


class Fit(NamedTuple):
    encoder: Encoder
    nuisance: Nuisance
    piece: Piece
    batch: Batch


def refit(
    pieces: list[Piece], catalog: Catalog, allocation: Allocation, arms: int, settings: Settings
) -> Fit | None:
    if not any(map(len, pieces)):
        return None
    piece, believed = Piece.concat(pieces), not allocation.in_doubt()
    shares, trusted, apart = structs.astuple(piece.allotted)
    allotted = Allotted(widened(shares, arms, 0.0), trusted & believed, apart & believed)
    piece = Piece(piece.positions, piece.rows, allotted)
    encoder, nuisance = Encoder(), Nuisance(settings.seed, settings.learners())
    encoder.extend(raw := widened(piece.rows.raw, len(catalog.columns), np.nan), catalog.keys())
    x = encoder.encode(raw)
    predicted = nuisance.cross_fit(observed(piece, x))
    batch = scored(piece, x, predicted, nuisance.modelled(arms), settings.clip, cross_fitted=True)
    return Fit(encoder, nuisance, piece, batch)
