"""Somewhere for the demo's topics to live. Each gives the demo's configuration."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from confluent_kafka import Producer
from confluent_kafka.cimpl import NewTopic

from liftstream.config import Config, parse_config
from liftstream.demo.shop import shop_config
from liftstream.kafka.clients import REQUEST_SECONDS, Clients
from liftstream.kafka.reset import Reset
from liftstream.kafka.topics import Topics


@contextmanager
def embedded_broker(state_dir: str) -> Iterator[Config]:
    """librdkafka's built-in cluster, which speaks the real protocol on loopback.

    It cannot be asked to create topics: each appears on first use, with four partitions. Each of
    these keeps only its last 5 MiB, so the shop must not run far ahead of the worker.
    """
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = host.list_topics(timeout=REQUEST_SECONDS).brokers.values()
    config = _config("shop", f"{broker.host}:{broker.port}", state_dir)
    topics = Topics(config)
    for topic in (*topics.inputs, *topics.written):
        host.list_topics(topic, timeout=REQUEST_SECONDS)
    yield config


@contextmanager
def own_broker(address: str, state_dir: str) -> Iterator[Config]:
    """Topics under a new name, which are deleted afterwards."""
    config = _config(f"liftstream-demo-{uuid4().hex[:8]}", address, state_dir)
    clients, topics = Clients(config), Topics(config)
    admin, inputs = clients.admin(), list(topics.inputs)
    with clients.without_waiting(admin):
        creations = admin.create_topics([NewTopic(t, 2) for t in inputs], request_timeout=5)
        for creation in creations.values():
            creation.result()
        topics.create(admin, existing={})
    try:
        yield config
    finally:
        Reset(config).carry_out()
        for deletion in admin.delete_topics(inputs).values():
            deletion.result()


def _config(name: str, address: str, state_dir: str) -> Config:
    own = {"kafka": {"bootstrap.servers": address}, "state_dir": state_dir, "partitions": 4}
    return parse_config(shop_config(name) | own)
