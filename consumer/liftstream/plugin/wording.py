"""A box of bins, such as a leaf's path, as a rule that people can read."""

import numpy as np

from liftstream.columns import Bools
from liftstream.plugin.explaining import Column


def rule(columns: list[Column], admitted: dict[int, Bools]) -> str:
    """``admitted`` holds, for each column on the path, the bins that reach the leaf."""
    conditions = [_condition(columns[column], bins) for column, bins in admitted.items()]
    return " and ".join(conditions) or "everyone"


def _condition(column: Column, bins: Bools) -> str:
    name = column.name
    if column.levels is not None:
        others = bins[-1]  # no level has the last bin, so it stands for all that are not named
        named = [
            repr(column.levels[b]) if b else "missing or rare"
            for b in np.flatnonzero(bins != others)
        ]
        return f"{name} is {'not ' if others else ''}{(' nor ' if others else ' or ').join(named)}"
    if not len(filled := np.flatnonzero(bins & np.isfinite(column.edges))):
        return f"{name} is missing"
    first, last = filled[[0, -1]]
    below = last + 1 < len(bins) and np.isfinite(column.edges[last + 1])
    text = f"{name} < {_edge(column, last + 1)}" if below else f"{name} is present"
    if column.edges[1:4].tolist() == [0, 1, np.inf] and (below or first > 1):
        text = f"{name} is {first - 1}"  # a flag
    elif first > 1:
        low = _edge(column, first)
        text = f"{low} <= {text}" if below else f"{name} >= {low}"
    return f"({text} or missing)" if bins[0] else text


def _edge(column: Column, bin_: int) -> str:
    """With four digits, or as many as tell it from the edge before, as an epoch time needs."""
    edge, step = column.edges[bin_], column.edges[bin_] - column.edges[bin_ - 1]
    digits = next(d for d in range(4, 18) if abs(float(f"{edge:.{d}g}") - edge) <= step / 100)
    return repr(float(f"{edge:.{digits}g}")).removesuffix(".0")
