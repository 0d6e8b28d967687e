"""More problems with a known effect, of other kinds than those in ``problems.py``."""

import numpy as np
from numpy.random import Generator

from benchmarks.problems import Problem, Units, observe, sigmoid


def product(rng: Generator, n: int) -> Units:
    """A pure interaction, which no single feature shows."""
    x = rng.standard_normal((n, 6))
    return observe(rng, x, 0.5, x[:, 2], x[:, 0] * x[:, 1])


def niche(rng: Generator, n: int) -> Units:
    """Only one unit in eight responds."""
    x = rng.random((n, 8))
    return observe(rng, x, 0.3, 2 * x[:, 3], 1.5 * (x[:, :3] > 0.5).all(axis=1))


def tangled_baseline(rng: Generator, n: int) -> Units:
    """Friedman's function as the baseline, which also drives the arm."""
    x = rng.random((n, 10))
    wave = np.sin(np.pi * x[:, 0] * x[:, 1])
    base = 10 * wave + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return observe(rng, x, 0.25 + 0.5 * wave, base, x[:, 0] + np.logaddexp(0, 3 * x[:, 5]))


def correlated(rng: Generator, n: int) -> Units:
    """Thirty features that share a factor, and an effect that saturates along five."""
    x = 0.6 * rng.standard_normal((n, 1)) + 0.8 * rng.standard_normal((n, 30))
    base = x[:, 5] + np.abs(x[:, 6])
    return observe(rng, x, sigmoid(0.5 * x[:, 5]), base, 2 * sigmoid(x[:, :5].sum(axis=1)))


def visits(rng: Generator, n: int) -> Units:
    """A count, which the treatment multiplies for members."""
    x = np.column_stack([rng.lognormal(size=(n, 2)), rng.random((n, 4)) < 0.4])
    rate, w = 0.5 * np.sqrt(x[:, 0]) * (1 + x[:, 3]), rng.integers(2, size=n)
    tau = rate * (0.1 + 0.6 * x[:, 2])
    return Units(x, w, rng.poisson(rate + w * tau).astype(float), tau)


def clicks(rng: Generator, n: int) -> Units:
    """A common binary outcome, with a constant effect on the log odds."""
    x = rng.standard_normal((n, 8))
    logit, w = x[:, 0] + 0.7 * x[:, 1] * (x[:, 2] > 0) - 1, rng.integers(2, size=n)
    y = (rng.random(n) < sigmoid(logit + w)).astype(float)
    return Units(x, w, y, sigmoid(logit + 1) - sigmoid(logit))


def ring(rng: Generator, n: int) -> Units:
    x = rng.uniform(-1, 1, (n, 5))
    return observe(rng, x, 0.5, x[:, 2] * x[:, 3], np.cos(4 * np.hypot(x[:, 0], x[:, 1])))


def stairs(rng: Generator, n: int) -> Units:
    """Thresholds on whole numbers, in the effect and in a baseline that interacts."""
    x = rng.integers(10, size=(n, 10)).astype(float)
    base = 4.0 * (x[:, 0] > 6) * (x[:, 2] > 3) + 0.3 * x[:, 3]
    tau = 1.0 * (x[:, 0] > 3) - 1.5 * (x[:, 1] > 7) + 1.0 * (x[:, 1] < 2) * (x[:, 4] > 4)
    return observe(rng, x, sigmoid(0.2 * (x[:, 2] - 5)), base, tau)


def diagonal(rng: Generator, n: int) -> Units:
    """A threshold on a sum, on a baseline of three-way products."""
    x = rng.standard_normal((n, 7))
    base, tau = x[:, 0] * x[:, 3] * x[:, 4], 1.0 * (x[:, :3].sum(axis=1) > 0)
    return observe(rng, x, sigmoid(0.5 * x[:, 3]), base, tau)


def checkers(rng: Generator, n: int) -> Units:
    """Two flags that help only when they differ, among twenty."""
    x = (rng.random((n, 20)) < 0.5).astype(float)
    return observe(rng, x, 0.8, x[:, 2:8].sum(axis=1), 0.8 * (x[:, 0] != x[:, 1]) + 0.3 * x[:, 2])


def wages(rng: Generator, n: int) -> Units:
    """A skewed outcome that the treatment raises by a share, and that the better off seek."""
    x = rng.standard_normal((n, 6))
    level, share = np.exp(0.4 * x[:, 0] + 0.3 * x[:, 1]), 0.2 + 0.3 * sigmoid(3 * x[:, 2])
    w = (rng.random(n) < sigmoid(0.7 * x[:, 0])).astype(np.int64)
    return Units(x, w, level * (1 + w * share) * rng.lognormal(-0.125, 0.5, n), level * share)


def best_of_four(rng: Generator, n: int) -> Units:
    x = rng.standard_normal((n, 8))
    return observe(rng, x, 0.5, np.abs(x[:, 4] - x[:, 5]), x[:, :4].max(axis=1))


def faint(rng: Generator, n: int) -> Units:
    """A slope that is hard to tell from nothing."""
    x = rng.standard_normal((n, 10))
    return observe(rng, x, 0.5, np.sin(2 * x[:, 1]), 0.1 + 0.08 * (x[:, 0] + x[:, 2]))


FURTHER_PROBLEMS: dict[str, Problem] = {
    "product": (product, 6_000),
    "niche": (niche, 12_000),
    "tangled_baseline": (tangled_baseline, 6_000),
    "correlated": (correlated, 4_000),
    "visits": (visits, 12_000),
    "clicks": (clicks, 12_000),
    "ring": (ring, 6_000),
    "stairs": (stairs, 6_000),
    "diagonal": (diagonal, 5_000),
    "checkers": (checkers, 5_000),
    "wages": (wages, 5_000),
    "best_of_four": (best_of_four, 5_000),
    "faint": (faint, 5_000),
}
