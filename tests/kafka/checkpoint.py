"""A small stored application, which every later release must open.

`python -m tests.kafka.checkpoint` writes the fixture of today's format.
Never rewrite that of a released format.
"""

import lzma
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
from confluent_kafka.admin import NewTopic

from liftstream.kafka.changelog import FORMAT
from tests.support.app import App, last_estimates, wait_for
from tests.support.broker import running_broker
from tests.support.events import METRICS, SETTINGS, START, awkward_events

FOLDER = Path(__file__).with_name("checkpoints")
NAME = "checkpoint"
CONFIG = SETTINGS | {"metrics": {"spend": METRICS["spend"]}, "partitions": 1}
STOP, END = START + 900, START + 2_000
STORED = (
    "models",
    *(f"internal.{k}" for k in ("settings", "ingest-state", "join-state", "learn-state")),
)


def application(address, folder):
    return closing(App(address, folder, CONFIG, partitions=(1, 1), name=NAME))


def capture(app):
    assignments, outcomes = awkward_events(8, units=1_200, seconds=1_200)
    assignments = [assignment for assignment in assignments if assignment["experiment"] == "coupon"]
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes)
    app.run(STOP)
    state = {kind: {m.key() or b"": m.value() for m in app.messages(kind)} for kind in STORED}
    # The fixture is opened over new input topics, whose ids differ.
    settings = msgspec.json.decode(state["internal.settings"][b""])
    state["internal.settings"][b""] = msgspec.json.encode(
        {k: v for k, v in settings.items() if "id of" not in k}
    )
    return {
        "events": [assignments, outcomes],
        "state": state,
        "blocks": {
            "internal.events": unread_blocks(app, "internal.events", state["internal.join-state"]),
            "internal.rows": unread_blocks(app, "internal.rows", state["internal.learn-state"]),
        },
        "joined": app.read("joined"),
        "estimates": list(last_estimates(app.read("estimates")).values()),
    }


def unread_blocks(app, kind, state):
    """Empty messages up to the checkpoint's offset, and then the blocks that it has yet to read."""
    offset = msgspec.msgpack.decode(state[f"{NAME}.{kind}/0|head".encode()][8:])["offset"]
    return [b""] * offset + [m.value() for m in app.messages(kind) if m.offset() >= offset]


def load(app, path):
    """Puts a fixture's topics on the broker, and returns it."""
    stored = msgspec.msgpack.decode(lzma.decompress(path.read_bytes()))
    topics = [f"{NAME}.{kind}" for kind in (*STORED, *stored["blocks"])]
    app.admin.create_topics([NewTopic(topic, 1) for topic in topics])
    wait_for(lambda: all(map(app.ends, topics)))
    for topic, events in zip((app.assignments, app.outcomes), stored["events"], strict=True):
        app.send(topic, events)
    for kind, blocks in stored["blocks"].items():
        app.send(f"{NAME}.{kind}", blocks)
    for kind, messages in stored["state"].items():
        for key, value in messages.items():
            app.producer.produce(f"{NAME}.{kind}", value, key)
    app.producer.flush(30)
    return stored


if __name__ == "__main__":
    with (
        running_broker() as broker,
        tempfile.TemporaryDirectory() as folder,
        application(broker.address, Path(folder)) as app,
    ):
        FOLDER.mkdir(exist_ok=True)
        data = lzma.compress(msgspec.msgpack.encode(capture(app)))
        (FOLDER / f"format-{FORMAT}.msgpack.xz").write_bytes(data)
