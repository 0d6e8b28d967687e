"""Finds the rows of given units among more rows than fit in memory.

The rows themselves are segments in the store. The runs that make them quick to find are derived
from the segments and stay on this disk, so merging runs costs Kafka nothing.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar
from uuid import uuid4

import numpy as np
from msgspec import Struct, field, structs

from liftstream.columns import Bools, Hashes, Timed, run_starts
from liftstream.state.runs import Run, digest, write_run
from liftstream.state.segments import Segment, Segments
from liftstream.state.store import Store

MEMORY_ROWS = 130_000  # sealed rows gather in memory until they are worth a file
FAN_IN = 4
MAX_RUN_ROWS = 16_000_000  # larger runs are left alone, which bounds the pause for a merge


class Keyed(Timed):
    """A table whose columns are all 64-bit numbers."""

    key: Hashes


K = TypeVar("K", bound=Keyed)


class RunFile(Struct, frozen=True):
    name: str
    last: int  # the latest time in it
    digest: int


class RunFiles(Struct):
    serial: int = 0  # the files cover the sealed segments up to this one
    files: list[RunFile] = field(default_factory=list)


class Index(Generic[K]):
    def __init__(self, store: Store, name: str, empty: K, alive: Callable[[K], Bools]) -> None:
        """``alive`` marks the rows still wanted. A row that it drops once must stay dropped."""
        self._store, self._name, self._empty, self._alive = store, name, empty, alive
        time, key, *rest = structs.astuple(empty)
        self._columns = key, time, *rest  # as the runs hold them
        self._widths = [math.prod(column.shape[1:]) for column in self._columns]
        self._segments = Segments(store, name, type(empty))
        self._noted = store.note(name, RunFiles) or RunFiles()
        names = {file.name for file in self._noted.files}
        present = {path.name for path in store.folder.glob(f"{name}-*.run")}
        if names - present or any(
            digest(store.folder / f.name) != f.digest for f in self._noted.files
        ):
            self._noted, names = RunFiles(), set()
        for orphan in present - names:
            (store.folder / orphan).unlink()
        self._files = {file: self._open(file) for file in self._noted.files}
        self._recent: dict[Segment, Run] = {}
        self._sealed: list[tuple[Run, int]] = []  # in memory, each with its latest time
        self._serial = self._noted.serial
        self._catch_up()

    def __len__(self) -> int:
        return sum(segment.rows for segment in self._segments)

    def add(self, rows: K) -> None:
        if rows:
            self._segments.append(rows)
            self._catch_up()

    def find(self, keys: Hashes) -> K:
        """The living rows of these units, in no set order."""
        keys = np.sort(keys)
        keys = keys[run_starts(keys)]
        runs = [*self._files.values(), *(run for run, _ in self._sealed), *self._recent.values()]
        if not runs or not len(keys):
            return self._empty
        rows = self._table(np.concatenate([run.find(keys) for run in runs]))
        return rows[self._alive(rows)]

    def scan(self) -> Iterator[K]:
        """Every stored row, also those that are dead and not yet removed."""
        return map(self._segments.read, self._segments)

    def expire(self, before: int, rows: int) -> Iterator[K]:
        """Removes and yields about this many of the rows before a time, which must be dead."""
        for segment in self._segments:
            if segment.most < before and rows > 0:
                rows -= segment.rows
                yield self._segments.remove(segment, lambda found: found.time < before)
        for file in [file for file in self._files if file.last < before]:
            self._retire(file)

    def sweep(self, after: int, rows: int, alive: Callable[[K], Bools]) -> int | None:
        """Removes dead rows from the segments past a serial. Returns how far, or None when done."""
        for segment in sorted(self._segments):
            if segment.serial > after:
                if rows <= 0:
                    return after
                self._segments.remove(segment, lambda found: ~alive(found))
                after, rows = segment.serial, rows - segment.rows
        for file in list(self._files):
            self._merge([file], alive)
        return None

    def _catch_up(self) -> None:
        """Makes runs of the segments that have none."""
        self._recent = {
            segment: self._recent.get(segment) or self._run(segment)
            for segment in self._segments.unsealed
        }
        sealed = self._segments.sealed
        for segment in sealed[bisect_right(sealed, self._serial, key=lambda s: s.serial) :]:
            self._sealed.append((self._run(segment), segment.last))
            self._serial = segment.serial
            if sum(len(run) for run, _ in self._sealed) >= MEMORY_ROWS:
                self._spill()

    def _spill(self) -> None:
        runs, lasts = zip(*self._sealed, strict=True)
        self._sealed = []
        self._noted.serial = self._serial
        self._write(list(runs), max(lasts), self._alive)
        while len(newest := list(self._files)[-FAN_IN:]) == FAN_IN:
            sizes = [len(self._files[file]) for file in newest]
            if sizes[0] > sum(sizes[1:]) or sum(sizes) > MAX_RUN_ROWS:
                break
            self._merge(newest, self._alive)

    def _merge(self, files: list[RunFile], alive: Callable[[K], Bools]) -> None:
        self._write([self._files[file] for file in files], max(file.last for file in files), alive)
        for file in files:
            self._retire(file)

    def _write(self, runs: list[Run], last: int, alive: Callable[[K], Bools]) -> None:
        path = self._store.folder / f"{self._name}-{uuid4().hex}.run"
        write_run(path, runs, lambda rows: alive(self._table(rows)))
        file = RunFile(path.name, last, digest(path))
        self._files[file] = self._open(file)
        self._note()

    def _retire(self, file: RunFile) -> None:
        del self._files[file]
        self._store.retire(self._store.folder / file.name)
        self._note()

    def _note(self) -> None:
        self._noted.files = list(self._files)
        self._store.set_note(self._name, self._noted)

    def _open(self, file: RunFile) -> Run:
        return Run.open(self._store.folder / file.name, sum(self._widths))

    def _run(self, segment: Segment) -> Run:
        time, key, *rest = structs.astuple(self._segments.read(segment))
        return Run.of(np.column_stack([c.view(np.uint64) for c in (key, time, *rest)]))

    def _table(self, rows: Hashes) -> K:
        parts = np.split(rows, np.cumsum(self._widths)[:-1], axis=1)
        key, time, *rest = (
            part.view(model.dtype).reshape(len(rows), *model.shape[1:])
            for part, model in zip(parts, self._columns, strict=True)
        )
        return type(self._empty)(time, key, *rest)
