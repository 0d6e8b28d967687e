"""The application's id, and the settings that give its state a meaning.

Each worker that brings a new setting appends it to a topic. The first value of a setting stands,
so workers that start together agree without coordination.
"""

from contextlib import closing
from uuid import uuid4

from confluent_kafka import KafkaError, KafkaException
from msgspec import json, to_builtins

from liftstream.config import Config
from liftstream.config.inputs import RECORDS, Input, listed
from liftstream.errors import StateError
from liftstream.join.watermark import TIMED
from liftstream.kafka.clients import REQUEST_SECONDS, Clients
from liftstream.kafka.reading import read_whole
from liftstream.learn.configured import all_estimators
from liftstream.times import DAWN, format_duration, format_time

Settings = dict[str, object]
_ESTIMATOR = "estimator "


def fixed_settings(config: Config) -> Settings:
    """A list may grow at its end. Any other value stays as it first was."""
    settings: Settings = {"partitions": config.partitions}
    for kind in TIMED:
        mappings: list[Input] = getattr(config, kind)
        settings[f"{kind}.topic"] = [mapping.topic for mapping in mappings]
        for number, mapping in enumerate(mappings):
            which = f" of input {number + 1}" if number else ""
            for name in set(RECORDS[kind].__struct_fields__) - {"features"}:
                settings[f"{kind}.{name}{which}"] = to_builtins(mapping.paths(name))
            settings[f"{kind}.unwrap{which}"] = [mapping.unwrap] if mapping.unwrap else []
            if isinstance(mapping.features, dict):
                for name, paths in mapping.features.items():
                    settings[f"{kind}.features.{name}{which}"] = to_builtins(listed(paths))
            elif mapping.features != "features":
                settings[f"{kind}.features{which}"] = listed(mapping.features)
            settings[f"{kind}.where{which}"] = dict.fromkeys(sorted(mapping.where), "...")
            for path, allowed in mapping.where.items():
                settings[f"{kind}.where.{path}{which}"] = listed(allowed)
    for name, metric in config.metrics.items():
        settings[f"metrics.{name}.event"] = metric.events
        settings[f"metrics.{name}.aggregate"] = metric.aggregate
        settings[f"metrics.{name}.window"] = format_duration(metric.window)
        settings[f"metrics.{name}.cap"] = metric.cap
    for name, experiment in config.experiments.items():
        for period in experiment.periods:
            dated = "" if period.start == DAWN else f" from {format_time(period.start)}"
            settings[f"experiments.{name}.split{dated}"] = period.shares
    return settings


def estimators_in(stored: Settings) -> set[str]:
    """The labels of those that have ever been configured."""
    return {key.removeprefix(_ESTIMATOR) for key in stored if key.startswith(_ESTIMATOR)}


def read_manifest(clients: Clients, topic: str) -> Settings:
    stored: Settings = {}
    with closing(clients.reader()) as reader:
        for message in read_whole(reader, topic):
            try:
                added = json.decode(message.value() or b"", type=Settings)
            except ValueError:
                raise StateError(
                    f"Offset {message.offset()} of {topic!r} is foreign: liftstream did not "
                    "write it. Choose another name, or start afresh with `liftstream reset`."
                ) from None
            stored |= {key: value for key, value in added.items() if _fits(stored, key, value)}
    return stored


def _fits(stored: Settings, key: str, value: object) -> bool:
    old = stored.get(key, value)
    return (
        value[: len(old)] == old
        if isinstance(old, list) and isinstance(value, list)
        else old == value
    )


def check_manifest(stored: Settings, config: Config, topic_ids: dict[str, str]) -> None:
    for topic, identifier in topic_ids.items():
        if stored.get(f"id of {topic}", identifier) != identifier:
            raise StateError(
                f"The topic {topic!r} was deleted and made anew, so the stored offsets mean "
                "nothing in it. Start afresh with `liftstream reset`."
            )
    for key, value in fixed_settings(config).items():
        if not _fits(stored, key, value):
            old, new = (json.encode(each).decode() for each in (stored[key], value))
            remedy = "add a dated period" if ".split" in key else "give the new setting a new name"
            remedy = "add to the end of its list" if isinstance(value, list) else remedy
            raise StateError(
                f"{key}: it is {new}, but the stored state was made with {old}. Put that back, "
                f"{remedy}, or start afresh with `liftstream reset`."
            )


def agree_on_manifest(
    clients: Clients, topic: str, stored: Settings, config: Config, topic_ids: dict[str, str]
) -> str:
    """Adds this worker's new settings, and returns the application's id."""
    mine = {"application": stored.get("application", uuid4().hex), **fixed_settings(config)}
    mine |= {f"id of {name}": identifier for name, identifier in topic_ids.items()}
    mine |= {_ESTIMATOR + label: True for label in all_estimators(config)}
    if news := {
        key: value for key, value in mine.items() if key not in stored or stored[key] != value
    }:
        producer = clients.producer()
        producer.produce(topic, json.encode(news), partition=0, on_delivery=_raise_failure)
        producer.flush(REQUEST_SECONDS)
        stored = read_manifest(clients, topic)
        check_manifest(stored, config, topic_ids)
        if any(stored.get(key) != value for key, value in news.items() if key != "application"):
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"Writing {topic} timed out"))
    return str(stored["application"])


def _raise_failure(error: KafkaError | None, _: object) -> None:
    if error is not None:
        raise KafkaException(error)
