import sys
from pathlib import Path

import pytest

from tests.faults.harness import soak
from tests.faults.verifier import verify
from tests.support.events import METRICS, SETTINGS, START, awkward_events


def test_one_fault_of_each_kind_changes_no_result(java, tmp_path):
    verified = soak(tmp_path, faults=12, seed=0)
    assert verified["models"] == 4
    assert verified["alerts"] > 0


def crash_between_scores_and_state(app, how):
    assignments, outcomes = awkward_events(4, units=1_500, seconds=1_000)
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes)
    assert (
        app.start(command=(sys.executable, Path(__file__).with_name("crashing.py"), how)).wait(120)
        == 9
    )
    app.run(START + 2_000)
    return verify(app, assignments, outcomes, START + 2_000)


def test_the_verifier_fails_when_transactions_are_turned_off(make_app):
    settings = SETTINGS | {"metrics": {"bought": METRICS["bought"]}}
    assert crash_between_scores_and_state(make_app(settings), "with-transactions")["rows"] > 1_500
    with pytest.raises(AssertionError, match="scores were doubled"):
        crash_between_scores_and_state(make_app(settings), "without-transactions")
