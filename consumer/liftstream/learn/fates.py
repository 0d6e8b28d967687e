"""Watches what becomes of the outcomes, over all joins."""

from collections.abc import Iterator

from msgspec import Struct, field

from liftstream.alerts import Numbered, make_alert
from liftstream.episodes import Excess
from liftstream.tally import Tally
from liftstream.times import format_time

UNMATCHED_ROWS, UNMATCHED_OUTCOMES = 1_000, 100
EXPECTED_MATCHES = 100


class FateWatch(Struct):
    match_mark: Tally = field(default_factory=Tally)  # the counts when it last looked
    episodes: dict[str, int] = field(default_factory=dict)  # by kind of alert
    late: Excess = field(default_factory=Excess)
    unmatched: bool = False

    def watch(self, tally: Tally, time: int) -> Iterator[Numbered]:
        for kind, message in (
            ("late_outcomes", self._lateness(tally, time)),
            ("unmatched_outcomes", self._matching(tally, time)),
        ):
            if message:
                episode = self.episodes[kind] = self.episodes.get(kind, 0) + 1
                yield episode, make_alert(kind, None, None, episode, time, message)

    def _lateness(self, tally: Tally, time: int) -> str | None:
        fates = tally.outcomes
        if not (recent := self.late.begins(fates.late, fates.late + fates.used)):
            return None
        late, matched = recent
        return (
            f"Up to {format_time(time)}, {late:,} of the last {matched:,} outcomes that fell in a "
            "window came after its row was released, so those rows are too low. The rejects list "
            "them. Raise join.lateness above their delay."
        )

    def _matching(self, tally: Tally, time: int) -> str | None:
        """Outcomes of units outside every experiment are normal. That none matches is not."""
        mark = self.match_mark
        rows, used = tally.rows - mark.rows, tally.outcomes.used - mark.outcomes.used
        came = _accepted(tally) - _accepted(mark)
        if mark.outcomes.used:
            # What the usual rates would give, for as many rows or as many outcomes.
            expected = mark.outcomes.used * min(rows / mark.rows, came / _accepted(mark))
            if expected < EXPECTED_MATCHES:
                return None
            failing = used < expected / 5
            what = f"{used:,} fell in one, where about {expected:,.0f} would be usual"
        else:
            if not used and (rows < UNMATCHED_ROWS or came < UNMATCHED_OUTCOMES):
                return None
            failing, what = not used, "none fell in one"
        begins, self.unmatched = failing and not self.unmatched, failing
        if used:
            self.match_mark = tally
        if not begins:
            return None
        return (
            f"Up to {format_time(time)}, {came:,} outcomes came and {rows:,} windows closed, but "
            f"{what}. Those rows count as zeros. Check that both topics name a unit in the same "
            "way, and that their clocks agree."
        )


def _accepted(tally: Tally) -> int:
    return tally.outcomes.used + tally.outcomes.waiting + tally.outcomes.unmatched
