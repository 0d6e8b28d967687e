"""Windows close in the order of *ticks*: the microsecond, and within it a byte of the unit's hash.

A campaign may give millions of units one timestamp. Ticks let them close in steps of bounded size.
"""

import numpy as np

from liftstream.columns import Hashes, Ints
from liftstream.times import DAWN

TICKS = 256  # in a microsecond
_LIMIT = 17 * 10**15  # some five centuries, beyond which times count as equal


def ticks(times: Ints, keys: Hashes) -> Ints:
    return np.clip(times, -_LIMIT, _LIMIT) * TICKS + (keys % TICKS).astype(np.int64)


def last_tick(time: int) -> int:
    return DAWN if time < -_LIMIT else (min(time, _LIMIT) + 1) * TICKS - 1


def time_passed(tick: int) -> int:
    """The latest time all of whose ticks have come."""
    return DAWN if tick == DAWN else (tick + 1) // TICKS - 1
