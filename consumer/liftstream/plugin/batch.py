"""What a plugin is given. Every array is read-only."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from liftstream.columns import Bools, Bytes, Floats, Ints


class Inputs(Struct, frozen=True, eq=False):
    """Encoded features. A column and its bins never change meaning; new ones are appended."""

    bins: Bytes
    """(rows, columns). 0 is missing; 1 to 255 is a number's quantile bin or a text's level."""
    values: Floats
    """(rows, columns). A number as it was given, a text's bin, or NaN where missing."""
    names: list[str]
    is_text: Bools
    sizes: Ints
    """The highest bin of each column."""
    edges: Floats
    """(columns, 256). A number is in bin ``b`` from ``edges[column, b]`` up to the next edge."""

    def __post_init__(self) -> None:
        # The keyword `write` would slow the scoring of one row.
        self.bins.setflags(False)  # type: ignore[call-arg]
        self.values.setflags(False)  # type: ignore[call-arg]

    def __len__(self) -> int:
        return len(self.bins)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Inputs":
        if isinstance(rows, slice):
            bins, values = self.bins[rows], self.values[rows]
        else:  # several times quicker than indexing a matrix
            places = np.arange(len(self))[rows]
            bins, values = self.bins.take(places, axis=0), self.values.take(places, axis=0)
        return Inputs(bins, values, self.names, self.is_text, self.sizes, self.edges)


class Contrast(NamedTuple):
    """One treatment against the control, as a regression whose solution is the uplift."""

    score: Floats
    """The doubly robust score ``G_arm - G_0``."""
    weight: Floats
    """The score's precision, ``1 / (1 / e_0 + 1 / e_arm)``, or 0 where a row says nothing."""


class Pair(NamedTuple):
    """The rows of one treatment and of the control, from while both were assigned."""

    propensity: Floats
    """``e = e_arm / (e_0 + e_arm)``, or one half where either arm was away."""
    arm_residual: Floats
    """``[w = arm] - e``, or 0 for any other row."""
    outcome_residual: Floats
    """``y - e mu_arm - (1 - e) mu_0``."""


@dataclass(frozen=True)
class Batch:
    """Rows in time order, each predicted by models that have not seen it. Arm 0 is the control."""

    x: Inputs
    w: Ints
    y: Floats
    propensity: Floats
    """(rows, arms). 0 where an arm was not being assigned."""
    own_propensity: Floats
    """Of the arm that was given. A logged one is here even where ``propensity`` is learned."""
    outcome: Floats
    """(rows, arms). The predicted outcome ``mu_k(x)``."""
    scores: Floats
    """(rows, arms). ``G_k = mu_k + [w = k] (y - mu_k) / e_k``."""
    apart: Floats
    """0 for most rows. Where randomized arms were written one after another, the inverse of the
    probability that the row's arm was given. A mean of ``scores`` over such rows is biased."""
    modelled: Bools
    """(arms,). Whether ``outcome`` rests on rows of that arm."""
    _contrasts: dict[int, Contrast] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __len__(self) -> int:
        return len(self.w)

    @property
    def arms(self) -> int:
        return len(self.modelled)

    def concurrent(self, arm: int) -> Bools:
        """The rows assigned while both this arm and the control were."""
        live: Bools = (self.propensity[:, 0] > 0) & (self.propensity[:, arm] > 0)
        return live & ~(self.apart > 0)

    def pair(self, arm: int) -> Pair:
        live, treated = self.concurrent(arm), self.propensity[:, arm]
        e = np.where(live, treated / np.maximum(self.propensity[:, 0] + treated, 1e-300), 0.5)
        rows = live & ((self.w == 0) | (self.w == arm))
        expected = e * self.outcome[:, arm] + (1 - e) * self.outcome[:, 0]
        return Pair(e, ((self.w == arm) - e) * rows, self.y - expected)

    def contrast(self, arm: int) -> Contrast:
        if arm not in self._contrasts:
            control, treated = self.propensity[:, 0], self.propensity[:, arm]
            weight = control * treated / np.maximum(control + treated, 1e-300)
            if self.modelled[0] and self.modelled[arm] and self.apart.any():
                # With one of the two away, its outcome model stands in for it.
                weight[(self.apart > 0) & ((control > 0) != (treated > 0))] = 0.25
            score = self.scores[:, arm] - self.scores[:, 0]
            score.flags.writeable = weight.flags.writeable = False
            self._contrasts[arm] = Contrast(score, weight)
        return self._contrasts[arm]
