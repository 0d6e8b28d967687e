"""The first assignment wins: by event time, and then by content."""

from typing import NamedTuple

import numpy as np

from liftstream.columns import Bools, Ints, order_by, run_starts
from liftstream.join.tables import Exposures


class Verdicts(NamedTuple):
    """What became of each arrival. One that neither wins nor is late is a repeat."""

    wins: Bools
    too_old: Bools  # late, as its outcomes may be gone
    too_slow: Bools  # late, as it comes before a winner whose row is out
    displaced: Exposures  # earlier winners that an arrival came before
    crosses: Bools  # it names another arm than the winner does, or than the one that it displaced


def winners(exposures: Exposures) -> Exposures:
    order, starts = _ranking(exposures)
    return exposures[order[starts]]


def judge(arrivals: Exposures, known: Exposures, horizon: int, released: int) -> Verdicts:
    """Outcomes before ``horizon`` are gone, and winners up to the tick ``released`` gave a row."""
    holders = winners(known)
    everyone = Exposures.concat([holders, arrivals])
    order, starts = _ranking(everyone)
    ranked, group, is_holder = everyone[order], np.cumsum(starts) - 1, order < len(holders)

    holder_rank = np.full(np.count_nonzero(starts), len(order))
    holder_rank[group[is_holder]] = np.flatnonzero(is_holder)
    settled = np.zeros(len(holder_rank), np.bool_)
    settled[group[is_holder]] = ranked.ticks()[is_holder] <= released
    challenges = np.arange(len(order)) < holder_rank[group]
    too_slow = challenges & settled[group]
    too_old = challenges & ~too_slow & (ranked.time < horizon)

    standing = np.flatnonzero(~too_slow & ~too_old)
    leads = run_starts(group[standing])
    first = np.zeros(len(order), np.bool_)
    first[standing[leads]] = True
    arms = ranked.arms()[standing]
    crosses = np.zeros(len(order), np.bool_)
    crosses[standing] = arms != arms[leads][np.cumsum(leads) - 1]
    crosses |= first & np.isin(group, group[crosses & is_holder])

    rank_of_arrival = np.empty_like(order)
    rank_of_arrival[order] = np.arange(len(order))
    mine = rank_of_arrival[len(holders) :]
    displaced = ranked[is_holder & ~first]
    return Verdicts(first[mine], too_old[mine], too_slow[mine], displaced, crosses[mine])


def _ranking(exposures: Exposures) -> tuple[Ints, Bools]:
    """An order that puts each enrolment's exposures together, best first, and where each starts."""
    enrolments = exposures.enrolments()
    order = order_by(enrolments, exposures.time, exposures.content)
    return order, run_starts(enrolments[order])
