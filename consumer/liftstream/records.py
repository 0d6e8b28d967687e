"""Many records of one kind, written as one whose values may be columns."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import repeat
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Raw, Struct, json

from liftstream.columns import Bytes, Ints
from liftstream.texts import Texts, gathered

R = TypeVar("R", bound=Struct)

_GAP = Raw(b"\n")  # JSON holds no other newline


class Records(Generic[R]):
    """Among the fields, and the values of a field that is a dict, a list or ``Texts`` has a value
    for each record. Anything else is the same for all. One field at least must be such a column."""

    def __init__(self, kind: type[R], fields: Sequence[object]) -> None:
        self._kind, self._fields = kind, fields

    def __iter__(self) -> Iterator[R]:
        return map(self._kind, *map(_spread, self._fields))

    def column(self, name: str) -> Iterable[Any]:
        return _spread(self._fields[self._kind.__struct_fields__.index(name)])

    def json_lines(self) -> memoryview:
        return self._json(b"\n")[0].data

    def json_messages(self) -> Iterator[bytes]:
        data, sizes = self._json(b"")
        return map(BytesIO(data.tobytes()).read, sizes.sum(axis=1).tolist())

    def _json(self, ending: bytes) -> tuple[Bytes, Ints]:
        """What all share is encoded once, and each column at once. Returns the sizes of each
        record's pieces too."""
        columns: list[Texts] = []

        def with_gaps(value: object) -> object:
            if isinstance(value, list | Texts):
                columns.append(value if isinstance(value, Texts) else Texts.of(value))
                return _GAP
            return {k: with_gaps(v) for k, v in value.items()} if type(value) is dict else value

        shared = json.encode(self._kind(*map(with_gaps, self._fields))).split(b"\n")
        shared[-1] += ending
        starts, sizes = np.empty((2, len(columns[0]), 2 * len(columns) + 1), np.int64)
        lengths = np.array(list(map(len, shared)))
        starts[:, ::2], sizes[:, ::2] = np.cumsum(lengths) - lengths, lengths
        values = Texts.concat(columns)
        starts[:, 1::2] = values.starts().reshape(len(columns), -1).T + lengths.sum()
        sizes[:, 1::2] = values.sizes.reshape(len(columns), -1).T - 1
        data = np.concatenate([np.frombuffer(b"".join(shared), np.uint8), values.data])
        return gathered(data, starts.ravel(), sizes.ravel()), sizes


def _spread(value: Any) -> Iterable[Any]:
    kind = type(value)
    if kind is dict and len(value) == 1:  # four times as fast, for the usual single treatment
        ((key, values),) = value.items()
        return ({key: each} for each in _spread(values))
    if kind is dict:
        return map(dict, map(zip, repeat(value), zip(*map(_spread, value.values()), strict=False)))
    return value if kind is list else value.texts() if kind is Texts else repeat(value)
