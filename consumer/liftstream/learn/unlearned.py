"""Scores the rows that no step has taught yet, so that an estimate can include every row."""

from typing import NamedTuple

from liftstream.learn.allocation import Allocation
from liftstream.learn.envelope import copied
from liftstream.learn.pieces import allot, joined
from liftstream.learn.refitting import refit
from liftstream.learn.rows import LEARNED, SOURCES, Rows
from liftstream.learn.threads import one_thread
from liftstream.learn.trainer import Trainer
from liftstream.plugin import Batch


class Unlearned(NamedTuple):
    batches: list[Batch]
    propensity: str
    """Where most of all rows' propensities came from."""


@one_thread()
def unlearned(trainer: Trainer) -> Unlearned:
    """Changes nothing."""
    allocation, arms, sources = trainer.allocation, trainer.highest_arm + 1, trainer.sources
    pieces = []
    if trainer.waiting:
        allocation = Allocation()
        allocation.restore(copied(trainer.allocation.state()))
        piece, counts, _ = allot(allocation, Rows.concat(trainer.waiting), arms)
        pieces, sources = [piece.measured()], sources + counts
    if trainer.schedule.has_fitted:
        parts = [joined(trainer.held)] if trainer.held else []
        parts += [trainer.hold(piece, arms) for piece in pieces if len(piece)]
        batches = [part.batch for part in parts]
    else:
        pieces = trainer.kept + [held.piece for held in trainer.held] + pieces
        fitted = refit(pieces, trainer.catalog, allocation, arms, trainer.settings)
        batches = [fitted.batch] if fitted else []
    doubted = allocation.in_doubt() or not sources.any()
    return Unlearned(batches, SOURCES[LEARNED if doubted else int(sources.argmax())])
