"""How an application's records become bytes, and the other way round."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from msgspec import json, msgpack

from liftstream.config import Config
from liftstream.errors import InputError
from liftstream.ingest.reader import Deserializers
from liftstream.records import Records

Encoders = Callable[[str], Callable[[Any], bytes]]  # by topic


class Codecs(NamedTuple):
    encoder: Encoders
    registry: Deserializers | None
    is_json: bool

    def messages(self, topic: str, records: Records[Any]) -> Iterator[bytes]:
        return records.json_messages() if self.is_json else map(self.encoder(topic), records)


def codecs(config: Config) -> Codecs:
    encode = (msgpack if config.output.format == "msgpack" else json).Encoder().encode
    is_json = config.output.format == "json"
    if not config.registry:
        return Codecs(lambda _: encode, None, is_json)
    try:
        from liftstream.kafka.registry import Registry
    except ImportError:
        raise InputError(
            "registry: this needs liftstream's extra `registry`. Install it."
        ) from None
    registry = Registry(config)
    if config.output.format != "avro":
        return Codecs(lambda _: encode, registry.deserializer, is_json)
    return Codecs(lambda topic: partial(registry.serialize, topic), registry.deserializer, is_json)
