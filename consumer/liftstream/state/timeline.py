"""Holds rows until their time has come. Join keeps open windows in one, and learn closed rows."""

from bisect import bisect_left
from typing import Generic

import numpy as np

from liftstream.state.segments import Segment, Segments, T
from liftstream.state.store import Store
from liftstream.times import NEVER

FRESH_PARTS = 8
SEGMENT_ROWS = 10_000
SORTED_ROWS = 250_000  # how many scattered rows are put in order at once


class Timeline(Generic[T]):
    """Every range of time is open at its start and closed at its end."""

    def __init__(self, store: Store, name: str, kind: type[T]) -> None:
        self._kind = kind
        self._segments = Segments(store, name, kind)
        self._fresh: list[T] = []  # not yet stored, and perhaps gone before they need to be

    def add(self, rows: T) -> None:
        if len(self._fresh) >= FRESH_PARTS:
            self.save()
        if rows:
            self._fresh.append(rows)

    def save(self) -> None:
        if self._fresh:
            rows, self._fresh = self._kind.concat(self._fresh), []
            if len(rows) > SEGMENT_ROWS:
                self._seal(rows)
            else:
                self._segments.append(rows)

    def between(self, start: int, end: int) -> list[T]:
        """The rows of a range, in any order and in parts that are not empty."""
        touched = [s for s in self._segments if s.first <= end and s.last > start]
        parts = [_within(self._segments.read(segment), start, end) for segment in touched]
        scattered = [
            segment
            for segment, part in zip(touched, parts, strict=True)
            if segment.sealed and 4 * len(part) < segment.rows
        ]
        if len(scattered) > 8:
            self._sort(sorted(scattered, key=lambda segment: segment.first - segment.most))
        return [p for p in [*parts, *(_within(rows, start, end) for rows in self._fresh)] if p]

    def reach(self, start: int, rows: int) -> int:
        """The end of a range from ``start`` that holds about this many rows."""
        extents = [(s.first, s.most, s.rows) for s in self._segments if s.most > start]
        extents += [(part.time.min(), part.time.max(), len(part)) for part in self._fresh]
        first, last, counts = np.array(extents, np.int64).reshape(-1, 3).T

        def rows_by(time: int) -> float:
            """As if each segment's rows were evenly spread."""
            return float(counts @ np.clip((time - first + 1) / (last - first + 1), 0, 1))

        wanted = rows_by(start) + rows
        if counts.sum() <= wanted:
            return NEVER
        times = range(max(start + 1, first.min()), last.max())
        return times.start + bisect_left(times, wanted, key=rows_by)

    def count_after(self, start: int) -> int:
        stored = sum(
            s.rows if s.first > start else np.count_nonzero(self._segments.read(s).time > start)
            for s in self._segments
            if s.last > start
        )
        return int(stored + sum(np.count_nonzero(rows.time > start) for rows in self._fresh))

    def discard(self, end: int) -> None:
        """Frees the rows up to ``end``, which must not be asked for again."""
        self._fresh = [rest for rows in self._fresh if (rest := rows[rows.time > end])]
        for segment in self._segments:
            if segment.last <= end:
                self._segments.delete(segment)
            elif segment.most <= end:
                self._segments.remove(segment, lambda rows: rows.time <= end)

    def _sort(self, segments: list[Segment]) -> None:
        """Rewrites the first few as narrow segments, so that disorder is not read over and over."""
        batch = [segments.pop(0)]
        while segments and sum(segment.rows for segment in batch) < SORTED_ROWS:
            batch.append(segments.pop(0))
        rows = self._kind.concat([self._segments.read(segment) for segment in batch])
        for segment in batch:
            self._segments.delete(segment)
        self._seal(rows)

    def _seal(self, rows: T) -> None:
        order = np.argsort(rows.time, kind="stable")
        for piece in np.array_split(order, -(-len(order) // SEGMENT_ROWS)):
            self._segments.add(rows[piece], seal=True)


def _within(rows: T, start: int, end: int) -> T:
    return rows[(rows.time > start) & (rows.time <= end)]
