"""Scores, and the decisions that they carry."""

import json

import numpy as np
import pytest
from msgspec import structs

from liftstream.blocks import PublishedModel
from liftstream.dealing import merge_events
from liftstream.ingest.messages import Messages
from liftstream.ingest.reader import Recipe
from liftstream.ingest.stage import Ingest, Source
from liftstream.join.stage import Join
from liftstream.learn.model import Model
from liftstream.output import Output
from liftstream.score.stage import Scoring
from liftstream.state.store import Store
from tests.support.stages import NOW, make_config

METRICS = {"spend": {"event": "purchase", "aggregate": "sum", "window": "1h"}}


@pytest.fixture(scope="module")
def model():
    """The small coupon adds 1 to everyone; the large one 4 for members, and -1 for others."""
    rng = np.random.default_rng(0)
    member, w = rng.random(9_000) < 0.5, rng.integers(3, size=9_000)
    y = (w == 1) + (w == 2) * np.where(member, 4, -1) + rng.normal(size=9_000)
    model = Model()
    model.learn_many({"member": member}, w, y)
    return PublishedModel("e", "spend", ["small", "large"], model.predictor_bytes())


def scores(folder, model, count, **experiment):
    config = make_config(
        estimators=["auto"],
        metrics=METRICS,
        experiments={"e": experiment},
        requests={"topic": "requests"},
    )
    requests = [
        {"unit": u, "experiment": "e", "features": {"member": u % 2 == 1}} for u in range(count)
    ]
    messages = Messages([json.dumps(r).encode() for r in requests], np.arange(count))
    output, scoring = Output(), Scoring(config)
    Ingest(config, Source("requests", 0), Recipe.of(config, "requests"), Store(folder), NOW).read(
        messages, NOW, output
    )
    if model:
        scoring.use(model)
    join = Join(config, 0, Store(folder / "join"), None)
    scoring.step(list(join.to_score(merge_events(output.event_blocks))), output)
    return list(*output.scores)


@pytest.mark.parametrize(
    ("cost", "best"),
    [
        ({}, ["small", "large"]),
        ({"small": 1.5}, ["control", "large"]),
        ({"large": 3.5}, ["small", "small"]),
        ({"large": 3.5, "spend": {"small": 2, "large": 5}}, ["control", "control"]),
    ],
)
def test_a_score_has_its_interval_and_the_best_arm_net_of_cost(tmp_path, model, cost, best):
    outsider, member = scores(tmp_path, model, 2, cost=cost)
    assert [outsider.best_arm, member.best_arm] == best
    assert member.low["large"] < member.uplift["large"] < member.high["large"]
    assert 3.5 < member.low["large"] < 4 < member.high["large"] < 4.5


def test_an_arm_is_drawn_as_often_as_its_stated_probability_and_repeatably(tmp_path, model):
    drawn = scores(tmp_path, model, 40_000, exploration=0.3)
    members = drawn[1::2]
    for arm, chance in {"control": 0.1, "small": 0.1, "large": 0.8}.items():
        stated = [score.propensity for score in members if score.arm == arm]
        assert stated == pytest.approx([chance] * len(stated))
        assert len(stated) / len(members) == pytest.approx(chance, abs=0.008)
    assert scores(tmp_path, model, 100, exploration=0.3) == drawn[:100]


def test_until_there_is_a_model_the_split_decides_and_no_uplift_is_made_up(tmp_path):
    drawn = scores(tmp_path, None, 5_000, split={"control": 0.2, "small": 0.8})
    assert {(s.uplift, s.best_arm, s.arm, round(s.propensity, 9)) for s in drawn} == {
        (None, None, "control", 0.2),
        (None, None, "small", 0.8),
    }


def test_an_arm_that_is_named_but_not_yet_modelled_keeps_its_share(tmp_path, model):
    named = structs.replace(model, treatments=[*model.treatments, "new"])
    drawn = scores(tmp_path, named, 400)
    assert {(*score.uplift, score.best_arm) for score in drawn[1::2]} == {
        ("small", "large", "large")
    }
    assert {score.propensity for score in drawn if score.arm == "new"} == {0.25}


def test_an_arm_that_the_split_has_retired_is_never_drawn(tmp_path, model):
    drawn = scores(tmp_path, model, 2_000, split={"control": 0.5, "small": 0.5})
    assert {score.arm for score in drawn} == {"control", "small"}
    assert {score.best_arm for score in drawn} == {"small"}
