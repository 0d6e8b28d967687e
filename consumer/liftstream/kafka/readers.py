"""Reads Avro and JSON Schema messages by their writer's schema from the registry.

confluent-kafka's deserializers work through the schema again for each message, which costs several
times what decoding does. So they get only the schemas that have references or rules.
"""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro
from confluent_kafka.schema_registry import SchemaRegistryClient, dual_schema_id_deserializer
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationContext

# The default strategy asks the registry about the topic, which older registries do not know.
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}

Decode = Callable[[BytesIO], Any]


class Reader:
    def __init__(self, client: SchemaRegistryClient, format: str) -> None:
        self._client, self._is_avro = client, format == "avro"
        self._decoders: dict[object, Decode | None] = {}
        self._general: Any = (
            AvroDeserializer(client, conf=dict(BY_TOPIC))
            if self._is_avro
            else JSONDeserializer(
                None, schema_registry_client=client, conf=BY_TOPIC | {"validate": False}
            )
        )

    def __call__(self, data: Any, context: SerializationContext) -> Any:
        schema = SchemaId("AVRO" if self._is_avro else "JSON")
        payload = dual_schema_id_deserializer(data, context, schema)
        if (key := (schema.id, schema.guid)) not in self._decoders:
            self._decoders[key] = self._decoder(schema)
        decode = self._decoders[key]
        return decode(payload) if decode else self._general(data, context)

    def _decoder(self, named: SchemaId) -> Decode | None:
        if named.id is None:
            schema = self._client.get_schema_by_guid(str(named.guid))
        else:
            schema = self._client.get_schema(named.id)
        if schema.references or schema.rule_set:
            return None
        if not self._is_avro:
            return json.load
        parsed = fastavro.parse_schema(json.loads(schema.schema_str or ""))
        return lambda payload: fastavro.schemaless_reader(payload, parsed, None)
