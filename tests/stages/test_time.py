"""What moves time, and what must not."""

import numpy as np
import pytest

from liftstream.files.credible import last_credible_time
from liftstream.times import DAWN, SECOND, parse_time
from tests.support.events import START
from tests.support.stages import NOW, Stages

METRIC = {"event": "purchase", "aggregate": "any", "window": "60s"}
SETTINGS = {"metrics": {"bought": METRIC}, "join": {"lateness": "10s"}}
A0, A1, O0, O1 = ("assignments", 0), ("assignments", 1), ("outcomes", 0), ("outcomes", 1)
YEAR = 365 * 86_400


def assigned(*times):
    return [
        {"unit": f"u{t}", "experiment": "e", "arm": "control", "time": START + t} for t in times
    ]


def bought(*times, unit=None):
    return [{"unit": unit or f"u{t}", "event": "purchase", "time": START + t} for t in times]


def watermark(stages):
    stages.settle()
    time = stages.joins[0].watermark
    return None if time == DAWN else time // SECOND - START


@pytest.fixture
def flowing(tmp_path):
    """Assignments far ahead, and outcomes up to 100."""
    stages = Stages(tmp_path, SETTINGS)
    stages.read(A0, assigned(*range(0, 5_000, 10)))
    stages.read(O0, bought(*range(101)))
    assert watermark(stages) == 90
    return stages


def test_a_partition_that_has_not_reported_or_is_not_drained_holds_time(tmp_path):
    stages = Stages(tmp_path, SETTINGS, inputs=(1, 2))
    stages.read(A0, assigned(*range(200)))
    stages.read(O0, bought(*range(200)))
    assert watermark(stages) is None
    stages.read(O1, bought(*range(50)))
    stages.rest(A0, O0)
    assert watermark(stages) == 39
    stages.rest()
    assert watermark(stages) == 189


def test_a_quiet_partition_follows_only_what_was_read_before_it_was_last_seen(tmp_path):
    stages = Stages(tmp_path, SETTINGS, inputs=(1, 2))
    stages.read(A0, assigned(*range(900)))
    stages.read(O0, bought(*range(100)))
    stages.rest(O1)
    assert watermark(stages) == 89
    stages.read(O0, bought(*range(100, 800)))  # the other partition's worker has died
    stages.rest(O0)
    assert watermark(stages) == 89
    stages.rest(O1)
    assert watermark(stages) == 789


def test_quiet_assignments_follow_the_outcomes_only_once_they_have_delivered(tmp_path):
    stages = Stages(tmp_path, SETTINGS)
    stages.read(O0, bought(*range(500)))
    stages.rest()
    assert watermark(stages) is None
    stages.read(A0, assigned(5))
    stages.rest()
    assert watermark(stages) == 489
    assert [(row["unit"], row["y"]) for row in stages.records["joined"]] == [("u5", 1)]


def test_outcomes_that_never_came_hold_every_window_and_raise_one_alert(tmp_path):
    stages = Stages(tmp_path, SETTINGS)
    stages.read(A0, assigned(*range(500)))
    stages.rest()
    stages.restart()
    stages.rest()
    stages.rest()
    assert stages.records["joined"] == []
    assert [alert["kind"] for alert in stages.records["alerts"]] == ["silent_topic"]


def test_max_silence_lets_windows_close_without_outcomes(tmp_path):
    stages = Stages(tmp_path, SETTINGS | {"join": {"lateness": "10s", "max_silence": "100s"}})
    stages.read(A0, assigned(*range(500)))
    stages.rest()
    assert watermark(stages) == 499 - 100 - 10


@pytest.mark.parametrize(
    "wild",
    [
        bought(4_000),
        bought(4_000, 4_001, 4_002),
        bought(*range(4_000, 4_100), unit="one device"),
        bought(*range(50 * YEAR, 50 * YEAR + 20)),
    ],
)
def test_wild_timestamps_close_nothing(flowing, wild):
    for _ in range(3):
        flowing.read(O0, wild)
        assert watermark(flowing) == 90
        flowing.read(O0, bought(100))


def test_a_leap_counts_when_the_records_after_it_agree(flowing):
    for time in range(4_000, 4_005):
        assert watermark(flowing) == 90
        flowing.read(O0, bought(time))
    assert watermark(flowing) == 3_990


