"""What a plugin needs to tell its findings in the user's own words."""

import math
from typing import NamedTuple

from liftstream.columns import Floats
from liftstream_schemas.outputs import Finding

Z_95 = 1.959964
MOST_IMPORTANT = 20


class Column(NamedTuple):
    name: str
    edges: Floats
    """By bin: a number's least value."""
    levels: list[str] | None
    """By bin: a text's level. None for a number."""


def finding(name: str, estimate: float, standard_error: float = math.nan) -> Finding:
    """With its 95% interval, if it has a standard error."""
    estimate, error = float(estimate), float(standard_error)
    if not math.isfinite(error):
        return Finding(name, estimate)
    return Finding(name, estimate, error, estimate - Z_95 * error, estimate + Z_95 * error)


def importance(columns: list[Column], variances: Floats) -> dict[str, float]:
    """The greatest shares of the variance, by feature, from each column's variance."""
    shares: dict[str, float] = {}
    for column, variance in zip(columns, variances.tolist(), strict=False):
        if variance > 0:
            shares[column.name] = shares.get(column.name, 0.0) + variance / float(variances.sum())
    return dict(sorted(shares.items(), key=lambda item: -item[1])[:MOST_IMPORTANT])
