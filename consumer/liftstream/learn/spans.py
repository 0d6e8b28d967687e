"""The order in which rows are learned: by spans of time, and shuffled within each span.

A span starts at its first row and lasts for ``lateness``. Within it a hash of the unit sets the
order, so a job that writes one arm and then the other does not teach one arm first. A job that
takes longer shows as a *lone* span, which holds one arm only. The span after a lone one stays in
the order of time, since shuffling would pass the job's turn to its next arm off as randomized.
"""

from typing import NamedTuple

import numpy as np

from liftstream.blocks import Rows
from liftstream.columns import Ints, order_by, run_starts
from liftstream.mixing import mix

MAX_SPAN_ROWS = 250_000
LONE_ROWS = 50  # fewer may be of one arm by chance


class Order(NamedTuple):
    finished: Ints  # the rows of the finished spans, as they are to be learned
    rest: Ints
    lone_end: int  # when the last lone span ended


def learning_order(rows: Rows, complete: int, duration: int, lone_end: int) -> Order:
    """``rows`` must hold every unlearned row up to the time ``complete``."""
    # Salted, in case the experiment's own split hashes the unit in the same way.
    shuffle = mix(rows.key + rows.experiment.hashes())
    order = order_by(rows.time, shuffle)
    times, arm_changes = rows.time[order], np.cumsum(run_starts(rows.arm.codes[order]))
    start = 0
    while start < len(rows):
        end = int(times[start]) + duration
        stop = min(int(times.searchsorted(end, "right")), start + MAX_SPAN_ROWS)
        if end > complete and stop - start < MAX_SPAN_ROWS:
            break
        if times[start] > lone_end + duration:
            span = order[start:stop]
            span[:] = span[np.argsort(shuffle[span])]
        if stop - start >= LONE_ROWS and arm_changes[start] == arm_changes[stop - 1]:
            lone_end = end
        start = stop
    return Order(order[:start], order[start:], lone_end)