def test_a_leap_counts_when_its_arrival_agrees(flowing):
    flowing.read(O0, bought(4_000), arrival=(START + 4_002) * SECOND)
    assert watermark(flowing) == 3_990


def test_a_nightly_export_finds_its_outcomes_and_an_older_one_is_late(tmp_path):
    stages = Stages(tmp_path, SETTINGS | {"join": {"lateness": "10s", "keep": "1000s"}})
    stages.read(A0, assigned(0))
    stages.read(O0, bought(*range(0, 2_001, 5)))
    stages.rest()
    horizon = watermark(stages) - 1_060
    stages.read(A0, assigned(horizon - 5, horizon, horizon + 1))
    stages.settle()
    rows = {row["unit"]: row["y"] for row in stages.records["joined"]}
    assert rows == {"u0": 1, f"u{horizon}": 1, f"u{horizon + 1}": 0}
    (reject,) = stages.records["rejects"]
    assert (reject["offset"], reject["fields"]["unit"]) == (1, f"u{horizon - 5}")
    assert reject["reason"].startswith("late")


def test_units_from_before_a_metric_was_added_get_no_row_and_are_counted(tmp_path):
    stages = Stages(tmp_path, SETTINGS, until=START + 9_000)
    stages.read(A0, assigned(*range(200)))
    stages.read(O0, [outcome | {"event": "visit"} for outcome in bought(*range(200))])
    stages.settle()
    metrics = {"bought": METRIC, "visited": METRIC | {"event": "visit"}}
    stages.restart(**SETTINGS | {"metrics": metrics})
    stages.read(A0, assigned(*range(200, 300)))
    stages.read(O0, [outcome | {"event": "visit"} for outcome in bought(*range(200, 300))])
    stages.finish()
    assert [r["y"] for r in stages.records["joined"] if r["metric"] == "visited"] == [1] * 100
    assert stages.tally.unobserved == 200


def test_units_from_before_the_oldest_outcome_that_retention_left_get_no_row(tmp_path):
    stages = Stages(tmp_path, SETTINGS, until=START + 9_000)
    stages.ingests[O0].begin(beginning=120, end=200)
    stages.read(A0, assigned(*range(200)))
    stages.read(O0, bought(*range(120, 200)))
    stages.finish()
    assert [row["y"] for row in stages.records["joined"]] == [1] * 80
    assert stages.tally.unobserved == 120


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([*range(100)], 99),
        ([*range(100), 10**6], 99),
        ([*range(1_000), *[10**6] * 9], 999),
        ([*range(100), *[50 * YEAR] * 30], 99),
        ([-YEAR, *range(100), 10**6], 99),
        ([0, 3_600, 7_200, 10_800], 10_800),
        ([5], 5),
    ],
)
def test_a_file_ends_at_its_last_credible_time(times, expected):
    ascending = (START + np.array(times)) * SECOND
    assert last_credible_time(ascending, 10 * SECOND, NOW) == (START + expected) * SECOND


@pytest.mark.parametrize(
    "value",
    [
        "2026-03-01T10:00:00.5Z",
        "2026-03-01T11:00:00.5+01:00",
        "2026-03-01 10:00:00.500000",
        1_772_359_200.5,
        1_772_359_200_500,
        "1772359200500",
        1_772_359_200_500_000,
    ],
)
def test_every_spelling_of_a_time_is_the_same_time(value):
    assert parse_time(value) == 1_772_359_200_500_000


def test_one_ancient_timestamp_does_not_hide_what_retention_cut(tmp_path):
    stages = Stages(tmp_path, SETTINGS, until=START + 9_000)
    stages.ingests[O0].begin(beginning=120, end=200)
    stages.read(A0, assigned(*range(200)))
    stages.read(O0, bought(120, -30 * YEAR, *range(121, 200)))
    stages.finish()
    assert [row["y"] for row in stages.records["joined"]] == [1] * 80


def test_unreadable_litter_among_the_assignments_does_not_hold_time(tmp_path):
    stages = Stages(tmp_path, SETTINGS)
    stages.read(A0, assigned(5))
    stages.read(O0, bought(*range(500)))
    for _ in range(4):
        stages.now += 4 * SECOND
        stages.read(A0, [b"heartbeat"])
        stages.report(A0, drained=True)
    assert watermark(stages) == 489
