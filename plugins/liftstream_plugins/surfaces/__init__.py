"""The additive spline, with a surface for each pair of features that is found to interact."""

from dataclasses import dataclass, field

import numpy as np
from numba import njit

from liftstream.plugin import Column, Explanation, Floats, Inputs, Learner, State, importance
from liftstream_plugins.spline import MEMORY, Spline
from liftstream_plugins.surfaces.axes import FIT, Axis, axis_of
from liftstream_plugins.surfaces.screening import best_pair
from liftstream_plugins.surfaces.surface import SLOTS, Sums, accumulate, add, empty_sums, solve

MAX_SURFACES = 4
MAX_AXES = 24
SCREENED_ROWS = 500
"""The fewest rows of one batch in which pairs are looked for."""
MAX_SCREENING_GAP = 100_000
MIN_EVIDENCE = 4
"""The squared z-score below which a surface is dropped."""
FIT_EVIDENCE = 10
"""The squared z-score a feature that the additive fit needs to be an axis. A weaker fit is mostly
its own rows' noise, which the residuals of those rows would seem to confirm."""


@dataclass
class Surface:
    first: Axis
    second: Axis
    heights: Floats = field(default_factory=lambda: np.zeros(SLOTS))
    sums: Sums = field(default_factory=empty_sums)

    def learn(self, x: Inputs, fit: Floats, residual: Floats, weight: Floats) -> Floats:
        """Returns what it leaves of the residual."""
        places = self.first.places(x, fit), self.second.places(x, fit)
        for sums in self.sums:
            sums *= np.exp(-len(x) / MEMORY)
        accumulate(self.sums, *places, residual, weight)
        self.heights = solve(self.sums, self.first.is_text, self.second.is_text)
        self.add(x, fit, own := np.zeros(len(x)))
        return residual - own

    def add(self, x: Inputs, fit: Floats, totals: Floats) -> None:
        (first, _, first_table), (second, _, second_table) = self.first, self.second
        add(self.heights, first, first_table, second, second_table, x.bins, fit, totals)

    def variance(self) -> float:
        return float(self.heights @ self.sums.gram() @ self.heights / self.sums.totals[1])

    def is_supported(self) -> bool:
        rows, weight, squares = self.sums.totals
        return bool(rows * self.variance() > MIN_EVIDENCE * squares / weight)


class Surfaces(Learner):
    """The additive spline, and a smooth surface for each of a few pairs that interact.

    Each surface learns what the spline and the earlier surfaces leave. Pairs are looked for each
    time the stream has grown by half, so a stream without interactions pays next to nothing.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._spline = Spline(seed)
        self._surfaces: list[Surface] = []
        self.rows = self.next_screening = 0

    def learn(self, x: Inputs, y: Floats, weight: Floats) -> None:
        self._spline.learn(x, y, weight)
        used = np.flatnonzero(weight > 0)
        self.rows += len(used)
        screens = self.rows >= self.next_screening and len(used) >= SCREENED_ROWS
        if not (len(used) and (screens or self._surfaces)):
            return
        if len(used) < len(x):
            x, y, weight = x[used], y[used], weight[used]
        fit = self._spline.predict(x)
        # A baseline that has moved is the spline's to follow, and no interaction.
        residual = y - fit - np.average(y - fit, weights=weight)
        for surface in self._surfaces:
            residual = surface.learn(x, fit, residual, weight)
        if screens:
            self.next_screening = self.rows + min(self.rows // 2, MAX_SCREENING_GAP)
            self._surfaces = [each for each in self._surfaces if each.is_supported()]
            if x.names:
                self._add_surfaces(x, fit, residual, weight)

    def _add_surfaces(self, x: Inputs, fit: Floats, residual: Floats, weight: Floats) -> None:
        """Of many features, only those that matter most on their own are paired."""
        variances, noise = self._spline.variances(), np.average(residual**2, weights=weight)
        columns = sorted(np.argsort(-variances, kind="stable")[:MAX_AXES].tolist())
        if self.rows * variances.sum() > FIT_EVIDENCE * len(columns) * noise:
            columns.insert(0, FIT)
        axes = [axis_of(column, x, fit) for column in columns]
        places = np.array([axis.places(x, fit) for axis in axes])
        allowed = np.tri(len(axes), k=-1, dtype=np.bool_)  # each pair once
        allowed[0, 0] = columns[0] == FIT  # the fit with itself is a curve of the fit
        while len(self._surfaces) < MAX_SURFACES:
            for taken in ((each.first.column, each.second.column) for each in self._surfaces):
                if set(taken) <= set(columns):
                    allowed[columns.index(taken[0]), columns.index(taken[1])] = False
            if not (pair := best_pair(places, weight * residual, allowed)):
                return
            self._surfaces.append(Surface(axes[pair[0]], axes[pair[1]]))
            residual = self._surfaces[-1].learn(x, fit, residual, weight)

    def predict(self, x: Inputs) -> Floats:
        fit = self._spline.predict(x)
        if not self._surfaces:
            return fit
        totals = fit.copy()
        for surface in self._surfaces:
            surface.add(x, fit, totals)
        _clip(totals, *self._spline.bounds)
        return totals

    def explain(self, columns: list[Column]) -> Explanation:
        """A surface's variance is shared between its axes, and the fit's as the fit is."""
        additive = self._spline.variances()
        variances = additive.copy()
        for each in self._surfaces:
            for column in (each.first.column, each.second.column):
                shares = additive if column == FIT else np.arange(len(additive)) == column
                variances += each.variance() / 2 * shares / max(shares.sum(), 1e-300)
        return Explanation(importance(columns, variances))

    def fade(self, rows: int) -> None:
        self._spline.fade(rows)
        self._surfaces, self.rows, self.next_screening = [], 0, 0

    def state(self) -> State:
        surfaces = [(s.first, s.second, s.heights, s.sums) for s in self._surfaces]
        return super().state() | {"spline": self._spline.state(), "surfaces": surfaces}

    def scoring_state(self) -> State:
        surfaces = [(s.first, s.second, s.heights) for s in self._surfaces]
        return super().state() | {"spline": self._spline.scoring_state(), "surfaces": surfaces}

    def restore(self, state: State) -> None:
        self.rows, self.next_screening = state["rows"], state["next_screening"]
        self._spline.restore(state["spline"])
        self._surfaces = [
            Surface(Axis(*first), Axis(*second), heights, Sums(*sums[0]) if sums else empty_sums())
            for first, second, heights, *sums in state["surfaces"]
        ]


@njit(cache=True)
def _clip(values: Floats, least: float, greatest: float) -> None:
    """Several times quicker than numpy's on one row."""
    for row in range(len(values)):
        values[row] = min(max(values[row], least), greatest)
