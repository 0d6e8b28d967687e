"""The workload's events in the other formats that liftstream reads."""

import gzip
import json
from collections.abc import Callable
from pathlib import Path

import msgspec
import polars as pl
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from benchmarks.workload import Workload
from liftstream.kafka.readers import BY_TOPIC

_FIELD = descriptor_pb2.FieldDescriptorProto
_AVRO = {str: "string", int: "long", float: "double"}
_PROTOBUF = {str: _FIELD.TYPE_STRING, int: _FIELD.TYPE_INT64, float: _FIELD.TYPE_DOUBLE}
_JSON = {str: "string", int: "integer", float: "number"}


def send(app, workload: Workload, format: str, registry: str) -> None:
    client, encoders = SchemaRegistryClient({"url": registry}), {}
    for chunk in workload.chunks():
        for topic, records in zip((app.assignments, app.outcomes), chunk, strict=True):
            events = list(map(msgspec.json.decode, records))
            if topic not in encoders:
                encoders[topic] = _encoder(format, client, topic, events[0])
            app.send(topic, map(encoders[topic], events))


def _encoder(format: str, client, topic: str, sample: dict) -> Callable[[dict], bytes]:
    context, settings = SerializationContext(topic, "value"), dict(BY_TOPIC)
    if format == "protobuf":
        message = _protobuf_class(sample)
        serialize = ProtobufSerializer(message, client, settings)
        return lambda event: serialize(message(**event), context)
    if format == "avro":
        serialize = AvroSerializer(client, json.dumps(_avro(sample, "Event")), conf=settings)
    elif format == "json-schema":
        schema = json.dumps({"title": "Event", **_json_schema(sample)})
        serialize = JSONSerializer(schema, client, conf=settings | {"validate": False})
    else:
        return getattr(msgspec, format).encode
    return lambda event: serialize(event, context)


def _avro(value, name: str):
    if type(value) is not dict:
        return _AVRO[type(value)]
    fields = [{"name": key, "type": _avro(item, key)} for key, item in value.items()]
    return {"type": "record", "name": name, "fields": fields}


def _json_schema(value) -> dict:
    if type(value) is not dict:
        return {"type": _JSON[type(value)]}
    return {"type": "object", "properties": {k: _json_schema(item) for k, item in value.items()}}


def _protobuf_class(sample: dict):
    file = descriptor_pb2.FileDescriptorProto(name="e.proto", syntax="proto3")

    def declare(name: str, value: dict) -> None:
        message = file.message_type.add(name=name)
        for number, (key, item) in enumerate(value.items(), 1):
            if type(item) is dict:
                declare(key.title(), item)
                kind = {"type": _FIELD.TYPE_MESSAGE, "type_name": f".{key.title()}"}
            else:
                kind = {"type": _PROTOBUF[type(item)]}
            message.field.add(name=key, number=number, **kind)

    declare("Event", sample)
    (pool := descriptor_pool.DescriptorPool()).Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Event"))


def converted(lines: Path, suffix: str) -> Path:
    """A JSON Lines file of events, in another format."""
    if suffix == ".jsonl":
        return lines
    path = lines.with_suffix(suffix)
    if suffix == ".jsonl.gz":
        path.write_bytes(gzip.compress(lines.read_bytes(), 1))
        return path
    table = pl.read_ndjson(lines)
    return written(table.unnest("features") if "features" in table else table, path)


def written(table: pl.DataFrame, path: Path) -> Path:
    how = {".csv": "csv", ".jsonl": "ndjson", ".parquet": "parquet", ".xlsx": "excel"}[path.suffix]
    getattr(table, f"write_{how}")(path)
    return path
