"""``ipw`` and ``dml`` against their definitions and a known truth."""

import numpy as np
import pytest

from benchmarks import streams
from benchmarks.problems import observe
from liftstream import Model


def test_ipw_weighs_each_row_by_its_logged_propensity():
    rng, model, n = np.random.default_rng(0), Model("ipw"), 12_345
    e = rng.dirichlet([8, 8, 8], n)
    w = (rng.random((n, 1)) > e.cumsum(axis=1)).sum(axis=1)
    y, own = w + rng.normal(size=n), e[np.arange(n), w]
    model.learn_many(np.empty((n, 0)), w, y, own)
    scores = (1.0 * (w == 2) - (w == 0)) * y / own
    assert model.effect(2).estimate == pytest.approx(scores.mean())
    assert model.effect(2).standard_error == pytest.approx(scores.std(ddof=1) / np.sqrt(n))


def test_dml_weighs_by_overlap():
    rng, model = np.random.default_rng(0), Model.of({"aipw": {}, "dml": {}})
    x = rng.integers(2, size=(30_000, 1)).astype(float)
    model.learn_many(*observe(rng, x, 0.5 + 0.4 * x[:, 0], x[:, 0], 2 * x[:, 0])[:3])
    aipw, dml = (effect.estimate for effect in model.effects())
    assert (aipw, dml) == pytest.approx((1, 2 * 0.09 / (0.09 + 0.25)), abs=0.05)


def test_dml_has_honest_errors_under_confounding():
    errors = []
    for seed in range(40):
        model = Model("dml", features=["x0"])
        model.learn_many(*streams.confounded(np.random.default_rng(seed), 1_500)[:3])
        found = model.effect(), *model.explain()["dml"].projection  # each is truly 1
        errors.append([(each.estimate - 1) / each.standard_error for each in found])
    assert np.sqrt(np.mean(np.square(errors), axis=0)) == pytest.approx([1, 1, 1], abs=0.3)


def test_the_projection_is_in_the_features_own_units_and_words():
    rng, n = np.random.default_rng(0), 30_000
    model = Model("dml", features=["day", "again", "channel", "basket", "misspelt"])
    day, basket = (
        1.8e9 + 1e6 * rng.random(n),
        np.where(np.arange(n) < 12_000, np.nan, rng.random(n)),
    )
    channel, w = rng.choice(["web", "app"], n, p=[0.7, 0.3]), rng.integers(2, size=n)
    tau = 2e-6 * (day - 1.8e9) - (channel == "app") + np.nan_to_num(3 * basket - 1.5)
    x = {"day": day, "again": 2 * day, "channel": channel, "basket": basket}
    model.learn_many(x, w, w * tau + rng.normal(size=n))
    found = {each.name: each for each in model.explain()["dml"].projection}
    truth = {"intercept": -3601.5, "again": 1e-6, "channel = 'app' against 'web'": -1, "basket": 3}
    for name, value in truth.items():
        assert abs(found[name].estimate - value) < 3 * found[name].standard_error < abs(value) / 5
    assert found["day"].estimate is found["misspelt"].estimate is None
