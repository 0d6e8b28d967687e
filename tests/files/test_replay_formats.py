"""``replay`` joins a flat file's events exactly as it joins the same events in JSON Lines."""

import json

import numpy as np
import polars as pl

from liftstream.config import parse_config
from liftstream.files.replay import replay

START = 1_772_359_200
CONFIG = {
    "name": "shop",
    "estimators": ["aipw"],
    "assignments": {"topic": "assignments"},
    "outcomes": {"topic": "outcomes"},
    "metrics": {"spend": {"event": "buy", "aggregate": "sum", "window": "1h"}},
}


def test_flat_files_give_the_joined_rows_of_json_lines(tmp_path):
    rng, units = np.random.default_rng(0), np.arange(200)
    assigned = pl.DataFrame(
        {"unit": units, "experiment": "e", "arm": rng.choice(["control", "b"], 200)}
        | {"time": START + 60 * units, "score": rng.normal(size=200), "new": units % 3 == 0}
    )
    bought = pl.DataFrame(
        {"unit": units, "event": "buy", "time": START + 60 * units + 5, "value": rng.random(200)}
    )[::2]
    nested = assigned.with_columns(features=pl.struct("score", "new")).drop("score", "new")
    nested.write_ndjson(tmp_path / "a.jsonl")
    bought.write_ndjson(tmp_path / "o.jsonl")
    assigned.write_csv(tmp_path / "a.csv", separator=";", decimal_comma=True)
    bought.write_csv(tmp_path / "o.csv")
    nested.write_parquet(tmp_path / "a.parquet")
    bought.write_parquet(tmp_path / "o.parquet")

    def joined(assignments, outcomes):
        paths = tmp_path / f"a.{assignments}", tmp_path / f"o.{outcomes}", tmp_path / "out"
        replay(
            parse_config(CONFIG),
            dict(zip(("assignments", "outcomes"), paths, strict=False)),
            paths[2],
            until=(START + 86_400) * 10**6,
        )
        return (tmp_path / "out" / "joined.jsonl").read_text().splitlines()

    expected = joined("jsonl", "jsonl")
    spend = {row["unit"]: row["y"] for row in map(json.loads, expected)}
    assert [spend[str(unit)] for unit in units[::2]] == bought["value"].to_list()
    assert joined("csv", "parquet") == joined("parquet", "csv") == expected
