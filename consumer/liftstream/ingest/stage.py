"""The ingest stage of one input partition."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from liftstream.blocks import EventBlock, Outage, Outcomes, Report, Rhythm, missed
from liftstream.columns import Bools, Ints
from liftstream.config import Config
from liftstream.ingest.clock import Clock
from liftstream.ingest.health import SUSPICIOUS, Legibility, Trouble, beat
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
TOPIC = "topic"  # legibility is judged over all records, and over those of each kind


class Source(NamedTuple):
    topic: str
    partition: int


class Pass(Struct):
    """An earlier recipe, which has read the records before this offset."""

    end: int
    recipe: Recipe


class Gap(NamedTuple):
    offset: int
    time: int
    is_outage: bool


class IngestState(Struct):
    recipe: Recipe
    clock: Clock = field(default_factory=Clock)
    moved_at: int = 0
    records: int = 0
    cut: Literal["no", "start", "all"] = "no"
    since: dict[str, int] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    legibility: dict[str, Legibility] = field(default_factory=dict)  # of the topic, and by kind
    rhythms: dict[str, Rhythm] = field(default_factory=dict)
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
        gaps = list(self._gaps(earlier, beginning)) if self.recipe.mends(earlier) else []
        if not gaps or (start := min(gap.offset for gap in gaps)) >= position:
            return position
        if self._has_outcomes and any(gap.is_outage and gap.offset < beginning for gap in gaps):
            # Retention has deleted some of it, so the units that it may concern get no row.
            state.since = dict.fromkeys(state.since, state.clock.latest + 1)
        state.rewound_to = min(state.rewound_to if state.passes else NEVER, *(g.time for g in gaps))
        state.passes = [
            Pass(position, earlier),
            *(each for each in state.passes if each.end > position),
        ]
        state.legibility = {
            name: Legibility(last_time=state.rewound_to) for name in state.legibility
        }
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
        for name, trouble in self._troubles().items():
            is_overdue = limit is not None and self.time - trouble.time > limit
            if trouble.is_outage and (is_complete or (trouble.is_lasting and is_overdue)):
                state.legibility[name].trouble = None

    def report(
        self, partitions: int, drained_at: int | None, until: int | None = None, end: int = 0
    ) -> Report:
        """``drained_at`` is the last moment when the partition is known to have had no more."""
        state, troubles = self._state, self._troubles()
        quiet = drained_at is not None and drained_at - self._read_at >= self._config.join.quiet
        holds = [state.rewound_to] if state.passes else []
        holds += (
            trouble.time
            for name, trouble in troubles.items()
            if self._has_outcomes and name in (TOPIC, "outcomes")
            if trouble.is_outage or (trouble.excess >= SUSPICIOUS and not quiet)
        )
        outages = (Outage(each.offset, each.reason) for each in troubles.values() if each.is_outage)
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
            outage=min(outages, default=None),
            rhythms=dict(state.rhythms),
            moved_at=state.moved_at,
            quiet_at=drained_at if quiet else None,
            cut=state.cut,
            since=state.since,
            until=until,
            end=end,
        )

    def save(self) -> None:
        self._store.save("ingest", self._state)

    def _troubles(self) -> dict[str, Trouble]:
        return {name: each.trouble for name, each in self._state.legibility.items() if each.trouble}

    def _gaps(self, recipe: Recipe, beginning: int) -> Iterator[Gap]:
        """The stretches up to the present in which a recipe may have missed records."""
        state = self._state
        for trouble in self._troubles().values():
            yield Gap(trouble.offset, trouble.time, trouble.is_outage)
        for events in recipe.metrics if self._has_outcomes else ():
            if own := [state.rhythms[event] for event in events if event in state.rhythms]:
                last = max(own, key=lambda rhythm: rhythm.last)
                yield Gap(last.offset, last.last, missed(own, state.records) >= USUAL_GAPS)
            else:  # other partitions may have had them, and only the join can tell since when
                yield Gap(beginning, DAWN, False)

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
        self._judge_legibility(reading, messages)
        for kind, rows, table in reading.taken:
            new = table[news.taken[kind][rows]]
            output.event_blocks.append(replace(EventBlock([]), **{kind: new}))
            if kind == "requests":
                self.tally.requests.used += len(new)
            if isinstance(new, Outcomes):
                self._keep_rhythms(new, reading.times[news.timed])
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

    def _judge_legibility(self, reading: Reading, messages: Messages) -> None:
        """Each kind is also judged alone: purchases may all fail among readable page views."""
        state = self._state
        usual_gap = (self.time - (state.clock.first or self.time)) // max(state.records, 1)
        harmless = max(self._config.join.lateness, USUAL_GAPS * usual_gap)
        times = reading.times.clip(max=state.clock.latest if state.records else NEVER)
        offsets = messages.offsets[reading.positions]
        state.legibility.setdefault(TOPIC, Legibility()).read(
            reading.failures, times, offsets, harmless
        )
        for kind, lost in reading.lost.items():
            marks = reading.is_taken(kind)
            marks[lost] = True
            rows = np.flatnonzero(marks)
            reasons = {int(rows.searchsorted(row)): reading.failures[row] for row in lost}
            legibility = state.legibility.setdefault(kind, Legibility())
            legibility.read(reasons, times[rows], offsets[rows], harmless)

    def _keep_rhythms(self, outcomes: Outcomes, times: Ints) -> None:
        state = self._state
        for event, rows in outcomes.event.groups():
            own, offsets = (
                np.minimum(outcomes.time[rows], state.clock.latest),
                outcomes.origin.offset[rows],
            )
            state.rhythms[event] = beat(
                state.rhythms.get(event), own, offsets, times, state.records
            )
