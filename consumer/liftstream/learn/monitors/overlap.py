"""Watches whether one treatment and the control are given to units that can be compared."""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.columns import Bools, Codes, Floats, Ints
from liftstream.learn.alerts import Alert, literal
from liftstream.learn.monitors.detector import Seen, grown
from liftstream.learn.monitors.segments import Atlas, add_to_cells
from liftstream.plugin.roles import Stateful
from liftstream_schemas.outputs import Balance, Overlap

EDGES = np.array([0, 0.02, 0.05, 0.15, 0.3, 0.45, 0.55, 0.7, 0.85, 0.95, 0.98, 1])
MEMORY = 50_000
SOUND_ROWS = 2_000  # fewer may show no fault only because they are few
SHOWN_FEATURES = 10
# Each fault is measured so that 1 raises the alert, and less than a half ends its episode.
APART_ROWS, THIN_SHARE, THIN_UNITS, SHORTFALL, IMBALANCE = 20, 0.05, 25, 0.15, 0.25
ANY, COMPARED, WEIGHTED = range(3)
"""A side's rows: all; those from while both sides were assigned; and those by ``1 / e``."""


class Sums(NamedTuple):
    """A row a side: the control, then the treatment. Old rows fade."""

    cells: Floats
    """(sides, cells, kinds of row)."""
    histogram: Floats
    """The same by the treatment's propensity among the two."""
    thin: Floats
    """Of all arms' rows that were assigned while both sides were: their count, and the count of
    those that had next to no chance of this side."""
    weights: Floats
    """Of those that had both chances: their count, the sum of ``1 / e - 1``, and how many of them
    this side's rows fail to stand for, weighted by learned propensities."""


class Given(NamedTuple):
    cells: Codes
    sides: Ints
    """Negative for the rows of other arms."""
    chances: Floats
    shares: Floats
    own: Floats
    trusted: Bools
    apart: Bools


class Fault(NamedTuple):
    severity: float
    text: str


