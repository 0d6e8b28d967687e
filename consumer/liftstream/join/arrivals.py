"""Takes in assignments and outcomes, and decides the fate of each."""

import numpy as np

from liftstream.blocks import CROSSOVER, FIRST, WITHDRAWN, Assignments, Entries, Outcomes, Profiles
from liftstream.columns import Bools, Labels, run_starts
from liftstream.join import records
from liftstream.join.first_assignment import Verdicts, judge, winners
from liftstream.join.holdings import Holdings
from liftstream.join.ledger import repeats
from liftstream.join.profiles import Pieces
from liftstream.join.tables import (
    ACCEPTED,
    LATE,
    REPEAT,
    Displaced,
    Exposures,
    HeldOutcomes,
    Windows,
)
from liftstream.limits import MAX_ARMS, MAX_EXPERIMENTS
from liftstream.output import Output
from liftstream.times import untied


def hold(holdings: Holdings, outcomes: Outcomes, output: Output) -> None:
    arrivals, ledger = HeldOutcomes.of(outcomes), holdings.ledger()
    covered = ledger.covers(arrivals)
    held = holdings.outcomes.find(arrivals.key[covered | (arrivals.identity != 0)])
    arrivals.fate[repeats(arrivals, held)] = REPEAT
    if len(suspects := np.flatnonzero(covered & (arrivals.fate == ACCEPTED))):
        late = suspects[ledger.would_change(arrivals[suspects], held)]
        arrivals.fate[late] = LATE
        output.rejects += records.rejects(outcomes[late], "late: its row was already released")

    accepted, kept = arrivals.fate == ACCEPTED, arrivals.time >= holdings.state.horizon
    fates = holdings.state.tally.outcomes
    fates.repeat += _count(arrivals.fate == REPEAT)
    fates.late += _count(arrivals.fate == LATE)
    fates.used += _count(accepted & covered)
    fates.waiting += _count(accepted & ~covered & kept)
    fates.unmatched += _count(accepted & ~covered & ~kept)
    holdings.outcomes.add(arrivals[kept])


def file(holdings: Holdings, profiles: Profiles, output: Output) -> None:
    """A late profile is kept all the same, for the units' later assignments."""
    pieces, owners = Pieces.of(profiles)
    arrivals = pieces[run_starts(owners)]
    known, identities = holdings.profiles.of(arrivals.key), arrivals.identities()
    is_new = np.zeros(len(arrivals), np.bool_)
    is_new[np.unique(identities, return_index=True)[1]] = True
    is_new &= ~np.isin(identities, known.identities())
    pieces = pieces[is_new[owners]]

    rows = winners(holdings.exposures.find(arrivals.key[arrivals.time < holdings.state.watermark]))
    rows = rows[rows.ticks() <= holdings.released(holdings.config.windows[0])]
    after = Pieces.concat([known, pieces]).in_order() if rows else known
    changed = rows[
        after.digests_as_of(rows.key, rows.time) != known.digests_as_of(rows.key, rows.time)
    ]
    late = is_new & np.isin(identities, after.identities()[after.as_of(changed.key, changed.time)])
    if late.any():
        reason = "late: a row that it would have given features was already released"
        output.rejects += records.rejects(profiles[late], reason)
    fates = holdings.state.tally.profiles
    fates.repeat += _count(~is_new)
    fates.late += _count(late)
    fates.used += _count(is_new & ~late)
    holdings.profiles.add(pieces)


