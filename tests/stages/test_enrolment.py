"""The alerts that need no model: about the split, crossovers, and what becomes of outcomes."""

import numpy as np
import pytest

from liftstream.learn.enrolment import OVERALL_EVIDENCE
from liftstream.learn.sample_ratio import is_mismatch
from liftstream.times import SECOND, format_time
from tests.support.app import last_estimates
from tests.support.events import START, seconds
from tests.support.stages import Stages

ASSIGNMENTS, OUTCOMES = ("assignments", 0), ("outcomes", 0)
METRICS = {"bought": {"event": "purchase", "aggregate": "any", "window": "60s"}}
EVEN = {"control": 0.5, "mail": 0.5}


def learning(folder, split=EVEN, **settings):
    settings = {
        "metrics": METRICS,
        "experiments": {"e": {"split": split} if split else {}},
    } | settings
    return Stages(folder, settings | {"partitions": 2}, until=START + 10**7, learning=True)


def units(treated, spacing=1.0, first=0):
    return [
        {"unit": unit, "experiment": "e", "arm": "mail" if is_treated else "control"}
        | {"time": START + unit * spacing}
        for unit, is_treated in enumerate(treated, first)
    ]


def purchases(assignments, every=5):
    return [
        {"unit": a["unit"], "event": "purchase", "time": a["time"]} for a in assignments[::every]
    ]


def feed(stages, assignments, outcomes=(), poll=500):
    for start in range(0, len(assignments), poll):
        stages.read(ASSIGNMENTS, some := assignments[start : start + poll])
        stages.read(
            OUTCOMES, [o for o in outcomes if some[0]["time"] <= o["time"] <= some[-1]["time"]]
        )
        stages.settle()
    return stages.records["alerts"]


def kinds(alerts):
    return [alert["kind"] for alert in alerts]


@pytest.mark.parametrize("spacing", [0.1, 30])
@pytest.mark.parametrize("seed", range(5))
def test_sixty_forty_is_flagged_in_time_without_any_outcome(tmp_path, seed, spacing):
    due = max(1_000, round(1_200 / spacing)) + 1
    assignments = units(np.random.default_rng(seed).random(due + 5) < 0.6, spacing)
    (alert,) = feed(learning(tmp_path), assignments)
    assert (alert["kind"], alert["experiment"], alert["metric"]) == ("sample_ratio", "e", None)
    assert "(planned 50.0%)" in alert["message"]


def test_a_true_split_is_rarely_flagged_however_often_it_is_tested():
    rng, flagged = np.random.default_rng(0), 0
    for _ in range(400):
        treated = rng.binomial(100, 0.5, 200).cumsum().tolist()
        looks = ({"mail": k, "control": 100 * i - k} for i, k in enumerate(treated, 1))
        flagged += any(is_mismatch(counts, EVEN, OVERALL_EVIDENCE) for counts in looks)
    assert flagged <= 4


def test_a_broken_split_gives_one_alert_whatever_the_polls_and_marks_the_estimates(tmp_path):
    assignments = units(np.random.default_rng(0).random(12_000) < 0.7)
    results = []
    for poll in (170, 12_000):
        stages = learning(tmp_path / str(poll))
        feed(stages, assignments, purchases(assignments), poll)
        stages.restart()
        stages.finish()
        results.append(stages.records["alerts"])
        assert stages.records["estimates"][-1]["sample_ratio"] == "failed"
    assert results[0] == results[1]
    assert kinds(results[0]) == ["sample_ratio"]


@pytest.mark.parametrize(("treated", "expected"), [(6_000, []), (9_000, ["sample_ratio"])])
@pytest.mark.parametrize("spacing", [0.01, 3])
def test_a_job_that_writes_one_arm_first_is_judged_when_it_is_over(
    tmp_path, spacing, treated, expected
):
    trickle = units(np.random.default_rng(1).random(450) < 0.5, spacing=1, first=-450)
    job = units(np.arange(6_000 + treated) >= 6_000, spacing)
    stages = learning(tmp_path)
    assert feed(stages, trickle + job, purchases(job)) == []
    stages.finish()
    assert [kind for kind in kinds(stages.records["alerts"]) if kind == "sample_ratio"] == expected


