"""Sorts what a consumer returns by partition."""

from collections.abc import Iterator
from itertools import compress, count, groupby, repeat
from operator import is_not
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message

from liftstream.errors import StateError
from liftstream.ingest.messages import Messages
from liftstream.kafka.clients import REQUEST_SECONDS
from liftstream.kafka.cluster import Place


class Stretch(NamedTuple):
    """Consecutive messages of one partition. With none, the reader has reached the end."""

    place: Place
    messages: list[Message]
    position: int  # the next offset to read


def stretches(messages: list[Message]) -> Iterator[Stretch]:
    are_events = map(is_not, map(Message.error, messages), repeat(None))
    start = 0
    for stop in [*compress(count(), are_events), len(messages)]:
        for _, of_topic in groupby(messages[start:stop], Message.topic):
            for _, of_partition in groupby(of_topic, Message.partition):
                run = list(of_partition)
                yield Stretch(_place(run[0]), run, (run[-1].offset() or 0) + 1)
        yield from map(_end, messages[stop : stop + 1])
        start = stop + 1


def _end(event: Message) -> Stretch:
    """Raises on any event other than the end of a partition."""
    error = event.error()
    if error and error.code() == KafkaError._PARTITION_EOF:
        return Stretch(_place(event), [], event.offset() or 0)
    if error and error.code() == KafkaError._AUTO_OFFSET_RESET:
        raise StateError(lost_offsets(_place(event)))
    raise KafkaException(error)


def _place(message: Message) -> Place:
    return Place(message.topic() or "", message.partition() or 0)


def as_input(messages: list[Message]) -> Messages:
    offsets = np.arange(len(messages)) + (messages[0].offset() or 0)
    if offsets[-1] != messages[-1].offset():  # there are gaps
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
    return Messages(
        list(map(Message.value, messages)),
        offsets,
        arrival=lambda at: max(messages[at].timestamp()[1], 0) * 1_000 or None,
        key=lambda at: messages[at].key(),
        headers=lambda at: list(dict(messages[at].headers() or ()).items()),
    )


def read_whole(reader: Consumer, topic: str) -> Iterator[Message]:
    """The committed messages of a topic of one partition, which the reader then follows."""
    # Left to find the beginning itself, a new consumer waits half a second.
    offsets = reader.get_watermark_offsets(Place(topic, 0).at(0), timeout=REQUEST_SECONDS)
    reader.assign([Place(topic, 0).at(offsets[0])])
    return read_to_end(reader)


def read_to_end(reader: Consumer) -> Iterator[Message]:
    """The committed messages of the one partition that the reader is assigned."""
    while (message := reader.poll(REQUEST_SECONDS)) is not None:
        if not next(stretches([message])).messages:
            return
        yield message
    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Reading timed out"))


def lost_offsets(place: Place) -> str:
    return (
        f"Records of {place} that the worker has yet to read are gone: retention deleted them, or "
        "the topic was made anew. Going on would count lost outcomes as zeros. Raise the topic's "
        "retention above your longest stop, and start afresh with `liftstream reset`."
    )
