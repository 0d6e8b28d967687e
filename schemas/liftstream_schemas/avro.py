"""Avro schemas and values for the output records, derived from their types."""

import math
from typing import Any

from msgspec import Struct, inspect, structs

_SIMPLE = {
    inspect.NoneType: "null",
    inspect.BoolType: "boolean",
    inspect.IntType: "long",
    inspect.FloatType: "double",
    inspect.StrType: "string",
    inspect.BytesType: "bytes",
}
_SCALARS = ["null", "boolean", "double", "string"]


def avro_schema(record: type) -> Any:
    return _schema(inspect.type_info(record), set())


def _schema(kind: inspect.Type, defined: set[type]) -> Any:
    match kind:
        case inspect.StructType(cls=record) if record in defined:
            return record.__name__
        case inspect.StructType(cls=record, fields=fields):
            defined.add(record)
            return {
                "type": "record",
                "name": record.__name__,
                "namespace": "liftstream",
                "fields": [_field(field, defined) for field in fields],
            }
        case inspect.UnionType(types=types):
            members = [_schema(member, defined) for member in types]
            return sorted(members, key=lambda member: member != "null")
        case inspect.DictType(value_type=values):
            return {"type": "map", "values": _schema(values, defined)}
        case inspect.CollectionType(item_type=items):
            return {"type": "array", "items": _schema(items, defined)}
        case inspect.LiteralType():
            return "string"
        case inspect.AnyType():  # a late record's field: a scalar, or its features
            return [*_SCALARS, {"type": "map", "values": _SCALARS}]
    return _SIMPLE[type(kind)]


def _field(field: inspect.Field, defined: set[type]) -> dict[str, Any]:
    schema = _schema(field.type, defined)
    is_optional = isinstance(schema, list) and schema[0] == "null"
    return {"name": field.name, "type": schema} | ({"default": None} if is_optional else {})


def avro_value(value: Any) -> Any:
    """A record as plain data with all its fields. As in JSON, an infinite bound is null."""
    if isinstance(value, Struct):
        value = structs.asdict(value)
    if isinstance(value, dict):
        return {key: avro_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(avro_value, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