def test_a_split_that_breaks_after_a_long_true_past_is_flagged_soon(tmp_path):
    chances = np.repeat([0.5, 0.6], [150_000, 9_000])
    assignments = units(np.random.default_rng(0).random(len(chances)) < chances)
    (alert,) = feed(learning(tmp_path), assignments, poll=20_000)
    assert 150_000 < seconds(alert["time"]) - START < 156_000


def test_an_arm_that_never_comes_is_flagged(tmp_path):
    (alert,) = feed(learning(tmp_path), units(np.zeros(3_000), spacing=100))
    assert "'mail' has 0.0%" in alert["message"]


def test_a_scheduled_ramp_is_no_mismatch_and_gives_the_true_effect(tmp_path):
    rng, late = np.random.default_rng(0), np.arange(30_000) >= 15_000
    assignments = units(rng.random(30_000) < np.where(late, 0.5, 0.1))
    buys = rng.random(30_000) < np.where(late, 0.4, 0.1)
    ramp = {"from": format_time((START + 15_000) * SECOND), "shares": EVEN}
    stages = learning(tmp_path, [{"shares": {"control": 0.9, "mail": 0.1}}, ramp])
    feed(stages, assignments, purchases(np.array(assignments)[buys], 1), poll=5_000)
    stages.finish()
    (estimate,) = last_estimates(stages.records["estimates"]).values()
    assert (estimate["propensity"], estimate["sample_ratio"]) == ("configured", "passed")
    assert abs(estimate["estimate"]) < 2.5 * estimate["standard_error"]
    assert "sample_ratio" not in kinds(stages.records["alerts"])


def test_without_a_split_or_propensities_the_ratio_is_untested(tmp_path):
    stages, assignments = (
        learning(tmp_path, None),
        units(np.random.default_rng(0).random(2_000) < 0.8),
    )
    feed(stages, assignments, purchases(assignments))
    stages.finish()
    assert stages.records["estimates"][-1]["sample_ratio"] == "untested"
    assert stages.records["alerts"] == []


def test_each_episode_of_crossovers_gives_one_alert(tmp_path):
    assignments = []
    for first in units(np.random.default_rng(0).random(12_000) < 0.5):
        flipped = first | {"arm": "mail" if first["arm"] == "control" else "control"}
        is_faulty = first["unit"] // 2_000 in (1, 4) and first["unit"] % 10 == 0
        assignments += [first, (flipped if is_faulty else first) | {"time": first["time"] + 0.5}]
    alerts = feed(learning(tmp_path), assignments)
    assert kinds(alerts) == ["crossover", "crossover"]
    assert [(seconds(alert["time"]) - START) // 2_000 for alert in alerts] == [1, 4]
    assert alerts[0]["id"] != alerts[1]["id"]


def test_outcomes_that_come_too_late_give_one_alert(tmp_path):
    stages, assignments = learning(tmp_path), units(np.random.default_rng(0).random(3_000) < 0.5)
    feed(stages, assignments, purchases(assignments))
    for start in (1, 501):
        stages.read(OUTCOMES, purchases(assignments[start : start + 500]))
        stages.settle()
    assert kinds(stages.records["alerts"]) == ["late_outcomes"]


@pytest.mark.parametrize(("renamed_from", "expected"), [(0, 1), (4_000, 1), (8_000, 0)])
def test_outcomes_that_match_no_unit_give_one_alert_but_outsiders_none(
    tmp_path, renamed_from, expected
):
    assignments = units(np.random.default_rng(0).random(8_000) < 0.5)
    outsiders = [outcome | {"unit": "someone else"} for outcome in purchases(assignments, 1)]
    own = [
        o | {"unit": f"id-{o['unit']}"} if o["unit"] >= renamed_from else o
        for o in purchases(assignments)
    ]
    outcomes = sorted(own + outsiders, key=lambda outcome: outcome["time"])
    assert (
        kinds(feed(learning(tmp_path), assignments, outcomes)).count("unmatched_outcomes")
        == expected
    )
