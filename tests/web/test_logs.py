"""Off a terminal every line is JSON, and none tells of a unit."""

import socket

from tests.support.app import wait_for
from tests.support.events import START
from tests.web.served import Served, logged
from tests.web.shop import SETTINGS, Names, shop


def test_logs_are_quiet_but_for_alerts_and_quote_no_feature_or_unit(make_app):
    app = make_app(SETTINGS | {"http": {"port": 0}}, partitions=(1, 1))
    served = Served(app.start()).ready()
    names = Names(feature="secret_name", levels=("secret_one", "secret_two"))
    assignments, outcomes = shop(8_000, names, change_at=4_000)
    unreadable = [each | {"time": "secret_time"} for each in assignments[:500]]
    app.send(app.assignments, assignments + unreadable)
    app.send(app.outcomes, outcomes)
    served.post("score", json={"experiment": "coupon", "unit": "unit-1", "features": {"secret": 1}})
    served.post("score", content=b'{"secret": 1}')
    with socket.create_connection(("127.0.0.1", served.client.base_url.port)) as connection:
        connection.sendall(b"secret\r\n\r\n")
        assert b"400" in connection.recv(100)

    def kinds():
        return {line["kind"] for line in logged(served.worker) if line["event"] == "alert"}

    wait_for(lambda: {"effect_drift", "rejects"} <= kinds())
    assert sum("secret" in alert["message"] for alert in app.read("alerts")) >= 2
    wait_for(lambda: served.metrics()["liftstream_alerts_total", "effect_drift"] == 1)
    served.worker.terminate()
    assert served.worker.wait(120) == 0
    events = [line["event"].split(";")[0] for line in logged(served.worker)]
    assert [event for event in events if event != "alert"] == [
        *("serving", "loading kernels", "restoring", "restored", "stopped")
    ]
    assert "secret" not in (text := served.worker.log.read_text())
    assert "unit-" not in text


def test_librdkafkas_own_lines_are_json_too_and_hide_secrets(make_app, monkeypatch):
    monkeypatch.setenv("CLIENT_NAME", "secret_client")
    app = make_app(SETTINGS | {"kafka": {"debug": "broker", "client.id": "${CLIENT_NAME}"}})
    app.run(until=START)
    lines = [line["message"] for line in logged(app.workers[0]) if line["event"] == "librdkafka"]
    assert any("[hidden]" in line for line in lines)
    assert "secret_client" not in app.workers[0].log.read_text()
