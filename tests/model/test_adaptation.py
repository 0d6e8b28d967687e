"""Scores recover after an effect changes."""

import numpy as np
import pytest

from benchmarks import streams
from benchmarks.accuracy import recovery_errors, trained
from benchmarks.problems import root_pehe
from liftstream import Model


@pytest.mark.parametrize("estimator", ["auto", "forest"])
def test_after_a_swap_the_error_nears_a_fresh_models(estimator):
    adapted, fresh = np.mean([recovery_errors(estimator, seed) for seed in range(10, 14)], axis=0)
    assert adapted < 1.5 * fresh


def test_a_change_in_a_young_stream_is_not_undone_by_a_refit():
    units = streams.segments_swap(np.random.default_rng(0), 9_000)
    assert trained(units, "auto").predict_one({"x0": 1.0}) == pytest.approx(0, abs=0.3)


def test_a_fallen_average_keeps_what_was_learned_of_the_segments():
    rng, model = np.random.default_rng(0), Model("forest")
    x, w, y, tau = streams.effect_drops(rng, 80_000)
    model.learn_many(x[:42_000], w[:42_000], y[:42_000])
    fresh = trained(
        streams.Units(x[40_000:42_000], w[40_000:42_000], y[40_000:42_000], tau), "forest"
    )
    test = streams.Units(x[-5_000:], w, y, tau[-5_000:])
    adapted = root_pehe(model.predict_many(test.x), test)
    assert adapted < 0.8 * root_pehe(fresh.predict_many(test.x), test)


def test_a_forest_without_drift_detection_keeps_the_past():
    model = Model("forest", drift_detection=False)
    model.learn_many(*streams.segments_swap(np.random.default_rng(0), 40_000)[:3])
    assert model.predict_one({"x0": 1.5, "x1": 0, "x2": 0, "x3": 0}) == pytest.approx(1, abs=0.4)
