"""The topics that users already have, through the real broker."""

import json
import signal
import subprocess
from contextlib import closing
from decimal import Decimal

import msgspec
import numpy as np
import pytest
from confluent_kafka.admin import NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from liftstream.ingest.messages import Messages
from liftstream.kafka.codecs import codecs
from tests.support import reference
from tests.support.app import App, last_estimates, liftstream, wait_for
from tests.support.broker import free_port, running_broker
from tests.support.events import METRICS, SETTINGS, START, awkward_events, keyed
from tests.support.registry import running_registry
from tests.support.stages import make_config

SPEND = {"spend": METRICS["spend"]}
QUICK = SETTINGS | {"metrics": SPEND, "estimators": ["aipw"]}
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def as_segment(event):
    common = {"type": "track", "userId": event["unit"], "timestamp": event["time"]}
    if "arm" in event:
        properties = {"experiment_id": event["experiment"], "variation_id": event["arm"]}
        return common | {"event": "Experiment Viewed", "properties": properties}
    if "event" in event:
        properties = {"revenue": str(event["value"])}
        return common | {
            "event": event["event"],
            "properties": properties,
            "messageId": event.get("id"),
        }
    return common | {"type": "identify", "traits": event["features"]}


@pytest.fixture
def segment(make_app):
    """One topic with assignments, outcomes and profiles."""
    app = make_app(QUICK)
    mapping = {"topic": app.assignments, "preset": "segment"}
    app.configure(**dict.fromkeys(("assignments", "outcomes", "profiles"), mapping))
    assignments, app.bought = awkward_events(10, units=1_000, seconds=1_000)
    app.assigned = [a | {"features": {"tier": int(a["unit"]) % 3}} for a in assignments]
    profiles = [{"unit": u, "time": START - 30, "features": {"tier": u % 3}} for u in range(1_000)]
    events = sorted(app.assigned + app.bought + profiles, key=lambda event: event["time"])
    app.events = list(map(as_segment, events))
    return app


def test_one_analytics_topic_gives_the_rules_rows_from_kafka_and_from_its_export(segment):
    app = segment
    app.send(app.assignments, app.events)
    app.run(START + 2_000)
    expected = reference.rows(app.assigned, app.bought, SPEND, START + 2_000)
    assert keyed(app.read("joined")) == expected
    assert app.read("rejects") == []

    (export := app.folder / "export.jsonl").write_text("\n".join(map(json.dumps, app.events)))
    files = [
        part for kind in ("assignments", "outcomes", "profiles") for part in (f"--{kind}", export)
    ]
    liftstream("replay", app.config, *files, "--out", app.folder, "--until", START + 2_000)
    replayed = {
        kind: list(map(json.loads, (app.folder / f"{kind}.jsonl").read_text().splitlines()))
        for kind in ("joined", "estimates")
    }
    assert keyed(replayed["joined"]) == expected
    assert last_estimates(replayed["estimates"]) == last_estimates(app.read("estimates"))


def test_check_shows_how_a_topic_is_read_warns_and_writes_nothing(segment):
    app = segment
    for number, event in enumerate(app.events):
        if event.get("event") == "Experiment Viewed":
            leak = event["properties"]["variation_id"]
            event["context"] = {"traits": {"session": f"s{number}", "[bold]coupon": leak}}
    app.send(app.assignments, [*app.events, b"litter"])
    app.configure(experiments={"coupon": {"control": "contrl"}})
    app.configure(metrics={"seen": METRICS["visits"] | {"event": "visits"}})
    app.configure(assignments={"propensity": "properties.p"})
    result = liftstream("check", app.config)

    assert result.returncode == 0, result.stderr
    for words in (
        f"{len(app.assigned):,} assignments",
        '"features":{"tier":',
        "match the unit of a sampled assignment",
        "warning: experiments.coupon.control: no sampled unit is in 'contrl'. Did you mean",
        "warning: metrics.seen.event: no sampled outcome is 'visits'. Did you mean 'visit'?",
        "warning: assignments.propensity: `propensity` (properties.p) is never present",
        "warning: The feature 'session' looks like an id",
        "warning: The feature '[bold]coupon' gives the arm away",
        "are unreadable: JSON is malformed",
    ):
        assert words in result.stdout
    assert result.stdout.count("warning:") == 6
    assert not [t for t in app.admin.list_topics(timeout=30).topics if t.startswith(f"{app.name}.")]