class OverlapCheck(Stateful):
    def __init__(self, arm: int, clip: float) -> None:
        self._arm, self._clip = arm, clip
        self.failing, self.sound_at = False, 0
        self.forget()

    def forget(self) -> None:
        self.cells, self.histogram = np.zeros((2, 0, 3)), np.zeros((2, len(EDGES) - 1, 3))
        self.thin, self.weights, self.rows = np.zeros((2, 2)), np.zeros((2, 3)), np.zeros((2, 2))

    def learn(self, seen: Seen, cells: int) -> None:
        batch, allotted, sides = seen.batch, seen.piece.allotted, [0, self._arm]
        self.cells = grown(self.cells, cells, axis=1)
        sums = Sums(self.cells, self.histogram, self.thin, self.weights)
        for each in sums:
            each *= np.exp(-len(batch) / MEMORY)
        side = np.where(batch.w == self._arm, 1, -batch.w)
        chances, shares = (a.take(sides, axis=1) for a in (batch.propensity, allotted.shares))
        own, trusted, apart = batch.own_propensity, allotted.trusted, allotted.apart
        given = Given(seen.cells, side, chances, shares, own, trusted, apart)
        _add(sums, self.rows, given, self._clip)

    def begins_to_fail(self, n: int) -> bool:
        severity, was_failing = self._fault().severity, self.failing
        self.failing = severity >= (0.5 if was_failing else 1)
        if severity < 0.1 and self.rows[:, COMPARED].sum() >= SOUND_ROWS:
            self.sound_at = n
        return self.failing and not was_failing

    def alert(self, n: int, atlas: Atlas) -> Alert:
        overlap = self.describe(atlas)
        worst = next((each for each in overlap.balance if abs(each.difference) > 0.1), None)
        text = f"Since about {{since}}, {self._fault().text}"
        if worst:
            text += (
                f" The arms differ most where {literal(worst.segment)}: {worst.arm_share:.0%} of "
                f"{{arm}} and {worst.control_share:.0%} of {{control}}."
            )
        segment = worst.segment if worst else None
        return Alert("overlap", n, text, self._arm, self.sound_at, None, segment, overlap)

    def describe(self, atlas: Atlas) -> Overlap:
        kind = ANY if self._apart().severity >= 1 else COMPARED
        histogram = self.histogram[..., kind] / self._totals(kind)
        shares = self.cells[..., kind] / self._totals(kind)
        raw, weighted = _standardized(shares), self._weighted_differences()
        has_weights = kind == COMPARED and self.histogram[..., WEIGHTED].any(axis=1).all()
        owners, balance = atlas.segments.owners[: len(raw)], []
        ranked = np.argsort(-np.abs(raw), kind="stable")
        for at in np.sort(np.unique(owners[ranked], return_index=True)[1])[:SHOWN_FEATURES]:
            cell = ranked[at]
            name = atlas.name(np.arange(len(atlas.segments)) == cell)
            left = float(weighted[cell]) if has_weights else None
            control, arm = shares[:, cell].tolist()
            balance.append(Balance(name, control, arm, float(raw[cell]), left))
        return Overlap(EDGES.tolist(), histogram[0].tolist(), histogram[1].tolist(), balance)

    def _totals(self, kind: int) -> Floats:
        totals: Floats = self.histogram[..., kind].sum(axis=1, keepdims=True).clip(1e-300)
        return totals

    def _weighted_differences(self) -> Floats:
        return _standardized(self.cells[..., WEIGHTED] / self._totals(WEIGHTED))

    def _fault(self) -> Fault:
        return max(self._apart(), self._thin(), self._imbalance())

    def _apart(self) -> Fault:
        rows, compared = self.rows.T
        return Fault(
            float((rows - 2 * compared).min()) / APART_ROWS,
            f"{{arm}} and {{control}} were mostly assigned at different times: only "
            f"{compared.sum():,.0f} of their {rows.sum():,.0f} units came while both were. The "
            "others give no estimate, since time alone may explain their difference. If a job "
            "randomized them and wrote one arm after the other, give the experiment its split.",
        )

    def _thin(self) -> Fault:
        (rows, thin), (both, variance, lacking) = self.thin.T, self.weights.T
        severity = np.maximum(
            thin / np.maximum(THIN_SHARE * rows, THIN_UNITS),
            (lacking - 3 * np.sqrt(variance)) / np.maximum(SHORTFALL * both, THIN_UNITS),
        )
        side = int(severity.argmax())
        share = max(thin[side], lacking[side]) / max(rows[side], 1)
        return Fault(
            float(severity[side]),
            f"{share:.0%} or more of the units have had next to no chance of "
            f"{('{control}', '{arm}')[side]}, so the data cannot tell what {{arm}} does for them. "
            "The estimate leaves them out or extrapolates, and is withheld if they are many. "
            "Give every unit some chance of each arm, and log that chance as its propensity.",
        )

    def _imbalance(self) -> Fault:
        both, variance, _ = self.weights.T
        if not self.histogram[..., WEIGHTED].any(axis=1).all() or not self.cells.size:
            return Fault(0.0, "")
        gap = float(np.abs(self._weighted_differences()).max())
        error = float(np.sqrt(((variance + both) / both**2).sum()))
        return Fault(
            (gap - 5 * error) / IMBALANCE,
            f"{{arm}} and {{control}} have gone to different kinds of unit, and even weighted by "
            f"their propensities they differ by {gap:.2f} standard deviations. The estimate leans "
            "on the outcome model, and may be biased. Log each assignment's true propensity.",
        )


def _standardized(shares: Floats) -> Floats:
    """The treatment's share less the control's, in standard deviations of both together."""
    mean = shares.mean(axis=0)
    differences: Floats = (shares[1] - shares[0]) / np.sqrt((mean * (1 - mean)).clip(1e-9))
    return differences


@njit(cache=True)
def _add(sums: Sums, rows: Floats, given: Given, clip: float) -> None:
    by_cell, histogram, thin, weights = sums
    cells, sides, chances, shares, own, trusted, apart = given
    for i in range(len(sides)):
        live = shares[i, 0] > 0 and shares[i, 1] > 0 and not apart[i]
        both = live and chances[i, 0] > 0 and chances[i, 1] > 0
        for each in range(2 if both or (live and trusted[i]) else 0):
            chance, share = chances[i, each], shares[i, each]
            floor = 0.0 if trusted[i] else max(min(clip, share / 2), min(0.02, share / 5))
            thin[each, 0] += 1
            thin[each, 1] += chance <= floor
            if both:
                weights[each, 0] += 1
                weights[each, 1] += 1 / chance - 1
                weights[each, 2] += 0.0 if trusted[i] else 1 - (sides[i] == each) / chance
        side, total = sides[i], chances[i, 0] + chances[i, 1]
        if side < 0:
            continue
        compared, weight = 1.0 if live or apart[i] else 0.0, 1 / own[i] if both else 0.0
        rows[side, ANY] += 1
        rows[side, COMPARED] += compared
        add_to_cells(by_cell[side], cells, i, 1.0, compared, weight)
        e, at = chances[i, 1] / total if total > 0 else float(side), 0
        for edge in range(1, len(EDGES) - 1):
            at += e >= EDGES[edge]
        histogram[side, at, ANY] += 1
        histogram[side, at, COMPARED] += compared
        histogram[side, at, WEIGHTED] += weight
