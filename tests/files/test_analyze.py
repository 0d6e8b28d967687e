"""``analyze`` finds known effects in a flat table, and refuses what it would have to guess."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from liftstream.cli.main import app
from liftstream.errors import InputError
from liftstream.files import analyze as analyzing
from liftstream.files import opening
from liftstream.files.analyze import analyze
from liftstream.files.question import Question
from liftstream.learn.model import Model

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real data sets are absent")


def table(rows=600):
    """An effect of 2, where the old are both treated more often and better off."""
    rng = np.random.default_rng(0)
    old = rng.random(rows) < 0.5
    chance = np.where(old, 0.8, 0.3)
    w = (rng.random(rows) < chance).astype(int)
    y = (2 * w + 5 * old + rng.normal(size=rows)).round(2)
    columns = {"w": w, "y": y, "age": np.where(old, "old", "young"), "noise": rng.random(rows)}
    return pl.DataFrame(columns | {"treated": chance, "own": np.where(w, chance, 1 - chance)})


@pytest.fixture
def run(tmp_path):
    def run(frame, **asked):
        frame.write_csv(tmp_path / "table.csv")
        return analyze(tmp_path / "table.csv", Question(**{"arm": "w", "outcome": "y"} | asked))

    return run


@pytest.fixture
def taught(monkeypatch):
    """The outcomes in the order that the model gets them, from a file read in many pieces."""
    seen, learn = [], Model.learn_many

    def watch(model, x, w, y, *more, **keywords):
        seen.extend(y)
        learn(model, x, w, y, *more, **keywords)

    monkeypatch.setattr(Model, "learn_many", watch)
    monkeypatch.setattr(opening, "BATCH_ROWS", 100)
    monkeypatch.setattr(analyzing, "STEP_ROWS", 300)
    return seen


def test_only_named_columns_adjust_for_confounding(run):
    frame = table(4_000).sort("w")
    assert run(frame, features=["age"]).estimates[0].estimate == pytest.approx(2, abs=0.25)
    assert run(frame).estimates[0].estimate > 4


def test_logged_propensities_are_those_of_the_own_arm(run):
    estimate = run(table(4_000), propensity="own").estimates[0]
    assert (estimate.propensity, estimate.estimate) == ("logged", pytest.approx(2, abs=0.4))
    with pytest.raises(InputError, match="ropensit"):
        run(table(4_000), propensity="treated")


def test_every_format_gives_the_same_result(run, tmp_path):
    frame, question = table(), Question("W", "Y", features=["Age", "noise"])
    frame = frame.with_columns(pl.col("noise").round(3))
    expected = run(frame, **question._asdict())
    frame.write_csv(tmp_path / "a.txt", separator=";", decimal_comma=True)
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_excel(tmp_path / "a.xlsx")
    for path in sorted(tmp_path.glob("a.*")):
        assert analyze(path, question) == expected, path.name


def test_the_whole_of_a_sorted_file_is_shuffled(run, taught):
    result = run(pl.DataFrame({"w": np.arange(2_000) // 1_000, "y": np.arange(2_000)}))
    assert sorted(taught) == list(range(2_000))
    assert all(800 < part.mean() < 1_200 for part in np.split(np.array(taught), 10))
    assert result.estimates[0].time is None


@pytest.mark.parametrize("start", [1, 1_772_359_200], ids=["counted", "dated"])
def test_times_set_the_order_and_equal_times_are_shuffled(run, taught, start):
    y = np.arange(1_000)
    step = 1 if start == 1 else 86_400
    result = run(pl.DataFrame({"w": y % 2, "y": y, "t": start + y // 250 * step})[::-1], time="t")
    assert [value // 250 for value in taught] == list(y // 250)
    assert abs(np.corrcoef(taught[:250], y[:250])[0, 1]) < 0.3
    assert result.estimates[0].time == (None if start == 1 else "2026-03-04T10:00:00Z")


def test_missing_outcomes_are_not_zeros(run):
    rng = np.random.default_rng(1)
    w = rng.integers(2, size=2_000)
    y = np.where(rng.random(2_000) < 0.3, "NA", (100 + 2 * w + rng.normal(size=2_000)).astype(str))
    result = run(pl.DataFrame({"w": w, "y": y}))
    assert result.rows_without_outcome == np.count_nonzero(y == "NA")
    assert result.estimates[0].conditional
    assert result.estimates[0].estimate == pytest.approx(2, abs=0.25)


def test_rows_without_an_arm_are_left_out_and_reported(run, capsys):
    total = pl.DataFrame({"w": [None], "y": [1e6]}, {"w": pl.Int64, "y": pl.Float64})
    result = run(pl.concat([table().select("w", "y"), total]))
    assert (result.estimates, result.rows_without_arm) == (run(table()).estimates, 1)
    assert "line 602" in capsys.readouterr().err


@pytest.mark.parametrize("arms", [("Control", "a"), ("0.0", "1.0"), ("FALSE", "TRUE")])
def test_the_obvious_control_is_taken(run, arms):
    frame = table().with_columns(pl.col("w").replace_strict(dict(enumerate(arms))))
    estimate = run(frame).estimates[0]
    assert (estimate.control, estimate.arm) == arms
    assert estimate.estimate == run(table()).estimates[0].estimate


@pytest.mark.parametrize(
    ("columns", "asked", "message"),
    [
        ({"w": ["a", "b", "a"]}, {}, "--control. The arms are 'a', 'b'"),
        ({"w": ["none", "b", "b"]}, {"control": "non"}, "Did you mean 'none'"),
        ({"w": ["control", "Control", "control"]}, {}, "line 3: 'Control' .* nearly 'control'"),
        ({"w": [1, 1, 1]}, {}, "holds only '1'"),
        ({"y": ["1", "-", "2"]}, {}, "line 3: '-' in the column 'y' is not an outcome"),
        ({"y": ["1", "2", "inf"]}, {}, "line 4: 'inf'"),
        ({"y": ["NA", "", "NA"]}, {}, "'y' is empty"),
        ({"p": [0.5, 0.0, 0.5]}, {"propensity": "p"}, "line 3: .* not a propensity"),
        (
            {"t": ["2026-03-01", "2026-03-01", "soon"]},
            {"time": "t"},
            "line 4: 'soon' .* not a time",
        ),
        ({"age": [1, 2, 3]}, {"features": ["agee"]}, "no column 'agee'. Did you mean 'age'"),
        ({}, {"features": ["Y"]}, "is the arm or the outcome"),
    ],
)
def test_mistakes_are_named(run, columns, asked, message):
    with pytest.raises(InputError, match=message):
        run(pl.DataFrame({"w": [0, 1, 0], "y": [1, 2, 3]} | columns), **asked)


def test_the_command_prints_json_or_a_table(run, tmp_path):
    expected = run(table(), features=["age", "noise"]).estimates[0]
    command = ["analyze", str(tmp_path / "table.csv"), "--arm", "w", "--outcome", "y"]
    command += ["--features", "noise, age"]
    printed = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert (printed["estimates"][0]["estimate"], printed["rows"]) == (expected.estimate, 600)
    assert f"{expected.estimate:.4g}" in CliRunner().invoke(app, command).stdout


@needs_data
def test_hillstrom_matches_the_differences_in_means():
    question = Question(
        "segment", "visit", "No E-Mail", ["recency", "history", "womens", "channel"]
    )
    result = analyze(DATA / "hillstrom.csv.gz", question)
    effects = {estimate.arm: estimate.estimate for estimate in result.estimates}
    assert effects == pytest.approx({"Mens E-Mail": 0.07659, "Womens E-Mail": 0.04523}, abs=0.0032)


@needs_data
def test_the_401k_effect_is_far_from_the_naive_difference():
    features = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]
    result = analyze(DATA / "pension_401k.csv.gz", Question("e401", "net_tfa", features=features))
    assert 6_400 < result.estimates[0].estimate < 10_400
