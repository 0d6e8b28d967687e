"""The order in which rows are learned: by spans of time, and shuffled within each span.

A span starts at its first row and lasts for ``lateness``. Within it a hash of the unit sets the
order, so a job that writes one arm and then the other does not teach one arm first.
"""

import numpy as np

from liftstream.blocks import Rows
from liftstream.columns import Ints, mix

MAX_SPAN_ROWS = 500_000


def learning_order(rows: Rows, complete: int, duration: int) -> tuple[Ints, Ints]:
    """The rows of the finished spans, in order, and the rest.

    ``rows`` must hold every unlearned row up to the time ``complete``.
    """
    # Salted, in case the experiment's own split hashes the unit in the same way.
    shuffle = mix(rows.key + rows.experiment.hashes())
    order = np.argsort(shuffle)
    order = order[np.argsort(rows.time[order], kind="stable")]
    times = rows.time[order]
    starts = np.zeros(len(rows), np.bool_)
    start = 0
    while start < len(rows):
        end = int(times[start]) + duration
        stop = min(int(times.searchsorted(end, "right")), start + MAX_SPAN_ROWS)
        if end > complete and stop - start < MAX_SPAN_ROWS:
            break
        starts[start], start = True, stop
    finished = order[:start]
    return finished[np.lexsort((shuffle[finished], np.cumsum(starts[:start])))], order[start:]
