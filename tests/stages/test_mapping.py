"""The shapes that users' events have, each read into the default one."""

import json
import random

import msgspec
import numpy as np
import pytest

from liftstream.errors import InputError
from liftstream.ingest.messages import Messages
from liftstream.ingest.reader import Reader, Recipe
from liftstream.join.records import fields_of
from tests.support.app import encoded
from tests.support.events import START
from tests.support.stages import Stages, make_config

METRICS = {"spend": {"event": ["purchase", "orders"], "aggregate": "sum", "window": "1h"}}
TIME, MILLISECONDS = "2026-03-01T10:00:00Z", 1_772_359_200_000
ASSIGNED = {"unit": "u1", "experiment": "coupon", "arm": "b", "time": TIME, "propensity": None}
BOUGHT = {"unit": "u1", "event": "purchase", "value": 42.5, "time": TIME, "id": "o1"}


def read(records, key=None, headers=None, **mappings):
    """What one topic gives by kind, with the reasons for its rejects."""
    tables = {kind: {"topic": "events"} | mapping for kind, mapping in mappings.items()}
    recipe = Recipe.of(make_config(metrics=METRICS, **tables), "events")
    values = [json.dumps(r).encode() if isinstance(r, list) else encoded(r) for r in records]
    extras = lambda _: MILLISECONDS * 1_000, lambda _: key, lambda at: headers and headers[at]
    reading = Reader(recipe, "events", 0, None).read(
        Messages(values, np.arange(len(values)), *extras), 0
    )
    found = {kind: fields_of(table) for kind, _, table in reading.taken}
    return found | ({"rejects": list(reading.failures.values())} if reading.failures else {})


def preset(name, *kinds):
    return {kind: {"preset": name} for kind in kinds or ("assignments", "outcomes")}


def test_segment():
    common = {"userId": "u1", "anonymousId": "a7", "timestamp": TIME, "type": "track"}
    viewed = {"experiment_id": "coupon", "variation_id": "b"}
    records = [
        common
        | {"event": "Experiment Viewed", "properties": viewed, "context": {"traits": {"age": 31}}},
        common | {"event": "purchase", "properties": {"revenue": "42.5"}, "messageId": "o1"},
        common | {"event": "purchase", "properties": {"revenue": 42.5}, "userId": None},
        common | {"type": "identify", "traits": {"plan": "gold", "address": {"city": "Oslo"}}},
        {"type": "page", "timestamp": TIME},
        {"type": "track", "event": "scroll"},
    ]
    assert read(records, **preset("segment", "assignments", "outcomes", "profiles")) == {
        "assignments": [ASSIGNED | {"features": {"age": 31}}],
        "outcomes": [BOUGHT, BOUGHT | {"unit": "a7", "id": None}],
        "profiles": [
            {"unit": "u1", "time": TIME, "features": {"plan": "gold", "address.city": "Oslo"}}
        ],
    }


def test_posthog():
    flag = {
        "$feature_flag": "coupon",
        "$feature_flag_response": "b",
        "$os": "iOS",
        "$feature/coupon": "b",
    }
    common = {"distinct_id": "u1", "timestamp": "2026-03-01 10:00:00.000000", "uuid": "o1"}
    records = [
        common | {"event": "$feature_flag_called", "properties": json.dumps(flag)},
        common
        | {"event": "$feature_flag_called", "properties": flag | {"$feature_flag_response": True}},
        common | {"event": "purchase", "properties": json.dumps({"revenue": 42.5})},
    ]
    assigned = ASSIGNED | {"features": {"$os": "iOS"}}
    assert read(records, **preset("posthog")) == {
        "assignments": [assigned, assigned | {"arm": "true"}],
        "outcomes": [BOUGHT],
    }


def test_eppo():
    common = {"subject": "u1", "experiment": "coupon", "variation": "b", "timestamp": TIME}
    records = [common | {"subjectAttributes": attributes} for attributes in ({"age": 31}, {}, None)]
    expected = [ASSIGNED | {"features": features} for features in ({"age": 31}, {}, {})]
    assert read(records, **preset("eppo", "assignments")) == {"assignments": expected}


def test_statsig():
    exposure = {
        "eventName": "statsig::config_exposure",
        "userID": "u1",
        "timestamp": str(MILLISECONDS),
    }
    exposure["metadata"] = {"config": "coupon", "experimentGroupName": "b"}
    purchase = {
        "eventName": "purchase",
        "user": {"userID": "u1"},
        "time": MILLISECONDS,
        "value": 42.5,
    }
    assert read([[exposure, purchase, 7], purchase], **preset("statsig")) == {
        "assignments": [ASSIGNED | {"features": {}}],
        "outcomes": [BOUGHT | {"id": None}] * 2,
        "rejects": ["it is not an object"],
    }


