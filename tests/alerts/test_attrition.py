"""Unequal loss of outcomes is told once; equal loss never."""

import re

import numpy as np
import pytest

from tests.alerts.helpers import kinds, taught, trial


def losing(rng, y, chance):
    return np.where(rng.random(len(y)) < chance, np.nan, y)


@pytest.mark.parametrize("start", [0, 20_000])
def test_unequal_loss_is_told_once_with_its_size(start):
    rng, x, w, noise, at = trial(50_000)
    (alert,) = taught(x, w, losing(rng, noise, 0.2 + 0.15 * w * (at >= start))).alerts
    margin = float(re.search(r"give or take (\d+(\.\d+)?)", alert.message())[1]) / 100
    assert (alert.kind, alert.arm) == ("attrition", 1)
    assert start < alert.n <= start + 2_500
    assert alert.since == pytest.approx(start, abs=700)
    assert alert.change == pytest.approx(0.15, abs=margin)
    assert margin < 0.1
    assert "more units lack an outcome under arm 1" in alert.message()


def test_loss_that_rises_in_both_arms_during_a_ramp_is_equal():
    rng, x, _, noise, at = trial(40_000)
    late = at >= 20_030
    w = rng.random(len(at)) < 0.1 + 0.4 * late
    assert kinds(taught(x, w, losing(rng, noise, 0.2 + 0.5 * late))) == []


def test_loss_that_follows_the_features_is_equal_under_logged_propensities():
    rng, x, _, noise, _ = trial(40_000)
    e = np.where(x[:, 0] > 0, 0.9, 0.1)
    w = rng.random(len(e)) < e
    assert kinds(taught(x, w, losing(rng, noise, e / 2), np.where(w, e, 1 - e))) == []


@pytest.mark.parametrize(("more", "expected"), [(0, []), (0.1, ["attrition"])])
def test_arms_written_in_turn_are_compared_too(more, expected):
    rng, x, _, noise, at = trial(20_000)
    w = at >= 10_000
    assert kinds(taught(x, w, losing(rng, noise, 0.2 + more * w), split=[0.5, 0.5])) == expected
