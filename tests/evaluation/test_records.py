"""Evaluations and flags as the stages publish them and the commands show them."""

import io
import json

import numpy as np
import polars as pl
import pytest
from fastavro import schemaless_reader, schemaless_writer
from msgspec import json as typed
from typer.testing import CliRunner

from liftstream.cli.main import app
from liftstream_schemas import Evaluation, Score
from liftstream_schemas.avro import avro_schema, avro_value
from tests.support.app import toml
from tests.support.events import START


@pytest.fixture(scope="module")
def table():
    """A coupon adds 3 on the [b]web and takes 1 in the app. The shop's units never get it."""
    rng = np.random.default_rng(0)
    channel = rng.choice(["[b]web", "app", "shop"], 6_000, p=[0.45, 0.45, 0.1])
    w = (rng.random(6_000) < 0.5) & (channel != "shop")
    spend = 20 + w * np.where(channel == "app", -1, 3) + rng.normal(size=6_000)
    return pl.DataFrame({"channel": channel, "arm": np.where(w, "coupon", "control"), "y": spend})


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_analyze_says_who_responds_in_words_and_as_json(tmp_path, table):
    table.write_csv(path := tmp_path / "table.csv")
    asked = "analyze", path, "--arm", "arm", "--outcome", "y"
    lines = run(*asked, "--features", "channel").splitlines()
    assert any(line.startswith("coupon: heterogeneity found") for line in lines)
    assert any("channel is" in line and "gains most" in line for line in lines)
    (found,) = json.loads(run(*asked, "--features", "channel", "--json"))["evaluations"]
    assert [each["response"] for each in found["segments"]] == ["gains most", "put off"]
    assert (found["arm"], found["n"], found["time"]) == ("coupon", 6_000, None)
    assert json.loads(run(*asked, "--json"))["evaluations"] == []


def test_replay_values_the_scores_net_of_cost_and_flags_units_without_data(tmp_path, table):
    settings = {kind: {"topic": kind} for kind in ("assignments", "outcomes")} | {
        "name": "shop",
        "metrics": {"spend": {"event": "purchase", "aggregate": "sum", "window": "60s"}},
        "experiments": {"e": {"cost": {"coupon": 1}}},
    }
    (tmp_path / "shop.toml").write_text(toml(settings))
    units = table.with_row_index("unit").with_columns(time=START + pl.col("unit").cast(int))
    assignments = units.select("unit", "time", "arm", features=pl.struct("channel"))
    assignments.with_columns(experiment=pl.lit("e")).write_ndjson(tmp_path / "a.jsonl")
    outcomes = units.select("unit", "time", value="y", event=pl.lit("purchase"))
    outcomes.write_ndjson(tmp_path / "o.jsonl")
    files = "--assignments", tmp_path / "a.jsonl", "--outcomes", tmp_path / "o.jsonl"
    shown = run("replay", tmp_path / "shop.toml", *files, "--out", tmp_path / "out")

    assert "put off" in shown
    last = (tmp_path / "out/evaluations.jsonl").read_bytes().splitlines()[-1]
    control, coupon = typed.decode(last, type=Evaluation).policy
    assert (control.arm, control.cost, coupon.arm, coupon.cost) == ("control", 0, "coupon", 1)
    assert control.gain.low < 1 < control.gain.high < 1.2
    assert coupon.gain.low < 1 < coupon.gain.high < 1.2
    scores = pl.read_ndjson(tmp_path / "out/scores.jsonl", infer_schema_length=None)
    flags = zip(scores["unit"][-1_000:], scores["no_data"][-1_000:].to_list(), strict=True)
    for unit, arms in flags:
        assert arms == ["coupon"] * (table["channel"][int(unit)] == "shop")

    last_scores = (tmp_path / "out/scores.jsonl").read_bytes().splitlines()[-50:]
    for kind, line in [(Evaluation, last), *((Score, line) for line in last_scores)]:
        schemaless_writer(
            avro := io.BytesIO(), avro_schema(kind), avro_value(typed.decode(line, type=kind))
        )
        assert schemaless_reader(io.BytesIO(avro.getvalue()), avro_schema(kind)) == json.loads(line)
