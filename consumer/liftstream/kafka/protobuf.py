"""Reads Protobuf by its writer's schema from the registry, so that no generated class is needed."""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, dual_schema_id_deserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationContext
from google.protobuf import empty_pb2, json_format, message_factory

Convert = Callable[[Any], Any]


class ProtobufReader:
    def __init__(self, client: SchemaRegistryClient) -> None:
        self._schemas: Any = ProtobufDeserializer(empty_pb2.Empty, {}, client)
        self._classes: dict[tuple[Any, ...], Any] = {}

    def __call__(self, data: Any, context: SerializationContext) -> Any:
        schema = SchemaId("PROTOBUF")
        payload = dual_schema_id_deserializer(data, context, schema)
        key = schema.id, schema.guid, *(schema.message_indexes or ())
        if key not in self._classes:
            # The deserializer resolves the writer's schema, but has no public way to hand it over.
            writer = self._schemas._get_writer_schema(schema, None, "serialized")
            file, pool = self._schemas._get_parsed_schema(writer)
            descriptor = self._schemas._get_message_desc(
                pool, pool.FindFileByName(file.name), schema.message_indexes or [0]
            )
            self._classes[key] = message_factory.GetMessageClass(descriptor)
        return _plain(self._classes[key].FromString(payload.read()))


def _plain(message: Any) -> Any:
    """Protobuf's own JSON mapping would turn 64-bit numbers into text."""
    return _converter(message.DESCRIPTOR)(message)


@cache
def _converter(descriptor: Any) -> Convert:
    if descriptor.full_name.startswith("google.protobuf."):
        is_wrapper = descriptor.file.name.endswith("wrappers.proto")
        return attrgetter("value") if is_wrapper else json_format.MessageToDict
    fields = [(each.name, each.has_presence, _of_field(each)) for each in descriptor.fields]
    return lambda message: {
        name: convert(getattr(message, name)) if convert else getattr(message, name)
        for name, is_optional, convert in fields
        if not is_optional or message.HasField(name)
    }


def _of_field(field: Any) -> Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        item = _of_single(field.message_type.fields_by_name["value"]) or _same
        return lambda entries: {str(key): item(each) for key, each in entries.items()}
    single = _of_single(field)
    return (lambda items: list(map(single or _same, items))) if field.is_repeated else single


def _of_single(field: Any) -> Convert | None:
    if field.enum_type:
        names = {number: each.name for number, each in field.enum_type.values_by_number.items()}
        return lambda number: names.get(number, number)
    return _plain if field.message_type else None


def _same(value: Any) -> Any:
    return value