def test_a_mended_mapping_reads_the_unreadable_stretch_again(make_app):
    app, (assignments, outcomes) = make_app(QUICK), awkward_events(11, units=1_000, seconds=1_000)
    half = len(outcomes) // 2
    renamed = [{"user" if k == "unit" else k: v for k, v in o.items()} for o in outcomes[half:]]
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes[:half] + renamed)
    worker = app.start()
    wait_for(lambda: app.read("joined") and "rejects" in {a["kind"] for a in app.read("alerts")})
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 0

    app.configure(outcomes={"unit": "user"})
    assert app.refusal().startswith("error: outcomes.unit: ")
    app.configure(outcomes={"unit": ["unit", "user"]})
    assert app.run(START + 2_000)["outcomes"]["unreadable"] == 0
    assert keyed(app.read("joined")) == reference.rows(assignments, outcomes, SPEND, START + 2_000)


def avro(name, **fields):
    return json.dumps(
        {
            "type": "record",
            "name": name,
            "fields": [{"name": n, "type": t} for n, t in fields.items()],
        }
    )


def protobuf_class(*more):
    fields = [
        "unit:STRING",
        "experiment:STRING",
        "time:INT64",
        "arm:ENUM:Arm",
        "features:MESSAGE:X",
    ]

    def declared(specs):
        return " ".join(
            f'field {{ name: "{name}" number: {number} type: TYPE_{kind} '
            + "".join(f'type_name: ".{each}"' for each in named)
            + " }"
            for number, (name, kind, *named) in enumerate((s.split(":") for s in specs), 1)
        )

    text = f"""name: "a.proto" syntax: "proto3"
        enum_type {{ name: "Arm" value {{ name: "control" number: 0 }}
            value {{ name: "b" number: 1 }} }}
        message_type {{ name: "X" {declared(["age:INT64", *more])} }}
        message_type {{ name: "Assigned" {declared(fields)} }}"""
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Assigned"))


def test_registry_formats_with_evolved_schemas_in_and_avro_out(make_app):
    app = make_app(QUICK)
    third = f"{app.name}-orders"
    app.admin.create_topics([NewTopic(third, 1)])[third].result()
    wait_for(lambda: app.ends(third))
    with running_registry() as registry:
        client = SchemaRegistryClient({"url": registry.url})

        def send(topic, serializer, record):
            context = SerializationContext(topic, "value", [])
            app.producer.produce(topic, serializer(record, context), headers=context.headers)

        for number, more in enumerate([{}, {"plan": "gold"}]):
            message = protobuf_class(*(f"{name}:STRING" for name in more))
            serializer = ProtobufSerializer(message, client, dict(BY_TOPIC))
            for unit in range(100 * number, 100 * number + 100):
                fields = {
                    "unit": str(unit),
                    "experiment": "e",
                    "time": START + unit,
                    "arm": unit % 2,
                }
                send(app.assignments, serializer, message(**fields, features={"age": unit} | more))
        stamp = {"type": "long", "logicalType": "timestamp-millis"}
        old = {"unit": "long", "event": "string", "time": stamp, "value": "double"}
        in_header = BY_TOPIC | {"schema.id.serializer": header_schema_id_serializer}
        for topic, unit, serializer in [
            (app.outcomes, 1, AvroSerializer(client, avro("O", **old), conf=dict(BY_TOPIC))),
            (
                app.outcomes,
                2,
                AvroSerializer(client, avro("O", **old, id=["null", "string"]), conf=in_header),
            ),
            (
                third,
                3,
                JSONSerializer('{"title": "O", "type": "object"}', client, conf=dict(BY_TOPIC)),
            ),
        ]:
            purchase = {"unit": unit, "event": "purchase", "time": (START + 9) * 1_000, "id": None}
            send(topic, serializer, purchase | {"value": unit + 0.5})
        app.send(app.outcomes, [b"\0\0\0\0\x63 no such schema", b"{}"])
        app.configure(
            registry={"url": registry.url, "max.retries": 0},
            assignments={"format": "protobuf"},
            outcomes=[
                {"topic": app.outcomes, "format": "avro"},
                {"topic": third, "format": "json-schema"},
            ],
            output={"format": "avro"},
        )

        registry.is_down = True
        worker = app.start("--until", START + 1_000)
        wait_for(lambda: "Schema Registry" in worker.log.read_text())
        registry.is_down = False
        assert worker.wait(120) == 0, worker.log.read_text()
        read = AvroDeserializer(client, conf=dict(BY_TOPIC))
        written = {
            kind: [
                read(m.value(), SerializationContext(m.topic(), "value"))
                for m in app.messages(kind)
            ]
            for kind in ("joined", "scores", "estimates", "rejects")
        }

    ys = {1: 1.5, 2: 2.5, 3: 3.5}
    assert {int(row["unit"]): (row["x"], row["w"], row["y"]) for row in written["joined"]} == {
        u: (
            {"age": u} | ({"plan": "gold"} if u >= 100 else {}),
            ["control", "b"][u % 2],
            ys.get(u, 0),
        )
        for u in range(200)
    }
    assert (len(written["scores"]), written["estimates"][-1]["n"]) == (200, 200)
    assert ["not avro" in reject["reason"] for reject in written["rejects"]] == [True, True]


