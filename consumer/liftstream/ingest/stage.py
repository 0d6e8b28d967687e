"""The ingest stage of one input partition."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from liftstream.blocks import EventBlock, Outage, Outcomes, Report, Rhythm, missed
from liftstream.columns import Bools, Ints
from liftstream.config import Config
from liftstream.ingest.clock import Clock
from liftstream.ingest.health import Legibility, beat
from liftstream.ingest.messages import Messages
from liftstream.ingest.reader import Deserializers, Reader, Reading, Recipe
from liftstream.output import Output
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
    legibility: Legibility = field(default_factory=Legibility)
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
        gaps = [] if earlier == self.recipe else list(self._gaps(earlier))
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
        state.legibility = Legibility(last_time=state.rewound_to)
        return min(max(start, beginning), position)

    def read(self, messages: Messages, now: int, output: Output) -> Ints:
        """Returns the times of the records that have one, also of those filtered out."""
        passes, times = self._state.passes, [np.empty(0, np.int64)]
        cuts = np.searchsorted(messages.offsets, [each.end for each in passes]).tolist()
        for index, (start, stop) in enumerate(pairwise([0, *cuts, len(messages.offsets)])):
            if start < stop:
                earlier = passes[index].recipe if index < len(passes) else None
                times.append(self._read(messages.part(start, stop), earlier, now, output))
        return np.concatenate(times)

    def passed(self, position: int, is_complete: bool) -> None:
        """Notes how far reading has come. A declaration of completeness gives up on an outage."""
        state, limit = self._state, self._config.join.max_silence
        state.passes = [each for each in state.passes if each.end > position]
        if trouble := state.legibility.trouble:
            is_overdue = limit is not None and self.time - trouble.time > limit
            if trouble.is_outage and (is_complete or (trouble.is_lasting and is_overdue)):
                state.legibility.trouble = None

    def report(
        self, partitions: int, drained_at: int | None, until: int | None = None, end: int = 0
    ) -> Report:
        """``drained_at`` is the last moment when the partition is known to have had no more."""
        state, trouble = self._state, self._state.legibility.trouble
        quiet = drained_at is not None and drained_at - self._read_at >= self._config.join.quiet
        holds = [state.rewound_to] if state.passes else []
        if trouble and self._has_outcomes and (trouble.is_outage or not quiet):
            holds.append(trouble.time)
        return Report(
            self.recipe.kinds,
            *self.source,
            partitions=partitions,
            records=state.records,
            unreadable=self._fates.unreadable,
            first=state.clock.first,
            time=state.clock.time,
            hold=min(holds, default=None),
            outage=Outage(trouble.offset, trouble.reason)
            if trouble and trouble.is_outage
            else None,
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

    def _gaps(self, recipe: Recipe) -> Iterator[Gap]:
        """The stretches up to the present in which a recipe may have missed records."""
        state = self._state
        if trouble := state.legibility.trouble:
            yield Gap(trouble.offset, trouble.time, trouble.is_outage)
        for events in recipe.metrics:
            own = [state.rhythms[event] for event in events if event in state.rhythms]
            if (
                own
                and self.recipe.events & set(events)
                and (count := missed(own, state.records)) >= 1
            ):
                last = max(own, key=lambda rhythm: rhythm.offset)
                yield Gap(last.offset, last.last, count >= USUAL_GAPS)

    @property
    def _fates(self) -> Fates:
        """Where the records that are not passed on are counted."""
        fates: Fates = getattr(
            self.tally, "outcomes" if self._has_outcomes else self.recipe.kinds[0]
        )
        return fates

    def _read(self, messages: Messages, earlier: Recipe | None, now: int, output: Output) -> Ints:
        reading = self._reader.read(messages, now)
        is_unreadable = reading.is_unreadable()
        self._count(reading, 1)
        # What an earlier recipe took, rejected or told the time by is not done a second time.
        done: dict[str, Ints] = {}
        is_new, is_newly_timed = np.ones(len(reading.times), np.bool_), reading.times > DAWN
        if earlier:
            before = Reader(earlier, *self.source, self._registry).read(messages, now)
            self._count(before, -1)
            for kind, rows, _ in before.taken:
                done[kind] = np.append(done.get(kind, rows[:0]), before.serials[rows])
            is_new = ~np.isin(reading.serials, before.serials[before.is_unreadable()])
            is_newly_timed &= ~np.isin(reading.serials, before.serials[before.times > DAWN])

        for row in np.flatnonzero(is_unreadable & is_new).tolist():
            position, reason = int(reading.positions[row]), f"unreadable: {reading.failures[row]}"
            raw = (messages.values[position] or b"")[:RAW_BYTES]
            output.rejects.append(
                Reject(*self.source, int(messages.offsets[position]), reason, raw=raw)
            )
        self._tell_time(reading, is_newly_timed, messages, now)
        for kind, rows, table in reading.taken:
            new = table[~np.isin(reading.serials[rows], done[kind])] if kind in done else table
            output.event_blocks.append(replace(EventBlock([]), **{kind: new}))
            if kind == "requests":
                self.tally.requests.used += len(new)
            if isinstance(new, Outcomes):
                self._keep_rhythms(new, reading.times)
        # Unreadable outcomes may be an outage, and hold time back. Other litter must not.
        if self._has_outcomes or not is_unreadable.all():
            self._read_at = now
        return reading.times[reading.times > DAWN]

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
        usual_gap = (self.time - (state.clock.first or self.time)) // max(state.records, 1)
        state.legibility.read(
            reading.failures,
            np.minimum(reading.times, state.clock.latest),
            messages.offsets[reading.positions],
            harmless=max(lateness, USUAL_GAPS * usual_gap),
        )

    def _keep_rhythms(self, outcomes: Outcomes, times: Ints) -> None:
        state = self._state
        for event, rows in outcomes.event.groups():
            own = np.minimum(outcomes.time[rows], state.clock.latest)
            offset = int(outcomes.origin.offset[rows[-1]])
            state.rhythms[event] = beat(state.rhythms.get(event), own, offset, times, state.records)
