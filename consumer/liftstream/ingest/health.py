"""Tells an outage inside a partition that flows on: its records turn unreadable, or an event stops.

Both keep the offset at which they began, so that the stretch can be read again once it is mended.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from liftstream.blocks import Outage, Outcomes, Rhythm, missed
from liftstream.columns import Ints
from liftstream.ingest.legibility import SUSPICIOUS, Legibility, Trouble
from liftstream.ingest.reader import Reading
from liftstream.times import DAWN, USUAL_GAPS

TOPIC = "topic"


class Gap(NamedTuple):
    """Where a stretch begins in which records may have been missed."""

    offset: int
    time: int
    is_outage: bool


class Health(Struct):
    legibility: dict[str, Legibility] = field(default_factory=dict)  # of the topic, and by kind
    rhythms: dict[str, Rhythm] = field(default_factory=dict)  # by event

    def judge(self, reading: Reading, times: Ints, offsets: Ints, harmless: int) -> None:
        """Each kind is also judged alone: purchases may all fail among readable page views."""
        self.legibility.setdefault(TOPIC, Legibility()).read(
            reading.failures, times, offsets, harmless
        )
        for kind, lost in reading.lost.items():
            marks = reading.is_taken(kind)
            marks[lost] = True
            rows = np.flatnonzero(marks)
            reasons = {int(rows.searchsorted(row)): reading.failures[row] for row in lost}
            legibility = self.legibility.setdefault(kind, Legibility())
            legibility.read(reasons, times[rows], offsets[rows], harmless)

    def listen(self, outcomes: Outcomes, times: Ints, latest: int, records: int) -> None:
        """``times`` are those of all the batch's records, and none is credible after ``latest``."""
        for event, rows in outcomes.event.groups():
            own, offsets = np.minimum(outcomes.time[rows], latest), outcomes.origin.offset[rows]
            self.rhythms[event] = _beat(self.rhythms.get(event), own, offsets, times, records)

    def outage(self) -> Outage | None:
        found = (Outage(t.offset, t.reason) for t in self._troubles().values() if t.is_outage)
        return min(found, default=None)

    def holds(self, is_quiet: bool) -> Iterator[int]:
        """The times after which outcomes may be among the unreadable records."""
        for name, trouble in self._troubles().items():
            is_suspect = trouble.excess >= SUSPICIOUS and not is_quiet
            if name in (TOPIC, "outcomes") and (trouble.is_outage or is_suspect):
                yield trouble.time

    def gaps(self, metrics: list[list[str]], records: int, beginning: int) -> Iterator[Gap]:
        for trouble in self._troubles().values():
            yield Gap(trouble.offset, trouble.time, trouble.is_outage)
        for events in metrics:
            if own := [self.rhythms[event] for event in events if event in self.rhythms]:
                last = max(own, key=lambda rhythm: rhythm.last)
                yield Gap(last.offset, last.last, missed(own, records) >= USUAL_GAPS)
            else:  # other partitions may have had them, and only the join can tell since when
                yield Gap(beginning, DAWN, False)

    def rewind(self, time: int) -> None:
        self.legibility = {name: Legibility(last_time=time) for name in self.legibility}

    def give_up(self, is_complete: bool, before: int) -> None:
        """Ends every outage of input declared complete, and a lasting one from before a time."""
        for name, trouble in self._troubles().items():
            if trouble.is_outage and (
                is_complete or (trouble.is_lasting and trouble.time < before)
            ):
                self.legibility[name].trouble = None

    def _troubles(self) -> dict[str, Trouble]:
        return {name: each.trouble for name, each in self.legibility.items() if each.trouble}


def _beat(rhythm: Rhythm | None, own: Ints, offsets: Ints, times: Ints, records: int) -> Rhythm:
    """An event's rhythm after a batch, given its own times and offsets, and all records' times."""
    last = int(own.max())
    rhythm = rhythm or Rhythm(0, int(own.min()), int(own.min()), 0, 0, 0)
    if last >= rhythm.last:  # a straggler does not end a pause
        gaps = np.diff(np.sort(own[own >= rhythm.last]), prepend=rhythm.last)
        rhythm = replace(
            rhythm,
            last=last,
            longest=max(rhythm.longest, int(gaps.max())),
            records=records - int(np.count_nonzero(times > last)),
            offset=int(offsets[own.argmax()]),
        )
    return replace(rhythm, count=rhythm.count + len(own))
