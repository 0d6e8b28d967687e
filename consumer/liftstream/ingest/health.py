"""Tells an outage inside a partition that flows on: its records turn unreadable, or an event stops.

Both keep the offset at which they began, so that the stretch can be read again once it is mended.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from liftstream.blocks import Rhythm
from liftstream.columns import Ints
from liftstream.times import DAWN

OUTAGE_RECORDS = 10  # an outage is a stretch with this many more unreadable records than readable


class Trouble(Struct):
    """A stretch that is mostly unreadable, or may yet turn out so."""

    offset: int
    time: int  # of the last readable record before it
    reason: str
    excess: int = 1
    is_outage: bool = False
    is_lasting: bool = False  # it hid so much time that it stays until it is mended


class Legibility(Struct):
    trouble: Trouble | None = None
    last_time: int = DAWN

    def read(self, reasons: dict[int, str], times: Ints, offsets: Ints, harmless: int) -> None:
        """A burst of litter that hides no more time than ``harmless`` ends by itself."""
        latest = np.maximum.accumulate(np.append(self.last_time, times))  # before each row
        self.last_time, start = int(latest[-1]), 0
        for row in [*sorted(reasons), len(times)]:
            if (trouble := self.trouble) and row > start and not trouble.is_lasting:
                hidden = int(latest[start + 1]) - trouble.time
                trouble.is_lasting = trouble.is_outage and trouble.time > DAWN and hidden > harmless
                trouble.excess -= row - start
                if trouble.excess <= 0 and not trouble.is_lasting:
                    self.trouble = None
            if row < len(times):
                self._worsen(int(offsets[row]), int(latest[row]), reasons[row])
            start = row + 1

    def _worsen(self, offset: int, time: int, reason: str) -> None:
        if self.trouble is None:
            self.trouble = Trouble(offset, time, reason)
        else:
            self.trouble.excess = min(self.trouble.excess + 1, 2 * OUTAGE_RECORDS)
            self.trouble.is_outage |= self.trouble.excess >= OUTAGE_RECORDS


def beat(rhythm: Rhythm | None, own: Ints, offset: int, times: Ints, records: int) -> Rhythm:
    """An event's rhythm after a batch, given its own times there and those of all records."""
    first, last = int(own.min()), int(own.max())
    rhythm = rhythm or Rhythm(0, first, last, 0, 0)
    if last >= rhythm.last:
        rhythm = replace(rhythm, last=last, records=records - int(np.count_nonzero(times > last)))
    return replace(rhythm, count=rhythm.count + len(own), offset=offset)
