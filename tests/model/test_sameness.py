"""A model depends on the sequence of its rows and on nothing else."""

from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest

from benchmarks import streams
from liftstream import Model
from liftstream.features import Features
from liftstream.learn.predictor import Predictor
from liftstream.learn.schedule import CALM, OLD, OLD_STEP, SAMPLED

ROWS = 24_000


def eventful_stream():
    """Late arms, features and levels, missing outcomes, all sources of propensity, and a drift."""
    rng, at = np.random.default_rng(1), np.arange(ROWS)
    arms = 2 + (at >= 1_234) + (at >= 15_050)
    w = rng.integers(arms)
    age = rng.normal(size=ROWS)
    rows = [{"age": a, "shop": "ab"[int(a > 1)]} for a in age.tolist()]
    for i in range(13_111, ROWS):
        rows[i] |= {"app": bool(i % 3), "basket": float(i % 17), "shop": "abc"[rng.integers(3)]}
    y = (w == 1) * (age + 3 * (at > 19_000)) + rng.normal(size=ROWS)
    y[rng.random(ROWS) < 0.05] = np.nan
    logged = np.where(rng.random(ROWS) < 0.3, 1 / arms, np.nan)
    split = np.where(np.arange(4) < arms[:, None], 1 / arms[:, None], 0.0)
    split[8_000:12_000] = np.nan
    return rows, w, y, logged, split


STREAM = eventful_stream()


def taught(cuts, between=lambda model: model, rows=STREAM[0]):
    model, (_, w, y, logged, split) = Model.of({"auto": {}}), STREAM
    for start, stop in pairwise([0, *cuts, ROWS]):
        part, listed = slice(start, stop), max(w[:stop].max() + 1, 2)
        model.learn_many(rows[part], w[part], y[part], logged[part], split=split[part, :listed])
        model = between(model)
    return model


def results(model):
    return model.predictor_bytes(), repr(model.effects()), model.alerts, model.version


@pytest.fixture(scope="module")
def at_once():
    model = taught([])
    raised = [(alert.kind, alert.arm) for alert in model.alerts]
    assert raised == [("feature_drift", 0), ("effect_drift", 1)]
    assert all(np.isfinite(effect.low) for effect in model.effects())
    return results(model)


def random_cuts(count):
    return np.unique(np.random.default_rng(count).integers(1, ROWS, count)).tolist()


@pytest.mark.parametrize(
    "cuts", [range(500, ROWS, 500), range(1, 1_400), range(15_000, 15_200), random_cuts(150)]
)
def test_batching_changes_nothing(at_once, cuts):
    assert results(taught(cuts)) == at_once


def test_restoring_equals_never_having_stopped(at_once):
    restored = taught([7, 150, *random_cuts(40)[2:]], lambda m: Model.from_bytes(m.to_bytes()))
    assert results(restored) == at_once


def test_an_old_stream_takes_long_steps_whatever_its_batches_and_restores():
    rows = OLD + 12 * OLD_STEP
    units = streams.gaussian(np.random.default_rng(0), rows)[:3]
    whole, model, versions = Model(), Model(), set()
    whole.learn_many(*units)
    for start, stop in pairwise(
        [0, CALM - 77, CALM + 6_001, *range(OLD - 9_999, rows, 7_777), rows]
    ):
        model.learn_many(*(part[start:stop] for part in units))
        model = Model.from_bytes(model.to_bytes())
        versions.add(model.version)
    assert model.to_bytes() == whole.to_bytes()
    assert not model.alerts
    assert set(np.diff([each for each in sorted(versions) if each >= OLD])) == {OLD_STEP}
    judged = model.evaluation().rankings["auto"].rows
    assert judged == pytest.approx(CALM + (rows - CALM) / SAMPLED, abs=2 * OLD_STEP)


def test_looking_changes_nothing(at_once):
    def look(model):
        before = model.to_bytes()
        model.effects(), model.predict_interval(STREAM[0][:5]), model.predictor_bytes()
        assert model.to_bytes() == before
        return model

    assert results(taught([3, 120, *random_cuts(30)[2:]], look)) == at_once


def test_the_order_of_cells_changes_nothing(at_once):
    assert results(taught([], rows=[dict(reversed(r.items())) for r in STREAM[0]])) == at_once


def test_a_published_predictor_scores_as_its_model_does():
    model, x = taught([]), Features.of([*STREAM[0][-300:], {}, {"age": "old", "new": 1}])
    predictor = Predictor.from_bytes(model.predictor_bytes())
    assert (predictor.estimator, predictor.version) == ("auto", model.version)
    uplift, low, high, *_ = predictor.predict_with_interval(predictor.catalog.matrix(x))
    assert np.isfinite([uplift, low, high]).all()
    assert np.array_equal(uplift, model.predict_many(x))
    assert np.array_equal([low, high], model.predict_interval(x))
    assert np.array_equal(uplift[:500], [model.predict_one(row) for row in x[:500].dicts()])


def test_every_kind_of_table_gives_the_same_model():
    rng, n = np.random.default_rng(0), 1_200
    columns = {
        "x0": [None if v < -1 else v for v in rng.normal(size=n).tolist()],
        "x1": [[None, "web", "app"][i] for i in rng.integers(3, size=n)],
        "x2": [[None, True, False][i] for i in rng.integers(3, size=n)],
    }
    w = rng.integers(2, size=n)
    y = w * (np.array(columns["x1"]) == "web") + rng.normal(size=n)
    frame = pl.DataFrame(columns)
    nullable = pd.DataFrame(columns).convert_dtypes()
    tables = [columns, frame, pd.DataFrame(columns), nullable, frame.to_dicts(), frame.rows()]
    models = [Model() for _ in range(len(tables) + 1)]
    for model, table in zip(models, tables, strict=False):
        model.learn_many(table, w, y)
    for row in zip(frame.to_dicts(), w, y, strict=True):
        models[-1].learn_one(*row)
    assert models[0].predict_one({"x1": "web"}) > models[0].predict_one({"x1": "app"}) + 0.5
    assert len({model.predictor_bytes() for model in models}) == 1


def test_the_units_of_outcome_and_features_change_nothing():
    rng, n = np.random.default_rng(0), 15_000
    x, w = rng.lognormal(size=(n, 3)), rng.integers(2, size=n)
    y = w * np.log(x[:, 0]) + x[:, 1] + rng.normal(size=n)
    scaled = x * [1e-6, 100, 1e5] + [0, 0, 1.8e9]
    plain, other = Model(), Model()
    plain.learn_many(x, w, y)
    other.learn_many(scaled, w, 100 * y + 1e6)
    assert other.predict_many(scaled) == pytest.approx(100 * plain.predict_many(x), abs=0.01)
    assert other.effect().low == pytest.approx(100 * plain.effect().low)
