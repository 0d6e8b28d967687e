"""What goes wrong around a worker is named, and never turned into a wrong result."""

import resource
import shutil
import signal
from contextlib import closing

import msgspec
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import ConfigResource, NewPartitions, NewTopic, OffsetSpec
from xxhash import xxh3_64_digest

from tests.support import reference
from tests.support.app import App, wait_for
from tests.support.broker import free_port, running_broker
from tests.support.events import METRICS, SETTINGS, START, awkward_events, keyed

BOUGHT = {"bought": METRICS["bought"]}
QUICK = SETTINGS | {"metrics": BOUGHT, "estimators": ["aipw"]}
EVENTS = awkward_events(7, units=1_000, seconds=1_000)
ALL_ROWS = reference.rows(*EVENTS, BOUGHT, START + 2_000)


def loaded(app):
    app.send(app.assignments, EVENTS[0])
    app.send(app.outcomes, EVENTS[1])
    return app


@pytest.fixture
def halfway(make_app):
    app = loaded(make_app(QUICK))
    app.run(START + 500)
    return app


def delete(app, topic):
    app.admin.delete_topics([topic])[topic].result()
    wait_for(lambda: topic not in app.admin.list_topics(timeout=30).topics)


def create(app, topic, partitions):
    app.admin.create_topics([NewTopic(topic, partitions)])[topic].result()
    wait_for(lambda: app.ends(topic))


def test_a_torn_foreign_or_newer_checkpoint_is_refused_by_name(halfway):
    app, topic = halfway, f"{halfway.name}.internal.join-state"
    stored = {m.key(): m.value() for m in app.messages("internal.join-state") if m.partition() == 0}
    head = next(key for key in stored if key.endswith(b"|head"))
    segment = next(key for key, value in stored.items() if b"|windows/" in key and value)

    def head_with(**fields):
        body = msgspec.msgpack.encode(msgspec.msgpack.decode(stored[head][8:]) | fields)
        return xxh3_64_digest(body) + body

    def write(key, value):
        app.producer.produce(topic, value, key, 0)
        app.producer.flush(30)

    for fault, key, value in [
        ("is torn", segment, None),
        ("is torn", head, stored[head][:-1]),
        ("is foreign", head, head_with(application="another")),
        ("is newer", head, head_with(format=99)),
    ]:
        write(key, value)
        message = app.refusal()
        assert f"{topic}/0 {fault}" in message
        write(key, stored[key])
    app.run(START + 2_000)
    assert keyed(app.read("joined")) == ALL_ROWS


def test_a_whole_checkpoint_that_is_not_the_last_is_not_resumed_from(halfway):
    app, topic = halfway, f"{halfway.name}.internal.ingest-state"
    first, scores = {}, len(app.read("scores"))
    for message in app.messages("internal.ingest-state"):
        first.setdefault(message.key(), message)
    app.send(app.assignments, EVENTS[0][:30])
    app.run(START + 500)
    for message in first.values():
        app.producer.produce(topic, message.value(), message.key(), message.partition())
    app.producer.flush(30)
    worker = app.start()
    wait_for(lambda: "does not show the last checkpoint" in worker.log.read_text())
    assert len(app.read("scores")) == scores + 30


def test_a_lost_state_topic_is_never_silently_reset(halfway):
    app, topic = halfway, f"{halfway.name}.internal.join-state"
    delete(app, topic)
    assert f"{topic!r} is gone" in app.refusal()
    create(app, topic, 2)
    shutil.rmtree(app.settings["state_dir"])
    assert "is gone" in app.refusal()


def test_a_damaged_cache_is_restored_from_kafka(halfway, tmp_path):
    first, second = sorted(tmp_path.glob("state/**/*.internal.events/*/state.db"))
    first.write_bytes(b"not a database" * 1_000)
    second.write_bytes(second.read_bytes().replace(b"channel", b"chunnel"))
    halfway.run(START + 2_000)
    assert keyed(halfway.read("joined")) == ALL_ROWS


