"""The ingest stage of one input partition."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct, field

from liftstream.blocks import Assignments, EventBlock, Kind, Origins, Outcomes, Report
from liftstream.columns import Ints, Labels
from liftstream.config import Config
from liftstream.ingest.clock import Clock
from liftstream.ingest.decoding import Decoded, Decoder, R, assignment_columns, outcome_columns
from liftstream.output import Output
from liftstream.state.store import Store
from liftstream.tally import Fates, Tally
from liftstream.times import DAWN
from liftstream_schemas import Assignment, Outcome, Reject

RAW_BYTES = 64_000

T = TypeVar("T", Assignments, Outcomes)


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
        self._assignments = Decoder(Assignment, config.assignments.format)
        self._outcomes = Decoder(Outcome, config.outcomes.format)
        self._read_at = now

    @property
    def time(self) -> int:
        return DAWN if self._state.clock.time is None else self._state.clock.time

    @property
    def tally(self) -> Tally:
        fates = self._state.fates
        return Tally(outcomes=fates) if self.source.kind == "outcomes" else Tally(assignments=fates)

    def begin_after_cut(self, emptied: bool) -> None:
        """Notes that retention deleted some, or all, of the partition before it was first read."""
        self._state.cut = "all" if emptied else "start"

    def read(self, messages: Messages, now: int, output: Output) -> Ints:
        """Returns the time of every record that could be decoded, also of those filtered out."""
        self._read_at = now
        if self.source.kind == "assignments":
            decoded = self._assignments.decode(messages.values)
            assignments = self._admit(decoded, assignment_columns, messages, now, output)
            output.event_blocks.append(EventBlock([], assignments=assignments))
            return assignments.time
        found = self._outcomes.decode(messages.values)
        outcomes = self._admit(found, outcome_columns, messages, now, output)
        wanted = self._wanted(outcomes, messages, found.positions, output)
        output.event_blocks.append(EventBlock([], outcomes=wanted))
        return outcomes.time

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
