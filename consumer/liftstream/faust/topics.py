"""Faust topics whose values are the records of ``liftstream_schemas``."""

from datetime import datetime
from typing import Any, Literal

import faust
import msgspec
import numpy as np
from faust.exceptions import ValueDecodeError
from faust.types import AppT, CodecArg, Message, TopicT
from faust.types.core import OpenHeadersArg
from msgspec import Struct

from liftstream.config import Config
from liftstream.config.inputs import RECORDS, Input
from liftstream.errors import InputError
from liftstream.times import parse_time

_FORMATS = {"json": msgspec.json, "msgpack": msgspec.msgpack}
# The keys of a mapping that leave each field where the record's own type has it.
_HARMLESS = {"topic", "format", "only_features", "except_features", "skip_tombstones"}


def input_topic(app: AppT, config: Config, kind: Literal["assignments", "outcomes"]) -> TopicT:
    """Of several topics, the one that holds plain records and nothing else."""
    plain = [each for each in getattr(config, kind) if _is_plain(each, config)]
    if not plain:
        raise InputError(
            f"{kind}: a typed Faust topic needs a topic of its own, in json or msgpack, with no "
            f"preset, `where` or mapped field. Add one under [[{kind}]], or declare yours with "
            "app.topic(); the worker reads it either way."
        )
    if len(plain) > 1:
        names = " and ".join(repr(each.topic) for each in plain)
        raise InputError(
            f"{kind}: {names} could each be the typed Faust topic. "
            "Declare the one that you mean with app.topic(); the worker reads them all."
        )
    return _typed(app, plain[0].topic, RECORDS[kind], plain[0].format)


def output_topic(app: AppT, config: Config, name: str, record: type[Struct]) -> TopicT:
    if config.output.format not in _FORMATS:
        raise InputError(
            f"output.format: a typed Faust topic reads json or msgpack, not {config.output.format}."
            f" Change it, or declare {name!r} with app.topic() and a codec of your own."
        )
    return _typed(app, name, record, config.output.format)


def _is_plain(mapping: Input, config: Config) -> bool:
    given = msgspec.to_builtins(mapping).keys()  # leaves out the defaults
    is_alone = len(config.topics[mapping.topic]) == 1
    return is_alone and given <= _HARMLESS and mapping.format in _FORMATS


def _typed(app: AppT, name: str, record: type[Struct], format: str) -> TopicT:
    return _Undeclared(app, topics=[name], schema=_RecordSchema(record, format))


class _Undeclared(faust.Topic):
    """``through`` would create it, with Faust's settings. Faust's own are derived as internal."""

    async def declare(self) -> None:
        if self.internal:
            await super().declare()


class _RecordSchema(faust.Schema[Any, Any]):
    def __init__(self, record: Any, format: str) -> None:
        super().__init__(value_type=record, key_serializer="raw")
        self._record, self._codec = record, _FORMATS[format]

    def loads_value(self, app: AppT, message: Message, **_: Any) -> Any:
        try:
            return self._codec.decode(message.value or b"", type=self._record)
        except msgspec.DecodeError as error:
            place = f"{message.topic}/{message.partition} at offset {message.offset}"
            raise ValueDecodeError(f"{place} holds no {self._record.__name__}: {error}") from None

    def dumps_value(
        self, app: AppT, value: Any, *, serializer: CodecArg = None, headers: OpenHeadersArg
    ) -> tuple[bytes, OpenHeadersArg]:
        if isinstance(value, bytes):  # as Faust forwards an event
            return value, headers
        try:
            return self._codec.encode(self._checked(value)), headers
        except (TypeError, ValueError, msgspec.ValidationError) as error:
            raise InputError(f"This {self._record.__name__} cannot be sent: {error}.") from None

    def _checked(self, value: Any) -> Any:
        """A struct takes any values. Better that its sender fails than that the worker rejects."""
        if not isinstance(value, self._record):
            expected = f"liftstream_schemas.{self._record.__name__}"
            raise TypeError(f"it is a {type(value).__qualname__}, and must be a {expected}")
        fields = msgspec.to_builtins(value, enc_hook=_builtin)
        if self._record in RECORDS.values():
            if isinstance(value.time, datetime) and value.time.utcoffset() is None:
                raise ValueError("its time has no zone. Use datetime.now(UTC)")
            parse_time(fields["time"])
        return msgspec.convert(fields, self._record)


def _builtin(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, faust.Record):
        return value.asdict()  # without the `__faust` that its own encoding adds
    raise TypeError(f"a {type(value).__qualname__} is no number, text or boolean")
