"""Reads a TOML file into a configuration. A mistake is reported with its key and a likely fix."""

import tomllib
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, Literal, cast, get_args, get_origin

import msgspec

from liftstream.blocks import Kind
from liftstream.config.inputs import Input, listed, with_preset
from liftstream.config.settings import Config, Duration, Http, Time
from liftstream.errors import InputError, suggestion
from liftstream.times import parse_duration, parse_time

_EXAMPLES = {
    "name": '"shop"',
    "topic": '"my-topic"',
    "event": '"purchase"',
    "aggregate": '"sum"',
    "window": '"24h"',
    "control": '"none"',
    "split": "{ control = 0.2, coupon = 0.8 }",
    "estimators": '["aipw", "forest"]',
    "joined": "true",
}


def load_config(path: Path) -> Config:
    try:
        return parse_config(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Text needs quotes.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_config(tables: Mapping[str, Any]) -> Config:
    config: Config = _read(tables, Config, "")
    return config


def _read(value: object, kind: Any, key: str) -> Any:
    """Goes table by table, since msgspec's own messages leave out the names of a dict's keys."""
    if kind == list[Input]:
        return _read_inputs(value, cast(Kind, key))
    if kind == Http | None:
        kind = Http
    is_struct = isinstance(kind, type) and issubclass(kind, msgspec.Struct)
    if not is_struct and get_origin(kind) is not dict:
        return _read_value(value, kind, key)
    if not isinstance(value, Mapping):
        raise InputError(f"{key}: it must be a table. Put its settings under [{key}].")
    if is_struct:
        return _read_struct(value, kind, f"{key}." if key else "")
    return {name: _read(item, get_args(kind)[1], f"{key}.{name}") for name, item in value.items()}


def _read_inputs(value: object, kind: Kind) -> list[Input]:
    """A table, or an array of them, each with a topic or a list of topics."""
    inputs = []
    for table in listed(value) or [{}]:
        if not isinstance(table, dict):
            raise InputError(f"{kind}: it must be a table. Put its settings under [{kind}].")
        for topic in listed(table.get("topic")) or [None]:
            own = (
                {**table, "topic": topic}
                if topic is not None
                else {k: v for k, v in table.items() if k != "topic"}
            )
            inputs.append(_read_struct(with_preset(kind, own), Input, f"{kind}."))
    return inputs


def _read_struct(table: Mapping[str, Any], kind: type[msgspec.Struct], prefix: str) -> Any:
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    for name in table:
        if name in fields:
            continue
        if prefix and name in Config.__struct_fields__:
            raise InputError(f"{prefix}{name}: it belongs at the top, above the first [table].")
        raise InputError(f"{prefix}{name}: there is no such key. {suggestion(name, fields)}")
    for name, field in fields.items():
        if field.required and name not in table:
            addition = f"{name} = {_EXAMPLES[name]}" if name in _EXAMPLES else f"a [{name}] table"
            raise InputError(f"{prefix}{name}: it is missing. Add it, as in: {addition}")
    values = {name: _read(item, fields[name].type, prefix + name) for name, item in table.items()}
    try:
        return kind(**values)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def _read_value(value: object, kind: Any, key: str) -> Any:
    if get_origin(kind) is Literal and value not in get_args(kind):
        hint = suggestion(str(value), get_args(kind))
        raise InputError(f"{key}: {value!r} is not one of its choices. {hint}")
    if key.startswith(("kafka.", "registry.")) and isinstance(value, Mapping):
        raise InputError(f'{key}: a key with dots needs quotes, as in "bootstrap.servers".')
    try:
        return msgspec.convert(value, kind, dec_hook=_read_time)
    except msgspec.ValidationError as error:
        name = key.rpartition(".")[2]
        example = f" Write it as in: {name} = {_EXAMPLES[name]}" if name in _EXAMPLES else ""
        raise InputError(f"{key}: {str(error).replace(' | null', '')}.{example}") from None


def _read_time(kind: type, value: object) -> int:
    if kind is Duration:
        return Duration(parse_duration(value))
    return Time(parse_time(value.isoformat() if isinstance(value, date) else value))
