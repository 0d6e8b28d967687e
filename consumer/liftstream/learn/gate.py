"""Holds the joins' rows, and lets them through in the order of time once every join has passed."""

from typing import Generic

from liftstream.state.segments import T
from liftstream.state.store import Store
from liftstream.state.timeline import Timeline
from liftstream.times import DAWN, NEVER

STEP_ROWS = 100_000


class Gate(Generic[T]):
    def __init__(self, store: Store, name: str, kind: type[T]) -> None:
        self._store, self._key = store, f"{name}.released"
        self._kind: type[T] = kind
        self._held: Timeline[T] = Timeline(store, name, kind)
        released = store.load(self._key, int)
        self.released = DAWN if released is None else released

    def add(self, parts: list[T]) -> None:
        if parts:
            self._held.add(self._kind.concat(parts))

    def release(self, watermark: int) -> T | None:
        """One step's rows. ``released`` then says up to when all have been let through."""
        start = self.released
        self.released = min(watermark, self._held.reach(start, STEP_ROWS))
        rows = self._between(start, self.released)
        self._held.discard(self.released)
        return rows

    def rest(self) -> T | None:
        """The rows still held, which stay so."""
        return self._between(self.released, NEVER)

    def save(self) -> None:
        self._held.save()
        self._store.save(self._key, self.released)

    def _between(self, start: int, end: int) -> T | None:
        parts = self._held.between(start, end)
        return self._kind.concat(parts) if parts else None
