"""An outage inside a topic that flows on gives no zeros, and is read again once it is mended."""

import pytest
from msgspec import structs

from tests.support.events import START
from tests.support.stages import Stages

METRIC = {"event": "purchase", "aggregate": "any", "window": "60s"}
SETTINGS = {"metrics": {"bought": METRIC}, "join": {"lateness": "20s"}}
ASSIGNMENTS, OUTCOMES = ("assignments", 0), ("outcomes", 0)
RENAMED_UNIT = SETTINGS | {"outcomes": {"topic": "outcomes", "unit": ["unit", "user"]}}
RENAMED_EVENT = SETTINGS | {"metrics": {"bought": METRIC | {"event": ["purchase", "order"]}}}


def flow(stages, start, stop, change=lambda outcome: outcome, views=0):
    """Every unit buys, so that any zero is false."""
    for first in range(start, stop, 50):
        units = [{"unit": second, "time": START + second} for second in range(first, first + 50)]
        stages.read(ASSIGNMENTS, [unit | {"experiment": "e", "arm": "a"} for unit in units])
        pairs = (
            [change(u | {"event": "purchase"}), *[u | {"event": "view"}] * views] for u in units
        )
        stages.read(OUTCOMES, [outcome for pair in pairs for outcome in pair])
        stages.settle()


def other_unit(outcome):
    return {"user" if key == "unit" else key: value for key, value in outcome.items()}


def other_event(outcome):
    return outcome | {"event": "order"}


def ys(stages):
    return [row["y"] for row in stages.records["joined"]]


@pytest.mark.parametrize(
    ("change", "views", "mended", "kinds"),
    [
        (other_unit, 0, RENAMED_UNIT, ["rejects"]),
        (other_unit, 5, RENAMED_UNIT, ["rejects", "silent_topic"]),
        (other_event, 5, RENAMED_EVENT, ["silent_topic"]),
    ],
)
def test_an_outage_holds_windows_and_counts_once_it_is_mended(
    tmp_path, change, views, mended, kinds
):
    stages = Stages(tmp_path, SETTINGS)
    flow(stages, 0, 500, views=views)
    flow(stages, 500, 1_000, change, views)
    stages.rest()
    stages.restart()
    flow(stages, 1_000, 1_500, change, views)
    assert ys(stages) == [1] * len(ys(stages))
    assert 350 < len(ys(stages)) < 450
    assert sorted(alert["kind"] for alert in stages.records["alerts"]) == kinds

    rejected = len(stages.records["rejects"])
    stages.restart(**mended)
    flow(stages, 1_500, 2_000, change, views)
    assert ys(stages) == [1] * 1_920
    assert len(stages.records["rejects"]) == rejected
    fates = stages.tally.outcomes
    assert (fates.unreadable, fates.repeat, fates.filtered) == (0, 0, 2_000 * views)
    assert sum(structs.astuple(fates)) == 2_000 * (1 + views)


def test_an_unreadable_stretch_holds_windows_after_its_producer_has_recovered(tmp_path):
    stages = Stages(tmp_path, SETTINGS)
    flow(stages, 0, 500)
    flow(stages, 500, 700, other_unit)
    flow(stages, 700, 1_000)
    assert len(ys(stages)) < 450
    stages.restart(**RENAMED_UNIT)
    flow(stages, 1_000, 1_100)
    assert ys(stages) == [1] * 1_020
    assert stages.tally.outcomes.used + stages.tally.outcomes.waiting == 1_100


@pytest.mark.parametrize("how", ["until", "max_silence"])
def test_the_user_may_give_an_outage_up(tmp_path, how):
    join = SETTINGS["join"] | ({"max_silence": "300s"} if how == "max_silence" else {})
    stages = Stages(
        tmp_path, SETTINGS | {"join": join}, until=START + 900 if how == "until" else None
    )
    flow(stages, 0, 500)
    flow(stages, 500, 700, other_unit)
    flow(stages, 700, 1_000)
    if how == "until":
        stages.finish()
        stages.restart(until=START + 10**6)
    flow(stages, 1_000, 1_100)
    assert (len(ys(stages)), sum(ys(stages))) == (1_020, 820)


def test_a_burst_of_litter_stops_nothing(tmp_path):
    stages = Stages(tmp_path, SETTINGS)
    flow(stages, 0, 500)
    stages.read(OUTCOMES, [b"litter"] * 300)
    flow(stages, 500, 1_000)
    assert ys(stages) == [1] * 920
    assert [alert["kind"] for alert in stages.records["alerts"]] == ["rejects"]


def test_each_of_several_outcome_topics_holds_time_when_it_is_silent(tmp_path):
    stages = Stages(tmp_path, SETTINGS | {"outcomes": {"topic": ["outcomes", "app"]}}, (1, 1, 1))
    stages.read(("app", 0), [{"unit": s, "event": "view", "time": START + s} for s in range(300)])
    flow(stages, 0, 1_000)
    stages.rest()
    assert len(ys(stages)) == 220
    assert "'app'" in stages.records["alerts"][0]["message"]
