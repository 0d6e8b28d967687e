"""The order in which the learn stage teaches, and what it publishes."""

import numpy as np
import pytest

from liftstream.errors import StateError
from liftstream.times import SECOND
from tests.support.app import last_estimates
from tests.support.events import START
from tests.support.stages import Stages

SETTINGS = {"metrics": {"bought": {"event": "purchase", "aggregate": "any", "window": "60s"}}}


def feed(stages, arms, chances, seconds):
    times = START + np.arange(len(arms)) * seconds / len(arms)
    units = [{"unit": unit, "time": time} for unit, time in enumerate(times.tolist())]
    assignments = [u | {"experiment": "e", "arm": a} for u, a in zip(units, arms, strict=True)]
    buyers = np.flatnonzero(np.random.default_rng(0).random(len(arms)) < chances)
    stages.read(("assignments", 0), assignments)
    stages.read(("outcomes", 0), [units[buyer] | {"event": "purchase"} for buyer in buyers])
    stages.finish()
    return list(last_estimates(stages.records["estimates"]).values())


def learning(folder, **settings):
    return Stages(folder, SETTINGS | settings, until=START + 10**6, learning=True)


@pytest.mark.parametrize(
    ("seconds", "experiment"), [(500, {}), (20_000, {"split": {"control": 0.5, "mail": 0.5}})]
)
def test_a_job_that_writes_one_arm_first_gets_the_true_effect(tmp_path, seconds, experiment):
    arms, chances = np.repeat(["control", "mail"], 30_000).tolist(), np.repeat([0.1, 0.18], 30_000)
    stages = learning(tmp_path, experiments={"e": experiment})
    (estimate,) = feed(stages, arms, chances, seconds)
    assert estimate["estimate"] == pytest.approx(0.08, abs=0.008)
    assert estimate["low"] < 0.08 < estimate["high"]
    assert stages.records["alerts"] == []


def test_arms_hours_apart_without_a_split_get_an_alert_and_no_number(tmp_path):
    arms, chances = np.repeat(["control", "mail"], 30_000).tolist(), np.repeat([0.1, 0.18], 30_000)
    (estimate,) = feed(stages := learning(tmp_path), arms, chances, seconds=20_000)
    assert (estimate["estimate"], estimate["low"]) == (None, None)
    (alert,) = stages.records["alerts"]
    assert (alert["kind"], alert["arm"]) == ("overlap", "mail")
    assert alert["overlap"]["control"][0] == alert["overlap"]["arm"][-1] == pytest.approx(1)


def test_a_span_is_spread_over_steps_and_restarts_without_changing_a_result(tmp_path):
    rng = np.random.default_rng(0)
    arms = rng.choice(["control", "mail", "rare"], 9_000, p=[0.5, 0.49, 0.01]).tolist()
    units = [{"unit": unit, "time": START + unit // 10} for unit in range(len(arms))]
    split = {"e": {"split": {"control": 0.5, "mail": 0.49, "rare": 0.01}}}

    def results(name, **options):
        settings = SETTINGS | {"experiments": split}
        stages = Stages(tmp_path / name, settings, until=START + 10**6, learning=True, **options)
        for start in range(0, len(units), 100):
            some = range(start, start + 100)
            given = [units[u] | {"experiment": "e", "arm": arms[u]} for u in some]
            stages.read(("assignments", 0), given)
            stages.read(("outcomes", 0), [units[u] | {"event": "purchase"} for u in some[::3]])
        # Time alone moves on, and finishes the first span of 6,000 rows.
        for time in (1_250, 1_270):
            late = {"unit": "late", "time": START + time}
            for source in stages.sources:
                other = late | {"event": "view", "experiment": "e", "arm": "control"}
                stages.read(source, [other], arrival=(START + time) * SECOND)
            stages.join(0)
            stages.learn(0)
        learned = []
        for _ in range(3):
            stages.restart()
            stages.now += 2 * SECOND
            stages.learn(0)
            learned += [estimate["n"] for estimate in stages.records["estimates"][-1:]]
        stages.finish()
        return learned, last_estimates(stages.records["estimates"]), stages.records["alerts"]

    (learned, *paced), (at_once, *expected) = results("paced", pace=70), results("at once")
    assert np.diff(learned).tolist() == [70, 70]
    assert learned[-1] < at_once[0]
    assert paced == expected


def test_a_misnamed_control_is_reported_and_can_be_put_right_without_loss(tmp_path):
    stages = learning(tmp_path)
    assert feed(stages, ["none", "mail"] * 2_000, np.tile([0.1, 0.5], 2_000), 10_000) == []
    (alert,) = stages.records["alerts"]
    assert "'mail', 'none'" in alert["message"]

    stages.restart(**SETTINGS, experiments={"e": {"control": "none"}}, until=START + 2 * 10**6)
    stages.finish()
    estimate = stages.records["estimates"][-1]
    assert estimate["n"] == 4_000
    assert estimate["low"] < 0.4 < estimate["high"]
    with pytest.raises(StateError, match=r"experiments\.e\.control"):
        stages.restart(**SETTINGS, experiments={"e": {"control": "mail"}})
