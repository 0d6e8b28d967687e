"""Questions about topics and offsets."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import IsolationLevel, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from liftstream.kafka.clients import REQUEST_SECONDS

BEGINNING, END = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]


class Place(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"

    def at(self, offset: int) -> TopicPartition:
        return TopicPartition(self.topic, self.partition, offset)


def partition_counts(admin: AdminClient) -> dict[str, int]:
    topics = admin.list_topics(timeout=REQUEST_SECONDS / 2).topics
    return {name: len(topic.partitions) for name, topic in topics.items()}


def partition_count(admin: AdminClient, topic: str) -> int:
    found = admin.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
    if found.error is not None:
        raise KafkaException(found.error)
    return len(found.partitions)


def topic_ids(admin: AdminClient, topics: Iterable[str]) -> dict[str, str]:
    """The ids, which change when a topic is made anew. Only a controller can tell them."""
    cluster = admin.list_topics(timeout=REQUEST_SECONDS)
    if cluster.controller_id not in cluster.brokers:
        return {}
    answers = admin.describe_topics(TopicCollection(list(topics)), request_timeout=REQUEST_SECONDS)
    return {topic: str(answer.result().topic_id) for topic, answer in answers.items()}


def ask_offsets(admin: AdminClient, places: Iterable[Place], spec: Any) -> dict[Place, Future[Any]]:
    """Counts open transactions too: a partition that waits on one is not drained."""
    requests = {place.at(0): spec for place in places}
    if not requests:
        return {}
    answers = admin.list_offsets(
        requests, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=REQUEST_SECONDS
    )
    return {Place(asked.topic, asked.partition): answer for asked, answer in answers.items()}


def ends(admin: AdminClient, places: Iterable[Place]) -> dict[Place, int]:
    answers = ask_offsets(admin, places, END)
    return {place: answer.result().offset for place, answer in answers.items()}


def beginnings(admin: AdminClient, places: Iterable[Place]) -> dict[Place, int]:
    answers = ask_offsets(admin, places, BEGINNING)
    return {place: answer.result().offset for place, answer in answers.items()}
