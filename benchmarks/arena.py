"""One broker, the workload on it, and a fresh application for each run."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from confluent_kafka import Producer

from benchmarks.workload import SETTINGS, Workload
from tests.support.app import App
from tests.support.broker import Broker, running_broker

PARTITIONS = 4
# Kafka's own default. Workers and threads that start together then share the first assignment.
GATHERING = {"group.initial.rebalance.delay.ms": 3_000}


class Events(NamedTuple):
    workload: Workload
    assignments: str
    outcomes: str
    ends: dict[str, list[int]]
    messages: int
    spend: np.ndarray


class Arena:
    def __init__(self, broker: Broker) -> None:
        self.broker, self._sent = broker, {}

    def events(self, workload: Workload) -> Events:
        """Sent once, and partitioned as Java would, so that no peer has to repartition."""
        if workload not in self._sent:
            app = self._app(self.broker.folder, {})
            keyed = {"partitioner": "murmur2_random", "queue.buffering.max.messages": 0}
            app.producer = Producer(app.client | keyed)
            messages, topics = workload.send(app), (app.assignments, app.outcomes)
            ends = {topic: app.ends(topic) for topic in topics}
            self._sent[workload] = Events(workload, *topics, ends, messages, workload.spend())
        return self._sent[workload]

    @contextmanager
    def application(self, events: Events) -> Iterator[App]:
        """Its processes, topics and state are gone afterwards."""
        inputs = {
            "assignments": {"topic": events.assignments},
            "outcomes": {"topic": events.outcomes},
        }
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(self._app(Path(folder), SETTINGS | inputs)) as app,
        ):
            yield app

    def _app(self, folder: Path, settings: dict) -> App:
        return App(self.broker.address, folder, settings, partitions=(PARTITIONS, PARTITIONS))


@contextmanager
def open_arena() -> Iterator[Arena]:
    with running_broker(**GATHERING) as broker:
        yield Arena(broker)
