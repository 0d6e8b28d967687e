"""A growing table, kept in the store as immutable segments that are each sorted by time."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from liftstream.columns import Bools, Ints, Timed
from liftstream.packing import pack
from liftstream.state.store import Store

SEAL_BYTES = 256_000


T = TypeVar("T", bound=Timed)


class Segment(NamedTuple):
    """What is known of a segment without reading it. Its key in the store spells this out."""

    serial: int
    sealed: int  # a sealed segment is large enough, and is not merged with newer ones
    rows: int
    first: int
    most: int  # the time by which nine rows in ten have come
    last: int

    @classmethod
    def of(cls, serial: int, sealed: bool, times: Ints) -> Self:
        first, most, last = times[[0, len(times) * 9 // 10, -1]].tolist()
        return cls(serial, int(sealed), len(times), first, most, last)


class Segments(Generic[T]):
    def __init__(self, store: Store, name: str, kind: type[T]) -> None:
        self._store, self._name, self._kind = store, name, kind
        found = sorted(Segment(*map(int, key.split("/")[1:])) for key in store.keys(f"{name}/"))
        self.sealed = [segment for segment in found if segment.sealed]
        self.unsealed = [segment for segment in found if not segment.sealed]
        self._serial = store.load(f"{name}.serial", int) or 0
        self.read: Callable[[Segment], T] = lru_cache(maxsize=8)(self._read)

    def __iter__(self) -> Iterator[Segment]:
        """The segments as they are now, so that the caller may change them on the way."""
        return iter(self.sealed + self.unsealed)

    def append(self, rows: T) -> Segment:
        """Small segments merge as a binary counter carries, so a trickle makes few of them."""
        parts = [rows]
        while self.unsealed and self.unsealed[-1].rows < 2 * sum(map(len, parts)):
            parts.append(self.read(self.unsealed[-1]))
            self.delete(self.unsealed[-1])
        return self.add(self._kind.concat(parts[::-1]))

    def add(self, rows: T, seal: bool = False) -> Segment:
        if (rows.time[1:] < rows.time[:-1]).any():
            rows = rows[np.argsort(rows.time, kind="stable")]
        self._serial += 1
        self._store.save(f"{self._name}.serial", self._serial)
        data = pack(rows)
        segment = Segment.of(self._serial, seal or len(data) >= SEAL_BYTES, rows.time)
        self._store.save_packed(self._key(segment), data)
        self._list(segment).append(segment)
        return segment

    def remove(self, segment: Segment, which: Callable[[T], Bools]) -> T:
        """Takes rows out of a segment and returns them. What remains keeps its serial."""
        rows = self.read(segment)
        removed = which(rows)
        if removed.all():
            self.delete(segment)
        elif removed.any():
            rest = rows[~removed]
            smaller = Segment.of(segment.serial, bool(segment.sealed), rest.time)
            self._store.delete(self._key(segment))
            self._store.save(self._key(smaller), rest)
            self._list(segment)[self._list(segment).index(segment)] = smaller
        return rows[removed]

    def delete(self, segment: Segment) -> None:
        self._store.delete(self._key(segment))
        self._list(segment).remove(segment)

    def _read(self, segment: Segment) -> T:
        rows = self._store.load(self._key(segment), self._kind)
        assert rows is not None
        return rows

    def _list(self, segment: Segment) -> list[Segment]:
        return self.sealed if segment.sealed else self.unsealed

    def _key(self, segment: Segment) -> str:
        return "/".join([self._name, *map(str, segment)])
