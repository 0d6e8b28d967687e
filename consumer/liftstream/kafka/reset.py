"""Starts an application afresh."""

import shutil
import time

from confluent_kafka import KafkaError

from liftstream.config import Config
from liftstream.errors import LiftstreamError
from liftstream.kafka import cluster
from liftstream.kafka.clients import REQUEST_SECONDS, Clients
from liftstream.kafka.slot import application_folder
from liftstream.kafka.topics import Topics


class Reset:
    """What would be deleted."""

    def __init__(self, config: Config) -> None:
        self._clients, topics = Clients(config), Topics(config)
        self._admin = self._clients.admin()
        with self._clients.without_waiting(self._admin):
            existing = cluster.partition_counts(self._admin)
        self.group = config.name
        self.topics = [t for t in topics.written if t in existing and t not in topics.inputs]
        self.caches = sorted(application_folder(config).glob("slot-*/cache-*"))

    def carry_out(self) -> None:
        with self._clients.without_waiting(self._admin):
            self._delete_group()  # first, as Kafka refuses this while a worker runs
            # The settings go last, so that a worker refuses what an interrupted reset leaves.
            for topic in self.topics:
                self._admin.delete_topics([topic], request_timeout=REQUEST_SECONDS)[topic].result()
        for cache in self.caches:
            shutil.rmtree(cache)

    def _delete_group(self) -> None:
        deadline = time.monotonic() + REQUEST_SECONDS
        while failure := self._admin.delete_consumer_groups([self.group])[self.group].exception():
            code = failure.args[0].code()
            if code == KafkaError.GROUP_ID_NOT_FOUND:
                return
            if code == KafkaError.NON_EMPTY_GROUP:
                raise LiftstreamError(
                    f"Workers of {self.group!r} are running, so nothing was deleted. Stop them "
                    "first. One that was killed counts as running for ten seconds more."
                )
            if time.monotonic() > deadline:
                raise failure
            time.sleep(0.2)  # a new cluster has yet to elect the group's coordinator
