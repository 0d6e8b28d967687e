"""Turns messages into columns, and says why where one cannot be read."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

from liftstream.blocks import Assignments, Origins, Outcomes
from liftstream.columns import Ints, Labels, hashes
from liftstream.features import Features
from liftstream.limits import MAX_RECORD_BYTES
from liftstream.times import parse_time
from liftstream_schemas import Assignment, Outcome, Request

R = TypeVar("R", Assignment, Outcome, Request)


class Decoded(NamedTuple, Generic[R]):
    records: list[R]
    times: Ints
    positions: Ints  # of the records among the messages
    failures: dict[int, str]  # the reasons, by position


class Decoder(Generic[R]):
    def __init__(self, record: type[R], format: str) -> None:
        codec = msgspec.json if format == "json" else msgspec.msgpack
        self._decode: Callable[[Any], R] = codec.Decoder(record, strict=False).decode

    def decode(self, messages: Sequence[bytes | None], now: int) -> Decoded[R]:
        records: list[R] = []
        times, failures = [], {}
        for position, message in enumerate(messages):
            try:
                if not message:
                    raise ValueError("the message is empty")
                if len(message) > MAX_RECORD_BYTES:
                    raise ValueError(f"the message is over {MAX_RECORD_BYTES:,} bytes")
                record = self._decode(message)
                # Escapes can make text six times longer in the JSON of a row or a reject.
                if 6 * len(message) > MAX_RECORD_BYTES and _is_too_long(record):
                    raise ValueError(f"its fields are over {MAX_RECORD_BYTES:,} bytes as JSON")
                is_now = record.time is None and isinstance(record, Request)
                times.append(now if is_now else parse_time(record.time))
                records.append(record)
            except (ValueError, msgspec.MsgspecError, RecursionError) as error:
                failures[position] = str(error)
        positions = np.delete(np.arange(len(messages)), list(failures))
        return Decoded(records, np.array(times, np.int64), positions, failures)


def _is_too_long(record: object) -> bool:
    return len(msgspec.json.encode(record, enc_hook=str)) > MAX_RECORD_BYTES


def request_columns(records: list[Request], times: Ints, origins: Origins) -> Assignments:
    armless = [Assignment(r.unit, r.experiment, "", r.time, r.features) for r in records]
    return assignment_columns(armless, times, origins)


def assignment_columns(records: list[Assignment], times: Ints, origins: Origins) -> Assignments:
    units = [str(record.unit) for record in records]
    return Assignments(
        time=times,
        key=hashes(units),
        unit=np.array(units, object),
        experiment=Labels.of([str(record.experiment) for record in records]),
        arm=Labels.of([str(record.arm) for record in records]),
        propensity=np.array([record.propensity for record in records], np.float64),
        features=Features.of([record.features or {} for record in records]),
        origin=origins,
    )


def outcome_columns(records: list[Outcome], times: Ints, origins: Origins) -> Outcomes:
    units = [str(record.unit) for record in records]
    return Outcomes(
        time=times,
        key=hashes(units),
        unit=np.array(units, object),
        event=Labels.of([str(record.event) for record in records]),
        value=np.array([record.value for record in records], np.float64),
        id=np.array(["" if record.id is None else str(record.id) for record in records], object),
        origin=origins,
    )
