"""Uplift against a known truth."""

import weakref

import numpy as np
import pytest

from benchmarks.accuracy import BATCH_FOREST, trained
from benchmarks.problems import draw, root_pehe
from liftstream import Model
from liftstream.learn.predictor import Predictor


@pytest.mark.parametrize(
    ("estimator", "problem", "ratio"),
    [
        ("auto", "step", 1.5),
        ("auto", "quadratic", 0.4),
        ("auto", "corner", 1.2),
        ("forest", "unrelated_arms", 1.3),
        ("dr-learner", "smooth", 0.8),
        ("dr-learner", "constant", 0.8),
    ],
)
def test_the_error_stands_up_to_a_batch_forest(estimator, problem, ratio):
    draws = [draw(problem, seed) for seed in (10, 11)]
    errors = [root_pehe(trained(a, estimator).predict_many(b.x), b) for a, b in draws]
    assert np.mean(errors) < ratio * BATCH_FOREST[problem]


@pytest.mark.parametrize("estimator", ["forest", "auto"])
def test_pointwise_intervals_cover_and_tell_segments_apart(estimator):
    train, test = draw("corner", 10)
    low, high = trained(train, estimator).predict_interval(test.x)
    assert np.mean((low <= test.tau) & (test.tau <= high)) > 0.85
    assert np.mean(high - low) < test.tau.std()


@pytest.mark.parametrize("estimator", ["forest", "dr-learner"])
def test_a_feature_and_a_level_that_come_late_are_used(estimator):
    rng, model, n = np.random.default_rng(0), Model(estimator), 15_000
    for late in (False, True, True, True):
        shop, w = rng.choice(["a", "b", "c"][: 2 + late], n), rng.integers(2, size=n)
        basket = rng.random(n) if late else np.full(n, np.nan)
        x = {"shop": shop, "basket": basket, "id": rng.integers(10_000, size=n).astype(str)}
        model.learn_many(x, w, w * (2 * (shop == "c") + (basket > 0.5)) + rng.normal(size=n))
    rows = [{"shop": s, "basket": b} for s, b in [("a", 0.1), ("a", 0.9), ("c", 0.1)]]
    assert model.predict_many(rows) == pytest.approx([0, 1, 2], abs=0.4)


def test_without_features_the_uplift_is_the_average_effect():
    rng, model = np.random.default_rng(0), Model()
    w = rng.integers(2, size=5_000)
    model.learn_many([{}] * 5_000, w, 3 * w + rng.normal(size=5_000))
    assert model.predict_one({}) == pytest.approx(3, abs=0.1)


def test_an_arm_that_is_not_ready_has_no_score():
    rng, model = np.random.default_rng(0), Model()
    assert np.isnan(model.predict_one({"x0": 1}))
    assert model.predictor_bytes() is None
    w = rng.integers(2, size=600)
    w[350] = 2
    model.learn_many(rng.normal(size=(600, 1)), w, w + rng.normal(size=600))
    assert np.isnan(model.predict_one({"x0": 1})).tolist() == [False, True]


def test_the_state_stops_growing():
    rng, model, sizes = np.random.default_rng(0), Model(), []
    for _ in range(3):
        x, w = rng.normal(size=(100_000, 10)), rng.integers(2, size=100_000)
        model.learn_many(x, w, w * x[:, 0] + rng.normal(size=100_000))
        sizes.append(len(model.to_bytes()))
    # The evaluation holds one choice of segments or two, by turns, which differ by some kB.
    assert sizes[2] < sizes[1] + 10_000 < 4e6
    assert len(model.predictor_bytes()) < 2e5


def test_a_predictor_that_is_replaced_is_freed_without_the_collector():
    rng, model = np.random.default_rng(0), Model()
    model.learn_many(rng.normal(size=(900, 2)), rng.integers(2, size=900), rng.normal(size=900))
    predictor = Predictor.from_bytes(model.predictor_bytes())
    scorers = list(map(weakref.ref, predictor.scorers.values()))
    del predictor
    assert [scorer() for scorer in scorers] == [None, None]
