"""Where each kind of record is read from, and where in a message its fields are."""

import re
import tomllib
from importlib.resources import files
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, field

from liftstream.blocks import Kind
from liftstream.errors import InputError, suggestion
from liftstream_schemas import Assignment, Outcome, Profile, Request

T = TypeVar("T")

RECORDS: dict[Kind, type[Struct]] = {
    "assignments": Assignment,
    "outcomes": Outcome,
    "profiles": Profile,
    "requests": Request,
}
Format = Literal["json", "msgpack", "avro", "protobuf", "json-schema"]
REGISTRY_FORMATS = ("avro", "protobuf", "json-schema")

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")
_PRESETS = files("liftstream.config") / "presets"


class Constant(Struct, frozen=True, forbid_unknown_fields=True):
    constant: str | float


Path = Annotated[str, Meta(min_length=1)]
Paths = Path | Constant | Annotated[list[Path | Constant], Meta(min_length=1)]
Scalar = str | int | bool


def listed(value: T | list[T]) -> list[T]:
    return value if isinstance(value, list) else [value]


def check_topic_name(key: str, name: str) -> None:
    if not _TOPIC_NAME.fullmatch(name):
        raise InputError(
            f"{key}: {name!r} cannot name a Kafka topic. "
            "Use up to 200 letters, digits, dots, dashes and underscores."
        )


class Input(Struct, frozen=True, omit_defaults=True):
    topic: str
    format: Format = "json"
    preset: str | None = None
    unwrap: Path | None = None
    skip_tombstones: bool = False
    where: dict[str, Scalar | list[Scalar]] = field(default_factory=dict)
    unit: Paths = "unit"
    experiment: Paths = "experiment"
    arm: Paths = "arm"
    time: Paths = "time"
    propensity: Paths = "propensity"
    event: Paths = "event"
    value: Paths = "value"
    id: Paths = "id"
    features: Path | list[Path] | dict[str, Paths] = "features"
    only_features: list[str] | None = None
    except_features: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_topic_name("topic", self.topic)
        for name in _FIELDS:
            for path in self.paths(name):
                if isinstance(path, str) and not re.fullmatch(
                    r"[^@].*|@key|@timestamp|@header\..+", path
                ):
                    raise InputError(
                        f"{name}: {path!r} is no source. Write @key, @timestamp or @header.NAME."
                    )

    def paths(self, name: str) -> list[str | Constant]:
        """Where a field is looked for, in turn."""
        value = getattr(self, name)
        if isinstance(value, dict):
            return [path for paths in value.values() for path in listed(paths)]
        return listed(value)


_FIELDS = sorted({name for record in RECORDS.values() for name in record.__struct_fields__})


def with_preset(kind: Kind, table: dict[str, Any]) -> dict[str, Any]:
    """The table over its preset's keys. Refuses the fields that this kind of record lacks."""
    for stray in table.keys() & set(_FIELDS) - set(RECORDS[kind].__struct_fields__):
        raise InputError(f"{kind}.{stray}: {kind} have no such field. Remove it.")
    if (name := table.get("preset")) is None:
        return table
    known = {entry.name.removesuffix(".toml"): entry for entry in _PRESETS.iterdir()}
    if str(name) not in known:
        raise InputError(f"{kind}.preset: there is no {name!r}. {suggestion(str(name), known)}")
    presets = tomllib.loads(known[name].read_text())
    if kind not in presets:
        raise InputError(f"{kind}.preset: {name!r} has no {kind}. Remove it, and map the fields.")
    return {**presets[kind], **table}
