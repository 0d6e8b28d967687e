"""Turns messages into documents, and says why where one cannot be read."""

import json
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypedDict, TypeVar

import msgspec
import numpy as np

from liftstream.columns import Ints, ranges
from liftstream.ingest.messages import Messages
from liftstream.ingest.shapes import UNREADABLE, Shape, can_name_a_field
from liftstream.limits import MAX_MESSAGE_BYTES, MAX_MESSAGE_RECORDS, MAX_RECORD_BYTES
from liftstream.times import DAWN, parse_alike_times, parse_time

T = TypeVar("T")
Document = dict[str, Any]
Failures = dict[int, str]  # reasons, by row
Deserialize = Callable[[Messages, int], Any]
"""Reads the message at a position. Raises ``ValueError`` if that will never be possible."""

_SURELY_SMALL = MAX_RECORD_BYTES // 6  # escapes can make text six times longer in JSON


class Parsed(NamedTuple):
    """A message that holds an array gives a document an item. One that fails gives an empty one."""

    documents: list[Document]
    positions: Ints  # of each one's message
    serials: Ints  # tell the documents apart, however their messages are read
    failures: Failures


def each(function: Callable[[Any], T], values: Sequence[Any], blank: T) -> tuple[list[T], Failures]:
    """Maps values, with ``blank`` in the place of those that fail."""
    results: list[T] = []
    failures: Failures = {}
    remaining = map(function, values)
    while True:
        try:
            results.extend(remaining)  # keeps what came before a failure, and can go on after it
            return results, failures
        except UNREADABLE as error:
            failures[len(results)] = str(error)[:300]
            results.append(blank)


class Parser:
    def __init__(
        self,
        format: str,
        roots: set[str],
        features: set[str] | None,
        deserialize: Deserialize | None,
    ) -> None:
        """Only the top-level keys among ``roots`` are built. With ``features``, which are as for
        ``Shape``, documents may be structs."""
        shape: Any = TypedDict("Record", dict.fromkeys(roots, Any), total=False)  # type: ignore[misc]
        codec = msgspec.msgpack if format == "msgpack" else msgspec.json
        self._decode = codec.Decoder(shape | list[Any]).decode
        self._format, self._deserialize, self._shape = format, deserialize, None
        if features is not None and not deserialize and all(map(can_name_a_field, roots)):
            self._shape = Shape(codec.Decoder, roots, features)

    def parse(self, messages: Messages) -> Parsed:
        if (
            self._shape
            and _are_small(messages)
            and (structs := self._shape.decode(messages.values))
        ):
            positions = np.arange(len(structs))
            return Parsed(structs, positions, positions << 32, {})
        values = [value or b"" for value in messages.values]
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        refused = dict.fromkeys(np.flatnonzero(sizes == 0).tolist(), "the message is empty")
        for position in np.flatnonzero(sizes > MAX_MESSAGE_BYTES).tolist():
            values[position], refused[position] = b"", f"it is over {MAX_MESSAGE_BYTES:,} bytes"
        found: list[Any]
        if deserialize := self._deserialize:
            found, failures = each(
                lambda at: deserialize(messages, at) if values[at] else {}, range(len(values)), {}
            )
        else:
            found, failures = each(self._decode, values, {})
            if self._format == "json":
                _allow_nan(values, found, failures)
        parsed = _flattened(found, failures | refused)
        for row in np.flatnonzero(sizes[parsed.positions] > _SURELY_SMALL).tolist():
            for reason in each(check_size, [parsed.documents[row]], None)[1].values():
                parsed.documents[row], parsed.failures[row] = {}, reason
        if self._shape:
            self._shape.learn(parsed.documents)
        return parsed


def times_of(values: list[Any]) -> tuple[Ints, Failures]:
    """With ``DAWN`` in the place of those that fail."""
    if (alike := parse_alike_times(values)) is not None:
        return alike, {}
    times, failures = each(parse_time, values, DAWN)
    return np.array(times, np.int64), failures


def check_size(value: object) -> None:
    if len(msgspec.json.encode(value, enc_hook=str)) > MAX_RECORD_BYTES:
        raise ValueError(f"its fields are over {MAX_RECORD_BYTES:,} bytes as JSON")


def _are_small(messages: Messages) -> bool:
    return max(map(len, filter(None, messages.values)), default=0) <= _SURELY_SMALL


def _allow_nan(values: Sequence[bytes], found: list[Any], failures: Failures) -> None:
    """Python's own encoder writes NaN and Infinity, which JSON lacks. They are read as null."""
    rows = [row for row in failures if b"NaN" in values[row] or b"Infinity" in values[row]]
    mended: list[Any]
    mended, failed = each(
        lambda row: msgspec.json.decode(msgspec.json.encode(json.loads(values[row]))), rows, {}
    )
    for index, row in enumerate(rows):
        if index not in failed:
            found[row] = mended[index]
            del failures[row]


def _flattened(found: list[Any], failures: Failures) -> Parsed:
    positions = np.arange(len(found))
    if set(map(type, found)) <= {dict}:
        return Parsed(found, positions, positions << 32, failures)
    for position, value in enumerate(found):
        if type(value) is list and len(value) > MAX_MESSAGE_RECORDS:
            found[position], failures[position] = (
                {},
                f"it holds over {MAX_MESSAGE_RECORDS:,} records",
            )
    items = [value if type(value) is list and value else [value] for value in found]
    counts = np.fromiter(map(len, items), np.int64, len(items))
    starts = (np.cumsum(counts) - counts).tolist()
    failures = {starts[position]: reason for position, reason in failures.items()}
    documents = list(chain.from_iterable(items))
    for row, document in enumerate(documents):
        if type(document) is not dict:
            documents[row], failures[row] = {}, "it is not an object"
    return Parsed(
        documents, np.repeat(positions, counts), ranges(positions << 32, counts), failures
    )
