"""Where a file's time ends. A file has no order and no arrival times to tell wild timestamps by."""

import numpy as np

from liftstream.columns import Ints
from liftstream.ingest.clock import WITNESSES


def last_credible_time(times: Ints, lateness: int, now: int) -> int | None:
    """The last of the ascending times, leaving out a few that leap ahead, and any in the future.

    A leap is a gap that is longer than ``lateness`` and than every gap among the bulk.
    """
    if np.count_nonzero(times <= now) > len(times) // 2:
        times = times[times <= now]
    if not len(times):
        return None
    doubtful = min(max(WITNESSES - 1, len(times) // 100), (len(times) - 1) // 2)
    gaps, bulk = np.diff(times), len(times) - doubtful
    # The first few are left out as well, since a wild past would make any gap look usual.
    usual = max(lateness, gaps[doubtful if bulk > doubtful + 1 else 0 : bulk - 1].max(initial=0))
    leaps = np.flatnonzero(gaps[bulk - 1 :] > usual)
    return int(times[bulk - 1 + leaps[0]] if len(leaps) else times[-1])
