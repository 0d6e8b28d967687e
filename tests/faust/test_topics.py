"""The typed topics, and what ``attach`` refuses."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime

import faust
import msgspec
import numpy as np
import pytest
from faust.exceptions import ValueDecodeError
from faust.types import Message
from msgspec.structs import replace

from liftstream.config import parse_config
from liftstream.errors import InputError, LiftstreamError
from liftstream.faust import attach
from liftstream_schemas import Alert, Assignment, Outcome
from tests.stages.test_mapping import read

TABLES = {
    "name": "shop",
    "assignments": {"topic": "assignments"},
    "outcomes": {"topic": "outcomes"},
    "metrics": {"spend": {"event": "purchase", "aggregate": "sum", "window": "1h"}},
}
TIME = "2026-03-01T10:00:00Z"
ASSIGNED = Assignment("007", "coupon", "b", TIME, {"age": 31}, 0.8)
REGISTRY = {"registry": {"url": "mock://"}}


class Visitor(faust.Record):
    age: int


@pytest.fixture(autouse=True)
def loop():
    with asyncio.Runner() as runner:
        yield runner.get_loop()


def attached(**tables):
    return attach(faust.App("agents"), parse_config(TABLES | tables))


def sent(topic, value):
    return topic.prepare_value(value, None)[0]


def received(topic, data):
    message = Message(topic.get_topic_name(), 0, 7, 0.0, 0, [], None, data, None)
    return topic.schema.loads_value(topic.app, message)


@pytest.mark.parametrize("format", ["json", "msgpack"])
@pytest.mark.parametrize("features", [{"age": 31}, {"age": np.int64(31)}, Visitor(31)])
def test_the_worker_and_agents_read_what_an_agent_sends(format, features):
    topic = attached(assignments={"topic": "assignments", "format": format}).assignments
    time = datetime(2026, 3, 1, 10, tzinfo=UTC)
    data = sent(topic, replace(ASSIGNED, time=time, features=features, propensity=np.float64(0.8)))
    assert read([data], assignments={"format": format}) == {
        "assignments": [msgspec.to_builtins(ASSIGNED)]
    }
    assert received(topic, data) == ASSIGNED


def test_fausts_own_metadata_is_no_feature():
    class Logged(faust.Record):
        unit: str
        experiment: str
        arm: str
        time: str
        features: Visitor

    data = Logged("007", "coupon", "b", TIME, Visitor(31)).dumps(serializer="json")
    assert data.count(b"__faust") == 2
    (assignment,) = read([data], assignments={})["assignments"]
    assert assignment["features"] == {"age": 31}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (replace(ASSIGNED, arm=None), "arm"),
        (replace(ASSIGNED, propensity=0.0), "propensity"),
        (replace(ASSIGNED, propensity=float("nan")), "propensity"),
        (replace(ASSIGNED, time=datetime(2026, 3, 1)), "no zone"),
        (replace(ASSIGNED, time="noon"), "is not a time"),
        (replace(ASSIGNED, features={"age": object()}), "no number, text or boolean"),
        (Outcome("007", "purchase", TIME), "must be a liftstream_schemas.Assignment"),
    ],
)
def test_a_bad_record_fails_in_its_sender(value, cause):
    with pytest.raises(InputError, match=cause):
        sent(attached().assignments, value)


def test_outputs_are_read_in_their_format_and_a_stray_is_located():
    alert = Alert("1", "overlap", "coupon", None, TIME, "Look.")
    topic = attached(output={"format": "msgpack"}).alerts
    assert received(topic, msgspec.msgpack.encode(alert)) == alert
    with pytest.raises(ValueDecodeError, match=r"shop\.alerts/0 at offset 7 holds no Alert"):
        received(topic, msgspec.json.encode(alert))


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"assignments": {"topic": "a", "unit": "user"}}, "mapped field"),
        ({"assignments": {"topic": "a", "preset": "eppo"}}, "preset"),
        ({"assignments": {"topic": "a", "format": "avro"}} | REGISTRY, "json or msgpack"),
        ({"requests": {"topic": "assignments", "where": {"ask": True}}}, "a topic of its own"),
        ({"assignments": {"topic": ["a", "b"]}}, "'a' and 'b' could each be"),
    ],
)
def test_an_unsuited_input_is_refused_only_where_it_is_used(tables, cause):
    lift = attached(**tables)
    assert lift.outcomes.get_topic_name() == "outcomes"
    with pytest.raises(InputError, match=cause):
        _ = lift.assignments


def test_of_several_inputs_the_plain_one_is_typed():
    lift = attached(assignments=[{"topic": "vendor", "preset": "eppo"}, {"topic": "ours"}])
    assert lift.assignments.get_topic_name() == "ours"


def test_avro_output_is_refused():
    with pytest.raises(InputError, match=r"output\.format"):
        _ = attached(output={"format": "avro"}, **REGISTRY).scores


def test_faust_creates_none_of_the_topics(make_app, loop):
    app = make_app({"metrics": TABLES["metrics"]})
    agents = faust.App("agents", broker=f"kafka://{app.client['bootstrap.servers']}")
    scores = attach(agents, app.config).scores
    for topic in (scores, scores.derive(suffix="-regrouped", internal=True)):
        loop.run_until_complete(topic.maybe_declare())
    loop.run_until_complete(agents.producer.stop())
    assert app.ends(f"{app.name}.scores-regrouped")
    assert not app.ends(f"{app.name}.scores")


def test_the_scorer_is_refused_outside_a_worker():
    with pytest.raises(LiftstreamError, match="only while the Faust worker runs"):
        _ = attached().scorer


@pytest.mark.parametrize("absent", ["faust", "aiokafka"])
def test_a_missing_extra_is_named(absent):
    code = f"import sys; sys.modules['{absent}'] = None; import liftstream.faust"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install '.[faust]'" in result.stderr.splitlines()[-1]