def test_an_avro_decimal_is_a_number_and_no_category():
    price = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
    with running_registry() as registry:
        client = SchemaRegistryClient({"url": registry.url})
        write = AvroSerializer(client, avro("Basket", price=price), conf=dict(BY_TOPIC))
        value = write({"price": Decimal("12.50")}, SerializationContext("baskets", "value"))
        config = make_config(metrics=METRICS, registry={"url": registry.url})
        read = codecs(config).registry("avro", "baskets")
        assert read(Messages([value], np.arange(1)), 0) == {"price": 12.5}


def test_sasl_over_tls_with_a_secret_that_appears_nowhere(java, tmp_path, monkeypatch):
    key, certificate, secret = tmp_path / "key.pem", tmp_path / "certificate.pem", "hunter2-secret"
    subject = ["-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1"]
    openssl = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
    subprocess.run([*openssl, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (store := tmp_path / "store.pem").write_text(key.read_text() + certificate.read_text())
    guarded, module = (
        f"127.0.0.1:{free_port()}",
        "org.apache.kafka.common.security.plain.PlainLoginModule",
    )
    settings = {
        "listeners": [f"SASL_SSL://{guarded}"],
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{module} required user_ann="{secret}";',
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
    }
    client = {
        "bootstrap.servers": guarded,
        "security.protocol": "sasl_ssl",
        "sasl.mechanism": "PLAIN",
    }
    client |= {"sasl.username": "ann", "sasl.password": "${PASSWORD}"}
    assignments, outcomes = awkward_events(12, units=300, seconds=300)
    with (
        running_broker(**settings) as broker,
        closing(App(broker.address, tmp_path, QUICK | {"kafka": client})) as app,
    ):
        app.send(app.assignments, [*assignments, b"litter"])
        app.send(app.outcomes, outcomes)
        monkeypatch.setenv("PASSWORD", secret)
        assert "certificate" in app.refusal()
        app.configure(kafka={"ssl.ca.location": str(certificate), "sasl.mechanism": "${PASSWORD}"})
        assert "[hidden]" in app.refusal()
        app.configure(kafka={"sasl.mechanism": "PLAIN"}, output={"format": "msgpack"})
        app.run(START + 1_000)

        rows = [msgspec.msgpack.decode(message.value()) for message in app.messages("joined")]
        assert keyed(rows) == reference.rows(assignments, outcomes, SPEND, START + 1_000)
        stored = [
            *broker.folder.glob("logs/t*/*.log"),
            *tmp_path.glob("*.log"),
            *tmp_path.glob("state/**/*.db*"),
        ]
        assert len(stored) > 20
        assert not [path for path in stored if secret.encode() in path.read_bytes()]
