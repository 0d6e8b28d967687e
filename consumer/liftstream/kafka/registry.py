"""Schema Registry, through confluent-kafka's own serializers. It needs the ``registry`` extra."""

import json
from functools import cache
from typing import Any

import httpx2
import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext

from liftstream.config import Config
from liftstream.config.secrets import ClientSettings
from liftstream.errors import InputError, LiftstreamError, UnavailableError
from liftstream.ingest.messages import Messages
from liftstream.ingest.parsing import Deserialize
from liftstream.kafka.protobuf import ProtobufReader
from liftstream.kafka.readers import BY_TOPIC, Reader
from liftstream_schemas.avro import avro_schema, avro_value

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
        read = (
            ProtobufReader(self._client) if format == "protobuf" else Reader(self._client, format)
        )

        def deserialize(messages: Messages, position: int) -> Any:
            headers = list(messages.headers(position) or ())  # a schema's id may be there
            context = SerializationContext(topic, MessageField.VALUE, headers)
            try:
                return msgspec.json.decode(_as_json(read(messages.values[position], context)))
            except Exception as error:  # each library fails on broken bytes in its own ways
                self._raise_if_unavailable(error)
                raise ValueError(f"it is not {format} from the registry: {error}") from None

        return deserialize

    def serialize(self, topic: str, record: msgspec.Struct) -> bytes:
        context = SerializationContext(topic, MessageField.VALUE)
        try:
            data: bytes = self._serializer(type(record))(avro_value(record), context)
        except (SchemaRegistryError, httpx2.HTTPError) as error:
            self._raise_if_unavailable(error)
            raise LiftstreamError(
                f"The registry refused the schema of {topic!r}: {error}."
            ) from None
        return data

    def _new_serializer(self, record: type) -> Any:
        return AvroSerializer(self._client, json.dumps(avro_schema(record)), conf=dict(BY_TOPIC))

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

    def _raise_if_unavailable(self, error: Exception) -> None:
        """A registry that is down, or that refuses the user, is no reason to reject a record."""
        if isinstance(error, httpx2.HTTPError):
            raise UnavailableError(
                f"Schema Registry: {self._settings.redact(repr(error))}"
            ) from None
        if not isinstance(error, SchemaRegistryError):
            return
        reason = self._settings.redact(str(error))
        if error.http_status_code in (401, 403):
            raise LiftstreamError(f"registry: the login was refused: {reason}.") from None
        if error.http_status_code >= 500 or error.http_status_code in (408, 429):
            raise UnavailableError(f"Schema Registry: {reason}") from None
        if error.error_code < 40_000 and not self._is_registry():
            raise LiftstreamError(f"registry.url: this is no Schema Registry: {reason}.") from None