def enrol(holdings: Holdings, assignments: Assignments, output: Output) -> tuple[Windows, Entries]:
    """Opens a window for each assignment that is its unit's first, and returns those."""
    state, windows = holdings.state, holdings.config.windows
    assignments = _within_limits(holdings, assignments, output)
    if assignments and len(state.began) < len(state.arms):
        for experiment, rows in assignments.experiment.groups():
            if experiment in state.arms:
                state.began.setdefault(experiment, int(assignments.time[rows].min()))
    arrivals = Exposures.of(assignments)
    in_time = state.endings.in_time(arrivals)
    assignments, arrivals = assignments[in_time], arrivals[in_time]
    known = holdings.exposures.find(arrivals.key)
    verdicts = judge(arrivals, known, state.horizon, holdings.released(windows[0]))
    for late, reason in (
        (verdicts.too_old, "late: its outcomes may no longer be kept; see join.keep"),
        (verdicts.too_slow, "late: it precedes the assignment whose row was already released"),
    ):
        if late.any():
            output.rejects += records.rejects(assignments[late], reason)

    gained = _count(verdicts.wins) - len(verdicts.displaced)
    rejected = _count(verdicts.too_old | verdicts.too_slow)
    fates = state.tally.assignments
    fates.filtered += _count(~in_time)
    fates.used += gained
    fates.late += rejected
    fates.repeat += len(arrivals) - gained - rejected
    state.tally.crossovers += _count(verdicts.crosses)
    won = Windows.of(assignments, arrivals)[verdicts.wins]
    holdings.displaced.add(Displaced(verdicts.displaced.ticks(), verdicts.displaced.identities()))
    holdings.windows.add(won[won.time > holdings.released(windows[-1])])
    return won, _entries(assignments, arrivals, verdicts, state.entered)


def _entries(
    assignments: Assignments, arrivals: Exposures, verdicts: Verdicts, entered: int
) -> Entries:
    def of(exposures: Exposures, experiment: Labels, arm: Labels, kind: int) -> Entries:
        identity, kinds = exposures.identities(), np.full(len(arm), kind, np.uint8)
        time = untied(np.maximum(exposures.time, entered + 1), identity)
        return Entries(time, exposures.time, identity, experiment, arm, kinds)

    def among(rows: Bools, kind: int) -> Entries:
        return of(arrivals[rows], assignments.experiment[rows], assignments.arm[rows], kind)

    # A unit that learn has already counted is not counted again for an earlier assignment.
    displaced = verdicts.displaced
    counted, pending = displaced[displaced.time <= entered], displaced[displaced.time > entered]
    parts = [among(verdicts.wins & ~np.isin(arrivals.enrolments(), counted.enrolments()), FIRST)]
    if verdicts.crosses.any():
        parts.append(among(verdicts.crosses, CROSSOVER))
    if pending:
        experiment = assignments.experiment.find(pending.experiment)
        parts.append(of(pending, experiment, Labels.repeat("", len(pending)), WITHDRAWN))
    return Entries.concat(parts)


def _within_limits(holdings: Holdings, assignments: Assignments, output: Output) -> Assignments:
    """Rejects new names past the limits. Those that the configuration lists are always taken."""
    config, known = holdings.config, holdings.state.arms
    experiments, arms = assignments.experiment, assignments.arm
    pairs = experiments.codes.astype(np.int64) * len(arms.words) + arms.codes
    distinct, firsts = np.unique(pairs, return_index=True)
    refused: dict[str, list[int]] = {}
    for pair in distinct[np.argsort(firsts)].tolist():
        experiment, arm = (
            experiments.words[pair // len(arms.words)],
            arms.words[pair % len(arms.words)],
        )
        if arm in known.get(experiment, ()) or experiment in holdings.state.endings.freed:
            continue
        listed = experiment in known or experiment in config.experiments
        if not listed and len(known) >= MAX_EXPERIMENTS:
            refused.setdefault(f"{MAX_EXPERIMENTS:,} live experiments", []).append(pair)
        elif len(known.setdefault(experiment, config.experiment(experiment).arms)) < MAX_ARMS:
            known[experiment].add(arm)
        elif arm not in known[experiment]:
            refused.setdefault(f"{MAX_ARMS} arms in an experiment", []).append(pair)
    kept = np.ones(len(assignments), np.bool_)
    for limit, over in refused.items():
        rows = np.isin(pairs, over)
        reason = f"unreadable: it would pass the limit of {limit}"
        output.rejects += records.rejects(assignments[rows], reason)
        kept &= ~rows
    holdings.state.tally.assignments.unreadable += _count(~kept)
    return assignments[kept]


def _count(marks: Bools) -> int:
    return int(np.count_nonzero(marks))
