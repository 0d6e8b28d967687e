"""Reads Protobuf by its writer's schema from the registry, so that no generated class is needed."""

from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, dual_schema_id_deserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationContext
from google.protobuf import empty_pb2, json_format, message_factory


class ProtobufReader:
    def __init__(self, client: SchemaRegistryClient) -> None:
        self._schemas: Any = ProtobufDeserializer(empty_pb2.Empty, {}, client)
        self._deserializers: dict[tuple[Any, ...], Any] = {}

    def __call__(self, data: Any, context: SerializationContext) -> Any:
        schema = SchemaId("PROTOBUF")
        dual_schema_id_deserializer(data, context, schema)
        key = schema.id, schema.guid, *(schema.message_indexes or ())
        if key not in self._deserializers:
            # The deserializer resolves the writer's schema, but has no public way to hand it over.
            writer = self._schemas._get_writer_schema(schema, None, "serialized")
            file, pool = self._schemas._get_parsed_schema(writer)
            descriptor = self._schemas._get_message_desc(
                pool, pool.FindFileByName(file.name), schema.message_indexes or [0]
            )
            message = message_factory.GetMessageClass(descriptor)
            self._deserializers[key] = ProtobufDeserializer(
                message, {"subject.name.strategy.type": "TOPIC"}
            )
        return _plain(self._deserializers[key](data, context))


def _plain(message: Any) -> Any:
    """Protobuf's own JSON mapping would turn 64-bit numbers into text."""
    if message.DESCRIPTOR.full_name.startswith("google.protobuf."):
        is_wrapper = message.DESCRIPTOR.file.name.endswith("wrappers.proto")
        return message.value if is_wrapper else json_format.MessageToDict(message)
    return {
        field.name: _value(field, getattr(message, field.name))
        for field in message.DESCRIPTOR.fields
        if not field.has_presence or message.HasField(field.name)
    }


def _value(field: Any, value: Any) -> Any:
    if field.message_type and field.message_type.GetOptions().map_entry:
        item = field.message_type.fields_by_name["value"]
        return {str(key): _single(item, each) for key, each in value.items()}
    return [_single(field, each) for each in value] if field.is_repeated else _single(field, value)


def _single(field: Any, value: Any) -> Any:
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return _plain(value) if field.message_type else value
