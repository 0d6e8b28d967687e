"""Fits one feature at a time to what the others leave, shrinking each by its evidence.

A feature's slots are turned into directions that are orthonormal on the data and ordered from
smooth to rough. Its presence, its line and its curve are three *terms*. A term is absent, or has
one of several sizes, and its coefficients are the posterior mean over those cases.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from liftstream.plugin import Floats, Ints
from liftstream_plugins.spline.basis import MAX_SLOTS, Basis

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


@njit(cache=True, error_model="numpy")
def covariance_of(gram: Floats, sums: Floats, weight: float) -> Floats:
    """``sum(w b b')`` about the means, from half of it and from ``sum(w b)``."""
    covariance = np.empty(gram.shape)
    for a in range(len(gram)):
        mean = sums[a] / weight
        for b in range(a + 1):
            covariance[a, b] = covariance[b, a] = gram[a, b] + gram[b, a] - mean * sums[b]
    return covariance


@njit(cache=True, error_model="numpy")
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
    features, most = len(basis.sizes), 0
    for size in basis.sizes:
        most = max(most, size)
    shape = features, most, most
    directions = Directions(np.zeros(shape), np.zeros(shape), np.zeros(shape[:2]))
    _sketch(basis, directions.shapes)
    _orthonormalize(basis, covariance, weight, directions)
    left, inclusion = cross.copy(), np.full(3, 0.3)
    for slot in range(len(left)):
        _subtract(left, coefficients[slot], covariance, slot)
    for _ in range(MAX_SWEEPS):
        unexplained = variation
        for slot in range(len(left)):
            unexplained -= coefficients[slot] * (cross[slot] + left[slot])
        noise = max(unexplained, 1e-10 * variation) / max(rows - 1 - min(len(cross), rows) / 4, 1)
        if _sweep(basis, directions, covariance, noise, inclusion, left, coefficients) < 0.03:
            break


@njit(cache=True)
def _sketch(basis: Basis, shapes: Floats) -> None:
    """Indicators for text. For a number: a constant, a line, a parabola, then cosines of rank."""
    waves = np.empty(2 * MAX_SLOTS)
    for column in range(len(basis.sizes)):
        size, slots = basis.sizes[column], basis.members[column]
        if basis.is_text[column] or size == 1:
            for k in range(size):
                shapes[column, k, k] = 1.0
            continue
        knots = basis.knots[slots[0] : slots[0] + size]
        middle, spread = knots[size // 2], knots[size - 1 - size // 4] - knots[size // 4]
        long_tailed = knots[-1] - knots[0] > 5.3 * spread
        period = 2 * (size - 1)
        for k in range(period):
            waves[k] = np.cos(np.pi * k / (size - 1))
        for k in range(size):
            value = (knots[k] - middle) / spread
            value = np.arcsinh(2 * value) if long_tailed else value
            shapes[column, 0, k], shapes[column, 1, k] = 1.0, value
            for order in range(2, size):
                shapes[column, order, k] = waves[order * k % period] if order > 2 else value * value


@njit(cache=True, error_model="numpy")
def _orthonormalize(
    basis: Basis, covariance: Floats, weight: float, directions: Directions
) -> None:
    """Gram-Schmidt within each feature."""
    (shapes, duals, scales), own = directions, np.empty((MAX_SLOTS, MAX_SLOTS))
    for column in range(len(basis.sizes)):
        size = basis.sizes[column]
        for k in range(size):
            for other in range(size):
                own[k, other] = covariance[basis.members[column, k], basis.members[column, other]]
        for order in range(size):
            for earlier in range(order):
                overlap = 0.0
                for k in range(size):
                    overlap += duals[column, earlier, k] * shapes[column, order, k]
                for k in range(size):
                    shapes[column, order, k] -= overlap * shapes[column, earlier, k]
            norm, peak = 0.0, 1e-6
            for k in range(size):
                dual, shape = 0.0, shapes[column, order, k]
                for other in range(size):
                    dual += own[k, other] * shapes[column, order, other]
                duals[column, order, k], norm = dual, norm + shape * dual
                peak = max(peak, (shape - shapes[column, order, size // 2]) ** 2)
            factor = 1 / np.sqrt(norm) if norm > 1e-9 * weight * max(peak, 1.0) else 0.0
            for k in range(size):
                shapes[column, order, k] *= factor
                duals[column, order, k] *= factor
            if factor and basis.is_text[column]:
                scales[column, order] = 4 * norm / weight
            elif factor:
                # A shape that is large only where there are few rows would extrapolate wildly.
                support = min(norm / (weight * peak * 0.002), 1.0) ** 2
                scales[column, order] = support / max(order - 1, 1) ** 2


@njit(cache=True, error_model="numpy")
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
            held = missed = 0.0
            for k in range(size):
                held += duals[column, order, k] * coefficients[np.uint64(slots[k])]
                missed += shapes[column, order, k] * left[np.uint64(slots[k])]
            old[order], z[order] = held / unit, (held + missed) / unit
        for term in range(3):
            start, stop = min(term, size), size if term == CURVE else min(term + 1, size)
            if basis.is_text[column]:
                start, stop = 0, size if term == LINE else 0
            has_data = False
            for order in range(start, stop):
                has_data |= scales[column, order] > 0
            if has_data:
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


@njit(cache=True, error_model="numpy")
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
        _subtract(left, new - coefficients[slots[k]], covariance, slots[k])
        coefficients[slots[k]] = new


@njit(cache=True)
def _subtract(left: Floats, step: float, covariance: Floats, slot: int) -> None:
    for other in range(len(left)):
        left[other] -= step * covariance[slot, other]
