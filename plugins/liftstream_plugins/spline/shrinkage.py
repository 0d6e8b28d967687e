"""Fits one feature at a time to what the others leave, shrinking each by its evidence.

A feature's slots are turned into directions that are orthonormal on the data and ordered from
smooth to rough. Its presence, its line and its curve are three *terms*. A term is absent, or has
one of several sizes, and its coefficients are the posterior mean over those cases.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.plugin import Floats, Ints
from liftstream_plugins.spline.basis import Basis

MAX_SWEEPS = 40
PRESENCE, LINE, CURVE = range(3)
# Prior variances of a term that is present, in units of the noise.
_SIZES = np.array([3.0, 12.0, 50.0, 250.0, 2e3, 3e4, 1e6, 1e9])


class Directions(NamedTuple):
    shapes: Floats
    """(features, directions, slots)."""
    duals: Floats
    """The covariance times each shape, which reads a direction's coefficient off the slots'."""
    scales: Floats
    """(features, directions). Relative prior variances, 0 for a direction without data."""


def backfit(
    basis: Basis,
    covariance: Floats,
    cross: Floats,
    variation: float,
    rows: float,
    weight: float,
    coefficients: Floats,
) -> None:
    """Improves ``coefficients`` in place, from centred sums of ``b b'``, ``b y`` and ``y^2``."""
    shape = (len(basis.sizes), *[int(basis.sizes.max(initial=0))] * 2)
    directions = Directions(np.zeros(shape), np.zeros(shape), np.zeros(shape[:2]))
    _sketch(basis, directions.shapes)
    _orthonormalize(basis, covariance, weight, directions)
    left = cross - (covariance * coefficients).sum(axis=1)
    inclusion = np.full(3, 0.3)
    for _ in range(MAX_SWEEPS):
        unexplained = variation - float((coefficients * (cross + left)).sum())
        noise = max(unexplained, 1e-10 * variation) / max(rows - 1 - min(len(cross), rows) / 4, 1)
        if _sweep(basis, directions, covariance, noise, inclusion, left, coefficients) < 0.03:
            break


