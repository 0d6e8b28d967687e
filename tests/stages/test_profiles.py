import random

import pytest

from tests.stages.test_join_properties import play
from tests.support.events import START, disordered
from tests.support.stages import Stages

SETTINGS = {
    "metrics": {"bought": {"event": "purchase", "aggregate": "any", "window": "50s"}},
    "join": {"lateness": "20s", "keep": "50s"},
    "profiles": {"topic": "profiles"},
}
ASSIGNMENTS, OUTCOMES, PROFILES = ((kind, 0) for kind in ("assignments", "outcomes", "profiles"))


def assigned(unit, second, **features):
    return {
        "unit": unit,
        "experiment": "e",
        "arm": "a",
        "time": START + second,
        "features": features,
    }


def profile(unit, second, **features):
    return {"unit": unit, "time": START + second, "features": features}


def ticking(seconds):
    return [
        {"unit": f"x{second}", "event": "view", "time": START + second}
        for second in range(0, seconds, 5)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_a_row_has_the_latest_profile_before_its_assignment(tmp_path, small_limits, seed):
    rng = random.Random(seed)
    assignments = [
        assigned(u, rng.randrange(1_500), **rng.choice([{}, {"plan": "own"}])) for u in range(80)
    ]
    profiles = [
        profile(
            a["unit"], second, plan=f"plan {second}", **rng.choice([{}, {"bio": "é" * 150, "n": 1}])
        )
        for a in assignments
        for second in {a["time"] - START, *rng.sample(range(1_500), rng.choice([0, 2, 25]))}
    ]
    stages = Stages(tmp_path, SETTINGS | {"partitions": 2}, (1, 1, 1), until=START + 2_000)
    unread = {
        ASSIGNMENTS: assignments,
        OUTCOMES: ticking(2_000),
        PROFILES: profiles + profiles[::9],
    }
    play(rng, stages, {source: disordered(rng, events, 20) for source, events in unread.items()})
    stages.finish()

    expected = {}
    for a in assignments:
        earlier = [p for p in profiles if p["unit"] == a["unit"] and p["time"] < a["time"]]
        latest = max(earlier, key=lambda p: p["time"], default={"features": {}})
        expected[str(a["unit"])] = latest["features"] | a["features"]
    assert {row["unit"]: row["x"] for row in stages.records["joined"]} == expected
    assert stages.records["rejects"] == []
    assert stages.tally.profiles.used + stages.tally.profiles.repeat == len(unread[PROFILES])


def test_profiles_that_were_replaced_are_freed(tmp_path, small_limits):
    stages = Stages(tmp_path, SETTINGS, (1, 1, 1))
    for start in range(0, 3_000, 100):
        stages.read(PROFILES, [profile(s % 10, s, n=s) for s in range(start, start + 100)])
        stages.read(ASSIGNMENTS, [assigned(f"u{s}", s) for s in range(start, start + 100, 5)])
        stages.read(OUTCOMES, ticking(start + 100)[start // 5 :])
        stages.settle()
    assert sum(int(key.split("/")[3]) for key in stages.stores[-1].keys("profiles/")) < 500


def test_profiles_hold_time_until_they_deliver_and_one_is_late_only_if_it_mattered(tmp_path):
    stages = Stages(tmp_path, SETTINGS, (1, 1, 1))
    stages.read(ASSIGNMENTS, [assigned(unit, 100 + 10 * unit) for unit in range(20)])
    stages.read(OUTCOMES, ticking(500))
    stages.rest()
    assert stages.records["joined"] == []
    assert "'profiles'" in stages.records["alerts"][0]["message"]

    stages.read(PROFILES, [profile(0, 50, plan="gold")])
    stages.rest()
    assert [row["x"] for row in stages.records["joined"] if row["x"]] == [{"plan": "gold"}]
    stages.read(PROFILES, [profile(0, second, plan="tin") for second in (40, 60, 100)])
    stages.settle()
    assert [reject["fields"]["time"][-3:] for reject in stages.records["rejects"]] == ["20Z"]
    assert stages.records["rejects"][0]["offset"] == 2