def test_input_that_is_lost_missing_or_made_anew_stops_the_worker(halfway):
    app = halfway
    app.send(app.outcomes, EVENTS[1][:10])
    cut = TopicPartition(app.outcomes, 0, app.ends(app.outcomes)[0])
    app.admin.delete_records([cut])[cut].result()
    message = app.refusal()
    assert f"{app.outcomes}/0" in message
    assert "retention" in message
    delete(app, app.outcomes)
    assert app.refusal().startswith("error: outcomes.topic: ")
    create(app, app.outcomes, 2)
    app.send(app.outcomes, EVENTS[1] * 2)
    assert "made anew" in app.refusal()


def test_outcomes_that_retention_cut_before_the_first_start_are_not_zeros(make_app):
    app = loaded(make_app(QUICK))
    for partition, end in enumerate(app.ends(app.outcomes)):
        cut = TopicPartition(app.outcomes, partition, end // 2)
        app.admin.delete_records([cut])[cut].result()
    summary = app.run(START + 2_000)
    rows = keyed(app.read("joined"))
    assert len(rows) + summary["unobserved"] == len(ALL_ROWS)
    assert 0.4 < len(rows) / len(ALL_ROWS) < 0.6
    assert rows.items() <= ALL_ROWS.items()


def test_a_disk_that_takes_no_more_stops_the_worker_and_loses_nothing(make_app):
    app = make_app(QUICK)
    worker = app.start()
    wait_for(lambda: "restored" in worker.log.read_text())
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (120_000, 120_000))
    loaded(app)
    assert worker.wait(120) == 1
    assert '"event": "state_dir: cannot keep state' in worker.log.read_text().splitlines()[-1]
    app.run(START + 2_000)
    assert keyed(app.read("joined")) == ALL_ROWS


def test_an_absent_broker_is_waited_for_and_a_failed_login_is_not(java, tmp_path):
    guarded = f"127.0.0.1:{free_port()}"
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="right";'
    settings = {
        "listeners": [f"SASL_PLAINTEXT://{guarded}"],
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": login,
    }
    client = {"bootstrap.servers": guarded, "security.protocol": "sasl_plaintext"}
    client |= {"sasl.mechanism": "PLAIN", "sasl.username": "ann", "sasl.password": "wrong-secret"}
    with (
        running_broker(**settings) as broker,
        closing(App(broker.address, tmp_path, QUICK | {"kafka": client})) as app,
    ):
        assert "sasl.*" in loaded(app).refusal()
        assert "wrong-secret" not in app.workers[0].log.read_text()

        app.configure(kafka={"sasl.password": "right"})
        broker.kill()
        worker = app.start("--until", START + 2_000)
        wait_for(lambda: "waiting for Kafka" in worker.log.read_text())
        broker.start()
        assert worker.wait(120) == 0
        assert keyed(app.read("joined")) == ALL_ROWS


def test_partitions_added_to_an_input_close_no_window_early(make_app):
    app, half = make_app(QUICK), len(EVENTS[1]) // 2
    app.send(app.assignments, EVENTS[0])
    app.send(app.outcomes, EVENTS[1][:half])
    worker = app.start()
    wait_for(lambda: app.read("joined"))
    app.admin.create_partitions([NewPartitions(app.outcomes, 3)])[app.outcomes].result()
    wait_for(lambda: len(app.ends(app.outcomes)) == 3)
    app.producer.list_topics(app.outcomes, timeout=30)
    # The new partition gets the earlier ones, so a worker that went by the old would lose them.
    app.send(app.outcomes, EVENTS[1][half:-100], partitions=[2])
    app.send(app.outcomes, EVENTS[1][-100:], partitions=[0, 1])
    wait_for(lambda: len(app.read("joined")) > 0.95 * len(ALL_ROWS))
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 0
    assert keyed(app.read("joined")).items() <= ALL_ROWS.items()
    assert app.read("rejects") == []


def test_blocks_are_deleted_by_their_reader_and_never_by_age(halfway):
    app = halfway
    for kind, expected in {
        "events": {"retention.ms": "-1", "retention.bytes": "-1"},
        "rows": {"retention.ms": "-1", "retention.bytes": "-1"},
        "join-state": {"cleanup.policy": "compact"},
    }.items():
        topic = ConfigResource("topic", f"{app.name}.internal.{kind}")
        actual = app.admin.describe_configs([topic])[topic].result()
        assert {key: actual[key].value for key in expected} == expected
    for kind in ("events", "rows"):
        assert all(app.ends(f"{app.name}.internal.{kind}", OffsetSpec.earliest()))
