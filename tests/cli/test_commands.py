import json
import re

from tests.support.app import liftstream, toml
from tests.support.events import START


def check_demo(result, units):
    assert result.returncode == 0, result.stderr
    effect, low, high, truth = map(
        float, re.search(rf"{units:,} +(\S+) +(\S+) to (\S+) +(\S+)", result.stdout).groups()
    )
    assert low < truth < high
    assert low < effect < high
    assert "effect_drift" in result.stdout
    assert re.search(r"Watch it live at http://127\.0\.0\.1:[1-9]\d+/", result.stdout)
    assert re.search(r"customer-\d+ +\+0\.\d+ +\S+ +persuadable", result.stdout)


def test_the_demo_closes_on_the_truth_and_sees_the_change(tmp_path):
    check_demo(liftstream("demo", "--units", 16_000, cwd=tmp_path), 16_000)


def test_the_demo_runs_on_a_real_broker_and_leaves_no_topic(kafka, make_app):
    check_demo(liftstream("demo", "--units", 16_000, "--kafka", kafka), 16_000)
    admin = make_app({}).admin
    assert not [t for t in admin.list_topics(timeout=30).topics if t.startswith("liftstream-demo")]


def test_plugins_lists_the_built_ins():
    names = {line.split()[0] for line in liftstream("plugins").stdout.splitlines() if line.strip()}
    assert {"aipw", "forest", "dr-learner"} <= names


def test_replay_reports_open_windows_and_never_fills_them_with_zeros(tmp_path):
    metrics = {"bought": {"event": "purchase", "aggregate": "any", "window": "100s"}}
    topics = {kind: {"topic": kind} for kind in ("assignments", "outcomes")}
    (tmp_path / "shop.toml").write_text(toml({"name": "shop", "metrics": metrics} | topics))
    units = [{"unit": number, "time": START + number} for number in range(2_000)]
    files = {
        "a.jsonl": [u | {"experiment": "e", "arm": ["control", "b"][u["unit"] % 2]} for u in units],
        "o.jsonl": [
            u | {"event": "purchase"} for u in [*units[:501], {"unit": 0, "time": START + 10**7}]
        ],
    }
    for name, records in files.items():
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    arguments = ["shop.toml", "--assignments", "a.jsonl", "--outcomes", "o.jsonl", "--out", "out"]
    result = liftstream("replay", *arguments, cwd=tmp_path)

    assert "1,599 windows are still open" in result.stdout
    assert "silent_topic" in result.stdout
    rows = [json.loads(line) for line in (tmp_path / "out/joined.jsonl").read_text().splitlines()]
    assert [row["y"] for row in rows] == [1] * 401
    assert len((tmp_path / "out/scores.jsonl").read_text().splitlines()) == 2_000
