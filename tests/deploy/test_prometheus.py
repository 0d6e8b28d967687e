import json
import re
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest

from liftstream.kafka.vitals import ALERT_KINDS
from tests.support.app import wait_for
from tests.support.broker import free_port
from tests.support.events import SETTINGS, coupon_events
from tests.web.served import Served

FOLDER = Path(__file__).parents[2] / "deploy" / "prometheus"


@pytest.fixture
def rules(read_yaml):
    (file,) = read_yaml((FOLDER / "alerts.yml").read_text())
    return [rule for group in file["groups"] for rule in group["rules"]]


def selectors(expression):
    """The series that it reads: every word but the keywords, functions, groupings and ranges."""
    syntax = r"\b(?:by|on) \(.*?\)|(?<!:)\b(?:and|or|sum|max)\b|\w+\(|\[\w+\]"
    bare = re.sub(syntax, " ", expression)
    return re.findall(r"[a-z][\w:]*(?:\{[^}]*\})?", bare)


def test_promtool_accepts_the_configuration_and_every_alert_fires_in_a_unit_test(
    tool, read_yaml, rules
):
    tool("promtool", "check", "config", FOLDER / "prometheus.yml")
    tool("promtool", "test", "rules", FOLDER / "alerts.test.yml")
    tests = read_yaml((FOLDER / "alerts.test.yml").read_text())[0]["tests"]
    fired = {c["alertname"] for test in tests for c in test["alert_rule_test"] if "exp_alerts" in c}
    assert fired == {rule["alert"] for rule in rules if "alert" in rule}


@pytest.fixture
def scrape(locate, read_yaml, tmp_path):
    """Starts Prometheus with the shipped configuration, quickened and aimed at one worker."""
    program, address = locate("prometheus"), f"127.0.0.1:{free_port()}"

    def start(target):
        (settings,) = read_yaml((FOLDER / "prometheus.yml").read_text())
        settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        settings["rule_files"] = [str(FOLDER / name) for name in settings["rule_files"]]
        (job,) = settings["scrape_configs"]
        job["static_configs"] = [{"targets": [target]}]
        (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
        command = [program, "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
        server = subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=tmp_path)
        stack.enter_context(server)
        stack.callback(server.kill)
        return ask

    def ask(query):
        with suppress(httpx2.HTTPError):  # while it starts
            url = f"http://{address}/api/v1/query"
            answer = httpx2.get(url, params={"query": query}, trust_env=False)
            return [each["metric"] for each in answer.raise_for_status().json()["data"]["result"]]

    with ExitStack() as stack:
        yield start


def test_prometheus_finds_every_series_that_the_rules_read_and_alerts_on_them(
    scrape, make_app, tool, rules
):
    app = make_app(SETTINGS | {"http": {"port": 0, "token": "a token that it is not told"}})
    assignments, outcomes = coupon_events(0, 500)
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes)
    served = Served(worker := app.start()).ready()
    ask = scrape(urlsplit(served.address).netloc)
    wait_for(lambda: ask("job_topic:liftstream_lag_messages:sum") and ask("liftstream_rows > 0"))

    read = {selector for rule in rules for selector in selectors(rule["expr"])}
    assert [selector for selector in read if not ask(selector)] == []
    kinds = [series["kind"] for selector in read if "kind" in selector for series in ask(selector)]
    assert sorted(kinds) == sorted(ALERT_KINDS)
    tool("promtool", "check", "metrics", input=served.get("metrics").text)

    app.send(app.assignments, [b"not JSON"] * 2_000)
    wait_for(lambda: ask('ALERTS{alertname="LiftstreamInputFaulty", kind="rejects"}'))
    assert not ask('ALERTS{alertname="LiftstreamDown"}')
    worker.terminate()
    wait_for(lambda: ask('ALERTS{alertname="LiftstreamDown", job="liftstream"}'))
