"""Moves the watermark: releases the rows of the windows that it passes, and frees what is done."""

import sys

import numpy as np
from msgspec.structs import replace

from liftstream.blocks import Rows
from liftstream.columns import Labels
from liftstream.join import records
from liftstream.join.aggregation import aggregate
from liftstream.join.holdings import Holdings
from liftstream.join.tables import Displaced, Windows
from liftstream.join.ticks import TICKS
from liftstream.mixing import mix
from liftstream.output import Output
from liftstream.times import untied

STEP_ROWS = 30_000  # about as many windows close in one step, however far time leaps


def close(holdings: Holdings, won: Windows | None, target: int, output: Output) -> Rows | None:
    """Goes one step towards a tick. The tardy ones among ``won`` are released too."""
    config, state = holdings.config, holdings.state
    before, earliest = holdings.ledger(), state.watermark + 1
    starts = {window: holdings.released(window) for window in config.windows}
    if target > state.closed:
        reaches = (holdings.windows.reach(t, STEP_ROWS) + w * TICKS for w, t in starts.items())
        state.closed = min(target, *reaches)
    closing = {
        window: due
        for window, start in starts.items()
        if (due := _due(holdings, won, start, holdings.released(window)))
    }
    if not closing:
        return None
    keys = np.concatenate([due.exposure.key for due in closing.values()])
    outcomes = holdings.outcomes.find(keys).in_order()
    used = np.zeros(len(outcomes), np.bool_)
    rows = []
    for name, metric in config.metrics.items():
        if metric.window not in closing:
            continue
        due = closing[metric.window]
        observed = due[due.exposure.time >= before.since[name]]
        exposure = observed.exposure
        state.tally.rows += len(observed)
        state.tally.unobserved += len(due) - len(observed)
        y, matched = aggregate(exposure, outcomes, metric, config.retention)
        used[matched] = True
        if config.output.joined and observed:
            output.joined.append(records.joined(observed, name, y))
        closed_at = np.maximum(exposure.time + metric.window, earliest)
        rows.append(
            Rows(
                time=untied(closed_at, mix(exposure.enrolments())),
                assigned=exposure.time,
                key=exposure.key,
                experiment=observed.experiment,
                metric=Labels.repeat(name, len(observed)),
                arm=observed.arm,
                propensity=observed.propensity,
                features=observed.features,
                y=y,
            )
        )
    first_used = before.uncounted(outcomes[used])
    state.tally.outcomes.used += first_used
    state.tally.outcomes.waiting -= first_used
    return Rows.concat(rows)


def _due(holdings: Holdings, won: Windows | None, start: int, end: int) -> Windows | None:
    """The windows opened in a range of ticks, and the tardy ones from before it."""
    parts = holdings.windows.between(start, end) if end > start else []
    if won and (tardy := won[won.time <= start]):
        parts.append(tardy)
    if not parts:
        return None
    due = Windows.concat(parts)
    if displaced := holdings.displaced.between(start, end):
        due = due[~np.isin(due.exposure.identities(), Displaced.concat(displaced).identity)]
    due = due[holdings.state.endings.in_time(due.exposure)]
    features = holdings.profiles.complete(due.features, due.exposure.key, due.exposure.time)
    return replace(due, features=features)


def forget(holdings: Holdings) -> None:
    state, longest = holdings.state, holdings.config.windows[-1]
    holdings.windows.discard(holdings.released(longest))
    holdings.displaced.discard(holdings.released(longest))
    state.horizon = max(state.horizon, state.watermark - holdings.config.retention)
    # An experiment's exposures go only after its outcomes, whose fate they tell.
    ended, ledger = state.endings.due(state.horizon - longest), holdings.ledger()
    for expired in holdings.outcomes.expire(state.horizon, sys.maxsize if ended else STEP_ROWS):
        unmatched = ledger.uncounted(expired)
        state.tally.outcomes.unmatched += unmatched
        state.tally.outcomes.waiting -= unmatched
    if ended:
        state.endings.free(ended)
        state.arms = {name: arms for name, arms in state.arms.items() if name not in ended}
        state.began = {name: time for name, time in state.began.items() if name not in ended}
    if state.endings.swept is not None:
        state.endings.swept = holdings.exposures.sweep(
            state.endings.swept, 10 * STEP_ROWS, state.endings.remembered
        )
    holdings.profiles.tidy(state.horizon, STEP_ROWS)
