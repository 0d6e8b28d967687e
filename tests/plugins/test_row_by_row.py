"""River-style estimators as plugins."""

import math
from collections import defaultdict

import numpy as np
import pytest

from benchmarks import streams
from liftstream import Model
from liftstream.errors import InputError, StateError
from liftstream.learn.encoder import Encoder
from liftstream.plugin import RowByRow, as_dicts
from liftstream.testing import check_plugin, run_checks
from tests.plugins.manual import files

pytestmark = pytest.mark.usefixtures("signing_key")


class Means:
    """The difference of the arms' means among like rows, which knows nothing of propensities."""

    def __init__(self, seed):
        self.seed, self.sums = seed, defaultdict(float)

    def cell(self, x):
        return tuple(key for key, value in x.items() if "=" in key and value)

    def learn_one(self, x, w, y, weight=1.0):
        self.sums[self.cell(x), w, "y"] += weight * y
        self.sums[self.cell(x), w, "rows"] += weight

    def predict_one(self, x):
        cell = self.cell(x)
        means = [self.sums[cell, w, "y"] / (self.sums[cell, w, "rows"] or 1) for w in (0, 1)]
        return means[1] - means[0]


class WeightedMeans(Means):
    def learn_one(self, x, w, y, propensity):
        super().learn_one(x, w, y, 1 / (propensity if w else 1 - propensity))


class Lifted(RowByRow):
    def __init__(self, seed, weighted=False, raw_outcomes=False):
        super().__init__(seed, WeightedMeans if weighted else Means, raw_outcomes=raw_outcomes)


@pytest.fixture
def lifted(install):
    install("lifted", f"from {__name__} import Lifted as Plugin")
    return lambda **parameters: Model("lifted", **parameters)


@pytest.mark.parametrize("parameters", [{}, {"weighted": True, "raw_outcomes": True}])
def test_a_sound_model_makes_a_sound_plugin(parameters):
    check_plugin(Lifted, parameters)


def test_each_arm_and_level_gets_its_uplift_in_the_outcomes_units(lifted):
    rng, model, n = np.random.default_rng(0), lifted(), 6_000
    channel, w = rng.choice(["web", "app"], n), rng.integers(3, size=n)
    y = 1e4 + np.array([0, 300, -200])[w] * (channel == "web") + 50 * rng.normal(size=n)
    model.learn_many({"channel": channel}, w, y)
    uplift = model.predict_many({"channel": ["web", "app"]})
    assert uplift == pytest.approx(np.array([[300, -200], [0, 0]]), abs=12)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_ramp_beside_a_moving_baseline_is_not_uplift(lifted, weighted):
    rng, model, n = np.random.default_rng(0), lifted(weighted=weighted), 9_000
    e, baseline = np.repeat([0.1, 0.5], n // 2), np.repeat([0.0, 0.5], n // 2)
    w = (rng.random(n) < e).astype(int)
    y = baseline + 0.5 * rng.normal(size=n)
    model.learn_many(np.empty((n, 0)), w, y, np.column_stack([1 - e, e]))
    assert y[w == 1].mean() - y[w == 0].mean() > 0.2
    assert abs(model.predict_one({})) < 0.05


def test_arms_written_in_turn_give_the_right_uplift(lifted):
    rng, model, w = np.random.default_rng(0), lifted(), np.repeat([0, 1], 4_000)
    model.learn_many(np.empty((8_000, 0)), w, 5 + 2 * w + rng.normal(size=8_000), split=[0.5, 0.5])
    assert model.predict_one({}) == pytest.approx(2, abs=0.1)


def test_rows_hold_no_nan_and_every_level():
    raw, encoder = np.column_stack([np.arange(20) % 2 * 10.0, np.arange(20) // 10]), Encoder()
    encoder.extend(raw, [("age", False), ("town", True)])
    x = encoder.encode(np.array([[10, 1], [math.nan, math.nan], [1e9, 7]]))
    assert list(as_dicts(x)) == [
        {"age": 1, "town=1": 0, "town=2": 1},
        {"age=missing": 1, "town=1": 0, "town=2": 0},
        {"age": 5, "town=1": 0, "town=2": 0},
    ]


def test_each_treatment_has_its_own_small_seed():
    seeds = []
    plugin = RowByRow(2**61, lambda seed: seeds.append(seed) or Means(seed))
    plugin.new_comparison(2**61 + 1)
    assert abs(seeds[0] - seeds[1]) > 1_000
    assert max(seeds) < 2**31


def test_its_state_needs_the_key(lifted, monkeypatch):
    model = lifted()
    model.learn_many(*streams.gaussian(np.random.default_rng(0), 300)[:3])
    data = model.to_bytes()
    monkeypatch.setenv("LIFTSTREAM_SIGNING_KEY", "another key of enough length")
    with pytest.raises(StateError, match="not signed with this"):
        Model.from_bytes(data)
    monkeypatch.delenv("LIFTSTREAM_SIGNING_KEY")
    with pytest.raises(InputError, match="LIFTSTREAM_SIGNING_KEY"):
        Lifted(0)


def test_an_object_of_another_kind_is_refused():
    with pytest.raises(InputError, match="needs learn_one"):
        RowByRow(0, str)


@pytest.fixture
def causal_forest(install):
    install("cml", files()["cml_forest.py"], target="CmlForest")


@pytest.mark.usefixtures("causal_forest")
def test_onlinecmls_forest_finds_uplift_in_a_model():
    x, w, y, tau = streams.gaussian(np.random.default_rng(0), 3_000)
    model, raw = Model("cml", n_trees=3), x * [1e6, 1e-4, 1, 1]
    model.learn_many(raw, w, 1e4 + 100 * y)
    uplift = Model.from_bytes(model.to_bytes()).predict_many(raw) / 100
    assert np.sqrt(np.mean((uplift - tau) ** 2)) < 0.5 * tau.std()


@pytest.mark.usefixtures("causal_forest")
def test_onlinecmls_forest_fails_only_restoring():
    """Its trees file their split statistics under ``id(node)``, which no pickle keeps."""
    results = run_checks("cml", {"n_trees": 1})
    assert [result.check for result in results if result.failure] == ["restoring"]
