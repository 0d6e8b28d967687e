"""What holds of every estimator and base learner."""

from itertools import cycle, pairwise

import numpy as np
import pytest

from benchmarks import streams
from liftstream import Model
from liftstream.features import Features
from liftstream.learn.predictor import Predictor

META = ["s-learner", "t-learner", "x-learner", "r-learner", "dr-learner"]
SCORERS = [*META, "tree", "forest"]


def raw_shop(rng, n):
    """Cents with holes, a flag, an epoch time and ten thousand levels. Two treatments."""
    member, cents = rng.random(n) < 0.4, rng.lognormal(8, 1, n)
    x = {
        "member": member,
        "cents": np.where(rng.random(n) < 0.1, np.nan, cents),
        "time": 1.8e9 + 60.0 * np.arange(n),
        "town": (rng.zipf(1.2, n) % 10_000).astype(str),
    }
    return x, rng.integers(3, size=n), np.column_stack([0.3 * member, 0.2 * ~member])


@pytest.mark.parametrize(
    ("estimator", "outcome"), list(zip(SCORERS, cycle(["binary", "count", "revenue"])))
)
def test_uplift_is_found_in_raw_features_for_each_arm(estimator, outcome):
    rng, model, n = np.random.default_rng(0), Model(estimator), 20_000
    x, w, tau = raw_shop(rng, n)
    rate = 0.2 + np.column_stack([np.zeros(n), tau])[np.arange(n), w]
    y = rng.poisson(rate) if outcome == "count" else rng.random(n) < rate
    unit = 2_000 if outcome == "revenue" else 1
    model.learn_many(x, w, y * (unit * rng.lognormal(-0.125, 0.5, n) if unit > 1 else 1))
    error = np.sqrt(np.mean((model.predict_many(x) / unit - tau) ** 2, axis=0))
    assert (error < 0.5 * tau.std(axis=0)).all()


@pytest.mark.parametrize("learner", ["linear", "spline", {"name": "trees", "n_trees": 8}])
def test_a_base_learner_serves_a_meta_learner_and_the_shared_models(learner):
    units = streams.confounded(np.random.default_rng(0), 12_000)
    shared = {"outcome_learner": learner, "propensity_learner": learner}
    model = Model("r-learner", learner=learner, **shared)
    model.learn_many(*units[:3])
    assert np.sqrt(np.mean((model.predict_many(units.x) - units.tau) ** 2)) < 0.35
    assert model.effect().low < 1 < model.effect().high


def test_the_linear_learner_fits_a_line_to_a_curve():
    rng, model = np.random.default_rng(0), Model("dr-learner", learner="linear")
    x, w = rng.random((5_000, 1)), rng.integers(2, size=5_000)
    model.learn_many(x, w, w * x[:, 0] ** 2 + 0.1 * rng.normal(size=5_000))
    at = np.array([[0.1], [0.5], [0.9]])
    assert model.predict_many(at) == pytest.approx(at[:, 0] - 1 / 6, abs=0.02)


@pytest.mark.parametrize("estimator", SCORERS)
def test_units_change_nothing(estimator):
    x, w, y, _ = streams.gaussian(np.random.default_rng(0), 3_000)
    plain, other, scaled = Model(estimator), Model(estimator), x * [1e-6, 100, 1e5, 1] + 1e-3
    plain.learn_many(x, w, y)
    other.learn_many(scaled, w, 100 * y)
    assert other.predict_many(scaled) == pytest.approx(100 * plain.predict_many(x), abs=0.01)


@pytest.mark.parametrize("estimator", SCORERS)
def test_a_ramp_beside_a_moving_baseline_is_not_uplift(estimator):
    rng, model, later = np.random.default_rng(0), Model(estimator), streams.after_half(30_000)
    x, w, y, _ = streams.observe(rng, rng.normal(size=(30_000, 2)), 0.1 + 0.4 * later, later, 0)
    model.learn_many(x, w, y)
    assert abs(model.predict_many(x).mean()) < 0.06  # the arms' own means differ by 0.48


@pytest.mark.parametrize("estimator", SCORERS)
def test_arms_written_in_turn_give_the_right_uplift(estimator):
    rng, model, w = np.random.default_rng(0), Model(estimator), np.repeat([0, 1], 15_000)
    x = rng.normal(size=(30_000, 2))
    model.learn_many(x, w, 5 + x[:, 0] + 2 * w + rng.normal(size=30_000), split=[0.5, 0.5])
    assert model.predict_many(x).mean() == pytest.approx(2, abs=0.1)


def test_batching_restoring_and_looking_change_no_estimator():
    """With a change of effect, an interaction, levels that must be named, and a late feature."""
    rng, n = np.random.default_rng(0), 16_000
    x, w, tau = raw_shop(rng, n)
    x["cents"][:11_000] = np.nan
    y = (w == 1) * 10 * tau[:, 0] * np.where(np.arange(n) < 12_500, 1, -1) + rng.normal(size=n)
    y += x["member"] * (x["town"] == "1") * 3
    chosen = {name: {} for name in [*SCORERS, "ipw"]} | {"dml": {"features": ["town", "cents"]}}

    def taught(cuts):
        model = Model.of(chosen)
        for start, stop in pairwise([0, *cuts, n]):
            model = Model.from_bytes(model.to_bytes())
            model.learn_many({k: v[start:stop] for k, v in x.items()}, w[start:stop], y[start:stop])
            found = model.explain(), model.weights(), model.effects(), model.predictor_bytes()
        return model, found

    model, at_once = taught([])
    assert [alert.kind for alert in model.alerts] == ["feature_drift", "effect_drift"]
    assert model.alerts[0].segment.startswith("time")  # a clock drifts by its nature
    assert taught([7, 333, 5_050, 12_550, 12_777])[1] == at_once
    rows = Features.of([{"member": True, "town": "1"}, {}])
    published = Predictor.from_bytes(model.predictor_bytes())
    assert np.array_equal(
        published.predict(published.catalog.matrix(rows)), model.predict_many(rows).T
    )


@pytest.mark.parametrize("outcome", [0.0, 0.1])
@pytest.mark.parametrize("arms", [[0], [1], [0, 1], [0, 3]])
def test_degenerate_streams_claim_nothing(outcome, arms):
    model = Model.of({name: {} for name in [*SCORERS, "ipw"]} | {"dml": {"features": ["x0"]}})
    x = np.random.default_rng(0).normal(size=(750, 2))
    model.learn_many(x, np.resize(arms, 750), np.full(750, outcome))
    assert all(effect.low <= 0 <= effect.high for effect in model.effects())
    assert not (np.abs(model.predict_many(x)) > 1e-9).any()
    assert not any(found.importance for found in model.explain().values())
