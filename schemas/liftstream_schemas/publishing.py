"""Writes the records' schemas as files.

python -m liftstream_schemas.publishing FOLDER
"""

import sys
from pathlib import Path

from msgspec import json

from liftstream_schemas import RECORDS, inputs
from liftstream_schemas.avro import avro_schema


def schema_files() -> dict[str, bytes]:
    """A JSON Schema for every record, and an Avro schema for each that is written."""
    schemas = {}
    for record in RECORDS:
        name = record.__name__
        dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        schemas[f"json/{name.lower()}.schema.json"] = dialect | json.schema(record)
        if record.__module__ != inputs.__name__:
            schemas[f"avro/{name.lower()}.avsc"] = avro_schema(record)
    return {path: json.format(json.encode(schema)) + b"\n" for path, schema in schemas.items()}


if __name__ == "__main__":
    for relative, content in schema_files().items():
        (path := Path(sys.argv[1]) / relative).parent.mkdir(exist_ok=True)
        path.write_bytes(content)
