"""Follows paths into many documents at once."""

import re
from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np

from liftstream.columns import Ints
from liftstream.config.inputs import Constant
from liftstream.ingest.messages import Messages
from liftstream.ingest.parsing import Document, each
from liftstream.ingest.shapes import values_of

_parse = msgspec.json.Decoder(Document).decode
_NO_OBJECT: Document = {}


def steps(path: str) -> tuple[str, ...]:
    """A backslash keeps a dot as part of a key."""
    return tuple(step.replace("\\.", ".") for step in re.split(r"(?<!\\)\.", path))


def _as_object(value: object) -> Any:
    """An object, or JSON for one inside a string."""
    if isinstance(value, dict | msgspec.Struct):
        return value
    if value is None or value == "":
        return {}
    if isinstance(value, str):
        return _parse(value)
    raise ValueError("not an object")


class Lookup:
    def __init__(self, documents: list[Document], messages: Messages, positions: Ints) -> None:
        self._messages, self._positions = messages, positions
        self._objects: dict[tuple[str, ...], list[Document]] = {(): documents}

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, rows: Ints) -> Self:
        """Of distinct, ascending rows."""
        if len(rows) == len(self):
            return self
        chosen = rows.tolist()
        part = type(self)([], self._messages, self._positions[rows])
        part._objects = {path: [known[r] for r in chosen] for path, known in self._objects.items()}
        return part

    def unwrapped(self, key: str) -> Self:
        """Each document's content under a key, where it has that key."""
        inner: list[Any] = [document.get(key) for document in self._objects[()]]
        if not set(map(type, inner)) <= {dict}:
            inner = [
                i if type(i) is dict else d for i, d in zip(inner, self._objects[()], strict=True)
            ]
        return type(self)(inner, self._messages, self._positions)

    def column(self, paths: Sequence[str | Constant]) -> list[Any]:
        """For each document, the first of the paths' values that is neither null nor empty text."""
        first, *fallbacks = paths
        values = self._values(first)
        if fallbacks and not all(values):
            blank = [row for row, value in enumerate(values) if value is None or value == ""]
            for row, value in zip(
                blank, self[np.array(blank, np.int64)].column(fallbacks), strict=True
            ):
                values[row] = value
        return values

    def objects(self, paths: Sequence[str]) -> tuple[list[Document], list[int]]:
        """For each document, the first of the paths' objects that is not empty; and the rows where
        a path holds something else."""
        first, *fallbacks = paths
        found = self._at(steps(first))
        empty = [] if all(found) else [row for row, value in enumerate(found) if not value]
        wrong = [row for row in empty if found[row] is _NO_OBJECT]
        if fallbacks and empty:
            found = list(found)
            others, also_wrong = self[np.array(empty)].objects(fallbacks)
            for row, value in zip(empty, others, strict=True):
                found[row] = value
            wrong += [empty[index] for index in also_wrong]
        return found, wrong

    def _values(self, path: str | Constant) -> list[Any]:
        if isinstance(path, Constant):
            return [path.constant] * len(self)
        if not path.startswith("@"):
            *parents, key = steps(path)
            return values_of(self._at(tuple(parents)), key)
        messages, positions = self._messages, self._positions.tolist()
        if path == "@timestamp":
            return list(map(messages.arrival, positions))
        if path == "@key":
            raw = list(map(messages.key, positions))
        else:
            name = path.removeprefix("@header.")
            raw = [dict(messages.headers(position) or ()).get(name) for position in positions]
        return each(lambda value: value.decode() if value else None, raw, None)[0]

    def _at(self, path: tuple[str, ...]) -> list[Document]:
        """An empty object stands for anything else."""
        if path not in self._objects:
            values = values_of(self._at(path[:-1]), path[-1])
            kinds = set(map(type, values))
            are_objects = all(issubclass(kind, dict | msgspec.Struct) for kind in kinds)
            parse = _parse if kinds == {str} and all(values) else _as_object
            self._objects[path] = values if are_objects else each(parse, values, _NO_OBJECT)[0]
        return self._objects[path]
