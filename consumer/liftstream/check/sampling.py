"""Reads the latest records of each input topic as the worker would."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np
from confluent_kafka import Consumer, Message

from liftstream.blocks import Kind
from liftstream.config import Config
from liftstream.ingest.reader import Reader, Reading, Recipe
from liftstream.kafka import cluster
from liftstream.kafka.clients import Clients
from liftstream.kafka.cluster import Place
from liftstream.kafka.codecs import codecs
from liftstream.kafka.reading import as_input, read_to_end
from liftstream.kafka.topics import Topics
from liftstream.times import wall_clock


@dataclass
class Sample:
    topic: str
    kinds: list[Kind]
    records: int = 0
    tables: dict[Kind, Any] = field(default_factory=dict)
    reasons: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)  # also those that no metric counts
    example: bytes = b""  # a message that was not taken

    def add(self, reading: Reading, messages: list[Message]) -> None:
        self.records += len(reading.times)
        self.reasons.update(reading.failures.values())
        self.events.update(reading.events)
        for kind, _, table in reading.taken:
            if known := self.tables.get(kind):
                self.tables[kind] = known.concat([known, table])
            elif table:
                self.tables[kind] = table
        if not self.example and len(left := np.flatnonzero(~reading.is_taken())):
            self.example = messages[reading.positions[left[0]]].value() or b""


def sample_topics(config: Config, size: int) -> list[Sample]:
    clients, registry = Clients(config), codecs(config).registry
    admin, samples = clients.admin(), []
    with clients.without_waiting(admin), closing(clients.reader()) as consumer:
        counts = cluster.partition_counts(admin)
        Topics(config).check_inputs(counts)
        for topic in config.topics:
            recipe, places = (
                Recipe.of(config, topic),
                [Place(topic, p) for p in range(counts[topic])],
            )
            beginnings, ends = cluster.beginnings(admin, places), cluster.ends(admin, places)
            samples.append(sample := Sample(topic, recipe.kinds))
            share = -(-size // len(places))
            for place in places:
                if messages := _read(
                    consumer, place, max(beginnings[place], ends[place] - share), ends[place]
                ):
                    reading = Reader(recipe, *place, registry).read(
                        as_input(messages), wall_clock()
                    )
                    sample.add(reading, messages)
    return samples


def _read(consumer: Consumer, place: Place, start: int, end: int) -> list[Message]:
    if start == end:
        return []
    consumer.assign([place.at(start)])
    return list(takewhile(lambda message: (message.offset() or 0) < end, read_to_end(consumer)))
