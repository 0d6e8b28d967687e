"""Builds the Kafka clients from the user's settings and those that the guarantees rest on."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from liftstream.config import Config
from liftstream.config.secrets import ClientSettings
from liftstream.errors import InputError, LiftstreamError

C = TypeVar("C", AdminClient, Consumer, Producer)

REQUEST_SECONDS = 10.0

_DEFAULTS = {
    "log_level": 0,  # errors reach our log through the error callback
    "retry.backoff.ms": 10,  # a transaction that follows a commit waits this out
    "reconnect.backoff.max.ms": 1_000,
    "topic.metadata.refresh.interval.ms": 5_000,
}
_CONSUMER_DEFAULTS = {
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "fetch.error.backoff.ms": 100,
    "queued.max.messages.kbytes": 32_000,
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1_000,
}
_CONSUMER_FIXED = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "group.protocol": "classic",
    "partition.assignment.strategy": "range",  # shares out each stage evenly
}
# No compression, since some clients could not read the scores without a further library.
_PRODUCER_DEFAULTS = {
    "transaction.timeout.ms": 10_000,
    "queue.buffering.max.messages": 0,
    "linger.ms": 100,  # for full batches; a commit sends the rest at once
}
_PRODUCER_FIXED = {"enable.idempotence": True, "acks": "all", "partitioner": "murmur2_random"}
_ALL_FIXED = {"allow.auto.create.topics": False}
_RESERVED = {
    **_CONSUMER_FIXED,
    **_PRODUCER_FIXED,
    **_ALL_FIXED,
    **dict.fromkeys(["group.id", "group.instance.id", "transactional.id"]),
}

_LOGIN = "Check security.protocol, the sasl.* settings and the certificates under [kafka]."
_PERMISSION = "Grant it to this user; docs/operations.md lists what the worker needs."
_SIZE = "Let the worker's topics take messages of 1,000,000 bytes (max.message.bytes)."
_REMEDIES = {
    KafkaError._AUTHENTICATION: _LOGIN,
    KafkaError._SSL: _LOGIN,
    KafkaError.SASL_AUTHENTICATION_FAILED: _LOGIN,
    KafkaError.TOPIC_AUTHORIZATION_FAILED: _PERMISSION,
    KafkaError.GROUP_AUTHORIZATION_FAILED: _PERMISSION,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: _PERMISSION,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: _PERMISSION,
    KafkaError.MSG_SIZE_TOO_LARGE: _SIZE,
    KafkaError.RECORD_LIST_TOO_LARGE: _SIZE,
    KafkaError.POLICY_VIOLATION: "Create the topics by hand, as docs/operations.md lists them.",
    KafkaError.INVALID_REPLICATION_FACTOR: "Start more brokers, or lower the cluster's default.",
    KafkaError.INVALID_SESSION_TIMEOUT: 'Set "session.timeout.ms" under [kafka] within its limits.',
    KafkaError.INVALID_TRANSACTION_TIMEOUT: 'Lower "transaction.timeout.ms" under [kafka].',
    KafkaError.FENCED_INSTANCE_ID: "Another worker runs on a copy of this one's state_dir. "
    "Delete the copy, which is only a cache, and start that worker again.",
}


class _Log:
    """Takes librdkafka's own lines, which would otherwise go straight to standard error."""

    def __init__(self, settings: ClientSettings) -> None:
        self._redact, self._log = settings.redact, structlog.get_logger()

    def log(self, level: int, template: str, *values: object) -> None:
        # Debugging lines come only where the user has asked for them.
        line = self._redact(template % values)
        self._log.log(max(level, logging.INFO), "librdkafka", message=line)


class Clients:
    def __init__(self, config: Config) -> None:
        if not config.kafka.keys() & {"bootstrap.servers", "metadata.broker.list"}:
            raise InputError(
                'kafka."bootstrap.servers": it is missing. '
                'Add it under [kafka], as in: "bootstrap.servers" = "localhost:9092"'
            )
        for key, value in config.kafka.items():
            if key in _RESERVED and value != _RESERVED[key]:
                raise InputError(f'kafka."{key}": the worker sets this itself. Remove it.')
        self._name = config.name
        self._settings = ClientSettings("kafka", config.kafka)
        self._errors: dict[int, KafkaError] = {}  # the last of each code that a client reported

    def admin(self) -> AdminClient:
        return self._build(AdminClient, {}, {})

    def member(self, identity: str) -> Consumer:
        """The consumer that takes a place in the group."""
        fixed = {"group.id": self._name, "group.instance.id": identity}
        return self._build(Consumer, _CONSUMER_DEFAULTS, _CONSUMER_FIXED | fixed)

    def reader(self) -> Consumer:
        """A consumer that joins no group and commits nothing."""
        defaults = _CONSUMER_DEFAULTS | {"max.partition.fetch.bytes": 8_000_000}
        return self._build(Consumer, defaults, _CONSUMER_FIXED | {"group.id": self._name})

    def follower(self) -> Consumer:
        """A reader that mostly waits, at little cost."""
        defaults = _CONSUMER_DEFAULTS | {"fetch.wait.max.ms": 1_000}
        return self._build(Consumer, defaults, _CONSUMER_FIXED | {"group.id": self._name})

    def producer(self, identity: str | None = None) -> Producer:
        fixed = {"transactional.id": identity} if identity else {}
        return self._build(Producer, _PRODUCER_DEFAULTS, _PRODUCER_FIXED | fixed)

    def explain(self, failure: KafkaException, admin: AdminClient) -> str:
        """What went wrong lately. Raises instead where trying again cannot mend it."""
        admin.poll(0)  # delivers the errors of its connections, such as a failed login
        errors = [failure.args[0], *self._errors.values()]
        self._errors.clear()
        for error in errors:
            if remedy := _REMEDIES.get(error.code()):
                cause = self._settings.redact(error.str()).rstrip(".")
                raise LiftstreamError(f"Kafka refused: {cause}. {remedy}")
        return self._settings.redact("; ".join(dict.fromkeys(error.str() for error in errors)))

    @contextmanager
    def without_waiting(self, admin: AdminClient) -> Iterator[None]:
        """For commands that should fail, not wait, when Kafka does not answer."""
        try:
            yield
        except KafkaException as failure:
            reason = self.explain(failure, admin)
            raise LiftstreamError(f"Kafka did not answer: {reason}. Check its address.") from None

    def _build(self, client: type[C], defaults: Mapping[str, Any], fixed: Mapping[str, Any]) -> C:
        settings: dict[str, Any] = {
            **_DEFAULTS,
            **defaults,
            **self._settings.values,
            **fixed,
            **_ALL_FIXED,
        }
        settings |= {"error_cb": self._note, "logger": _Log(self._settings)}
        try:
            return client(settings)
        except KafkaException as error:
            cause = self._settings.redact(error.args[0].str())
            raise InputError(f"kafka: {cause}. The keys under [kafka] are librdkafka's.") from None

    def _note(self, error: KafkaError) -> None:
        self._errors[error.code()] = error
