"""Interactions are found where they are, and nowhere else."""

import numpy as np
import pytest

from liftstream.learn.encoder import Encoder
from liftstream_plugins.spline import Spline
from liftstream_plugins.surfaces import Surfaces
from liftstream_plugins.surfaces.axes import KNOTS
from liftstream_plugins.surfaces.screening import CELLS, tally
from liftstream_plugins.surfaces.surface import accumulate, add, empty_sums

ROWS = 4_000


def inputs(rng):
    raw, encoder = (
        np.column_stack([rng.normal(size=(ROWS, 5)), rng.integers(3, size=ROWS)]),
        Encoder(),
    )
    encoder.extend(raw, [(name, name == "f") for name in "abcdef"])
    return encoder.encode(raw), raw.T


@pytest.mark.parametrize(
    "shape",
    [
        lambda x: x[0] * x[1],
        lambda x: x[0] * (x[5] == 1) - x[0] * (x[5] == 2),
        lambda x: 2 * np.abs(x[0] + x[1] + x[2] + 1),
    ],
)
def test_it_fits_what_an_additive_model_cannot(shape):
    rng, errors = np.random.default_rng(0), []
    x, raw = inputs(rng)
    y = shape(raw) + rng.normal(size=ROWS)
    for learner in (Surfaces(0), Spline(0)):
        learner.learn(x, y, np.ones(ROWS))
        errors.append(np.std(learner.predict(x) - shape(raw)))
    assert errors[0] < 0.5 * errors[1]


@pytest.mark.parametrize("rare", [False, True])
def test_without_interactions_it_is_the_spline(rare):
    same = 0
    for seed in range(20):
        rng, learners = np.random.default_rng(seed), (Surfaces(0), Spline(0))
        x, raw = inputs(rng)
        y = 1.0 * (rng.random(ROWS) < 0.01) if rare else raw[0] + rng.normal(size=ROWS)
        for learner in learners:
            learner.learn(x, y, np.ones(ROWS))
        same += np.array_equal(*(learner.predict(x) for learner in learners))
    assert same >= 19


def test_a_surface_sums_and_evaluates_products_of_hat_functions():
    rng, sums = np.random.default_rng(0), empty_sums()
    (u, v), (r, weight) = rng.uniform(0, KNOTS - 1, (2, 300)), rng.random((2, 300))
    u[0] = v[0] = KNOTS - 1
    hats = [np.maximum(1 - np.abs(place[:, None] - np.arange(KNOTS)), 0) for place in (u, v)]
    design, heights = np.einsum("ri,rj->rij", *hats).reshape(300, -1), rng.random(KNOTS**2)
    accumulate(sums, u, v, r, weight)
    assert sums.gram() == pytest.approx(design.T @ (weight[:, None] * design))
    assert sums.cross == pytest.approx(design.T @ (weight * r))
    bins, totals = np.arange(256, dtype=np.uint8).repeat(2).reshape(256, 2), np.zeros(256)
    add(heights, 0, u[:256], 1, v[:256], bins, np.zeros(256), totals)
    assert totals == pytest.approx(design[:256] @ heights)


def test_screening_sums_residuals_by_cell_and_along_products():
    rng, sums = np.random.default_rng(0), np.zeros((3, 3, CELLS**2, 4))
    cells, r = rng.integers(CELLS, size=(500, 3), dtype=np.uint8), rng.normal(size=500)
    places = np.array([0, 1, 3, 4, 7.0])[cells.T].copy()
    twists = tally(places, places.mean(axis=1), r, np.tri(3, dtype=bool), sums)
    along = r * (places[2] - places[2].mean()) * (places[0] - places[0].mean())
    assert twists[2, 0] == pytest.approx(abs(along.sum()) / np.linalg.norm(along))
    expected = [np.bincount(CELLS * cells[:, 2] + cells[:, 0], r**k) for k in range(3)]
    assert pytest.approx(np.array(expected)) == sums[2, 0, :, :3].T
