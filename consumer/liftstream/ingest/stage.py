"""The ingest stage of one input partition."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from liftstream.blocks import Assignments, EventBlock, Kind, Origins, Outcomes, Report
from liftstream.columns import Ints, Labels
from liftstream.config import Config
from liftstream.ingest.clock import Clock
from liftstream.ingest.decoding import (
    Decoded,
    Decoder,
    R,
    assignment_columns,
    outcome_columns,
    request_columns,
)
from liftstream.output import Output
from liftstream.state.store import Store
from liftstream.tally import Fates, Tally
from liftstream.times import DAWN
from liftstream_schemas import Assignment, Outcome, Reject, Request

RAW_BYTES = 64_000

T = TypeVar("T", Assignments, Outcomes)


_SHAPES: dict[Kind, tuple[Any, Any]] = {
    "assignments": (Assignment, assignment_columns),
    "outcomes": (Outcome, outcome_columns),
    "requests": (Request, request_columns),
}


class Source(NamedTuple):
    kind: Kind
    topic: str
    partition: int


class Messages(NamedTuple):
    values: Sequence[bytes | None]
    offsets: Ints
    arrival: Callable[[int], int]  # the broker's timestamp, by position


class IngestState(Struct):
    clock: Clock = field(default_factory=Clock)
    moved_at: int = 0
    records: int = 0
    cut: Literal["no", "start", "all"] = "no"
    since: dict[str, int] = field(default_factory=dict)
    fates: Fates = field(default_factory=Fates)


class Ingest:
    def __init__(self, config: Config, source: Source, store: Store, now: int) -> None:
        self._config, self.source, self._store = config, source, store
        self._state = state = store.load("ingest", IngestState) or IngestState()
        # A new metric's earlier outcomes were filtered out, so earlier units get no row.
        state.since = {
            name: state.since.get(name, state.clock.latest + 1) for name in config.metrics
        }
        self._decoder = Decoder(_SHAPES[source.kind][0], config.inputs[source.kind].format)
        self._read_at = now

    @property
    def time(self) -> int:
        return DAWN if self._state.clock.time is None else self._state.clock.time

    @property
    def tally(self) -> Tally:
        return replace(Tally(), **{self.source.kind: self._state.fates})

    def begin_after_cut(self, emptied: bool) -> None:
        """Notes that retention deleted some, or all, of the partition before it was first read."""
        self._state.cut = "all" if emptied else "start"

    def read(self, messages: Messages, now: int, output: Output) -> Ints:
        """Returns the time of every record that could be decoded, also of those filtered out."""
        decoded = self._decoder.decode(messages.values, now)
        table = self._admit(decoded, _SHAPES[self.source.kind][1], messages, now, output)
        # Unreadable outcomes may be an outage, and hold time back. Other litter must not.
        if table or self.source.kind == "outcomes":
            self._read_at = now
        passed = table
        if isinstance(table, Outcomes):
            passed = self._wanted(table, messages, decoded.positions, output)
        output.event_blocks.append(replace(EventBlock([]), **{self.source.kind: passed}))
        times: Ints = table.time
        return times

    def report(
        self, partitions: int, drained_at: int | None, until: int | None = None, end: int = 0
    ) -> Report:
        """``drained_at`` is the last moment when the partition is known to have had no more."""
        state = self._state
        quiet = drained_at is not None and drained_at - self._read_at >= self._config.join.quiet
        return Report(
            *self.source,
            partitions=partitions,
            records=state.records,
            first=state.clock.first,
            time=state.clock.time,
            moved_at=state.moved_at,
            quiet_at=drained_at if quiet else None,
            cut=state.cut,
            since=state.since,
            until=until,
            end=end,
        )

    def save(self) -> None:
        self._store.save("ingest", self._state)

    def _admit(
        self,
        decoded: Decoded[R],
        columns: Callable[[list[R], Ints, Origins], T],
        messages: Messages,
        now: int,
        output: Output,
    ) -> T:
        for position, reason in decoded.failures.items():
            self._reject(messages, position, reason, output)
        count = len(decoded.records)
        origins = Origins(
            Labels.repeat(self.source.topic, count),
            np.full(count, self.source.partition),
            messages.offsets[decoded.positions],
        )
        table = columns(decoded.records, decoded.times, origins)
        before = self.time
        self._state.clock.read(
            table.time,
            table.key,
            lambda row: messages.arrival(int(decoded.positions[row])),
            self._config.join.lateness,
            now,
        )
        self._state.records += count
        self._state.fates.used += count if self.source.kind == "requests" else 0
        if self.time > before:
            self._state.moved_at = now
        return table

    def _wanted(
        self, outcomes: Outcomes, messages: Messages, positions: Ints, output: Output
    ) -> Outcomes:
        """Those that some metric counts, and that have what it needs."""
        metrics = self._config.metrics.values()
        counted = outcomes.event.among({metric.event for metric in metrics})
        valued = outcomes.event.among({metric.event for metric in metrics if metric.needs_value})
        lacking = valued & np.isnan(outcomes.value)
        for position in positions[lacking].tolist():
            self._reject(messages, position, "`value` is missing, and a metric needs it", output)
        self._state.fates.filtered += int(np.count_nonzero(~counted))
        return outcomes[counted & ~lacking]

    def _reject(self, messages: Messages, position: int, reason: str, output: Output) -> None:
        self._state.fates.unreadable += 1
        output.rejects.append(
            Reject(
                self.source.topic,
                self.source.partition,
                int(messages.offsets[position]),
                f"unreadable: {reason}",
                raw=(messages.values[position] or b"")[:RAW_BYTES],
            )
        )
