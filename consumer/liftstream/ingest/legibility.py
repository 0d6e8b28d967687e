"""Finds a stretch of records that are mostly unreadable."""

import numpy as np
from msgspec import Struct

from liftstream.columns import Ints
from liftstream.times import DAWN

# By how many the unreadable records of a stretch must outnumber the readable ones.
SUSPICIOUS, OUTAGE = 3, 10
FIRST_OUTAGE = 1_000  # unreadable records before any time is known, which are no longer litter


class Trouble(Struct):
    """A stretch that is mostly unreadable, or may yet turn out so."""

    offset: int
    time: int  # at which it began
    reason: str
    records: int = 1
    excess: int = 1
    is_outage: bool = False
    is_lasting: bool = False  # it hid so much time that it stays until it is mended

    def hides(self, until: int, harmless: int) -> bool:
        return self.records >= FIRST_OUTAGE if self.time == DAWN else until - self.time > harmless


class Legibility(Struct):
    trouble: Trouble | None = None
    last_time: int = DAWN  # of a readable record

    def read(self, reasons: dict[int, str], times: Ints, offsets: Ints, harmless: int) -> None:
        """A burst of litter that hides no more time than ``harmless`` ends by itself."""
        readable = times.copy()
        readable[list(reasons)] = DAWN
        latest = np.maximum.accumulate(np.append(self.last_time, readable))  # before each row
        self.last_time, start = int(latest[-1]), 0
        for row in [*sorted(reasons), len(times)]:
            if (trouble := self.trouble) and row > start and not trouble.is_lasting:
                hides = trouble.hides(int(latest[start + 1]), harmless)
                trouble.is_lasting = trouble.is_outage and hides
                trouble.excess -= row - start
                if trouble.excess <= 0 and not trouble.is_lasting:
                    self.trouble = None
            # A message that holds many records counts once.
            if row < len(times) and (row == 0 or row > start or offsets[row] != offsets[row - 1]):
                time = latest[row] if latest[row] > DAWN else times[row]
                self._worsen(int(offsets[row]), int(time), reasons[row])
            start = row + 1

    def _worsen(self, offset: int, time: int, reason: str) -> None:
        if (trouble := self.trouble) is None:
            self.trouble = Trouble(offset, time, reason)
            return
        trouble.records, trouble.excess = trouble.records + 1, min(trouble.excess + 1, 2 * OUTAGE)
        trouble.is_outage |= trouble.excess >= OUTAGE
        if trouble.time == DAWN:
            trouble.time = time
