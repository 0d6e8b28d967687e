"""Average effects against a known truth."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks import streams
from benchmarks.accuracy import looks
from liftstream import Model
from liftstream.errors import InputError

DATA = Path(__file__).parents[3] / "shared" / "data"


def aipw(x, w, y, propensity=None, split=None):
    model = Model.of({"aipw": {}})
    model.learn_many(x, w, y, propensity, split=split)
    return model


def assert_near(effect, truth, error_below):
    assert effect.standard_error < error_below
    assert abs(effect.estimate - truth) < 3 * effect.standard_error
    assert -np.inf < effect.low < truth < effect.high < np.inf


def campaign(w, seed=0):
    """Each arm converts 0.08 more than the one before."""
    rng = np.random.default_rng(seed)
    x = rng.random((len(w), 2))
    return x, w, (rng.random(len(w)) < 0.1 + 0.3 * x[:, 0] + 0.08 * w).astype(float)


@pytest.mark.parametrize(
    ("make", "rows", "truth"),
    [(streams.confounded, 4_000, 1), (streams.skewed, 20_000, 0), (streams.ramped, 24_000, 0)],
)
def test_watched_intervals_cover(make, rows, truth):
    runs = np.array([[*looks(make(np.random.default_rng(seed), rows))] for seed in range(20)])
    assert ((runs[..., 0] > truth) | (runs[..., 1] < truth)).any(axis=1).sum() <= 2
    assert np.isfinite(runs[:, -1]).mean() >= 0.75


def test_the_interval_waits_for_ten_conversions_an_arm():
    w, y = np.arange(4_000) % 2, np.zeros(4_000)
    y[1:200:2], y[0:16:2] = 1, 1
    model = aipw(np.empty((4_000, 0)), w, y)
    assert (model.effect().low, model.effect().high) == (-np.inf, np.inf)
    model.learn_many(np.empty((8, 0)), [0, 1] * 4, [1] * 8)
    assert 0 < model.effect().low < model.effect().high < 0.1


def test_a_control_that_never_converts_does_not_hold_the_interval_up():
    rng = np.random.default_rng(0)
    w = rng.integers(2, size=5_000)
    assert_near(aipw(np.empty((5_000, 0)), w, w * (rng.random(5_000) < 0.1)).effect(), 0.1, 0.01)


def test_every_row_counts_at_once():
    x, w, y = campaign(np.arange(12_350) % 2)
    model = aipw(x, w, y)
    before = model.effect()
    model.learn_one({"x0": 0.5, "x1": 0.5}, 1, 1_000.0)
    assert model.effect().n == 12_351
    assert model.effect().estimate - before.estimate == pytest.approx(2_000 / 12_351, rel=0.01)


@pytest.mark.parametrize("order", [[0, 1], [1, 0], [0, 1, 0, 1, 1, 0]])
@pytest.mark.parametrize("source", ["logged", "configured"])
def test_arms_written_in_turn_are_compared_when_they_were_randomized(order, source):
    w = np.repeat(order, 60_060 // len(order))
    given = {"propensity": np.full(len(w), 0.5)} if source == "logged" else {"split": [0.5, 0.5]}
    model = aipw(*campaign(w), **given)
    assert_near(model.effect(), 0.08, 0.004)
    assert (model.effect().propensity, model.alerts) == (source, [])


def test_rows_before_a_launch_are_not_compared_with_rows_after_a_rollout():
    mixed = np.random.default_rng(0).integers(2, size=30_000)
    x, w, y = campaign(np.r_[np.zeros(5_000, int), mixed, np.ones(5_000, int)])
    assert_near(aipw(x, w, y + np.linspace(0, 0.2, len(y)), split=[0.5, 0.5]).effect(), 0.08, 0.006)


@pytest.mark.parametrize("holdout_first", [True, False])
def test_a_tiny_holdout_written_apart_is_compared(holdout_first):
    w = np.repeat([0, 1], [600, 59_400])[:: 1 if holdout_first else -1]
    assert_near(aipw(*campaign(w), np.where(w, 0.99, 0.01)).effect(), 0.08, 0.02)


def test_a_holdout_written_before_two_mixed_treatments_is_compared_with_both():
    w = np.r_[np.zeros(6_000, int), np.random.default_rng(0).integers(1, 3, 54_000)]
    x, w, y = campaign(w)
    model = Model()
    model.learn_many(x, w, y, split=[0.1, 0.45, 0.45])
    assert_near(model.effect(1), 0.08, 0.007)
    assert_near(model.effect(2), 0.16, 0.007)
    assert model.predict_many(x).mean(axis=0) == pytest.approx([0.08, 0.16], abs=0.02)


@pytest.mark.parametrize("controls", [30_000, 30_003, 30_097, 150])
def test_arms_apart_in_time_get_no_number_without_a_split(controls):
    x, w, y = campaign(np.repeat([0, 1], [controls, 30_000]))
    model = Model()
    model.learn_many(x, w, y)
    assert np.isnan(model.effect().estimate)
    assert model.predictor_bytes() is None


@pytest.mark.parametrize("logged", [False, True])
def test_a_late_arm_is_compared_only_with_the_controls_of_its_time(logged):
    rng, late = np.random.default_rng(0), np.arange(40_000) >= 20_030
    x, w = rng.normal(size=(40_000, 2)), rng.integers(2 + late)
    y = 0.5 * w + 2 * late + x[:, 0] + rng.normal(size=40_000)
    model = aipw(x, w, y, 1 / (2 + late) if logged else None)
    assert_near(model.effect(1), 0.5, 0.02)
    assert_near(model.effect(2), 1.0, 0.04)
    assert [alert.kind for alert in model.alerts] == ["baseline_drift"]


def test_logged_bandit_propensities_are_believed():
    rng, n = np.random.default_rng(0), 60_000
    x = rng.normal(size=(n, 2))
    good = x[:, 0] * x[:, 1] > 0  # neither the additive outcome nor propensity model can see this
    e = np.where(good, 0.95, 0.05)
    w = (rng.random(n) < e).astype(int)
    y = w + 2 * good + rng.normal(size=n)
    for propensity in (np.where(w, e, 1 - e), np.column_stack([1 - e, e])):
        model = aipw(x, w, y, propensity, split=[0.5, 0.5])
        assert_near(model.effect(), 1, 0.05)
        assert (model.effect().propensity, model.alerts) == ("logged", [])


@pytest.mark.parametrize("share", [0.1, 0.7, 0.9])
def test_the_probability_of_treatment_is_not_taken_for_a_propensity(share):
    x, w, y = campaign((np.random.default_rng(5).random(40_000) < share).astype(int))
    with pytest.raises(InputError, match="contradict"):
        Model().learn_many(x, w, y, np.full(len(w), share))
    model = aipw(x, w, y, np.full(len(w), share))
    assert [alert.kind for alert in model.alerts] == ["sample_ratio"]
    assert model.effect() == aipw(x, w, y).effect()


def test_arms_that_share_no_kind_of_unit_get_no_number():
    x = np.random.default_rng(0).random((20_000, 2))
    w = (x[:, 0] > 0.5).astype(int)
    assert np.isnan(aipw(x, w, campaign(w)[2] + np.tanh(9 * x[:, 0] - 4.5)).effect().estimate)


def test_wild_feature_values_cost_only_their_own_rows():
    units = streams.confounded(np.random.default_rng(0), 20_000)
    units.x[50, 0], units.x[60, 1], units.x[70, 1] = 1e12, -1e300, 1e308
    assert_near(aipw(*units[:3]).effect(), 1, 0.06)


def test_rows_without_an_outcome_count_and_are_not_zeros():
    rng = np.random.default_rng(0)
    w = rng.integers(2, size=20_000)
    y = np.where(rng.random(20_000) < 0.6, np.nan, 4 + 0.3 * w + rng.normal(size=20_000))
    effect = aipw(rng.normal(size=(20_000, 2)), w, y).effect()
    assert effect.n == 20_000
    assert_near(effect, 0.3, 0.03)


def shuffled(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not beside the checkout")
    table = pl.read_csv(DATA / name, infer_schema_length=None)
    return table[np.random.default_rng(0).permutation(len(table))]


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("visit", [(0.07659, 0.00339), (0.04523, 0.00323)]),
        ("conversion", [(0.00681, 0.00092), (0.00311, 0.00082)]),
        ("spend", [(0.7698, 0.1452), (0.4244, 0.1303)]),
    ],
)
def test_hillstrom_matches_the_differences_in_means(metric, reference):
    table = shuffled("hillstrom.csv.gz")
    w = table["segment"].replace_strict({"No E-Mail": 0, "Mens E-Mail": 1, "Womens E-Mail": 2})
    model = aipw(table.drop("segment", "visit", "conversion", "spend"), w, table[metric])
    for effect, (difference, error) in zip(model.effects(), reference, strict=True):
        assert effect.estimate == pytest.approx(difference, abs=error)
        assert effect.standard_error == pytest.approx(error, rel=0.1)


def test_the_401k_estimate_is_rid_of_its_confounding():
    table = shuffled("pension_401k.csv.gz")
    x = table["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]
    assert 6_400 < aipw(x, table["e401"], table["net_tfa"]).effect().estimate < 10_400
