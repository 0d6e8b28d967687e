"""A plugin that fails is disabled, and the others lose nothing."""

import numpy as np
import pytest

from benchmarks import streams
from liftstream import Model
from liftstream.errors import InputError, PluginWarning
from liftstream.learn.predictor import Predictor
from tests.support.faulty import installed

X, W, Y, TRUTH = streams.gaussian(np.random.default_rng(0), 40_000)
SOUND = {"aipw": {}, "dr-learner": {}, "forest": {"n_trees": 4}}
pytestmark = pytest.mark.filterwarnings("ignore::liftstream.errors.PluginWarning")


@pytest.fixture(autouse=True)
def _plugins(tmp_path):
    estimators = {"faulty": "tests.support.faulty:Faulty"}
    with installed(tmp_path, estimators, {"diverging": "tests.support.faulty:Diverging"}):
        yield


def taught(model, start=0, stop=30_000):
    model.learn_many(X[start:stop], W[start:stop], Y[start:stop])
    return model


@pytest.fixture(scope="module")
def sound():
    return taught(Model.of(SOUND))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("raises", "raised KeyError at faulty.py"),
        ("exits", "raised SystemExit"),
        ("panics", "raised BaseException"),
        ("nan", "NaN"),
        ("shape", r"shape \(16, 1\)"),
        ("effect", "effect is NaN"),
        ("explains", "importance"),
        ("writes", "read-only"),
        ("unstorable", "object is neither plain data"),
        ("slow", "cpu_budget of 0.002 ms"),
    ],
)
def test_a_fault_disables_its_plugin_and_changes_nothing_else(sound, fault, words):
    budget = {"cpu_budget": 0.002} if fault == "slow" else {}
    with pytest.warns(PluginWarning, match=words):
        model = taught(Model.of(SOUND | {"faulty": {"fault": fault, **budget}}))
    (alert,) = model.alerts
    assert (alert.kind, alert.estimator) == ("plugin_failed", "faulty")
    assert model.effects() == sound.effects()
    assert np.array_equal(model.predict_many(X[:500]), sound.predict_many(X[:500]))
    assert Model.from_bytes(model.to_bytes()).weights().keys() == {"dr-learner", "forest"}


def test_the_row_of_a_failure_depends_on_the_rows_alone():
    whole, pieces = (Model.of(SOUND | {"faulty": {"fault": "nan"}}) for _ in range(2))
    for start in range(0, 30_000, 1_875):
        pieces = Model.from_bytes(taught(pieces, start, start + 1_875).to_bytes())
        pieces.effects()
    assert pieces.to_bytes() == taught(whole).to_bytes()


def test_a_mended_plugin_goes_on_from_its_last_good_state(monkeypatch):
    model = Model.from_bytes(taught(Model("faulty", fault="nan")).to_bytes())
    with pytest.raises(InputError, match=r"'faulty' has failed.*NaN"):
        model.predict_many(X[:1])
    monkeypatch.setenv("MENDED", "")
    model.enable("faulty")
    assert model.predict_one({"x0": 0}) == pytest.approx(1, abs=0.1)  # before any new row
    assert taught(model, 30_000, 40_000).effect().estimate == pytest.approx(1, abs=0.1)
    assert 12_000 < model.effect().missed < 20_000
    assert len(model.alerts) == 1


def test_one_slow_step_is_forgiven():
    model = Model.of({"faulty": {"fault": "slow", "after": 20_000, "cpu_budget": 0.002}})
    assert taught(model, stop=26_000).alerts == []
    assert len(taught(model, 26_000, 40_000).alerts) == 1


def test_a_scorer_that_fails_on_a_unit_is_left_out_of_its_score():
    model = taught(Model.of(SOUND | {"faulty": {"fault": "rare"}}))
    with pytest.warns(PluginWarning, match="NaN"):
        assert np.isfinite(model.predict_one({"x0": 1e3}))
    published = Predictor.from_bytes(model.predictor_bytes())
    rows = (published.catalog.row({"x0": x0}) for x0 in (1.0, 1e3))
    names = [published.predict_with_interval(row).estimator for row in rows]
    assert names == ["auto", "auto without faulty"]
    assert model.alerts == []
    assert model.lapses().keys() == {"faulty"}


def test_a_scorer_that_is_never_ready_does_not_hold_up_the_blend(sound):
    model = taught(Model.of(SOUND | {"faulty": {"fault": "never ready", "after": 0}}))
    assert model.weights() == sound.weights() != {"dr-learner": 0.5, "forest": 0.5}


@pytest.mark.parametrize("role", ["outcome_learner", "propensity_learner"])
def test_the_default_takes_over_from_a_shared_learner_that_fails(role):
    model = Model.from_bytes(taught(Model(**{role: "diverging"})).to_bytes())
    assert [(alert.kind, alert.estimator) for alert in model.alerts] == [("plugin_failed", role)]
    assert model.effect().low < 1 < model.effect().high < model.effect().low + 0.2
    pieces = Model(**{role: "diverging"})
    for start in range(0, 30_000, 750):
        taught(pieces, start, start + 750)
    assert pieces.effect() == model.effect()


def test_a_scorer_without_weight_does_not_widen_the_intervals(sound):
    model = taught(Model.of(SOUND | {"faulty": {"fault": "wild", "after": 0}}))
    widths = [np.ptp(each.predict_interval(X[:500]), axis=0).mean() for each in (model, sound)]
    assert widths[0] == pytest.approx(widths[1], rel=0.1)


def test_an_estimate_tells_its_level_and_the_rows_that_it_missed():
    model = taught(Model.of({"aipw": {}}), stop=20_000)
    first = model.version
    model.use({"aipw": {}, "late": {"plugin": "aipw", "alpha": 0.2}})
    effects = taught(model, 20_000, 30_000).effects()
    assert [(e.n, e.missed, e.level) for e in effects] == [(30_000, 0, 0.95), (30_000, first, 0.8)]


def test_one_estimator_runs_twice_under_different_labels():
    small, large = {"plugin": "forest", "n_trees": 2}, {"plugin": "forest", "n_trees": 16}
    model = taught(Model.of({"small": small, "large": large, "dml": {"plugin": "aipw"}}))
    assert model.weights()["large"] > model.weights()["small"]
    assert [effect.estimator for effect in model.effects()] == ["dml"]
    with pytest.raises(InputError, match="cpu_budget"):
        Model("forest", cpu_budget="much")
