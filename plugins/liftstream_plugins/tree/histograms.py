"""The sums by feature and bin that a leaf keeps, and the best split that they show."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.plugin import Bools, Bytes, Floats, Inputs, Ints

SLOTS = 65
"""One for missing values, and up to 64 for a text's levels or a number's merged bins."""
ROWS, WEIGHT, TOTAL, SQUARES = range(4)
CHOOSING, ESTIMATING = range(2)
MIN_SHARE = 0.05


class Split(NamedTuple):
    z: float
    runner_up: float
    candidates: int
    place: int
    """Among the leaf's features."""
    inside: Bools
    """By slot."""


def bins_a_slot(x: Inputs) -> Ints:
    return np.where(x.is_text | (x.sizes < SLOTS), 1, 4)


@njit(cache=True)
def tally(
    histograms: Floats, features: Ints, widths: Ints, bins: Bytes, roles: Ints, sums: Floats
) -> None:
    """Adds each row's ``sums`` to ``histograms[role, feature, ceil(bin / width)]``."""
    for row in range(len(bins)):
        for place, feature in enumerate(features):
            slot = (bins[row, feature] + widths[feature] - 1) // widths[feature]
            for k in range(4):
                histograms[roles[row], place, slot, k] += sums[row, k]


def variance_of_mean(sums: Floats) -> Floats:
    """Weights are precisions, so it is ``sum(w (y - mean)^2) / (rows - 1) / sum(w)``."""
    rows, weight, total, squares = np.moveaxis(sums, -1, 0)
    variance: Floats = np.maximum(squares - total * total / weight, 0) / (rows - 1) / weight
    return variance


def best_split(histograms: Floats, is_text: Bools, min_rows: int) -> Split | None:
    """The split of the greatest ``sum(w_child (mean_child - mean)^2)`` over its noise.

    A text tries each level. A number tries each threshold, with missing values on either side.
    """
    with_missing = histograms.cumsum(axis=1)
    whole = with_missing[:, -1:]
    inside = np.stack([with_missing, with_missing - histograms[:, :1]])
    inside[:, is_text] = histograms[is_text]
    outside = whole - inside
    least = np.maximum(MIN_SHARE * whole[..., ROWS], min_rows)
    tried = (np.minimum(inside, outside)[..., ROWS] >= least) & (histograms[..., ROWS] > 0)
    if not tried.any():
        return None
    with np.errstate(all="ignore"):
        gap = inside[..., TOTAL] / inside[..., WEIGHT] - outside[..., TOTAL] / outside[..., WEIGHT]
        balance = inside[..., WEIGHT] * outside[..., WEIGHT] / whole[..., WEIGHT] ** 2
        # With rare outcomes, either of the pooled and the separate variances can be far too small.
        separate = variance_of_mean(inside) + variance_of_mean(outside)
        noise = np.maximum(variance_of_mean(whole) / balance, separate)
        z = np.where(tried & (noise > 1e-20 * gap * gap), np.abs(gap) / np.sqrt(noise), 0.0)
    first, place, last = map(int, np.unravel_index(z.argmax(), z.shape))
    slots = np.arange(SLOTS)
    chosen = slots == last if is_text[place] else (first <= slots) & (slots <= last)
    runner_up = float(np.delete(z, place, axis=1).max(initial=0))
    return Split(float(z.max()), runner_up, int(tried.any(axis=0).sum()), place, chosen)


def is_real(split: Split, looks: int, delta: float) -> bool:
    """A Gaussian tail bound, with ``delta`` shared over the candidates and over all looks."""
    return split.z**2 > 2 * math.log(split.candidates * looks * (looks + 1) / delta)
