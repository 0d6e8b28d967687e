"""The join stage of one share of the units.

The *watermark* is the time up to which windows have closed. The *horizon* trails it by the longest
window plus ``keep``; outcomes before the horizon are gone. An assignment is *tardy* when its window
had closed before it came: it is used all the same, and its row goes out at once.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from liftstream.blocks import EventBlock, Progress, RowBlock, Unscored
from liftstream.config import Config
from liftstream.join.arrivals import enrol, file, hold
from liftstream.join.closing import close, forget
from liftstream.join.holdings import Holdings
from liftstream.join.ticks import last_tick
from liftstream.join.waiting import waiting_for
from liftstream.join.watermark import TIMED
from liftstream.output import Output
from liftstream.state.store import Store
from liftstream.status import JoinStatus, Roster
from liftstream.tally import Tally
from liftstream.times import NEVER

ROSTER_CHARACTERS = 200_000  # of up to four bytes each


class Join:
    def __init__(self, config: Config, partition: int, store: Store, until: int | None) -> None:
        self._config, self._partition, self._until = config, partition, until
        self._holdings = Holdings(config, store)
        self._state = self._holdings.state

    @property
    def tally(self) -> Tally:
        return self._state.tally

    @property
    def watermark(self) -> int:
        return self._state.watermark

    @property
    def busy(self) -> bool:
        """Whether a step would have work to do even without input."""
        behind = last_tick(self._target()) > self._state.closed
        return (
            behind or self._state.endings.swept is not None or self._state.upkeep.swept is not None
        )

    def step(self, block: EventBlock, output: Output) -> None:
        holdings, state = self._holdings, self._state
        state.inputs.observe(block.reports, self._config)
        if block.profiles:
            file(holdings, block.profiles, output)
        # Outcomes first, so that a tardy assignment finds those that came with it.
        if block.outcomes:
            hold(holdings, block.outcomes, output)
        won, entries = (
            enrol(holdings, block.assignments, output) if block.assignments else (None, None)
        )
        rows = close(holdings, won, last_tick(self._target()), output)
        if won:  # only now, so that closing does not take a tardy row for one released before
            holdings.exposures.add(won.exposure)
        forget(holdings)

        state.entered = max(state.entered, state.inputs.watermark(self._config, ["assignments"]))
        progress = self._progress()
        if rows or entries or progress != state.sent:
            output.row_blocks.append(RowBlock(progress, rows, entries))
            state.sent = progress
        if self._partition == 0:  # every partition sees the same reports
            watermark = max(self.watermark, self._target())
            output.alerts += state.outages.watch(state.inputs, self._config, watermark)

    def to_score(self, block: EventBlock) -> Iterator[Unscored]:
        """The block's assignments and requests, with the profiles that have come so far."""
        for units, are_requests in ((block.assignments, False), (block.requests, True)):
            if units:
                features = self._holdings.profiles.complete(units.features, units.key, units.time)
                marks = np.full(len(units), are_requests)
                yield Unscored(units.time, units.key, units.unit, units.experiment, features, marks)

    def save(self) -> None:
        self._holdings.save()

    def status(self) -> JoinStatus:
        wait = waiting_for(self._state.inputs, self._config, self._until)
        tally = self.tally + Tally()
        return JoinStatus(self._partition, tally, self.watermark, self.open_windows(), wait)

    def roster(self) -> Roster:
        roster, room = Roster(self._partition, {}, {}), ROSTER_CHARACTERS
        for name, began in sorted(self._state.began.items(), key=lambda each: -each[1]):
            arms = sorted(self._state.arms[name])
            if (room := room - 2 * len(name) - sum(map(len, arms))) < 0:
                break
            roster.arms[name], roster.began[name] = arms, began
        return roster

    def open_windows(self) -> int:
        return sum(map(self._holdings.open_windows, self._config.metrics))

    def unmatched_so_far(self) -> int:
        """How many of the waiting outcomes lie in no window, open or closed."""
        ledger = replace(self._holdings.ledger(), closed=NEVER)
        return sum(map(ledger.uncounted, self._holdings.outcomes.scan()))

    def _target(self) -> int:
        watermark = self._state.inputs.watermark(self._config, TIMED)
        return min(watermark, NEVER if self._until is None else self._until)

    def _progress(self) -> Progress:
        state, completion = self._state, None
        if self._until is not None and state.closed >= last_tick(self._until):
            completion = state.inputs.completion(self._config, self._until)
        copied = self.tally + Tally()
        return Progress(self._partition, self.watermark, state.entered, copied, completion)
