"""State knows its configuration: safe changes just work, and the rest refuse to start."""

import signal

import pytest

from tests.support import reference
from tests.support.app import last_estimates, liftstream, wait_for
from tests.support.events import METRICS, SETTINGS, START, awkward_events, keyed

BOUGHT = {"bought": METRICS["bought"]}
SPLIT = {"control": 0.34, "small": 0.33, "large": 0.33}


@pytest.fixture
def started(make_app):
    """An application that has run over a first stretch of events."""
    app = make_app(SETTINGS | {"metrics": BOUGHT, "experiments": {"coupon": {"split": SPLIT}}})
    app.events = awkward_events(5, units=1_500, seconds=1_000)
    for topic, events in zip((app.assignments, app.outcomes), app.events, strict=True):
        app.send(topic, events)
    app.run(START + 1_200)
    return app


def test_a_change_of_meaning_is_refused_by_its_key_and_harms_nothing(started):
    app, original = started, dict(started.settings)
    for key, change in {
        "metrics.bought.window": {"metrics": {"bought": METRICS["bought"] | {"window": "1h"}}},
        "metrics.bought.cap": {"metrics": {"bought": METRICS["bought"] | {"cap": 2}}},
        "partitions": {"partitions": 3},
        "experiments.banner.control": {"experiments": {"banner": {"control": "small"}}},
        "experiments.coupon.split": {"experiments": {"coupon": {"split": {"control": 1}}}},
    }.items():
        app.configure(**change)
        assert app.refusal().startswith(f"error: {key}: ")
        app.settings = dict(original)
    app.configure()
    app.run(START + 1_300)
    assert keyed(app.read("joined")) == reference.rows(*app.events, BOUGHT, START + 1_300)


def test_a_new_metric_estimator_experiment_arm_and_feature_just_work(started):
    app, later = started, awkward_events(6, units=1_500, seconds=1_000)
    for event in (*later[0], *later[1]):
        event |= {"unit": f"later-{event['unit']}", "time": event["time"] + 1_300}
    for assignment in later[0]:
        assignment["features"]["plan"] = "gold"
        if assignment["experiment"] == "banner":
            assignment["arm"] = assignment["arm"].replace("large", "huge")
        else:
            assignment["experiment"] = "popup"
    app.configure(metrics={"visits": METRICS["visits"]}, estimators=["aipw", "forest"])
    app.send(app.assignments, later[0])
    app.send(app.outcomes, later[1])
    app.run(START + 1_250)
    app.configure(estimators=["aipw", "forest", "dr-learner"])
    summary = app.run(START + 3_000)

    expected = reference.rows(*app.events, BOUGHT, START + 3_000)
    expected |= reference.rows(*later, app.settings["metrics"], START + 3_000)
    assert keyed(app.read("joined")) == expected
    assert summary["unobserved"] == len(reference.first_assignments(app.events[0]))
    estimates = last_estimates(app.read("estimates"))
    assert estimates["banner", "bought", "huge", "aipw"]["n"] > 1_500
    assert estimates["popup", "visits", "small", "aipw"]["estimate"] is not None


def test_reset_says_what_it_deletes_asks_and_starts_afresh(started):
    app = started
    declined = liftstream("reset", app.config, input="n\n")
    assert declined.returncode == 1
    assert f"topic {app.name}.internal.join-state" in declined.stdout
    assert app.assignments not in declined.stdout

    worker = app.start()
    wait_for(lambda: "restored" in worker.log.read_text())
    assert "are running" in liftstream("reset", app.config, "--yes").stderr
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 0
    assert app.read("joined")

    assert liftstream("reset", app.config, input="y\n").returncode == 0
    app.configure(metrics={"bought": METRICS["bought"] | {"window": "60s"}})
    app.run(START + 1_200)
    expected = reference.rows(*app.events, app.settings["metrics"], START + 1_200)
    assert keyed(app.read("joined")) == expected
