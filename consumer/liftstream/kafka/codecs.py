"""How an application's records become bytes, and the other way round."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec import json, msgpack

from liftstream.config import Config
from liftstream.errors import InputError
from liftstream.ingest.reader import Deserializers

Encoders = Callable[[str], Callable[[Any], bytes]]  # by topic


class Codecs(NamedTuple):
    encoder: Encoders
    registry: Deserializers | None


def codecs(config: Config) -> Codecs:
    encode = (msgpack if config.output.format == "msgpack" else json).Encoder().encode
    if not config.registry:
        return Codecs(lambda _: encode, None)
    try:
        from liftstream.kafka.registry import Registry
    except ImportError:
        raise InputError(
            "registry: this needs liftstream's extra `registry`. Install it."
        ) from None
    registry = Registry(config)
    if config.output.format != "avro":
        return Codecs(lambda _: encode, registry.deserializer)
    return Codecs(lambda topic: partial(registry.serialize, topic), registry.deserializer)
