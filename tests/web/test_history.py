"""The effect over time rests on rows, and not on how fast they came."""

from itertools import pairwise

from msgspec.structs import replace

from liftstream.learn.history import MAX_POINTS, History
from liftstream.status import Standing
from liftstream.times import SECOND
from liftstream_schemas import Estimate
from tests.support.events import START
from tests.support.stages import Stages
from tests.web.shop import SETTINGS, shop


class Noted(Stages):
    standing = None

    def _route(self, output):
        self.standing = next((n for n in output.notes if isinstance(n, Standing)), self.standing)
        super()._route(output)


def play(folder, units, parts):
    assignments, outcomes = shop(units, change_at=4_000)
    stages = Noted(folder, SETTINGS, until=START + 10_000, learning=True)
    for start in range(START, START + units, size := units // parts):
        for source, records in zip(stages.sources, (assignments, outcomes), strict=True):
            stages.read(source, [each for each in records if start <= each["time"] < start + size])
        stages.now += 2 * SECOND
        stages.settle()
        stages.restart()
    stages.finish()
    return stages.standing


def test_a_race_through_history_and_a_slow_run_with_restarts_draw_one_curve(tmp_path):
    raced, slow = play(tmp_path / "raced", 8_000, 1), play(tmp_path / "slow", 8_000, 10)
    assert (raced.history, raced.flags) == (slow.history, slow.flags)
    assert len(raced.history) > 25
    before = [point for point in raced.history if point.n <= 4_000]
    assert all(point.overall.low < 0.25 < point.overall.high for point in before)
    last, (flag,) = raced.history[-1], [f for f in raced.flags if f.kind == "effect_drift"]
    assert (last.n, last.overall.estimate) == (8_000, raced.estimates[0].estimate)
    assert last.recent.low < 0 < last.recent.high < 0.25
    assert 4_000 < flag.n < 8_000


def test_ten_billion_rows_keep_few_points_and_leave_no_wide_gap():
    estimate, history = Estimate(*"emacx", 0, 1, 1, 0, 2, "", "", False, None), History()
    while (n := history.due) < 10**10:
        history = history.extended(n, [replace(estimate, n=n)])
    rows = [point.n for point in history.points["a"]]
    assert (len(rows), rows[0]) == (MAX_POINTS, 400)
    assert max(b - a for a, b in pairwise(rows)) < rows[-1] / 10
