"""Bad input, bad bytes, and changes of estimators."""

import doctest

import numpy as np
import pytest

from liftstream import Model
from liftstream.errors import InputError, StateError
from liftstream.learn import model as model_module
from liftstream.learn.predictor import Predictor
from liftstream.learn.registry import installed
from liftstream.plugin import intervals


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(count, 2)), rng.integers(2, size=count)
    return x, w, w * x[:, 0] + rng.normal(size=count)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"estimator": "forrest"}, "Did you mean 'forest'"),
        ({"estimator": "forest", "ntrees": 5}, "Did you mean 'n_trees'"),
        ({"estimator": "forest", "n_trees": "5"}, "whole number"),
        ({"estimator": "forest", "n_trees": 0}, "from 2"),
        ({"estimator": "dr-learner", "learner": "splines"}, "Did you mean 'spline'"),
        ({"n_trees": 5}, "Name the estimator"),
        ({"outcome_learner": "splines"}, "Did you mean 'spline'"),
        ({"clip": 0.7}, "between 0 and 0.5"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_bad_setting_names_its_fix(arguments, words):
    with pytest.raises(InputError, match=words):
        Model(**arguments)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x": [1.0, 2.0]}, "a column a feature"),
        ({"x": {"age": 3}}, "columns of one length"),
        ({"x": [{"tags": ["a"]}, {}]}, "'tags' holds a list"),
        ({"w": [0]}, "x has 2 rows"),
        ({"w": [0, -1]}, "0 for the control"),
        ({"w": [0, 0.5]}, "0 for the control"),
        ({"w": ["control", "coupon"]}, "w must hold numbers"),
        ({"y": [0, np.inf]}, "finite"),
        ({"propensity": [0.5, 0]}, "above 0"),
        ({"propensity": [[0.5], [0.5]]}, "every arm"),
        ({"split": [50, 50]}, "sum to at most 1"),
    ],
)
def test_bad_rows_are_refused_and_leave_no_trace(change, words):
    model = Model()
    with pytest.raises(InputError, match=words):
        model.learn_many(**{"x": [[1.0], [2.0]], "w": [0, 1], "y": [0, 1]} | change)
    assert model.to_bytes() == Model().to_bytes()


def test_scoring_under_other_names_is_refused():
    model = Model()
    model.learn_one({"age": 31}, 1, 42.5)
    with pytest.raises(InputError, match="'age'"):
        model.predict_many(np.ones((1, 1)))


@pytest.mark.parametrize("outcome", [0.0, 0.1, np.nan])
@pytest.mark.parametrize("arms", [[0], [1], [0, 1], [1, 2], [0, 3]])
def test_degenerate_streams_claim_nothing(outcome, arms):
    model = Model()
    model.learn_many(np.empty((0, 2)), [], [])
    model.learn_many(rows(1_550)[0], np.resize(arms, 1_550), np.full(1_550, outcome))
    assert all(effect.low <= 0 <= effect.high for effect in model.effects())
    assert not (np.abs(model.predict_many(rows(5)[0])) > 1e-9).any()
    assert model.alerts == []


def test_the_callers_arrays_are_neither_changed_nor_kept():
    given, model = rows(1_250), Model()
    model.learn_many(*given)
    assert all(map(np.array_equal, given, rows(1_250)))
    before = model.to_bytes()
    for array in given:
        array[:] = 0
    assert model.to_bytes() == before


def test_torn_foreign_and_newer_bytes_are_refused():
    model = Model()
    model.learn_many(*rows(1_000))
    data = model.to_bytes()
    newer = data.replace(b"\n\x01", b"\n\x02", 1)
    for bad, words in [(data[:-9], "torn"), (b"", "not a"), (newer, "format 2")]:
        with pytest.raises(StateError, match=words):
            Model.from_bytes(bad)
    with pytest.raises(StateError, match="not a liftstream predictor"):
        Predictor.from_bytes(data)


def test_a_stopped_estimator_keeps_its_state_and_a_new_one_starts():
    model, x = Model.of({"forest": {}}), rows(10)[0]
    model.learn_many(*rows(12_000))
    before, version = model.predict_many(x), model.version
    model.use({"dr-learner": {}, "aipw": {}})
    assert model.version > version
    assert model.predictor_bytes() is None
    model.learn_many(*rows(8_000, seed=1))
    assert model.predict_many(x) == pytest.approx(x[:, 0], abs=0.3)
    model = Model.from_bytes(model.to_bytes())
    model.use({"forest": {}})
    assert np.array_equal(model.predict_many(x), before)


def test_the_built_in_plugins_are_listed():
    listed = {(plugin.group, plugin.name): plugin for plugin in installed()}
    assert {("estimator", "aipw"), ("estimator", "forest"), ("learner", "spline")} <= set(listed)
    assert listed["estimator", "aipw"].distribution == "liftstream"
    assert listed["estimator", "aipw"].summary.startswith("The average effect")


@pytest.mark.parametrize("module", [model_module, intervals])
def test_the_examples_in_docstrings_run(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)
