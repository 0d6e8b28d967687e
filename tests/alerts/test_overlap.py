"""Where arms cannot be compared, the user is told, and shown why."""

import numpy as np
import pytest

from benchmarks import streams
from tests.alerts.helpers import drawn, kinds, taught, trial


@pytest.mark.parametrize("sizes", [(9_000, 9_000), (9_003, 600), (150, 9_000)])
def test_arms_written_in_turn_get_an_alert_unless_their_split_is_given(sizes):
    w = np.repeat([0, 1], sizes)
    _, x, _, noise, _ = trial(len(w))
    model = taught(x, w, w + noise)
    assert kinds(model) == ["overlap"]
    assert "give the experiment its split" in model.alerts[0].message()
    assert np.isnan(model.effect().estimate)
    model = taught(x, w, w + noise, split=np.array(sizes) / len(w))
    assert kinds(model) == []
    assert model.effect().low < 1 < model.effect().high


def test_a_launch_a_late_arm_and_a_rollout_are_no_fault():
    rng, x, _, noise, at = trial(24_000)
    w = rng.integers(np.select([at < 3_000, at < 12_000], [1, 2], 3))
    assert kinds(taught(x, np.where(at < 20_000, w, 1), noise)) == []


@pytest.mark.parametrize("rows", [600, 20_000])
def test_arms_that_share_no_kind_of_unit_are_shown_to_differ(rows):
    _, x, _, noise, _ = trial(rows)
    model = taught({"{age}": x[:, 0], "other": x[:, 1]}, x[:, 0] > 0, noise)
    (alert,) = model.alerts
    assert alert.kind == "overlap"
    assert "The arms differ most where" in alert.message()
    worst, other = alert.overlap.balance
    assert "{age}" in worst.segment
    assert abs(worst.difference) > 1 > 0.3 > abs(other.difference)
    assert sum(alert.overlap.control[:3]) > 0.5 < sum(alert.overlap.arm[-3:])


@pytest.mark.parametrize("logged", [False, True])
def test_a_segment_that_is_never_held_out_is_told(logged):
    rng, _, w, noise, _ = trial(20_000)
    vip = rng.random(len(w)) < 0.15
    given = [np.where(vip, 1, 0.5)] if logged else []
    (alert,) = taught({"vip": vip}, w | vip, noise, *given).alerts
    assert alert.kind == "overlap"
    assert "next to no chance of 'none'" in alert.message(["none", "mail"])


def test_targeting_that_begins_unlogged_is_told_with_its_start():
    _, x, w, noise, at = trial(90_000)
    (alert,) = taught(x, np.where(at < 50_000, w, x[:, 0] > 0), noise).alerts
    assert alert.kind == "overlap"
    assert 45_000 <= alert.since <= 60_000
    assert alert.n <= 80_000


def test_weighting_is_shown_to_mend_mere_confounding():
    model = drawn(streams.confounded, 20_000)
    worst = model.overlap().balance[0]
    assert "x1" in worst.segment
    assert abs(worst.difference) > 0.4 > 0.05 > abs(worst.weighted_difference)
    assert sum(model.overlap().arm) == pytest.approx(1)
    assert kinds(model) == []
