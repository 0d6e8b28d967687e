"""The application's id, and the settings that give its state a meaning.

Each worker that brings a new setting appends it to a topic. The first value of a setting stands,
so workers that start together agree without coordination.
"""

from contextlib import closing
from uuid import uuid4

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException
from msgspec import json

from liftstream.config import Config
from liftstream.errors import StateError
from liftstream.kafka.clients import REQUEST_SECONDS, Clients
from liftstream.kafka.cluster import Place
from liftstream.kafka.reading import read_to_end
from liftstream.times import DAWN, format_duration, format_time

Settings = dict[str, object]


def fixed_settings(config: Config) -> Settings:
    settings: Settings = {
        "partitions": config.partitions,
        "assignments.topic": config.assignments.topic,
        "outcomes.topic": config.outcomes.topic,
    }
    for name, metric in config.metrics.items():
        settings[f"metrics.{name}.event"] = metric.event
        settings[f"metrics.{name}.aggregate"] = metric.aggregate
        settings[f"metrics.{name}.window"] = format_duration(metric.window)
        settings[f"metrics.{name}.cap"] = metric.cap
    for name, experiment in config.experiments.items():
        for period in experiment.periods:
            dated = "" if period.start == DAWN else f" from {format_time(period.start)}"
            settings[f"experiments.{name}.split{dated}"] = period.shares
    return settings


def read_manifest(clients: Clients, topic: str) -> Settings:
    stored: Settings = {}
    with closing(clients.reader()) as reader:
        reader.assign([Place(topic, 0).at(OFFSET_BEGINNING)])
        for message in read_to_end(reader):
            try:
                stored = json.decode(message.value() or b"", type=Settings) | stored
            except ValueError:
                raise StateError(
                    f"Offset {message.offset()} of {topic!r} is foreign: liftstream did not "
                    "write it. Choose another name, or start afresh with `liftstream reset`."
                ) from None
    return stored


def check_manifest(stored: Settings, config: Config, topic_ids: dict[str, str]) -> None:
    for topic, identifier in topic_ids.items():
        if stored.get(f"id of {topic}", identifier) != identifier:
            raise StateError(
                f"The topic {topic!r} was deleted and made anew, so the stored offsets mean "
                "nothing in it. Start afresh with `liftstream reset`."
            )
    for key, value in fixed_settings(config).items():
        if stored.get(key, value) != value:
            old, new = (json.encode(each).decode() for each in (stored[key], value))
            remedy = "add a dated period" if ".split" in key else "give the new setting a new name"
            raise StateError(
                f"{key}: it is {new}, but the stored state was made with {old}. Put that back, "
                f"{remedy}, or start afresh with `liftstream reset`."
            )


def agree_on_manifest(
    clients: Clients, topic: str, stored: Settings, config: Config, topic_ids: dict[str, str]
) -> str:
    """Adds this worker's new settings, and returns the application's id."""
    mine = {"application": uuid4().hex, **fixed_settings(config)}
    mine |= {f"id of {name}": identifier for name, identifier in topic_ids.items()}
    if news := {key: value for key, value in mine.items() if key not in stored}:
        producer = clients.producer()
        producer.produce(topic, json.encode(news), partition=0, on_delivery=_raise_failure)
        producer.flush(REQUEST_SECONDS)
        stored = read_manifest(clients, topic)
        if mine.keys() - stored.keys():
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"Writing {topic} timed out"))
    check_manifest(stored, config, topic_ids)
    return str(stored["application"])


def _raise_failure(error: KafkaError | None, _: object) -> None:
    if error is not None:
        raise KafkaException(error)
