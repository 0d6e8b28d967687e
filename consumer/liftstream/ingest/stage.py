"""The ingest stage of one input partition."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from liftstream.blocks import EventBlock, Outcomes, Report
from liftstream.columns import Bools
from liftstream.config import Config
from liftstream.ingest.clock import Clock
from liftstream.ingest.health import Health
from liftstream.ingest.messages import Messages
from liftstream.ingest.reader import Deserializers, Reader, Reading, Recipe
from liftstream.ingest.rereading import News
from liftstream.output import Output
from liftstream.packing import pack
from liftstream.state.store import Store
from liftstream.tally import Fates, Tally
from liftstream.times import DAWN, NEVER, USUAL_GAPS
from liftstream_schemas import Reject

RAW_BYTES = 64_000


class Source(NamedTuple):
    topic: str
    partition: int


class Pass(Struct):
    """An earlier recipe, which has read the records before this offset."""

    end: int
    recipe: Recipe


class IngestState(Struct):
    recipe: Recipe
    clock: Clock = field(default_factory=Clock)
    moved_at: int = 0
    records: int = 0
    cut: Literal["no", "start", "all"] = "no"
    since: dict[str, int] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    health: Health = field(default_factory=Health)
    passes: list[Pass] = field(default_factory=list)  # while a stretch is being read again
    rewound_to: int = DAWN  # the time at which that stretch begins


class Ingest:
    def __init__(
        self,
        config: Config,
        source: Source,
        recipe: Recipe,
        store: Store,
        now: int,
        registry: Deserializers | None = None,
    ) -> None:
        self._config, self.source, self._store, self._registry = config, source, store, registry
        self._state = state = store.load("ingest", IngestState) or IngestState(recipe)
        # A new metric's earlier outcomes were filtered out, so earlier units get no row.
        added = state.clock.latest + 1
        state.since = {name: state.since.get(name, added) for name in config.metrics}
        self.recipe, self._reader = recipe, Reader(recipe, *source, registry)
        self._has_outcomes = "outcomes" in recipe.kinds
        self._digest = xxh3_64_intdigest(pack(recipe))
        self._read_at = now

    @property
    def time(self) -> int:
        return DAWN if self._state.clock.time is None else self._state.clock.time

    @property
    def tally(self) -> Tally:
        return self._state.tally

    def begin(self, beginning: int, end: int) -> int:
        """Where a new partition starts. Retention may have deleted some of it, or all."""
        self._state.cut = "no" if beginning == 0 else "all" if beginning == end else "start"
        return beginning

    def resume(self, position: int, beginning: int) -> int:
        """The offset to go on from. With a new recipe, that is where its outages began."""
        state = self._state
        earlier, state.recipe = state.recipe, self.recipe
        metrics = earlier.metrics if self._has_outcomes else []
        gaps = list(state.health.gaps(metrics, state.records, beginning))
        if (
            not gaps
            or not self.recipe.mends(earlier)
            or (start := min(gap.offset for gap in gaps)) >= position
        ):
            return position
        if self._has_outcomes and any(gap.is_outage and gap.offset < beginning for gap in gaps):
            # Retention has deleted some of it, so the units that it may concern get no row.
            state.since = dict.fromkeys(state.since, state.clock.latest + 1)
        state.rewound_to = min(state.rewound_to if state.passes else NEVER, *(g.time for g in gaps))
        state.passes = [
            Pass(position, earlier),
            *(each for each in state.passes if each.end > position),
        ]
        state.health.rewind(state.rewound_to)
        return min(max(start, beginning), position)

    def read(self, messages: Messages, now: int, output: Output) -> list[Reading]:
        passes, readings = self._state.passes, []
        cuts = np.searchsorted(messages.offsets, [each.end for each in passes]).tolist()
        for index, (start, stop) in enumerate(pairwise([0, *cuts, len(messages.offsets)])):
            if start < stop:
                earlier = passes[index].recipe if index < len(passes) else None
                readings.append(self._read(messages.part(start, stop), earlier, now, output))
        return readings

    def passed(self, position: int, is_complete: bool) -> None:
        """Notes how far reading has come. A declaration of completeness gives up on an outage."""
        state, limit = self._state, self._config.join.max_silence
        state.passes = [each for each in state.passes if each.end > position]
        state.health.give_up(is_complete, before=DAWN if limit is None else self.time - limit)

    def report(
        self, partitions: int, drained_at: int | None, until: int | None = None, end: int = 0
    ) -> Report:
        """``drained_at`` is the last moment when the partition is known to have had no more."""
        state = self._state
        quiet = drained_at is not None and drained_at - self._read_at >= self._config.join.quiet
        holds = [state.rewound_to] if state.passes else []
        holds += state.health.holds(quiet) if self._has_outcomes else ()
        return Report(
            self.recipe.kinds,
            *self.source,
            partitions=partitions,
            recipe=self._digest,
            records=state.records,
            unreadable=self._fates.unreadable,
            first=state.clock.first,
            time=state.clock.time,
            hold=min(holds, default=None),
            outage=state.health.outage(),
            rhythms=dict(state.health.rhythms),
            moved_at=state.moved_at,
            quiet_at=drained_at if quiet else None,
            cut=state.cut,
            since=state.since,
            until=until,
            end=end,
        )

    def save(self) -> None:
        self._store.save("ingest", self._state)

    @property
    def _fates(self) -> Fates:
        """Where the records that are not passed on are counted."""
        fates: Fates = getattr(
            self.tally, "outcomes" if self._has_outcomes else self.recipe.kinds[0]
        )
        return fates

    def _read(
        self, messages: Messages, earlier: Recipe | None, now: int, output: Output
    ) -> Reading:
        reading, before = self._reader.read(messages, now), None
        self._count(reading, 1)
        if earlier:
            self._count(
                before := Reader(earlier, *self.source, self._registry).read(messages, now), -1
            )
        news, rejected = News.of(reading, before), -1
        for row in np.flatnonzero(news.unreadable).tolist():
            position, reason = int(reading.positions[row]), f"unreadable: {reading.failures[row]}"
            # Once for a message, however many of its records fail.
            raw = (messages.values[position] or b"")[:RAW_BYTES] if position != rejected else None
            output.rejects.append(
                Reject(*self.source, int(messages.offsets[position]), reason, raw=raw)
            )
            rejected = position
        self._tell_time(reading, news.timed, messages, now)
        self._judge(reading, messages)
        for kind, rows, table in reading.taken:
            new = table[news.taken[kind][rows]]
            output.event_blocks.append(replace(EventBlock([]), **{kind: new}))
            if kind == "requests":
                self.tally.requests.used += len(new)
            if isinstance(new, Outcomes):
                state = self._state
                state.health.listen(
                    new, reading.times[news.timed], state.clock.latest, state.records
                )
        # Unreadable outcomes may be an outage, and hold time back. Other litter must not.
        if self._has_outcomes or len(reading.failures) < len(reading.times):
            self._read_at = now
        return reading

    def _count(self, reading: Reading, sign: int) -> None:
        left = ~reading.is_taken() & ~reading.is_unreadable()
        self._fates.unreadable += sign * len(reading.failures)
        self._fates.filtered += sign * int(np.count_nonzero(left))

    def _tell_time(self, reading: Reading, which: Bools, messages: Messages, now: int) -> None:
        state, lateness, before = self._state, self._config.join.lateness, self.time
        rows = np.flatnonzero(which)
        state.clock.read(
            reading.times[rows],
            lambda index: reading.unit(int(rows[index])),
            lambda index: messages.arrival(int(reading.positions[rows[index]])),
            lateness,
            now,
        )
        state.records += len(rows)
        if self.time > before:
            state.moved_at = now

    def _judge(self, reading: Reading, messages: Messages) -> None:
        state = self._state
        usual_gap = (self.time - (state.clock.first or self.time)) // max(state.records, 1)
        harmless = max(self._config.join.lateness, USUAL_GAPS * usual_gap)
        times = reading.times.clip(max=state.clock.latest if state.records else NEVER)
        state.health.judge(reading, times, messages.offsets[reading.positions], harmless)
