"""Weights, explanations and settings, as they reach a study and the command line."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks.accuracy import trained
from benchmarks.problems import draw
from liftstream import Model
from liftstream.config.reading import parse_config
from liftstream.errors import InputError, StateError
from liftstream.learn.configured import check_estimators
from liftstream.learn.study import Study


@pytest.mark.parametrize(("problem", "winner"), [("step", "forest"), ("quadratic", "dr-learner")])
def test_the_weights_are_those_of_the_scores_and_favour_the_better(problem, winner):
    train, test = draw(problem, 10)
    auto = trained(train, "auto")
    parts = [w * trained(train, name).predict_many(test.x) for name, w in auto.weights().items()]
    assert auto.predict_many(test.x) == pytest.approx(sum(parts))
    assert auto.weights()[winner] > 0.7
    assert Model().weights() == Model().explain() == {}


def config(**nuisance):
    metrics = {"m": {"event": "e", "aggregate": "any", "window": "1h"}}
    inputs = {"assignments": {"topic": "a"}, "outcomes": {"topic": "o"}}
    return parse_config({"name": "n", "metrics": metrics, "nuisance": nuisance} | inputs)


def test_the_shared_learners_are_configured_checked_and_then_fixed():
    chosen = {"name": "trees", "n_trees": 4}
    study = Study.start(config(outcome_learner=chosen), "e", "m")
    restored = Study.restore(config(outcome_learner=chosen), study.state())
    assert restored.model.settings.outcome_learner == chosen
    with pytest.raises(StateError, match=r"nuisance\.outcome_learner"):
        Study.restore(config(), study.state())
    with pytest.raises(InputError, match=r"nuisance: .* Did you mean 'linear'"):
        check_estimators(config(propensity_learner="liner"))


def test_analyze_gives_rules_weights_and_a_projection(tmp_path):
    rng, n = np.random.default_rng(0), 5_000
    channel, w = rng.choice(["web", "app"], n, p=[0.7, 0.3]), rng.integers(2, size=n)
    y = 2 * w * (channel == "app") + rng.normal(size=n)
    pl.DataFrame({"channel": channel, "w": w, "y": y}).write_csv(table := tmp_path / "t.csv")
    options = "--arm w --outcome y --features channel --estimators auto,tree --project channel"
    command = [Path(sys.executable).with_name("liftstream"), "analyze", table, *options.split()]
    estimate = json.loads(subprocess.check_output([*command, "--json"]))["estimates"][0]
    assert estimate["weights"].keys() == {"dr-learner", "forest", "tree"}
    assert estimate["explanations"]["forest"]["importance"] == {"channel": 1}
    assert estimate["explanations"]["dml"]["projection"][1]["estimate"] == pytest.approx(2, abs=0.2)
    shown = subprocess.check_output(command, text=True)
    assert all(words in shown for words in ("channel is not", "'app' against 'web'", "blend"))


def test_hillstroms_scores_single_out_buyers_of_womens_goods(hillstrom_path):
    table, model = pl.read_csv(hillstrom_path, infer_schema_length=None), Model()
    w = table["segment"].replace_strict({"No E-Mail": 0, "Womens E-Mail": 1, "Mens E-Mail": 2})
    x = table.drop("segment", "visit", "conversion", "spend")
    model.learn_many(x, w, table["visit"])
    scores, womens = model.predict_many(x)[:, 0], table["womens"].to_numpy() == 1
    assert scores[womens].mean() - scores[~womens].mean() > 0.04
