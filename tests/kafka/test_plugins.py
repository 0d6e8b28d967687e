"""Plugins that fail, go and come back, in the real worker."""

import pytest

from tests.support.app import last_estimates
from tests.support.events import START, coupon_events
from tests.support.faulty import installed

FAULTY = {"faulty": "tests.support.faulty:Faulty"}
METRIC = {"event": "purchase", "aggregate": "sum", "window": "60s"}
SETTINGS = {"metrics": {"spend": METRIC}, "join": {"lateness": "10s"}}
PART = 15_000


def run_part(app, number):
    """Returns that part's alerts, and each estimator's last estimate."""
    assignments, outcomes = coupon_events(number * PART, PART)
    told = len(app.read("alerts"))
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes)
    app.run(START + (number + 1) * PART)
    estimates = {key[-1]: each for key, each in last_estimates(app.read("estimates")).items()}
    return app.read("alerts")[told:], estimates


def test_a_failed_plugin_stays_disabled_until_the_user_enables_it(make_app, tmp_path, monkeypatch):
    faulty = {"faulty": {"fault": "raises", "after": 12_000}}
    app = make_app(SETTINGS | {"estimators": ["aipw", "faulty", "forest"], "parameters": faulty})
    with installed(tmp_path, FAULTY):
        (alert,), _ = run_part(app, 0)
        assert (alert["kind"], alert["estimator"]) == ("plugin_failed", "faulty")
        assert "KeyError" in alert["message"]

        monkeypatch.setenv("MENDED", "")
        alerts, estimates = run_part(app, 1)
        assert alerts == []
        assert estimates["aipw"]["n"] == 2 * PART - 59
        assert estimates["aipw"]["weights"] == {"forest": 1}

        app.configure(parameters={"faulty": faulty["faulty"] | {"attempt": 2}})
        alerts, estimates = run_part(app, 2)
    assert alerts == []
    assert estimates["faulty"]["n"] == 3 * PART - 59
    assert len(app.read("scores")) == 3 * PART


@pytest.mark.parametrize(
    ("points", "words"), [({}, "is installed"), ({"faulty": "gone:Faulty"}, "failed to import")]
)
def test_a_plugin_that_cannot_be_loaded_keeps_its_state(make_app, tmp_path, points, words):
    app = make_app(SETTINGS | {"estimators": ["aipw", "faulty"]})
    assert "No estimator called 'faulty'" in app.refusal()
    with installed(tmp_path, FAULTY):
        before = run_part(app, 0)[1]["faulty"]
    with installed(tmp_path, points):
        alerts, estimates = run_part(app, 1)
    assert {(alert["kind"], alert["estimator"]) for alert in alerts} == {
        ("plugin_failed", "faulty")
    }
    assert words in alerts[0]["message"]
    assert (estimates["aipw"]["n"], estimates["faulty"]) == (2 * PART - 59, before)
    with installed(tmp_path, FAULTY):
        app.run(START + 2 * PART + 1)
    after = [each for each in app.read("estimates") if each["estimator"] == "faulty"][-1]
    assert after["n"] > before["n"]
    assert after["estimate"] == pytest.approx(before["estimate"], abs=0.05)


def test_estimators_are_chosen_by_experiment_and_metric_and_no_other_is_imported(
    make_app, tmp_path
):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "loud.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w')")
    metrics = {"spend": METRIC, "orders": METRIC | {"aggregate": "count", "estimators": ["ipw"]}}
    experiments = {"b": {"estimators": ["dml"]}, "c": {"estimators": {"orders": ["wide", "aipw"]}}}
    app = make_app(
        SETTINGS
        | {"metrics": metrics, "experiments": experiments, "estimators": ["aipw"]}
        | {"parameters": {"wide": {"plugin": "aipw", "alpha": 0.001}}}
    )
    assignments, outcomes = coupon_events(0, 2_000)
    app.send(app.assignments, [a | {"experiment": name} for a in assignments for name in "abc"])
    app.send(app.outcomes, outcomes)
    with installed(tmp_path, {"loud": "loud:Loud"}):
        app.run(START + 3_000)
    estimates = last_estimates(app.read("estimates"))
    assert sorted(" ".join((*key[:2], key[3])) for key in estimates) == [
        *("a orders ipw", "a spend aipw", "b orders dml", "b spend dml"),
        *("c orders aipw", "c orders wide", "c spend aipw"),
    ]
    wide, usual = (estimates["c", "orders", "coupon", label] for label in ("wide", "aipw"))
    assert wide["low"] < usual["low"] < usual["estimate"] == wide["estimate"]
    assert not (tmp_path / "imported").exists()
