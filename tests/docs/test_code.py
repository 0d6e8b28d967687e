"""The docs' commands and code run, against the shop that First steps sets up."""

import gzip
import re

import numpy as np
import polars as pl
import pytest

from tests.docs.pages import PAGES, ROOT, blocks, commands, spans
from tests.docs.reader import RUNS, Reader
from tests.plugins import manual
from tests.support.events import START

FIRST_STEPS = "docs/first-steps.md"
CANNOT_RUN = {
    "runs these tests": r"make test|\.venv/bin/pytest ",
    "takes many minutes": r"make (soak|bench)|python -m benchmarks\.",
    "never ends; tests/cli runs the demo": r"make demo",
    "installs; tests/faust makes one fresh install": (
        r"export CHECKOUT=|python3 -m venv |\. \.venv/bin/activate|pip install "
    ),
    "rewrites a fixture": r"python -m tests\.kafka\.checkpoint",
    "needs Docker, a cluster or root": r"docker |kubectl |(.*\| )?sudo |export LIFTSTREAM_TOKEN=",
}
# How many Python blocks, from the first on, tests/faust and tests/plugins run.
PYTHON_ELSEWHERE = {"docs/faust.md": 1, "docs/python.md": 1}
RUN_HERE = {
    FIRST_STEPS,
    "CONTRIBUTING.md",
    *(f"docs/{name}.md" for name in ("deployment", "files", "monitoring", "operations", "serving")),
}


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_run_or_has_a_reason_not_to_be(page):
    assert {b.language for b in blocks(page)} <= {"sh", "python", "toml", "json", "text", ""}
    python = blocks(page, "python")
    if page == "docs/plugins.md":  # tests/plugins saves each named file, and runs every command
        assert {block.text for block in python} <= {*manual.files().values()}
        return
    assert page in RUN_HERE or len(python) == PYTHON_ELSEWHERE.get(page, 0)
    for command in (command for block in blocks(page, "sh") for command in commands(block)):
        is_excused = any(re.match(pattern, command) for pattern in CANNOT_RUN.values())
        assert is_excused or (page in RUN_HERE and RUNS.match(command)), command


@pytest.fixture(scope="module")
def shop(kafka, tmp_path_factory):
    reader = Reader(kafka, tmp_path_factory.mktemp("empty"))
    try:
        reader.printed = reader.follow(blocks(FIRST_STEPS))
        yield reader
    finally:
        reader.close()


def test_first_steps_lead_to_the_true_effect(shop):
    assert '"event": "restored"' in shop.printed
    assert "ten_off raises spend" in shop.printed
    low, high = re.search(r"^ten_off aipw \S+ (\S+) (\S+)$", shop.printed, re.MULTILINE).groups()
    assert 2 < float(low) < 4 < float(high) < 6
    assert 5 < float(re.search(r'"uplift":\{"ten_off":([\d.]+)', shop.printed)[1]) < 11
    in_full = shop.type("liftstream status shop.toml --experiment coupon")
    assert re.search(r"age < .*gains most", in_full)


def test_the_made_up_events_stay_out_of_topics_that_exist(shop):
    with pytest.raises(AssertionError, match=r"error: .*already exists"):
        shop.type('python "$CHECKOUT/examples/shop/events.py" shop.toml')


def test_the_commands_that_sentences_give_for_looking_run(shop):
    looking = re.compile(r"liftstream (check|status) shop\.toml")
    found = {span for page in PAGES for span in spans(page) if looking.match(span)}
    assert found
    for command in found:
        assert "ten_off" in shop.type(command)


def test_serving_finds_the_uplift_by_scorer_and_by_export(shop):
    printed = shop.follow(blocks("docs/serving.md"))
    scored = float(re.findall(r"^\{'ten_off': (\S+)\} ten_off", printed, re.MULTILINE)[-1])
    assert 5 < scored < 11
    assert 5 < float(printed.split()[-1]) < 11


def test_monitoring_asks_for_scores(shop):
    printed = shop.follow(blocks("docs/monitoring.md"))
    assert '"error"' not in printed
    assert printed.count('"uplift":{"ten_off":') == 2


def test_the_readmes_configuration_starts_a_second_worker_as_operations_says(shop):
    shop.follow([*blocks("README.md"), *blocks("docs/operations.md")])
    _, second = shop.workers
    second.terminate()
    assert second.wait(120) == 0, second.log.read_text()


def test_deployment_compiles(shop):
    assert shop.follow(blocks("docs/deployment.md")).count("compiled") == 2


def test_contributing_writes_the_schemas(tmp_path):
    (tmp_path / "schemas").mkdir()
    Reader("", tmp_path).follow(blocks("CONTRIBUTING.md"))
    written = "schemas/json/score.schema.json"
    assert (tmp_path / written).read_bytes() == (ROOT / written).read_bytes()


def test_files_are_analyzed_and_replayed(tmp_path):
    rng, unit = np.random.default_rng(0), np.arange(3_000)
    treated = rng.random(len(unit)) < 0.5
    table = pl.DataFrame(
        {
            "unit": unit,
            "time": START + 100 * unit,
            "experiment": "coupon",
            "arm": np.where(treated, "ten_off", "control"),
            "segment": np.where(treated, "Mens E-Mail", "No E-Mail"),
            "recency": unit % 12,
            "history": rng.uniform(30, 500, len(unit)).round(),
            "channel": rng.choice(["web", "phone"], len(unit)),
            "visit": rng.random(len(unit)) < 0.2 + 0.3 * treated,
            "event": "purchase",
            "value": rng.normal(20 + 4 * treated).round(2),
        }
    )
    table.write_csv(tmp_path / "customers.csv")
    assignments = table.select("unit", "time", "experiment", "arm", "channel")
    assignments.write_parquet(tmp_path / "assignments.parquet")
    orders = table.select("unit", "time", "event", "value").write_csv()
    (tmp_path / "orders.csv.gz").write_bytes(gzip.compress(orders.encode()))

    printed = Reader("", tmp_path).follow([*blocks("README.md"), *blocks("docs/files.md")])
    assert "Mens E-Mail" in printed
    assert "raises" in (tmp_path / "results" / "report.html").read_text()
    last = pl.read_ndjson(tmp_path / "results" / "estimates.jsonl", infer_schema_length=None)[-1]
    assert last["estimate"].item() == pytest.approx(4, abs=0.2)
