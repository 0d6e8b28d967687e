"""Alerts and recent effects as records: dated, and the same however the rows were batched."""

import numpy as np
import pytest
from msgspec import json

from liftstream.blocks import Rows
from liftstream.columns import Labels
from liftstream.config import Config, Metric
from liftstream.config.inputs import Input
from liftstream.config.settings import Duration, Join
from liftstream.learn.marks import Marks
from liftstream.learn.study import Study, StudyState
from liftstream.learn.tables import features
from liftstream.mixing import mix
from liftstream.packing import pack, unpack
from liftstream.times import DAY, NEVER, SECOND, parse_time
from tests.alerts.helpers import trial

START, COUNT = parse_time("2026-03-01T00:00:00Z"), 30_000


def eventful_rows():
    """A unit a second. The mix, the effect, the baseline and the loss change in turn."""
    rng, x, w, noise, at = trial(COUNT)
    x[:, 1] += at >= 7_000
    y = 5 + w * (1 - 0.6 * (at >= 13_000)) + 2 * (at >= 19_000) + noise
    y[rng.random(COUNT) < 0.3 * w * (at >= 25_000)] = np.nan
    assigned, arm = START + at * SECOND, Labels.of(np.array(["control", "mail"])[w].tolist())
    names = Labels.repeat("e", COUNT), Labels.repeat("rating", COUNT), arm
    key = mix(at.astype(np.uint64))
    return Rows(assigned + DAY, assigned, key, *names, np.full(COUNT, np.nan), features(x), y)


def records(batch, restoring=False, smallest=0.0):
    metrics = {"rating": Metric("rated", "last", Duration(DAY), smallest_change=smallest)}
    inputs, join = ([Input("a")], [Input("o")]), Join(lateness=Duration(10 * SECOND))
    config = Config("shop", *inputs, metrics, estimators=["aipw"], join=join)
    study, rows, alerts = Study.start(config, "e", "rating"), eventful_rows(), []
    for start in range(0, COUNT, batch):
        study.add(part := rows[start : start + batch])
        study.learn(int(part.time[-1]) if start + batch < COUNT else NEVER)
        alerts += [alert for _, alert in study.alerts()]
        if restoring:
            study = Study.restore(config, unpack(pack(study.state()), StudyState))
    return alerts, study.estimates()[0]


@pytest.fixture(scope="module")
def at_once():
    return records(COUNT)


def test_an_alert_dates_its_change_by_assignment(at_once):
    starts = {a.kind: (parse_time(a.since) - START) / SECOND for a in at_once[0]}
    truth = {"feature_drift": 7, "effect_drift": 13, "baseline_drift": 19, "attrition": 25}
    assert starts == pytest.approx({kind: 1_000 * at for kind, at in truth.items()}, abs=400)
    assert all(f"Since about {alert.since}," in alert.message for alert in at_once[0])
    assert [alert.arm for alert in at_once[0]] == [None, "mail", None, "mail"]


def test_an_estimate_carries_the_effect_since_the_change(at_once):
    alerts, estimate = at_once
    assert parse_time(estimate.recent.since) == parse_time(alerts[1].time) - DAY
    assert estimate.recent.low < 0.4 < estimate.recent.high < estimate.low
    assert estimate.mean - estimate.control_mean == pytest.approx(estimate.estimate)
    assert (
        estimate.relative_low < estimate.estimate / estimate.control_mean < estimate.relative_high
    )


@pytest.mark.parametrize(("batch", "restoring"), [(333, False), (1_777, True)])
def test_batching_and_restoring_change_no_record(at_once, batch, restoring):
    assert json.encode(records(batch, restoring)) == json.encode(at_once)


def test_a_metric_sets_its_own_smallest_change():
    alerts, estimate = records(COUNT, smallest=1.0)
    assert [alert.kind for alert in alerts] == ["feature_drift", "baseline_drift", "attrition"]
    assert estimate.recent is None


def test_the_times_kept_grow_only_with_the_logarithm_of_the_rows():
    marks, step = Marks(), 10_000
    for learned in range(0, 2_000_000, step):
        marks.add(learned, *[learned + np.arange(step)] * 2)
        marks.thin(learned + step, ())
    assert len(marks.at) < 120
    assert marks.near(1_900_050, 2_000_000).closed == pytest.approx(1_900_050, abs=100_000 / 8)
