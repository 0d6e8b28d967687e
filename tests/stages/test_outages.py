"""An outage inside a topic that flows on gives no zeros, and is read again once it is mended."""

import random

import pytest
from msgspec import structs

from liftstream.files.replay import replay
from tests.support.app import encoded
from tests.support.events import START
from tests.support.stages import Stages, make_config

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
        (other_unit, 5, RENAMED_UNIT, ["rejects"]),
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


@pytest.mark.parametrize(("start", "views"), [(500, 0), (500, 5), (0, 0)])
def test_an_unreadable_stretch_holds_windows_after_its_producer_has_recovered(
    tmp_path, start, views
):
    stages = Stages(tmp_path, SETTINGS)
    flow(stages, 0, start, views=views)
    flow(stages, start, 700, other_unit, views)
    flow(stages, 700, 1_000, views=views)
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


def test_a_straggler_and_a_partition_that_never_had_the_event_do_not_spoil_the_mend(tmp_path):
    stages, other = Stages(tmp_path, SETTINGS, (1, 2)), ("outcomes", 1)
    flow(stages, 0, 500, views=5)
    flow(stages, 500, 700, other_event, views=5)
    stages.read(OUTCOMES, [{"unit": 400, "event": "purchase", "time": START + 401}])
    flow(stages, 700, 1_000, lambda outcome: outcome | {"event": "view"}, views=5)
    events = ((s, "order" if s >= 700 else "view") for s in range(1_000))
    stages.read(other, [{"unit": s, "event": event, "time": START + s} for s, event in events])
    stages.restart(**RENAMED_EVENT)
    stages.rest()
    assert ys(stages) == [1] * 920


def test_an_event_that_stops_in_one_of_two_topics_holds_time(tmp_path):
    stages = Stages(tmp_path, SETTINGS | {"outcomes": {"topic": ["outcomes", "app"]}}, (1, 1, 1))
    stages.read(
        ("app", 0),
        [{"unit": f"a{s}", "event": "purchase", "time": START + s} for s in range(1_000)],
    )
    flow(stages, 0, 500, views=5)
    flow(stages, 500, 1_000, other_event, views=5)
    assert ys(stages) == [1] * 420
    assert [alert["kind"] for alert in stages.records["alerts"]] == ["silent_topic"]


def test_a_pause_like_an_earlier_one_is_no_news(tmp_path):
    stages = Stages(tmp_path, SETTINGS)
    for day in range(0, 3_000, 1_000):
        flow(stages, day, day + 600, views=5)
        flow(stages, day + 600, day + 1_000, lambda outcome: outcome | {"event": "view"}, views=5)
    assert [alert["kind"] for alert in stages.records["alerts"]] == ["silent_topic"]


def test_an_empty_assignments_topic_says_that_it_holds_time(tmp_path):
    stages = Stages(
        tmp_path, SETTINGS | {"assignments": {"topic": ["assignments", "more"]}}, (1, 1, 1)
    )
    flow(stages, 0, 500)
    stages.rest()
    assert "'more' has delivered nothing" in stages.records["alerts"][0]["message"]


@pytest.mark.parametrize("order", ["ascending", "descending", "shuffled"])
def test_an_outage_within_a_file_ends_it_in_any_order(tmp_path, order):
    units = [{"unit": second, "time": START + second} for second in range(900)]
    outcomes = [unit | {"event": "purchase"} for unit in units]
    outcomes[300:600] = map(other_unit, outcomes[300:600])
    outcomes = {
        "descending": outcomes[::-1],
        "shuffled": random.Random(0).sample(outcomes, 900),
    }.get(order, outcomes)
    files = {
        "assignments": [u | {"experiment": "e", "arm": "a"} for u in units],
        "outcomes": outcomes,
    }
    for kind, records in files.items():
        (tmp_path / f"{kind}.jsonl").write_bytes(b"\n".join(map(encoded, records)))
    paths = {kind: tmp_path / f"{kind}.jsonl" for kind in files}
    assert replay(make_config(**SETTINGS), paths, tmp_path / "out").tally.rows == 240
