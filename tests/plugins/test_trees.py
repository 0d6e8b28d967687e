"""The Hoeffding tree and the forest: their rules, settings, importance and stale trees."""

import numpy as np
import pytest

from benchmarks import streams
from liftstream import Model
from liftstream.learn.encoder import Encoder
from liftstream.plugin import Column, rule
from liftstream_plugins.forest.buffer import Rows
from liftstream_plugins.forest.ensemble import HonestTrees
from liftstream_plugins.forest.staleness import ALLOWANCE, Detectors, weigh
from liftstream_plugins.forest.trees import bare_trees, fill
from liftstream_plugins.tree.histograms import SLOTS, tally


def shop(estimator, n=20_000, **parameters):
    rng, model = np.random.default_rng(0), Model(estimator, **parameters)
    x = {"age": rng.integers(18, 80, n), "channel": rng.choice(["web", "app", "shop"], n)}
    x["noise"], w = rng.normal(size=n), rng.integers(2, size=n)
    tau = (x["age"] < 35) * (3 - 2 * (x["channel"] == "web"))
    model.learn_many(x, w, w * tau + rng.normal(size=n))
    return model


def test_the_tree_reads_as_the_rules_that_made_the_data():
    model = shop("tree", grace_period=1_000)
    rules = {each.name: each for each in model.explain()["tree"].rules}
    young = "(age < 35 or missing) and channel is"
    truth = {"age >= 35": 0, f"{young} 'web'": 1, f"{young} not 'web'": 3}
    assert rules.keys() == truth.keys()
    for name, effect in truth.items():
        assert abs(rules[name].estimate - effect) < 3 * rules[name].standard_error < 0.25
    assert model.predict_one({"age": 20, "channel": "web"}) == rules[f"{young} 'web'"].estimate


@pytest.mark.parametrize(
    ("parameters", "leaves"), [({"max_depth": 1}, 2), ({"grace_period": 30_000}, 1)]
)
def test_the_trees_settings_bound_it(parameters, leaves):
    assert len(shop("tree", **parameters).explain()["tree"].rules) == leaves


@pytest.mark.parametrize("estimator", ["tree", "forest"])
def test_equal_features_are_split_on_only_as_a_tie(estimator):
    x, w, y, _ = streams.gaussian(np.random.default_rng(0), 4_000)
    for tie_threshold in (0, 0.5):
        model = Model(estimator, tie_threshold=tie_threshold, mtry=2)
        model.learn_many(x[:, [0, 0]], w, y)
        assert (model.predict_many(x[:, [0, 0]]).std() > 0.5) == bool(tie_threshold)


@pytest.mark.parametrize("make", [streams.converting, streams.skewed])
def test_the_tree_does_not_split_on_noise(make):
    for seed in range(5):
        model = Model("tree")
        model.learn_many(*make(np.random.default_rng(seed), 30_000)[:3])
        assert [each.name for each in model.explain()["tree"].rules] == ["everyone"]


@pytest.mark.parametrize(
    ("bins", "words"),
    [
        ([0], "x is missing"),
        ([1, 2], "x < 1800000120"),
        ([2], "1800000060 <= x < 1800000120"),
        ([0, *range(3, 256)], "(x >= 1800000120 or missing)"),
        (range(1, 256), "x is present"),
    ],
)
def test_a_rule_names_its_bins(bins, words):
    edges = np.r_[-np.inf, 1.8e9 + 60 * np.arange(3), np.full(252, np.inf)]
    assert rule([Column("x", edges, None)], {0: np.isin(np.arange(256), bins)}) == words


def test_a_leaf_sums_its_rows_by_role_and_slot():
    rng, histograms = np.random.default_rng(0), np.zeros((2, 1, SLOTS, 4))
    bins, roles = rng.integers(256, size=(500, 2), dtype=np.uint8), rng.integers(2, size=500)
    sums, expected = rng.random((500, 4)), histograms.copy()
    tally(histograms, np.array([1]), np.array([1, 4]), bins, roles, sums)
    np.add.at(expected, (roles, 0, np.ceil(bins[:, 1] / 4).astype(int)), sums)
    assert histograms == pytest.approx(expected)


@pytest.mark.parametrize("estimator", ["forest", "tree", "dr-learner"])
def test_importance_is_each_features_share_of_the_variance(estimator):
    rng, model = np.random.default_rng(0), Model(estimator)
    x = np.column_stack([rng.integers(2, size=(20_000, 2)), rng.normal(size=20_000)])
    model.learn_many(*streams.observe(rng, x, 0.5, 3 * x[:, 2], 2 * x[:, 0] + x[:, 1])[:3])
    shares = model.explain()[estimator].importance
    assert [shares.get(f"x{i}", 0) for i in range(3)] == pytest.approx([0.8, 0.2, 0], abs=0.05)


def encoded(rows):
    raw, encoder = np.random.default_rng(0).normal(size=(rows, 2)), Encoder()
    encoder.extend(raw, [("a", False), ("b", False)])
    return encoder.encode(raw)


def test_a_trees_evidence_is_its_loss_against_its_root():
    x, forest, ones = encoded(2_000), HonestTrees(0, n_trees=2), np.ones(2_000)
    forest.learn(x, x.values[:, 0], ones)
    y, (_, sums), detectors = (
        x.values[:, 1],
        bare_trees(2),
        Detectors(np.zeros(2), np.zeros(2, int)),
    )
    forest.trees.values[1] = forest.trees.values[0, 0]
    once = np.ones((1, 2_000), np.uint8)
    fill(forest.trees, np.array([0]), Rows.of(x.bins, y, ones), once, sums.leaves)
    weigh(detectors, forest.trees, sums.leaves, 2_000)
    d = forest.predict(x) - forest.predict(x).mean()
    d *= 2 / forest.unit  # the other tree is level
    loss = ((y - y.mean() - d) ** 2 - (y - y.mean()) ** 2).sum()
    z = loss / 2 / np.sqrt(3 * (d @ d) * y.var())
    assert detectors.evidence == pytest.approx([z - ALLOWANCE, 0])
    assert detectors.rows.tolist() == [2_000, 0]


@pytest.mark.parametrize(("detects", "low", "high"), [(True, 0, 0.3), (False, 1, 2)])
def test_stale_trees_are_replaced_without_being_told(detects, low, high):
    x, forest = encoded(40_000), HonestTrees(0, n_trees=8, drift_detection=detects)
    truth = x.values[:, 0] * np.where(np.arange(40_000) < 30_000, 1, -1)
    y = truth + np.random.default_rng(1).normal(size=40_000)
    for rows in np.split(np.arange(40_000), 20):
        assert rows[0] > 30_000 or not forest.forgotten
        forest.learn(x[rows], y[rows], np.ones(2_000))
    assert low < np.std(forest.predict(x) + x.values[:, 0]) < high
