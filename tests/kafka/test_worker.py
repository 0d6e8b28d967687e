"""The worker's main job, on a real broker."""

import base64
import csv
import gzip
import json
import signal
from collections import Counter

import msgspec
import pytest
from confluent_kafka.admin import NewTopic

from tests.support import reference
from tests.support.app import last_estimates, wait_for
from tests.support.events import METRICS, SETTINGS, START, awkward_events, keyed

DAY = 86_400


def test_hillstrom_gives_a_score_a_customer_and_the_known_effects(make_app, hillstrom_path):
    with gzip.open(hillstrom_path, "rt") as file:
        customers = list(csv.DictReader(file))
    assignments, visits = [], []
    for number, row in enumerate(customers):
        features = {
            name: float(row[name]) for name in ("recency", "history", "mens", "womens", "newbie")
        }
        features |= {name: row[name] for name in ("history_segment", "zip_code", "channel")}
        mailed = {"unit": number, "time": START + 30 * number}
        assignments.append(
            mailed | {"experiment": "mail", "arm": row["segment"], "features": features}
        )
        if row["visit"] == "1":
            visits.append({"unit": str(number), "event": "visit", "time": mailed["time"] + DAY})
    metrics = {"visit": {"event": "visit", "aggregate": "any", "window": "14d"}}
    app = make_app({"metrics": metrics, "experiments": {"mail": {"control": "No E-Mail"}}})
    app.send(app.assignments, assignments)
    app.send(app.outcomes, visits)
    app.run(until=START + 40 * DAY)

    assert sorted(int(score["unit"]) for score in app.read("scores")) == list(range(64_000))
    estimates = last_estimates(app.read("estimates"))
    for arm, effect, error in (
        ("Mens E-Mail", 0.07659, 0.00339),
        ("Womens E-Mail", 0.04523, 0.00323),
    ):
        estimate = estimates["mail", "visit", arm, "aipw"]
        print(estimate)
        assert estimate["n"] == 64_000
        assert estimate["estimate"] == pytest.approx(effect, abs=error)


def test_run_and_replay_give_the_rules_rows_and_equal_estimates(make_app):
    assignments, outcomes = awkward_events(1, units=4_000, seconds=3_000)
    until = START + 2_800
    app = make_app(SETTINGS)
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes)
    summary = app.run(until)
    replayed = app.replay(assignments[::-1], outcomes[::-1], until)

    expected = reference.rows(assignments, outcomes, METRICS, until)
    assert keyed(app.read("joined")) == keyed(replayed["joined"]) == expected
    estimates = last_estimates(app.read("estimates"))
    assert len(estimates) == 20
    assert estimates == last_estimates(replayed["estimates"])
    assert len(app.read("scores")) == len(replayed["scores"]) == len(assignments) * len(METRICS)
    assert sum(summary["assignments"].values()) == len(assignments)
    assert sum(summary["outcomes"].values()) == len(outcomes)


def test_a_worker_killed_midway_ends_as_one_that_was_not(make_app):
    assignments, outcomes = awkward_events(2, units=9_000, seconds=6_000)
    settings = SETTINGS | {"metrics": {name: METRICS[name] for name in ("bought", "spend")}}
    until, steady, killed = START + 7_000, make_app(settings), make_app(settings)
    steady.send(steady.assignments, assignments)
    steady.send(steady.outcomes, outcomes)
    steady.run(until)

    for third in range(3):
        before = sum(killed.ends(f"{killed.name}.joined"))
        for topic, events in ((killed.assignments, assignments), (killed.outcomes, outcomes)):
            killed.send(topic, events[len(events) * third // 3 : len(events) * (third + 1) // 3])
        worker = killed.start()
        wait_for(lambda before=before: sum(killed.ends(f"{killed.name}.joined")) > before + 500)
        worker.kill()
        worker.wait()
    killed.run(until)

    assert keyed(killed.read("joined")) == keyed(steady.read("joined"))
    assert last_estimates(killed.read("estimates")) == last_estimates(steady.read("estimates"))
    assert len(killed.read("scores")) == 2 * len(assignments)


def test_a_live_worker_scores_rejects_what_it_cannot_read_and_stops_on_sigterm(make_app):
    assignments, outcomes = awkward_events(3, units=3_000, seconds=3_000)
    formats = {kind: {"format": "msgpack"} for kind in ("assignments", "outcomes")}
    app = make_app(SETTINGS | formats | {"metrics": {"bought": METRICS["bought"]}})
    worker = app.start()
    broken = [b"\xc1 not MessagePack", None, msgspec.msgpack.encode({"unit": "u"})]
    app.send(app.assignments, broken, partitions=[0])
    # One partition of each topic stays empty, and must not hold time back.
    app.send(app.assignments, map(msgspec.msgpack.encode, assignments), partitions=[0, 1])
    app.send(app.outcomes, map(msgspec.msgpack.encode, outcomes), partitions=[0])
    wait_for(lambda: len({e["experiment"] for e in app.read("estimates") if e["n"] > 1_000}) == 2)
    newcomer = {"unit": "new", "experiment": "coupon", "arm": "small", "time": START + 3_200}
    app.send(app.assignments, [msgspec.msgpack.encode(newcomer)])
    (score,) = wait_for(lambda: [score for score in app.read("scores") if score["unit"] == "new"])
    worker.send_signal(signal.SIGTERM)

    assert worker.wait(30) == 0
    assert json.loads(worker.log.read_text().splitlines()[-1])["event"] == "stopped"
    assert score["uplift"].keys() == {"small", "large"}
    assert score["estimator"] == "auto"
    assert Counter(s["uplift"] is None for s in app.read("scores"))[True] > 0
    rejects = app.read("rejects")
    assert [(r["topic"], r["partition"], r["offset"]) for r in rejects] == [
        (app.assignments, 0, offset) for offset in range(3)
    ]
    assert [base64.b64decode(r["raw"]) for r in rejects] == [value or b"" for value in broken]
    assert "`time` is missing" in rejects[2]["reason"]


def test_requests_are_scored_never_learned_from_and_hold_no_time_back(make_app):
    assignments, outcomes = awkward_events(9, units=2_000, seconds=2_000)
    app = make_app(SETTINGS | {"metrics": {"bought": METRICS["bought"]}})
    topic = f"{app.name}-requests"
    app.admin.create_topics([NewTopic(topic, 2)])[topic].result()
    app.configure(requests={"topic": topic})
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes)
    app.run(START + 3_000)
    app.send(topic, [{"unit": f"visitor-{n}", "experiment": "coupon"} for n in range(50)])
    assert app.run(START + 3_000)["requests"]["used"] == 50

    drawn = [score for score in app.read("scores") if score["arm"]]
    assert sorted(score["unit"] for score in drawn) == sorted(f"visitor-{n}" for n in range(50))
    for score in drawn:
        chance = 0.9 * (score["arm"] == score["best_arm"]) + 0.1 / 3
        assert score["propensity"] == pytest.approx(chance)
    rows = reference.rows(assignments, outcomes, app.settings["metrics"], START + 3_000)
    assert keyed(app.read("joined")) == rows
