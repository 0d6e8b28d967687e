"""Schema Registry, through confluent-kafka's own serializers. It needs the ``registry`` extra."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import httpx2
import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from liftstream.config import Config
from liftstream.config.secrets import ClientSettings
from liftstream.errors import InputError, LiftstreamError, UnavailableError
from liftstream.ingest.messages import Messages
from liftstream.ingest.parsing import Deserialize
from liftstream.kafka.protobuf import ProtobufReader
from liftstream_schemas.avro import avro_schema, avro_value

# The default strategy asks the registry about the topic, which older registries do not know.
_BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
# Dates and the like become text, as they would be in JSON. A decimal is a number.
_as_json = msgspec.json.Encoder(decimal_format="number").encode


class Registry:
    def __init__(self, config: Config) -> None:
        self._settings = ClientSettings("registry", config.registry)
        try:
            self._client = SchemaRegistryClient({"timeout": 5, **self._settings.values})
        except (ValueError, TypeError) as error:
            raise InputError(f"registry: {self._settings.redact(str(error))}.") from None
        self._serializer = cache(self._new_serializer)

    def deserializer(self, format: str, topic: str) -> Deserialize:
        read: Callable[[Any, SerializationContext], Any]
        if format == "avro":
            read = AvroDeserializer(self._client, conf=dict(_BY_TOPIC))
        elif format == "json-schema":
            read = JSONDeserializer(None, schema_registry_client=self._client, conf=dict(_BY_TOPIC))
        else:
            read = ProtobufReader(self._client)

        def deserialize(messages: Messages, position: int) -> Any:
            headers = list(messages.headers(position) or ())  # a schema's id may be there
            context = SerializationContext(topic, MessageField.VALUE, headers)
            try:
                with self._asking():
                    record = read(messages.values[position], context)
                return msgspec.json.decode(_as_json(record))
            except LiftstreamError:
                raise
            except Exception as error:  # each library fails on broken bytes in its own ways
                raise ValueError(f"it is not {format} from the registry: {error}") from None

        return deserialize

    def serialize(self, topic: str, record: msgspec.Struct) -> bytes:
        try:
            with self._asking():
                context = SerializationContext(topic, MessageField.VALUE)
                data: bytes = self._serializer(type(record))(avro_value(record), context)
        except SchemaRegistryError as error:
            raise LiftstreamError(
                f"The registry refused the schema of {topic!r}: {error}."
            ) from None
        return data

    def _new_serializer(self, record: type) -> Any:
        return AvroSerializer(self._client, json.dumps(avro_schema(record)), conf=dict(_BY_TOPIC))

    def _is_registry(self) -> bool:
        """A plain 404 may also come from a registry that is too old for what a record asks."""
        try:
            self._client.get_subjects()
        except SchemaRegistryError as error:
            return bool(error.http_status_code != 404)
        except httpx2.HTTPError as error:
            raise UnavailableError(
                f"Schema Registry: {self._settings.redact(repr(error))}"
            ) from None
        return True

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """A registry that is down, or that refuses the user, is no reason to reject a record."""
        try:
            yield
        except httpx2.HTTPError as error:
            raise UnavailableError(
                f"Schema Registry: {self._settings.redact(repr(error))}"
            ) from None
        except SchemaRegistryError as error:
            reason = self._settings.redact(str(error))
            if error.http_status_code in (401, 403):
                raise LiftstreamError(f"registry: the login was refused: {reason}.") from None
            if error.http_status_code >= 500 or error.http_status_code in (408, 429):
                raise UnavailableError(f"Schema Registry: {reason}") from None
            if error.error_code < 40_000 and not self._is_registry():
                raise LiftstreamError(
                    f"registry.url: this is no Schema Registry: {reason}."
                ) from None
            raise
