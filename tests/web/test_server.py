"""Probes, metrics and scores, and the server's life beside the worker's."""

import os
import re
import signal
import socket
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest
from confluent_kafka import Producer

from liftstream import Scorer
from tests.support.app import App, wait_for
from tests.support.events import START
from tests.web.served import Served, logged, server_of
from tests.web.shop import SETTINGS, shop

HTTP = {"http": {"port": 0}}
WEB = {"channel": "web", "age": 0.5}


@pytest.fixture(scope="module")
def learned(kafka, tmp_path_factory):
    """An application whose model has stopped changing, and its server."""
    with closing(App(kafka, tmp_path_factory.mktemp("app"), SETTINGS | HTTP)) as app:
        assignments, outcomes = shop(4_000)
        app.send(app.assignments, assignments)
        app.send(app.outcomes, [*outcomes, *[b"litter"] * 3])
        app.run(until=START + 3_899)
        yield app, Served(app.start()).ready()


def test_one_unit_and_a_batch_get_the_scorers_answers_as_described(learned):
    app, served = learned
    rows = [WEB, {"channel": "app"}]
    one = served.post("score", json={"experiment": "coupon", "unit": 7, "features": WEB}).json()
    asked = {"experiment": "coupon", "units": [{"features": row} for row in rows]}
    many = served.post("score", json=asked).json()
    with Scorer(app.config) as scorer:
        expected = [each.uplift for each in scorer.score_many("coupon", rows)]
    assert [each["uplift"] for each in many["scores"]] == expected
    assert one["uplift"]["ten_off"] == pytest.approx(0.5, abs=0.1)
    assert (one["unit"], many["scores"][1]["missing"]) == ("7", ["age"])

    api = served.get("openapi.json").json()
    operation = api["paths"]["/score"]["post"]
    answer, question = operation["responses"]["200"], operation["requestBody"]
    for value, body in ((one, answer), (many, answer), (asked, question)):
        schema = body["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": api["components"]})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"{", "not as /openapi.json"),
        (b'{"experiment": "\xff", "features": {}}', "not as /openapi.json"),
        (b'{"experiment": "coupon", "features": {"a": ' + b"[" * 100_000, "not as /openapi.json"),
        (b'{"experiment": "coupon", "feature": {}}', "unknown field `feature`"),
        (b'{"experiment": "coupon"}', "Give `features`"),
        (b'{"experiment": "coupon", "features": {}, "units": []}', "Give `features`"),
        (b'{"experiment": "coupon", "features": {}, "metric": "bouhgt"}', "mean 'bought'"),
        (b'{"experiment": "e", "units": [{"features": {}}, {"features": {}, "unit": 1}]}', "none"),
    ],
    ids=range(8),
)
def test_a_bad_question_is_told_what_is_wrong(learned, body, words):
    answer = learned[1].post("score", content=body)
    assert answer.status_code == 400
    assert words in answer.json()["error"]


def test_a_large_body_is_refused_also_when_its_length_is_not_given(learned):
    for content in (b" " * 1_000_001, (b" " * 100_001 for _ in range(10))):
        assert learned[1].post("score", content=content).status_code == 413


def test_another_host_name_gets_nothing(learned):
    served = learned[1]
    assert served.get("view.json", headers={"host": "localhost:9"}).status_code == 200
    for host in ("shop.example", "localhost.example", "[::1"):
        assert served.get("view.json", headers={"host": host}).status_code == 403
    assert "default-src 'none'" in served.get("").headers["content-security-policy"]


def test_metrics_count_the_records_name_no_experiment_and_are_all_documented(learned):
    app, served = learned
    wait_for(lambda: served.metrics().get(("liftstream_lag_messages", app.outcomes)) == 0)
    metrics = served.metrics()
    assert metrics["liftstream_records", "used", "assignments"] == 4_000
    assert metrics["liftstream_records", "unreadable", "outcomes"] == 3
    assert metrics["liftstream_rows",] + metrics["liftstream_open_windows",] == 4_000
    assert metrics["liftstream_watermark_delay_seconds",] > 86_400
    assert metrics["liftstream_state_bytes", "join"] > 0
    assert metrics["liftstream_commit_seconds_count",] > 0
    text = served.get("metrics").text
    assert not re.search("coupon|ten_off|bought", text)
    names = set(re.findall(r"# TYPE (liftstream_\w+(?<!_created)) ", text))
    page = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    assert names == set(re.findall(r"^\| `(liftstream_\w+)", page, re.MULTILINE))


def test_a_worker_is_healthy_but_not_ready_while_it_restores(make_app):
    app = make_app(SETTINGS | HTTP)
    app.run(until=START)
    # An open transaction in a state topic is what a dead owner leaves, and must be waited for.
    blocker = Producer(app.client | {"transactional.id": app.name})
    blocker.init_transactions(60)
    blocker.begin_transaction()
    blocker.produce(f"{app.name}.internal.join-state", b"", b"none", partition=0)
    blocker.flush(60)
    served = Served(app.start())
    wait_for(lambda: served.status("readyz") == (503, "restoring"))
    assert served.status("healthz") == (200, "restoring")
    assert served.metrics()["liftstream_ready",] == 0
    blocker.abort_transaction(60)
    served.ready()


def test_a_stuck_worker_fails_its_probes_and_a_killed_one_takes_its_server_along(make_app):
    served = Served(make_app(SETTINGS | {"http": {"port": 0, "stuck_after": "5s"}}).start()).ready()
    served.worker.send_signal(signal.SIGSTOP)
    wait_for(lambda: served.status("healthz") == (503, "stuck"))
    assert served.status("readyz") == (503, "stuck")
    served.worker.kill()
    wait_for(lambda: served.status("healthz") is None)


def test_the_stream_goes_on_while_the_server_is_frozen_and_a_dead_one_is_replaced(make_app):
    app = make_app(SETTINGS | HTTP)
    served = Served(app.start()).ready()
    os.kill(server := server_of(served.worker), signal.SIGSTOP)
    try:
        assignments, outcomes = shop(1_000)
        app.send(app.assignments, assignments)
        app.send(app.outcomes, outcomes)
        wait_for(lambda: app.read("estimates"))
    finally:
        os.kill(server, signal.SIGKILL)
    wait_for(lambda: any("server ended" in line["event"] for line in logged(served.worker)))
    metrics = served.ready().metrics()
    assert metrics["liftstream_input_messages_total",] == 1_000 + len(outcomes)
    assert metrics["liftstream_plugin_seconds_total", "forest"] > 0
    served.worker.terminate()
    assert served.worker.wait(120) == 0
    assert served.status("healthz") is None


def test_a_port_that_another_program_holds_is_refused(make_app):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        message = make_app(SETTINGS | {"http": {"port": port}}).refusal()
    assert message.startswith(f"error: http.port: {port} is in use")
