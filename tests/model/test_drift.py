import numpy as np
import pytest

from benchmarks import streams
from benchmarks.accuracy import trained


def alerts(make, rows, seeds=5):
    return [trained(make(np.random.default_rng(s), rows), "aipw").alerts for s in range(seeds)]


@pytest.mark.parametrize(
    ("make", "rows", "delay", "words"),
    [
        (streams.effect_drops, 40_000, 800, "has fallen."),
        (streams.segments_swap, 40_000, 400, "has fallen for those who gained most"),
        (streams.lift_vanishes, 200_000, 14_000, "has fallen."),
    ],
)
def test_a_changed_effect_raises_one_alert_soon(make, rows, delay, words):
    runs = alerts(make, rows)
    assert [[alert.kind for alert in run] for run in runs] == [["effect_drift"]] * len(runs)
    assert 0 < np.median([run[0].n for run in runs]) - rows // 2 <= delay
    assert f"'coupon' against 'none' {words}" in runs[0][0].message(["none", "coupon"])


def baseline_leaps_beside_a_small_holdout(rng, n):
    x = rng.normal(size=(n, 2))
    return streams.observe(rng, x, 0.9, x[:, 1] + 10 * streams.after_half(n), 1 + x[:, 0])


@pytest.mark.parametrize(
    "make",
    [
        streams.baseline_moves,
        baseline_leaps_beside_a_small_holdout,
        streams.customers_change,
        streams.ramped,
        streams.confounded,
        streams.skewed,
        streams.rare,
    ],
)
def test_a_steady_effect_raises_none(make):
    assert not any(alerts(make, 40_000))
