"""What a model says of its own scores, and of who responds."""

import msgspec
import numpy as np
import pytest

from benchmarks import evaluation as simulated
from liftstream import Model
from liftstream.errors import InputError
from liftstream.learn import schedule


def shop(rows, seed=0):
    """The young on the web gain 2, members lose 1, and nobody else is moved."""
    rng = np.random.default_rng(seed)
    x = {
        "age": rng.integers(18, 60, rows),
        "channel": rng.choice(["web", "app"], rows),
        "member": rng.random(rows) < 0.25,
        "noise": rng.normal(size=rows),
    }
    uplift = np.where(x["member"], -1.0, 2.0 * ((x["age"] < 35) & (x["channel"] == "web")))
    w = rng.integers(2, size=rows)
    return x, w, x["age"] / 20 + w * uplift + rng.normal(size=rows), uplift


def taught(x, w, y, model=None, **given):
    model = model or Model()
    model.learn_many(x, w, y, **given)
    return model


@pytest.fixture(scope="module")
def evaluation():
    return taught(*shop(30_000)[:3]).evaluation()


def test_every_scoring_estimator_is_ranked_and_true_heterogeneity_is_found(evaluation):
    uplift = np.sort(shop(30_000)[3])
    best = np.mean((np.linspace(0, 1, len(uplift)) - 0.5) * uplift)
    assert (evaluation.verdict, evaluation.estimator) == ("heterogeneity found", "auto")
    assert evaluation.rankings.keys() == {"auto", "forest", "dr-learner"}
    auto = evaluation.rankings["auto"]
    assert auto.qini.low < best < auto.qini.high < 1.15 * best
    assert auto.calibration.estimate == pytest.approx(1, abs=0.1)


def test_segments_read_as_the_rules_that_made_the_data(evaluation):
    first, *others, last = evaluation.segments
    assert set(first.rule.split(" and ")) in [
        {"member is 0", "age < 35", channel}
        for channel in ("channel is 'web'", "channel is not 'app'")
    ]
    assert (first.response, last.response, last.rule) == ("gains most", "put off", "member is 1")
    assert {each.response for each in others} == {"unclear"}
    assert first.effect.low < 2 < first.effect.high
    assert last.effect.low < -1 < last.effect.high
    assert last.share == pytest.approx(0.25, abs=0.015)
    assert last.rows < 0.25 * 30_000 * 0.7  # the earlier rows chose it


def test_a_watched_verdict_seldom_claims_heterogeneity_that_is_not_there():
    names = ["gaussian", "confounded", "ramped"]
    assert sum(simulated.ever_claims(names[seed % 3], seed, 3_000) for seed in range(21)) <= 1


def test_an_estimator_that_overfits_gets_no_credit_for_it():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(4_000, 40)), rng.integers(2, size=4_000)
    model = Model("t-learner", learner={"name": "trees", "grace_period": 2})
    evaluation = taught(x, w, w + rng.normal(size=4_000), model).evaluation()
    assert (evaluation.verdict, evaluation.segments) == ("no heterogeneity found", [])


def test_there_is_no_verdict_until_the_holdout_has_converted():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(12_000, 2)), rng.random(12_000) < 0.97
    y = rng.random(12_000) < 0.01 * (x[:, 0] > 0)
    assert taught(x, w, y).evaluation().verdict == "too early"


def test_units_that_never_get_an_arm_are_no_evidence_of_heterogeneity():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 2))
    w = (rng.random(20_000) < 0.5) & (x[:, 0] < 0.5)
    evaluation = taught(x, w, w + 3 * x[:, 0].clip(0) ** 2 + rng.normal(size=20_000)).evaluation()
    assert evaluation.verdict == "no heterogeneity found"
    assert 10_000 < evaluation.rankings["auto"].rows < (x[:, 0] < 0.5).sum()


def test_arms_written_in_turn_are_not_judged():
    x, _, y, _ = shop(8_000)
    model = taught(x, np.arange(8_000) >= 4_000, y, split=[0.5, 0.5])
    assert model.evaluation().verdict == "too early"


def test_the_judging_starts_again_when_the_effect_changes():
    x, w, y, uplift = shop(16_000)
    y += (np.arange(16_000) >= 8_000) * w * (1 - uplift)
    model = taught(x, w, y)
    evaluation = model.evaluation()
    assert evaluation.since == next(a.n for a in model.alerts if a.kind == "effect_drift")
    assert (evaluation.verdict, evaluation.segments) == ("no heterogeneity found", [])


def test_batching_restoring_and_reading_change_nothing(monkeypatch):
    monkeypatch.setattr(schedule, "CALM", 11_000)
    x, w, y, _ = shop(20_000)
    w = np.where((np.arange(20_000) > 2_345) & (x["noise"] > 1), 2, w)
    x["late"] = np.where(np.arange(20_000) > 12_345, x["age"], np.nan)
    whole, model = Model(), Model()
    for each in (whole, model):
        each.use_cost({1: 0.25})
    cuts = np.sort(np.random.default_rng(0).integers(20_000, size=25))
    for rows in np.split(np.arange(20_000), cuts):
        model.learn_many({name: column[rows] for name, column in x.items()}, w[rows], y[rows])
        model.evaluations()
        model = Model.from_bytes(model.to_bytes())
    assert taught(x, w, y, whole).evaluation().segments
    assert msgspec.json.encode(model.evaluations()) == msgspec.json.encode(whole.evaluations())
    assert model.predictor_bytes() == whole.predictor_bytes()


def test_a_model_without_features_or_scores_has_no_evaluation():
    x, w, y, _ = shop(1_000)
    for model in (taught([{}] * 1_000, w, y), taught(x, w, y, Model("aipw"))):
        assert model.evaluations() == []
        with pytest.raises(InputError, match="needs rows with features"):
            model.evaluation()
