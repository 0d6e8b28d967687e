"""The join stage of one share of the units.

The *watermark* is the time up to which windows have closed. The *horizon* trails it by the longest
window plus ``keep``; outcomes before the horizon are gone. An assignment is *tardy* when its window
had closed before it came: it is used all the same, and its row goes out at once.
"""

import sys
from dataclasses import replace

import numpy as np
from msgspec import Struct, field

from liftstream.blocks import Assignments, Completion, EventBlock, Outcomes, RowBlock, Rows
from liftstream.columns import Bools, Labels
from liftstream.config import Config
from liftstream.join import records
from liftstream.join.aggregation import aggregate, matches
from liftstream.join.endings import Endings
from liftstream.join.first_assignment import judge, winners
from liftstream.join.ledger import Ledger, repeats
from liftstream.join.silence import silence_alert
from liftstream.join.tables import ACCEPTED, LATE, REPEAT, Exposures, HeldOutcomes, Windows
from liftstream.join.watermark import Inputs
from liftstream.output import Output
from liftstream.state.index import Index
from liftstream.state.store import Store
from liftstream.state.timeline import Timeline
from liftstream.tally import Tally
from liftstream.times import DAWN, NEVER

STEP_ROWS = 30_000  # about as many windows close in one step, however far time leaps


class JoinState(Struct):
    inputs: Inputs = field(default_factory=Inputs)
    watermark: int = DAWN
    horizon: int = DAWN
    endings: Endings = field(default_factory=Endings)
    tally: Tally = field(default_factory=Tally)
    metrics: set[str] = field(default_factory=set)
    silent: bool = False
    completion: Completion | None = None


