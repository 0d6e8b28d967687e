"""Qini, curves, deciles and calibration, against grf and against known truths."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from liftstream.learn.evaluation.means import Contrasts
from liftstream.learn.evaluation.ranking import RankingSums

ROWS = pl.read_csv(Path(__file__).parent / "grf" / "rows.csv")
GRF = pl.read_csv(Path(__file__).parent / "grf" / "rate.csv").to_dicts()


def ranked(predicted, score, steps=1):
    sums, predicted, score = RankingSums(), np.asarray(predicted, float), np.asarray(score)
    for rows in np.array_split(np.arange(len(score)), steps):
        sums.add(predicted[rows], Contrasts.of(score[rows], score[rows], rows % 2, ~rows % 2))
    return sums.report(0.05)


@pytest.mark.parametrize("grf", GRF, ids=lambda grf: grf["name"])
def test_qini_its_error_and_its_curve_agree_with_grf(grf):
    ranking = ranked(ROWS[grf["name"]], ROWS["score"])
    assert ranking.qini.estimate == pytest.approx(grf["qini"], abs=1e-12)
    # grf's error is from 5,000 half samples, and so is itself uncertain by 1%.
    assert ranking.qini.standard_error == pytest.approx(grf["error"], rel=0.03)
    toc = [point.qini / point.share for point in ranking.curve[1:]]
    assert toc == pytest.approx([grf[f"toc.{at}"] for at in range(1, 21)], abs=1e-9)


@pytest.mark.parametrize("grf", GRF, ids=lambda grf: grf["name"])
def test_qini_summed_over_steps_agrees_with_grf_on_all_their_rows(grf):
    qini = ranked(ROWS[grf["name"]], ROWS["score"], steps=5).qini
    assert qini.estimate == pytest.approx(grf["qini"], abs=grf["error"] / 4)
    assert qini.standard_error == pytest.approx(grf["error"], rel=0.04)


def test_scores_twice_too_wide_have_a_slope_of_a_half_and_the_true_deciles_and_curve():
    rng = np.random.default_rng(0)
    uplift = rng.random(100_000)
    ranking = ranked(2 * uplift, uplift + rng.normal(size=100_000), steps=20)
    assert 0.45 < ranking.calibration.low < 0.5 < ranking.calibration.high < 0.55
    assert ranking.qini.low < 1 / 12 < ranking.qini.high
    for decile, truth in zip(ranking.deciles, np.arange(0.95, 0, -0.1), strict=True):
        assert decile.observed.low < truth < decile.observed.high
        assert (decile.rows, decile.predicted) == (10_000, pytest.approx(2 * truth, abs=0.01))
    for point in ranking.curve:
        assert point.uplift == pytest.approx(point.share - point.share**2 / 2, abs=0.008)


def test_the_errors_are_the_spread_of_their_estimates():
    rng = np.random.default_rng(0)
    uplifts = rng.exponential(size=(400, 1_000))
    runs = [ranked(u.round(), u + (1 + u) * rng.normal(size=1_000), steps=2) for u in uplifts]
    for measures in ([run.qini for run in runs], [run.calibration for run in runs]):
        spread = np.std([each.estimate for each in measures])
        assert np.mean([each.standard_error for each in measures]) == pytest.approx(spread, rel=0.1)


def test_an_effect_that_grows_with_time_is_no_difference_between_units():
    rng = np.random.default_rng(0)
    level = np.repeat(np.arange(10.0), 1_000)
    ranking = ranked(level + rng.random(10_000), level + rng.normal(size=10_000), steps=10)
    assert ranking.qini.low < 0 < ranking.qini.high


def test_equal_scores_have_no_qini_and_no_slope():
    ranking = ranked(np.full(1_000, 0.1), np.random.default_rng(0).normal(size=1_000))
    assert (ranking.qini.estimate, ranking.qini.low, ranking.calibration.estimate) == (0, 0, None)
