"""Stray features cannot crowd out real ones."""

import numpy as np
import pytest

from liftstream import Model
from liftstream.features import Features
from liftstream.learn.catalog import Catalog


def junk(row):
    return {f"junk {row} {at}": 1.0 for at in range(1_000)}


def test_a_feature_that_comes_after_junk_records_is_learned():
    rng, n = np.random.default_rng(0), 3_000
    age, w = rng.normal(size=n), rng.integers(2, size=n)
    rows = [junk(row) for row in range(20)] + [{"years": value} for value in age[20:]]
    model = Model("dr-learner")
    model.learn_many(rows, w, w * age + rng.normal(size=n))
    assert model.predict_one({"years": 1.0}) == pytest.approx(1, abs=0.2)


def test_a_wide_table_gets_its_columns_at_the_same_row_however_it_is_batched():
    rows = [junk(0)] + [{f"x{at}": float(row) for at in range(300)} for row in range(30)]
    at_once, one_by_one = Catalog([]), Catalog([])
    matrix = at_once.learn(Features.of(rows))
    known = [np.isfinite(one_by_one.learn(Features.of([row]))).sum() for row in rows]
    assert at_once.keys() == one_by_one.keys()
    assert np.isfinite(matrix).sum(axis=1).tolist() == known == [0] * 16 + [300] * 15