def test_debezium():
    row = {"id": "o1", "customer": "u1", "total": 42.5}
    insert = {"op": "c", "after": row, "source": {"ts_ms": MILLISECONDS, "table": "orders"}}
    others = [insert | {"op": "u"}, insert | {"op": "r"}, insert | {"op": "d", "after": None}, None]
    mapping = {"preset": "debezium", "unit": "after.customer", "value": "after.total"}
    assert read([insert, {"schema": {}, "payload": insert}, *others], outcomes=mapping) == {
        "outcomes": [BOUGHT | {"event": "orders"}] * 2
    }


def test_cloudevents():
    data = {"unit": "u1", "value": 42.5}
    envelope = {"id": "o1", "type": "purchase", "time": TIME}
    headers = [None, [(f"ce_{name}", value.encode()) for name, value in envelope.items()], None]
    assignment = {"type": "assigned", "time": TIME, "data": ASSIGNED | {"time": None}}
    assert read(
        [envelope | {"data": data}, data, assignment], headers=headers, **preset("cloudevents")
    ) == {
        "assignments": [ASSIGNED | {"features": {}}],
        "outcomes": [BOUGHT] * 2,
    }


def test_keys_timestamps_constants_and_chosen_features():
    mapping = {"unit": "@key", "time": "@timestamp", "experiment": {"constant": "coupon"}}
    mapping |= {
        "arm": "ab\\.test.arm",
        "features": {"age": ["user.age", "age"], "city": "geo.city"},
    }
    record = {"ab.test": {"arm": "b"}, "age": 31, "geo": {"city": "Oslo", "ip": "secret"}}
    assert read([record], key=b"u1", assignments=mapping) == {
        "assignments": [ASSIGNED | {"features": {"age": 31, "city": "Oslo"}}]
    }


def test_the_records_own_fields_and_those_excepted_are_no_features():
    mapping = {"arm": "p.arm", "features": "p", "except_features": ["*_id"]}
    record = ASSIGNED | {"p": {"arm": "b", "age": 31, "session_id": "s", "tags": ["new"]}}
    assert read([record], assignments=mapping)["assignments"][0]["features"] == {"age": 31}


def test_the_default_shapes_may_share_a_topic():
    assert read([ASSIGNED, BOUGHT, {"unit": "u1"}], assignments={}, outcomes={}) == {
        "assignments": [ASSIGNED | {"features": {}}],
        "outcomes": [BOUGHT],
        "rejects": ["it has neither `arm` nor `event`"],
    }


def test_the_first_mapping_that_can_read_a_record_takes_it_alone():
    tables = [{"topic": "events"}, {"topic": "events", "unit": ["unit", "user"]}]
    recipe = Recipe.of(make_config(metrics=METRICS, outcomes=tables), "events")
    values = list(map(encoded, [BOUGHT, BOUGHT | {"unit": None, "user": "u2"}]))
    reading = Reader(recipe, "events", 0, None).read(Messages(values, np.arange(2)), 0)
    assert [taken.table.unit.texts() for taken in reading.taken] == [["u1"], ["u2"]]
    assert reading.failures == {}


def test_a_fallback_stands_in_for_a_value_of_the_wrong_type():
    found = read(
        [BOUGHT | {"value": {"amount": 42.5}}], outcomes={"value": ["value", "value.amount"]}
    )
    assert found == {"outcomes": [BOUGHT]}


def test_the_rejects_of_an_array_are_no_larger_than_it(tmp_path):
    stages = Stages(tmp_path, {"metrics": METRICS})
    stages.read(("outcomes", 0), [json.dumps([0] * count).encode() for count in (3_000, 10_001)])
    rejects = stages.records["rejects"]
    assert (len(rejects), sum("raw" in reject for reject in rejects)) == (3_001, 2)
    assert "over 10,000 records" in rejects[-1]["reason"]


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"propensity": 0}, "`propensity`: Expected `float` > 0.0"),
        ({"propensity": 1.2}, "`propensity`: Expected `float` <= 1.0"),
        ({"unit": ["u1"]}, "`unit`: Expected"),
        ({"features": 7}, "`features`: it is not an object"),
        ({"features": {"n": 10**400}}, "`features`"),
        ({"features": dict.fromkeys(map(str, range(1_001)), 1)}, "over 1,000"),
        ({"features": nested(17)}, "over 16 deep"),
    ],
)
def test_a_bad_field_rejects_its_record_alone_and_by_name(change, cause):
    found = read([ASSIGNED, ASSIGNED | change, ASSIGNED], assignments={})
    assert len(found["assignments"]) == 2
    (reason,) = found["rejects"]
    assert cause in reason