@njit(cache=True)
def _sketch(basis: Basis, shapes: Floats) -> None:
    """Indicators for text. For a number: a constant, a line, a parabola, then cosines of rank."""
    for column in range(len(basis.sizes)):
        size, slots = basis.sizes[column], basis.members[column]
        if basis.is_text[column] or size == 1:
            for k in range(size):
                shapes[column, k, k] = 1.0
            continue
        knots = basis.knots[slots[0] : slots[0] + size]
        middle, spread = knots[size // 2], knots[size - 1 - size // 4] - knots[size // 4]
        long_tailed = knots[-1] - knots[0] > 5.3 * spread
        for k in range(size):
            value = (knots[k] - middle) / spread
            value = np.arcsinh(2 * value) if long_tailed else value
            for order in range(size):
                wave = np.cos(np.pi * order * k / (size - 1))
                shapes[column, order, k] = wave if order > 2 else value * value if order else 1.0
            shapes[column, 1, k] = value


@njit(cache=True)
def _orthonormalize(
    basis: Basis, covariance: Floats, weight: float, directions: Directions
) -> None:
    """Gram-Schmidt within each feature."""
    shapes, duals, scales = directions
    for column in range(len(basis.sizes)):
        size, slots = basis.sizes[column], basis.members[column]
        for order in range(size):
            shape, dual = shapes[column, order], duals[column, order]
            for earlier in range(order):
                overlap = _dot(duals[column, earlier], shape, size)
                for k in range(size):
                    shape[k] -= overlap * shapes[column, earlier, k]
            for k in range(size):
                for other in range(size):
                    dual[k] += covariance[slots[k], slots[other]] * shape[other]
            norm, peak = _dot(shape, dual, size), 1e-6
            for k in range(size):
                peak = max(peak, (shape[k] - shape[size // 2]) ** 2)
            factor = 1 / np.sqrt(norm) if norm > 1e-9 * weight * max(peak, 1.0) else 0.0
            for k in range(size):
                shape[k] *= factor
                dual[k] *= factor
            if factor and basis.is_text[column]:
                scales[column, order] = 4 * norm / weight
            elif factor:
                # A shape that is large only where there are few rows would extrapolate wildly.
                support = min(norm / (weight * peak * 0.002), 1.0) ** 2
                scales[column, order] = support / max(order - 1, 1) ** 2


@njit(cache=True, inline="always")
def _dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for k in range(size):
        total += a[k] * b[k]
    return total


@njit(cache=True)
def _sweep(
    basis: Basis,
    directions: Directions,
    covariance: Floats,
    noise: float,
    inclusion: Floats,
    left: Floats,
    coefficients: Floats,
) -> float:
    """Refits every feature once. Returns the squared change of the fit, in units of the noise."""
    shapes, duals, scales = directions
    unit, change = np.sqrt(noise), 0.0
    z, old = np.empty(shapes.shape[1]), np.empty(shapes.shape[1])
    present, terms, odds = np.zeros(3), np.zeros(3), np.empty(len(_SIZES))
    for column in range(len(basis.sizes)):
        size, slots = basis.sizes[column], basis.members[column]
        for order in range(size):
            old[order] = z[order] = 0.0
            for k in range(size):
                old[order] += duals[column, order, k] * coefficients[slots[k]] / unit
                z[order] += shapes[column, order, k] * left[slots[k]] / unit
            z[order] += old[order]
        for term in range(3):
            start, stop = min(term, size), size if term == CURVE else min(term + 1, size)
            if basis.is_text[column]:
                start, stop = 0, size if term == LINE else 0
            if _dot(scales[column, start:stop], scales[column, start:stop], stop - start) > 0:
                present[term] += _shrink(
                    z[start:stop], scales[column, start:stop], inclusion[term], odds
                )
                terms[term] += 1
        for order in range(size):
            change += (z[order] - old[order]) ** 2
        _move(slots[:size], shapes[column], z, unit, covariance, left, coefficients)
    for term in range(3):
        inclusion[term] = (present[term] + 0.5) / (terms[term] + 2)
    return change


@njit(cache=True)
def _shrink(z: Floats, scales: Floats, inclusion: float, odds: Floats) -> float:
    """Replaces ``z ~ N(theta, 1)`` by the posterior mean of ``theta ~ N(0, size * scales)``.
    Returns the probability that the term is present."""
    absent = top = np.log((1 - inclusion) / inclusion * len(_SIZES))
    for case in range(len(_SIZES)):
        fit, volume = 0.0, 1.0
        for k in range(len(z)):
            variance = _SIZES[case] * scales[k]
            fit += z[k] * z[k] * variance / (1 + variance)
            volume *= 1 + variance
        odds[case] = 0.5 * (fit - np.log(volume))
        top = max(top, odds[case])
    total = absent = np.exp(absent - top)
    for case in range(len(_SIZES)):
        odds[case] = np.exp(odds[case] - top)
        total += odds[case]
    for k in range(len(z)):
        kept = 0.0
        for case in range(len(_SIZES)):
            kept += odds[case] * (1 - 1 / (1 + _SIZES[case] * scales[k]))
        z[k] *= kept / total
    return float(1 - absent / total)


@njit(cache=True)
def _move(
    slots: Ints,
    shapes: Floats,
    theta: Floats,
    unit: float,
    covariance: Floats,
    left: Floats,
    coefficients: Floats,
) -> None:
    """Sets one feature's coefficients, and keeps ``left = cross - covariance @ coefficients``."""
    for k in range(len(slots)):
        new = 0.0
        for order in range(len(slots)):
            new += unit * theta[order] * shapes[order, k]
        step, row = new - coefficients[slots[k]], covariance[slots[k]]
        coefficients[slots[k]] = new
        for other in range(len(left)):
            left[other] -= step * row[other]
