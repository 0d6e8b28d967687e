"""Each change is told once, under its own name, with its size, its start and its segment."""

import numpy as np
import pytest

from benchmarks import streams
from liftstream import Model
from liftstream.errors import InputError
from tests.alerts.helpers import drawn, kinds, taught, trial


@pytest.mark.parametrize(
    ("make", "kind", "delay", "change"),
    [
        (streams.effect_drops, "effect_drift", 700, -0.5),
        (streams.segments_swap, "effect_drift", 400, 0),
        (streams.baseline_moves, "baseline_drift", 300, 2),
        (streams.customers_change, "feature_drift", 600, 0.19),
    ],
)
def test_a_change_raises_one_alert_of_its_kind_soon(make, kind, delay, change):
    models = [drawn(make, 24_000, seed) for seed in range(3)]
    assert [kinds(model) for model in models] == [[kind]] * 3
    n, since, size = np.median([[a.n, a.since, a.change] for m in models for a in m.alerts], axis=0)
    assert 0 < n - 12_000 <= delay
    assert since == pytest.approx(12_000, abs=300)
    assert size == pytest.approx(change, abs=0.25 * abs(change) or 0.3)


def test_a_lift_in_conversion_that_vanishes_is_no_change_of_baseline():
    alerts = [a for seed in range(3) for a in drawn(streams.lift_vanishes, 120_000, seed).alerts]
    assert [(alert.kind, alert.segment) for alert in alerts] == [("effect_drift", None)] * 3
    assert np.median([alert.change for alert in alerts]) == pytest.approx(-0.02, abs=0.01)
    assert "'coupon' against 'none' has fallen" in alerts[0].message(["none", "coupon"])


def test_a_leap_of_the_baseline_beside_a_small_holdout_is_no_effect_drift():
    _, x, w, noise, at = trial(60_000, share=0.9)
    model = taught(x, w, w * (1 + x[:, 0]) + 10 * (at >= 15_000) + noise)
    assert kinds(model) == ["baseline_drift"]


@pytest.mark.parametrize("make", [streams.confounded, streams.skewed, streams.rare])
def test_a_steady_stream_raises_none(make):
    assert [kinds(drawn(make, 40_000, seed)) for seed in range(2)] == [[], []]


def test_the_segment_is_named_in_the_users_words_braces_and_all():
    rng, x, w, noise, at = trial(20_000)
    shop = rng.choice(["{web}", "app", "store"], len(w))
    y = w * (1 - 2 * (at >= 12_000) * (shop == "{web}")) + noise
    (alert,) = taught({"age": x[:, 0], "{shop}": shop}, w, y).alerts
    assert alert.segment == "{shop} is '{web}'"
    assert "Where {shop} is '{web}' it has fallen by about" in alert.message()


def test_a_feature_that_stops_coming_is_named():
    _, x, w, noise, at = trial(12_000)
    (alert,) = taught({"a": x[:, 0], "{b}": np.where(at < 8_000, x[:, 1], np.nan)}, w, noise).alerts
    assert (alert.kind, alert.n, alert.since) == ("feature_drift", 8_100, 8_000)
    assert alert.change == pytest.approx(1 if "missing" in alert.segment else -1)
    assert "check how '{b}' is produced" in alert.message()


def test_rare_levels_that_earn_a_bin_late_are_no_new_mix():
    rng, _, w, noise, _ = trial(60_000)
    shop = rng.choice(list("abcdefgh"), len(w), p=[0.5, 0.482] + [0.003] * 6)
    assert kinds(taught({"shop": shop}, w, noise)) == []


def test_features_that_move_together_give_one_alert():
    _, x, w, noise, at = trial(20_000)
    assert kinds(taught(x + np.outer(at >= 12_000, [1, 0.4]), w, noise)) == ["feature_drift"]


def test_a_slow_slide_is_one_episode_and_a_return_is_another():
    _, x, w, noise, at = trial(60_000)
    model = taught(x, w, w * np.interp(at, [12_000, 30_000, 44_999, 45_000], [2, 0, 0, 2]) + noise)
    assert [(a.kind, a.change > 0) for a in model.alerts] == [
        ("effect_drift", False),
        ("effect_drift", True),
    ]


def test_a_daily_rhythm_is_told_only_a_few_times():
    _, x, w, noise, at = trial(120_000)
    x[:, 0] += at // 6_000 % 2
    model = taught(x, w, noise + at // 6_000 % 2)
    assert sorted(kinds(model)) == ["baseline_drift", "feature_drift"]


@pytest.mark.parametrize(("smallest", "expected"), [(0.25, ["effect_drift"]), (0.6, [])])
def test_a_change_below_the_smallest_worth_hearing_of_is_not_told(smallest, expected):
    assert kinds(drawn(streams.effect_drops, 40_000, smallest_change=smallest)) == expected


def test_sensitivity_trades_false_alarms_for_speed():
    keen, wary = (
        drawn(streams.effect_drops, 24_000, units_between_false_alarms=units).alerts
        for units in (1e6, 1e14)
    )
    assert 12_000 < keen[0].n < wary[0].n
    steady = drawn(streams.gaussian, 200_000, units_between_false_alarms=10_000)
    assert 1 <= len(steady.alerts) <= 20


@pytest.mark.parametrize(
    "setting",
    [{"units_between_false_alarms": 0.05}, {"smallest_change": -1}, {"smallest_change": "1"}],
)
def test_a_sensitivity_that_makes_no_sense_is_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Model(**setting)
