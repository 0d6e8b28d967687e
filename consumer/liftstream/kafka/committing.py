"""Commits each turn's output, state and offsets as one transaction, while the next is read."""

import time
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import structlog
from confluent_kafka import Producer, TopicPartition

from liftstream.kafka.clients import REQUEST_SECONDS
from liftstream.kafka.publishing import publish
from liftstream.kafka.share import Application
from liftstream.kafka.tasks import Task
from liftstream.kafka.vitals import Vitals
from liftstream.output import Output
from liftstream_schemas import Alert

# The other alerts' messages may quote features, records or a plugin's error.
LOGGED_IN_FULL = {"silent_topic", "late_outcomes", "unmatched_outcomes", "sample_ratio"}

log = structlog.get_logger()


class _Pending(NamedTuple):
    seconds: Future[float]
    tasks: Collection[Task]
    alerts: list[Alert]


class Committer:
    """Between ``begin`` and ``settle`` no store may be written."""

    def __init__(self, application: Application, producer: Producer, vitals: Vitals) -> None:
        self._application, self._producer, self._vitals = application, producer, vitals
        self._thread = ThreadPoolExecutor(1, "commit")
        self._pending: _Pending | None = None

    def begin(self, tasks: Collection[Task], output: Output, generation: Any) -> None:
        """The stages have already run, so a slow plugin cannot outlast a transaction."""
        self.settle()
        if not output and not any(task.changed for task in tasks):
            return
        for task in tasks:
            task.save()
        (config, topics, *_, codecs), producer = self._application, self._producer
        started = time.monotonic()
        producer.begin_transaction()
        publish(output, producer.produce, topics, config.partitions, codecs)
        for task in tasks:
            task.log(producer.produce)
        # All offsets, every time: they fence a worker that has lost its tasks, and they make a
        # task's next owner wait for this transaction.
        offsets = [task.offset() for task in tasks]
        seconds = self._thread.submit(self._finish, offsets, generation, started)
        self._pending = _Pending(seconds, tasks, output.alerts)

    def wait(self) -> None:
        """Until Kafka has answered. Never raises."""
        wait([self._pending.seconds] if self._pending else [])

    def settle(self) -> None:
        """Waits for the transaction and brings the caches up to it, or raises its error."""
        pending, self._pending = self._pending, None
        if pending:
            self._vitals.committed(pending.alerts, pending.seconds.result())
            for task in pending.tasks:
                task.committed()
            for alert in pending.alerts:
                about = {"id": alert.id, "experiment": alert.experiment, "metric": alert.metric}
                about |= {"message": alert.message} if alert.kind in LOGGED_IN_FULL else {}
                log.warning("alert", kind=alert.kind, **about)

    def close(self) -> None:
        self._thread.shutdown()

    def _finish(self, offsets: list[TopicPartition], generation: Any, started: float) -> float:
        self._producer.send_offsets_to_transaction(offsets, generation, REQUEST_SECONDS)
        self._producer.commit_transaction(2 * REQUEST_SECONDS)
        return time.monotonic() - started