class Join:
    def __init__(self, config: Config, partition: int, store: Store, until: int | None) -> None:
        self._config, self._partition, self._store, self._until = config, partition, store, until
        self._state = state = store.load("join", JoinState) or JoinState()
        state.endings.configure(config)
        self._open = Timeline(store, "windows", Windows)
        self._displaced = Timeline(store, "displaced", Exposures)
        self._exposures = Index(store, "exposures", Exposures.empty(), state.endings.remembered)
        self._outcomes = Index(
            store, "outcomes", HeldOutcomes.empty(), lambda held: held.time >= state.horizon
        )
        # A new metric gives earlier units no row. Those still open are counted as they close.
        for name in config.metrics.keys() - state.metrics:
            state.tally.unobserved += state.tally.assignments.used - self._open_windows(name)
        state.metrics = set(config.metrics)

    @property
    def tally(self) -> Tally:
        return self._state.tally

    @property
    def watermark(self) -> int:
        return self._state.watermark

    @property
    def busy(self) -> bool:
        """Whether a step would have work to do even without input."""
        return self._target() > self.watermark or self._state.endings.swept is not None

    def step(self, block: EventBlock, output: Output) -> None:
        state = self._state
        ledger = self._ledger()
        state.inputs.observe(block.reports, self._config)
        # Outcomes first, so that a tardy assignment finds those that came with it.
        if block.outcomes:
            self._hold(block.outcomes, ledger, output)
        won = self._enrol(block.assignments, output) if block.assignments else None
        rows = self._close(won, self._next_watermark(), ledger, output)
        if won:
            self._exposures.add(won.exposure)
        self._forget()

        completion = None
        if self._until is not None and self.watermark >= self._until:
            completion = state.inputs.completion(self._until)
        if rows or self.watermark > ledger.watermark or completion != state.completion:
            output.row_blocks.append(RowBlock(self._partition, self.watermark, completion, rows))
        state.completion = completion
        if self._partition == 0:  # every partition sees the same reports
            alert = silence_alert(state.inputs, self._config, max(self.watermark, self._target()))
            if alert and not state.silent:
                output.alerts.append(alert)
            state.silent = alert is not None

    def save(self) -> None:
        self._open.save()
        self._displaced.save()
        self._store.save("join", self._state)

    def open_windows(self) -> int:
        return sum(map(self._open_windows, self._config.metrics))

    def unmatched_so_far(self) -> int:
        """How many of the waiting outcomes lie in no window, open or closed."""
        ledger = replace(self._ledger(), watermark=NEVER)
        return sum(map(ledger.uncounted, self._outcomes.scan()))

    def _open_windows(self, metric: str) -> int:
        start = self.watermark - self._config.metrics[metric].window
        return self._open.count_after(start) - self._displaced.count_after(start)

    def _ledger(self) -> Ledger:
        def winners_of(outcomes: HeldOutcomes) -> Exposures:
            found = winners(self._exposures.find(outcomes.key))
            return found[self._state.endings.in_time(found)]

        since = {name: self._state.inputs.observed_since(name) for name in self._config.metrics}
        return Ledger(self._config, self.watermark, self._state.horizon, since, winners_of)

    def _hold(self, outcomes: Outcomes, ledger: Ledger, output: Output) -> None:
        arrivals = HeldOutcomes.of(outcomes)
        covered = ledger.covers(arrivals)
        held = self._outcomes.find(arrivals.key[covered | (arrivals.identity != 0)])
        arrivals.fate[repeats(arrivals, held)] = REPEAT
        if len(suspects := np.flatnonzero(covered & (arrivals.fate == ACCEPTED))):
            late = suspects[ledger.would_change(arrivals[suspects], held)]
            arrivals.fate[late] = LATE
            output.rejects += records.late(outcomes[late], "its window's row was already released")

        accepted, kept = arrivals.fate == ACCEPTED, arrivals.time >= self._state.horizon
        fates = self.tally.outcomes
        fates.repeat += _count(arrivals.fate == REPEAT)
        fates.late += _count(arrivals.fate == LATE)
        fates.used += _count(accepted & covered)
        fates.waiting += _count(accepted & ~covered & kept)
        fates.unmatched += _count(accepted & ~covered & ~kept)
        self._outcomes.add(arrivals[kept])

    def _enrol(self, assignments: Assignments, output: Output) -> Windows:
        """Opens a window for each assignment that is its unit's first, and returns those."""
        state, fates = self._state, self.tally.assignments
        arrivals = Exposures.of(assignments)
        in_time = state.endings.in_time(arrivals)
        assignments, arrivals = assignments[in_time], arrivals[in_time]
        released = self.watermark - self._config.windows[0]
        verdicts = judge(arrivals, self._exposures.find(arrivals.key), state.horizon, released)
        for late, reason in (
            (verdicts.too_old, "its outcomes may no longer be kept; see join.keep"),
            (verdicts.too_slow, "it precedes the assignment whose row was already released"),
        ):
            if late.any():
                output.rejects += records.late(assignments[late], reason)

        gained = _count(verdicts.wins) - len(verdicts.displaced)
        rejected = _count(verdicts.too_old | verdicts.too_slow)
        fates.filtered += _count(~in_time)
        fates.used += gained
        fates.late += rejected
        fates.repeat += len(arrivals) - gained - rejected
        self.tally.crossovers += verdicts.crossovers
        won = Windows.of(assignments, arrivals)[verdicts.wins]
        self._displaced.add(verdicts.displaced)
        self._open.add(won[won.time + self._config.windows[-1] > self.watermark])
        return won

    def _target(self) -> int:
        watermark = self._state.inputs.watermark(self._config)
        return min(watermark, NEVER if self._until is None else self._until)

    def _next_watermark(self) -> int:
        start, target = self.watermark, self._target()
        if target <= start:
            return start
        return min(
            target, *(self._open.reach(start - w, STEP_ROWS) + w for w in self._config.windows)
        )

    def _close(self, won: Windows | None, end: int, ledger: Ledger, output: Output) -> Rows | None:
        """Moves the watermark to ``end``, and returns the rows that this releases."""
        start, self._state.watermark = self.watermark, end
        closing = {
            window: due
            for window in self._config.windows
            if (due := self._due(won, start - window, end - window))
        }
        if not closing:
            return None
        keys = np.concatenate([due.exposure.key for due in closing.values()])
        outcomes = self._outcomes.find(keys).in_order()
        used = np.zeros(len(outcomes), np.bool_)
        rows = []
        for name, metric in self._config.metrics.items():
            if metric.window not in closing:
                continue
            due = closing[metric.window]
            observed = due[due.time >= self._state.inputs.observed_since(name)]
            self.tally.rows += len(observed)
            self.tally.unobserved += len(due) - len(observed)
            used[matches(observed.exposure, outcomes, metric).outcome] = True
            y = aggregate(observed.exposure, outcomes, metric, self._config.retention)
            if self._config.output.joined:
                output.joined += records.joined(observed, name, y)
            rows.append(
                Rows(
                    np.maximum(observed.time + metric.window, start + 1),
                    observed.exposure.key,
                    observed.experiment,
                    Labels.repeat(name, len(observed)),
                    observed.arm,
                    observed.propensity,
                    observed.features,
                    y,
                )
            )
        first_used = ledger.uncounted(outcomes[used])
        self.tally.outcomes.used += first_used
        self.tally.outcomes.waiting -= first_used
        return Rows.concat(rows)

    def _due(self, won: Windows | None, start: int, end: int) -> Windows | None:
        """The windows opened in a range, and the tardy ones from before it."""
        parts = self._open.between(start, end) if end > start else []
        if won and (tardy := won[won.time <= start]):
            parts.append(tardy)
        if not parts:
            return None
        due = Windows.concat(parts)
        if displaced := self._displaced.between(start, end):
            due = due[~np.isin(due.exposure.identities(), Exposures.concat(displaced).identities())]
        return due[self._state.endings.in_time(due.exposure)]

    def _forget(self) -> None:
        state, longest = self._state, self._config.windows[-1]
        self._open.discard(self.watermark - longest)
        self._displaced.discard(self.watermark - longest)
        state.horizon = max(state.horizon, self.watermark - self._config.retention)
        # An experiment's exposures go only after its outcomes, whose fate they tell.
        ended = state.endings.due(state.horizon - longest)
        ledger = self._ledger()
        for expired in self._outcomes.expire(state.horizon, sys.maxsize if ended else STEP_ROWS):
            unmatched = ledger.uncounted(expired)
            self.tally.outcomes.unmatched += unmatched
            self.tally.outcomes.waiting -= unmatched
        if ended:
            state.endings.free(ended)
        if state.endings.swept is not None:
            state.endings.swept = self._exposures.sweep(state.endings.swept, 10 * STEP_ROWS)


def _count(marks: Bools) -> int:
    return int(np.count_nonzero(marks))