def test_nan_and_infinity_are_missing_features_and_no_values():
    odd = {"features": {"a": float("nan"), "b": float("inf"), "c": 1}, "propensity": "0.5"}
    assert read(
        [ASSIGNED | odd, BOUGHT | {"value": float("nan")}], assignments={}, outcomes={}
    ) == {
        "assignments": [ASSIGNED | {"features": {"c": 1}, "propensity": 0.5}],
        "outcomes": [],
        "rejects": ["`value` is missing, and a metric needs it"],
    }


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"outcomes": {"topic": "o", "preset": "segmnt"}}, "outcomes.preset.*'segment'"),
        ({"outcomes": {"topic": "o", "preset": "eppo"}}, "outcomes.preset.*map the fields"),
        ({"outcomes": {"topic": "o", "arm": "x"}}, "outcomes.arm"),
        ({"outcomes": {"topic": "o", "unit": "@kye"}}, "outcomes.unit.*@key"),
        ({"outcomes": {"topic": "o", "format": "avro"}}, "registry.url"),
        ({"outcomes": {"topic": "assignments", "format": "msgpack"}}, "outcomes.format"),
        ({"profiles": {"topic": "assignments"}}, "profiles.where"),
        ({"outcomes": {"topic": []}}, "outcomes.topic"),
    ],
)
def test_a_mistake_in_a_mapping_names_its_key(tables, words):
    with pytest.raises(InputError, match=words):
        make_config(metrics=METRICS, **tables)


def arbitrary(rng, depth=3):
    scalars = [
        None,
        True,
        0,
        -1,
        17,
        2**63,
        0.5,
        1e308,
        float("nan"),
        "",
        "x",
        "{",
        "1e9",
        "\0",
        TIME,
    ]
    kind = rng.randrange(6 if depth else 4)
    if kind < 4:
        return rng.choice(scalars)
    items = [arbitrary(rng, depth - 1) for _ in range(rng.randrange(3))]
    return items if kind == 4 else dict(zip(("a", "unit", "b.c"), items, strict=False))


def hostile(rng, encode):
    record = rng.choice([ASSIGNED | {"features": {"a": 1, "b": "x"}}, BOUGHT])
    record = record | {"unit": rng.randrange(300), "time": START + rng.randrange(9_000)}
    record |= {"arm": rng.choice(["control", "b"])} if "arm" in record else {}
    for _ in range(rng.choice([0, 1, 1, 2])):
        record[rng.choice(list(record))] = arbitrary(rng)
    data = bytearray(encode(record))
    if (damage := rng.random()) < 0.1:
        data[rng.randrange(len(data))] = rng.randrange(256)
    elif damage < 0.2:
        data = rng.choice([data[: rng.randrange(len(data))], rng.randbytes(rng.randrange(40))])
    return bytes(data)


@pytest.mark.parametrize("format", ["json", "msgpack"])
@pytest.mark.parametrize("seed", range(3))
def test_arbitrary_bytes_stop_nothing_and_are_all_accounted_for(tmp_path, seed, format):
    rng, encode = random.Random(seed), encoded if format == "json" else msgspec.msgpack.encode
    topics = {kind: {"topic": kind, "format": format} for kind in ("assignments", "outcomes")}
    stages = Stages(tmp_path, {"metrics": METRICS} | topics, until=START + 10**5, learning=True)
    sent = dict.fromkeys(topics, 0)
    for kind in list(topics) * 15:
        values = [hostile(rng, encode) for _ in range(150)]
        # Each item of an array is a record of its own.
        values = [
            v
            for v in values
            if v[:1] != b"[" and not (v and (0x90 <= v[0] <= 0x9F or 0xDC <= v[0] <= 0xDD))
        ]
        stages.read((kind, 0), values)
        stages.settle()
        sent[kind] += len(values)
    stages.finish()

    tally, rejects = stages.tally, stages.records["rejects"]
    for kind, count in sent.items():
        fates = getattr(tally, kind)
        assert sum(msgspec.structs.astuple(fates)) == count
        assert (
            len({r["offset"] for r in rejects if r["topic"] == kind})
            == fates.late + fates.unreadable
        )
        assert min(fates.used, fates.unreadable) > 20
    assert len(stages.records["joined"]) == tally.rows > 100
    assert msgspec.json.decode(msgspec.json.encode(rejects))
