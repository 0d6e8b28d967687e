"""One input file, held on disk so that it can be read back in the order of time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from liftstream.blocks import Assignments, Kind, Outcomes, Profiles, Report
from liftstream.columns import Ints
from liftstream.config import Config
from liftstream.config.inputs import Input
from liftstream.dealing import merge_events
from liftstream.files.credible import last_credible_time
from liftstream.files.events import read_events
from liftstream.files.opening import format_of
from liftstream.ingest.legibility import Legibility
from liftstream.ingest.reader import Recipe
from liftstream.ingest.stage import Ingest, Source
from liftstream.join.rhythms import pauses
from liftstream.output import Output
from liftstream.state.store import Store
from liftstream.state.timeline import Timeline
from liftstream.times import DAWN, NEVER, wall_clock

_TABLES: dict[Kind, Any] = {"assignments": Assignments, "outcomes": Outcomes, "profiles": Profiles}


class Recording:
    def __init__(self, config: Config, kind: Kind, path: Path, store: Store) -> None:
        self.kind, self._path, self._store, self._config = kind, path, store, config
        self._timeline: Timeline[Any] = Timeline(store, kind, _TABLES[kind])
        self.ingest = Ingest(config, Source(path.name, 0), _recipe(config, kind, path), store, 0)
        self.times: Ints = np.empty(0, np.int64)
        self._outage = NEVER

    def read(self) -> Iterator[Output]:
        times, taken, lost = [self.times], [self.times], [self.times]
        for messages in read_events(self._path, self.kind):
            output = Output()
            for reading in self.ingest.read(messages, wall_clock(), output):
                times.append(reading.told_times())
                taken.append(reading.times[reading.is_taken()])
                lost.append(reading.times[reading.lost[self.kind]])
            if table := getattr(merge_events(output.event_blocks), self.kind):
                self._timeline.add(table)
            self._timeline.save()
            self._store.commit()
            yield output
        self.times = _known(times)
        self._outage = _outage(_known(taken), _known(lost), self._config.join.lateness)

    def last_time(self) -> int | None:
        return last_credible_time(self.times, self._config.join.lateness, wall_clock())

    def last_observed(self) -> int | None:
        """The last credible time, or where an outage within the file begins."""
        if (time := self.last_time()) is None:
            return None
        report = self.report(time)
        outages = [pause.last for pause in pauses([[report]], self._config) if pause.is_outage]
        return min(
            time, self._outage, *outages, report.hold if report.outage and report.hold else time
        )

    def take(self, start: int, end: int) -> Any:
        parts = self._timeline.between(start, end)
        self._timeline.discard(end)
        self._store.commit()
        return _TABLES[self.kind].concat(parts) if parts else None

    def report(self, time: int | None) -> Report:
        """As if a topic named for its kind had been read up to a time."""
        report = self.ingest.report(1, None)
        # The file's order says nothing of how many records followed an event.
        rhythms = {
            event: replace(
                rhythm, records=int(self.times.searchsorted(rhythm.last, "right")), longest=0
            )
            for event, rhythm in report.rhythms.items()
        }
        first = int(self.times[0]) if len(self.times) else None
        return replace(report, topic=self.kind, time=time, first=first, rhythms=rhythms, moved_at=0)


def _known(parts: list[Ints]) -> Ints:
    times = np.sort(np.concatenate(parts))
    return times[times > DAWN]


def _outage(taken: Ints, lost: Ints, lateness: int) -> int:
    """When most records turn unreadable in the order of time, whatever the file's own order."""
    times, legibility = np.concatenate([taken, lost]), Legibility()
    order = np.argsort(times, kind="stable")
    reasons = dict.fromkeys(np.flatnonzero(order >= len(taken)).tolist(), "")
    legibility.read(reasons, times[order], np.arange(len(order)), lateness)
    return trouble.time if (trouble := legibility.trouble) and trouble.is_outage else NEVER


def _recipe(config: Config, kind: Kind, path: Path) -> Recipe:
    """JSON Lines are read by the mappings of the kind's topics. A table has the record's fields."""
    mappings: list[Input] = getattr(config, kind)
    events = Recipe.of(config, config.outcomes[0].topic)
    if format_of(path) != "jsonl" or not mappings:
        return replace(events, mappings=[(kind, Input(kind))], shared=False)
    own = {repr(each := replace(m, topic=kind, format="json")): each for m in mappings}
    shared = len(own) > 1 or any(len(config.topics[mapping.topic]) > 1 for mapping in mappings)
    return replace(events, mappings=[(kind, mapping) for mapping in own.values()], shared=shared)
