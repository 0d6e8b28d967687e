"""Many records of one kind, written as one whose values may be columns."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import repeat
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Raw, Struct, json
from numba import njit

from liftstream.columns import Bytes, Ints
from liftstream.texts import Texts, Unsigned, copy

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
        return map(BytesIO(data.tobytes()).read, sizes.tolist())

    def _json(self, ending: bytes) -> tuple[Bytes, Ints]:
        """What all share is encoded once, and each column at once. Gives each record's size too."""
        columns: list[Texts] = []

        def with_gaps(value: object) -> object:
            if isinstance(value, list | Texts):
                columns.append(value if isinstance(value, Texts) else Texts.of(value))
                return _GAP
            return {k: with_gaps(v) for k, v in value.items()} if type(value) is dict else value

        shared = json.encode(self._kind(*map(with_gaps, self._fields))).split(b"\n")
        shared[-1] += ending
        pieces = [*(np.frombuffer(piece, np.uint8) for piece in shared), *(c.data for c in columns)]
        starts = np.cumsum([0, *map(len, pieces)], dtype=np.uint64)
        widths = np.stack([column.sizes for column in columns]) - 1
        sizes = widths.sum(axis=0) + sum(map(len, shared))
        spliced = np.empty(sizes.sum(), np.uint8)
        _splice(np.concatenate(pieces), starts, widths.view(np.uint64), spliced)
        return spliced, sizes


@njit(cache=True)
def _splice(data: Bytes, starts: Unsigned, widths: Unsigned, spliced: Bytes) -> None:
    """``starts`` are those of the shared pieces and then of the columns, whose lines go between."""
    (columns, rows), filled = widths.shape, np.uint64(0)
    cursors = starts[columns + 1 :].copy()
    for row in range(rows):
        for at in range(columns + 1):
            filled = copy(data, starts[at], starts[at + 1] - starts[at], spliced, filled)
            if at < columns:
                filled = copy(data, cursors[at], widths[at, row], spliced, filled)
                cursors[at] += widths[at, row] + np.uint64(1)


def _spread(value: Any) -> Iterable[Any]:
    kind = type(value)
    if kind is dict and len(value) == 1:  # four times as fast, for the usual single treatment
        ((key, values),) = value.items()
        return ({key: each} for each in _spread(values))
    if kind is dict and value:
        return map(dict, map(zip, repeat(value), zip(*map(_spread, value.values()), strict=False)))
    return value if kind is list else value.texts() if kind is Texts else repeat(value)
