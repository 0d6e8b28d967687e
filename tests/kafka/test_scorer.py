"""Scoring in the caller's process, against the scores topic."""

import msgspec
import numpy as np
import polars as pl
import pytest
from confluent_kafka.admin import NewTopic

from liftstream import LiftstreamError, Model, Scorer
from liftstream.errors import InputError, StateError
from tests.support.app import liftstream, wait_for
from tests.support.events import START, coupon_events
from tests.support.faulty import installed

METRIC = {"event": "purchase", "aggregate": "sum", "window": "60s"}
SETTINGS = {"metrics": {"spend": METRIC}, "experiments": {"e": {"cost": {"coupon": 0.5}}}}
VISITORS = [
    *({"age": age, "home": {"city": city}} for age in (18, 31.5, 70, 1e4) for city in ("a", "b")),
    {"age": 31, "home": {"city": "unheard of"}, "unknown": True, "tags": ["a"]},
    {"age": "31", "home": {"city": None}},
    {"home.city": "a"},
    {},
]


def learn(app, first=0):
    assignments, outcomes = coupon_events(first, 6_000)
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes)
    app.run(START + first + 6_000)


def test_a_scorer_and_an_export_give_the_numbers_of_the_scores_topic(make_app, tmp_path):
    app = make_app(SETTINGS)
    topic = f"{app.name}-requests"
    app.admin.create_topics([NewTopic(topic, 1)])[topic].result()
    app.configure(requests={"topic": topic})
    learn(app)
    units = [f"visitor-{number}" for number in range(len(VISITORS))]
    pairs = list(zip(units, VISITORS, strict=True))
    app.send(topic, [{"unit": unit, "experiment": "e", "features": x} for unit, x in pairs])
    app.run(START + 6_000)
    published = {score["unit"]: score for score in app.read("scores")}

    with Scorer(app.config) as scorer:
        answers = [scorer.score("e", x, unit) for unit, x in pairs]
        assert scorer.score_many("e", VISITORS, units) == answers
        frame = pl.DataFrame({"age": [18], "home.city": ["a"]})
        assert scorer.score_many("e", frame, units[:1]) == answers[:1]
        assert scorer.score_many("e", []) == []
        assert scorer.score("e", {}).arm is None
        assert scorer.score("other", {"age": 1}).uplift is None
    assert answers[0].uplift["coupon"] > 1 > answers[4].uplift["coupon"]
    for answer in msgspec.json.decode(msgspec.json.encode(answers)):
        del answer["missing"]
        assert answer == published[answer["unit"]]
    both = ("age", "home.city")
    assert [answer.missing for answer in answers[-4:]] == [(), both, ("age",), both]

    result = liftstream("export", app.config, "--experiment", "e", "--out", tmp_path / "model")
    assert result.returncode == 0, result.stderr
    model = Model.from_bytes((tmp_path / "model").read_bytes())
    assert (model.arms, model.version) == (["control", "coupon"], answers[0].model_version)
    rows = [{"age": x["age"], "home.city": x["home"]["city"]} for x in VISITORS[:8]]
    assert model.predict_many(rows).tolist() == [a.uplift["coupon"] for a in answers[:8]]
    assert np.take(model.arms, model.best_arms(rows)).tolist() == [a.best_arm for a in answers[:8]]
    with pytest.raises(InputError, match="only scores"):
        model.learn_one({"age": 1}, 1, 0.0)
    result = liftstream("export", app.config, "--experiment", "ee", "--out", tmp_path / "none")
    assert (result.returncode, "Did you mean 'e'" in result.stderr) == (1, True)


def test_a_scorer_follows_the_worker_from_before_its_start_and_through_a_reset(make_app):
    app = make_app(SETTINGS)
    with pytest.raises(LiftstreamError, match="start the worker first"):
        Scorer(app.config)
    with Scorer(app.config, wait=False) as scorer:

        def version():
            return scorer.score("e", {"age": 31}).model_version

        assert (scorer.ready, version()) == (False, None)
        learn(app)
        first = wait_for(version)
        learn(app, 6_000)
        wait_for(lambda: version() > first + 4_000)
        assert liftstream("reset", app.config, "--yes").returncode == 0
        app.run(START + 1_000)
        wait_for(lambda: (version() or first) < 1_000)
        for call, words in [
            (lambda: scorer.score("e", {}, metric="spent"), "Did you mean 'spend'"),
            (lambda: scorer.score("e", [1]), "must be a dict"),
            (lambda: scorer.score("e", {"age": 1j}), "holds a complex"),
            (lambda: scorer.score_many("e", [{}], ["a", "b"]), "1 rows, and 2 units"),
        ]:
            with pytest.raises(InputError, match=words):
                call()


def test_a_scorer_that_lacks_a_plugin_refuses_rather_than_give_other_numbers(make_app, tmp_path):
    app = make_app(SETTINGS | {"estimators": ["forest", "faulty"]})
    with installed(tmp_path, {"faulty": "tests.support.faulty:Faulty"}):
        learn(app)
    with Scorer(app.config) as scorer, pytest.raises(StateError, match="'faulty' is installed"):
        scorer.score("e", {"age": 31})
