"""The worker lives and dies with a real ``faust worker``."""

import fcntl
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.faust.harness import FAUST, localized, logged, start_faust, stop, while_running
from tests.support.app import wait_for
from tests.support.events import START

SETTINGS = {"metrics": {"spend": {"event": "purchase", "aggregate": "sum", "window": "1h"}}}
LISTENER = Path(__file__).with_name("listener.py").read_text()


@pytest.fixture
def app(make_app):
    app = make_app(SETTINGS)
    (app.folder / "listener.py").write_text(localized(LISTENER, app))
    return app


def noted(app, name):
    path = app.folder / name
    return path.read_text().split() if path.exists() else []


def assign(app, units):
    fields = {"experiment": "coupon", "arm": "control", "time": START}
    app.send(app.assignments, [{"unit": unit} | fields for unit in units])


def worker_has_ended(app):
    with (app.folder / "state" / app.name / "slot-0" / "identity").open() as slot:
        try:
            fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def working(app):
    faust = start_faust(app, "listener")
    logged(faust, "restored")
    logged(faust, "Ready")
    assert not worker_has_ended(app)
    return faust


def failure(faust):
    assert faust.wait(240) == 1, faust.log.read_text()
    return faust.log.read_text()


def test_agents_see_each_committed_record_once_across_a_restart_and_no_aborted_one(app):
    faust = working(app)
    producer = Producer(app.client | {"transactional.id": f"{app.name}-other"})
    producer.init_transactions(60)
    alert = {"kind": "rejects", "experiment": None, "metric": None, "time": None, "message": ""}
    ids = [str(number) for number in range(30)]
    for name in ids:
        for id, end in ((name, producer.commit_transaction), ("no", producer.abort_transaction)):
            producer.begin_transaction()
            producer.produce(f"{app.name}.alerts", json.dumps(alert | {"id": id}))
            producer.flush()
            end(60)
        assign(app, [name])
    while_running(faust, lambda: len(noted(app, "scores")) >= 30 and "29" in noted(app, "alerts"))
    stop(faust)

    faust = working(app)
    later = [f"later-{number}" for number in range(20)]  # enough to reach every partition
    assign(app, later)
    app.send(f"{app.name}.alerts", [alert | {"id": "last"}])
    while_running(faust, lambda: {*later} <= {*noted(app, "scores")})
    while_running(faust, lambda: "last" in noted(app, "alerts"))
    stop(faust)
    assert noted(app, "alerts") == [*ids, "last"]
    assert sorted(noted(app, "scores")) == sorted(ids + later)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_worker_gracefully_before_the_app_ends(app, number):
    faust = working(app)
    faust.send_signal(number)
    assert faust.wait(120) == 0
    assert worker_has_ended(app)
    assert "[INFO] stopped assignments=" in faust.log.read_text()


def test_the_apps_crash_stops_the_worker_gracefully(app):
    faust = working(app)
    (app.folder / "crash").touch()
    assert "stopped assignments=" in failure(faust)
    assert worker_has_ended(app)


def test_a_killed_app_leaves_neither_the_worker_nor_its_server(app):
    app.configure(http={"port": 0})
    faust = working(app)
    port = int(re.search(r"serving .* port=(\d+)", faust.log.read_text())[1])

    def is_served():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    assert is_served()
    faust.kill()
    wait_for(lambda: worker_has_ended(app) and not is_served())


@pytest.mark.parametrize(
    ("number", "message"),
    [(signal.SIGKILL, "was killed by signal 9"), (signal.SIGTERM, "was stopped from outside")],
)
def test_the_workers_end_ends_the_app(app, number, message):
    app.configure(http={"port": 0})  # its server holds the worker's output open too
    faust = working(app)
    os.kill(int(subprocess.check_output(["pgrep", "-P", str(faust.pid)])), number)
    assert message in failure(faust)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outcomes": {"topic": "absent"}}, "the cluster shows this user no topic 'absent'"),
        ({"estimators": ["forrest"]}, "Did you mean 'forest'?"),
    ],
)
def test_a_worker_that_cannot_start_ends_the_app_with_its_message(app, change, message):
    app.configure(**change)
    assert re.search(
        f"worker failed: .*{re.escape(message)}", failure(start_faust(app, "listener"))
    )


def test_an_app_named_like_the_worker_is_refused(app):
    app.configure(name=f"{app.name}-agents")
    assert "is the Faust app's id too" in failure(start_faust(app, "listener"))


def test_an_app_that_waits_for_kafka_can_be_stopped(app):
    app.configure(kafka={"bootstrap.servers": ""})
    faust = start_faust(app, "listener")
    logged(faust, "waiting for Kafka")
    stop(faust)


@pytest.mark.parametrize(("command", "printed"), [("agents", "@scores"), ("greet", "hello")])
def test_other_commands_start_no_worker(app, command, printed):
    app.configure(estimators=["forrest"])  # a worker would fail
    run = [FAUST, "-A", "listener", command]
    output = subprocess.check_output(run, cwd=app.folder, text=True, timeout=120)
    assert printed in output
    assert not (app.folder / "state").exists()
