"""Relative effects, arms' means and the effect since a change, against a known truth."""

import numpy as np
import pytest

from benchmarks import streams
from liftstream import Model


def taught(estimator, x, w, y, **given):
    model = Model(estimator)
    model.learn_many(x, w, y, **given)
    return model


@pytest.mark.parametrize("estimator", ["aipw", "ipw", "dml"])
@pytest.mark.parametrize("level", [10, -10])
def test_the_arms_means_are_rid_of_confounding(estimator, level):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 1))
    _, w, y, _ = streams.observe(rng, x, streams.sigmoid(x[:, 0]), level + x[:, 0], np.ones(len(x)))
    effect = taught(estimator, x, w, y).effect()
    slack = 0.3 if estimator == "ipw" else 0.05
    assert (effect.control_mean, effect.mean) == pytest.approx((level, level + 1), abs=slack)
    assert effect.relative_low < 0.1 < effect.relative_high
    assert effect.relative == pytest.approx(0.1, abs=slack / 10)


def test_relative_bounds_allow_for_the_error_of_the_controls_mean():
    rng, n = np.random.default_rng(0), 10_000
    w = rng.integers(2, size=n)
    y = rng.random(n) < 0.05 + 0.1 * w
    effect = taught("aipw", np.empty((n, 0)), w, y).effect()
    errors = (effect.high - effect.estimate) / effect.standard_error
    control, treated = y[w == 0], y[w == 1]
    for bound in (effect.relative_low, effect.relative_high):
        gap = treated.mean() - (1 + bound) * control.mean()
        variance = treated.var() / len(treated) + (1 + bound) ** 2 * control.var() / len(control)
        assert abs(gap) / np.sqrt(variance) == pytest.approx(errors, rel=0.03)


def test_a_control_mean_of_zero_gives_no_relative_effect():
    effect = taught("aipw", *streams.gaussian(np.random.default_rng(0), 5_000)[:3]).effect()
    assert np.isnan(effect.relative)
    assert (effect.relative_low, effect.relative_high) == (-np.inf, np.inf)


def test_a_late_arm_is_related_to_the_controls_of_its_time():
    rng, late = np.random.default_rng(0), np.arange(20_000) >= 10_030
    w = rng.integers(2 + late)
    y = 2 + 2 * late + 0.5 * w + rng.normal(size=len(w))
    early, added = taught("aipw", np.empty((len(w), 0)), w, y).effects()
    assert (early.control_mean, added.control_mean) == pytest.approx((3, 4), abs=0.1)
    assert added.relative_low < 0.25 < added.relative_high < 0.33


def test_arms_written_in_turn_have_their_means():
    w = np.repeat([0, 1], 10_000)
    y = np.random.default_rng(0).random(len(w)) < 0.2 + 0.1 * w
    effect = taught("aipw", np.empty((len(w), 0)), w, y, split=[0.5, 0.5]).effect()
    assert (effect.control_mean, effect.mean) == pytest.approx(y.reshape(2, -1).mean(axis=1))
    assert effect.relative == pytest.approx(effect.estimate / effect.control_mean)
    assert effect.relative_high - effect.relative_low == pytest.approx(0.22, abs=0.03)


def test_a_starved_arm_that_has_seen_no_late_event_is_not_declared_the_loser():
    rng, at = np.random.default_rng(0), np.arange(8_000)
    e = np.where(at < 1_000, 0.5, 0.99)
    w = rng.random(len(at)) < e
    y = (rng.random(len(at)) < 0.04) & (w | (at < 1_000))  # as one A/A test in twenty would have it
    effect = taught("aipw", np.empty((len(w), 0)), w, y, propensity=np.where(w, e, 1 - e)).effect()
    assert -np.inf < effect.low < 0


@pytest.mark.parametrize("estimator", ["aipw", "dml"])
def test_the_effect_since_a_change_leaves_out_the_rows_before_its_alarm(estimator):
    x, w, y, _ = streams.effect_drops(np.random.default_rng(0), 24_050)
    model = taught(estimator, x[:12_000], w[:12_000], y[:12_000])
    assert model.effect().recent is None
    model.learn_many(x[12_000:], w[12_000:], y[12_000:])
    whole, recent = model.effect(), model.effect().recent
    assert recent.n == 24_050 - model.alerts[0].n
    assert recent.low < 0.5 < recent.high < whole.low
