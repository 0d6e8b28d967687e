"""The join against plain statements of its rules, over seeded events and seeded schedules."""

import random

import pytest
from msgspec import structs

from liftstream.times import SECOND
from tests.support import reference
from tests.support.app import last_estimates
from tests.support.events import (
    LATENESS,
    METRICS,
    SETTINGS,
    START,
    awkward_events,
    disordered,
    keyed,
)
from tests.support.stages import Stages

RETENTION = 300


def spread(rng, stages, assignments, outcomes):
    """Each record goes to any partition, as an unkeyed one does."""
    unread = {source: [] for source in stages.sources}
    for kind, events in (("assignments", assignments), ("outcomes", outcomes)):
        for event in events:
            unread[rng.choice([s for s in stages.sources if s[0] == kind])].append(event)
    return unread


def play(rng, stages, unread, lagging=None, poll=25):
    """Polls, deliveries and restarts in a random order. A lagging topic is read last."""
    while sources := [source for source in unread if unread[source]]:
        source = rng.choice([s for s in sources if s[0] != lagging] or sources)
        count = rng.randint(1, poll)
        stages.read(source, unread[source][:count])
        del unread[source][:count]
        for partition in range(stages.config.partitions):
            if rng.random() < 0.6:
                stages.join(partition, blocks=rng.randint(1, 4))
            if stages.learns and rng.random() < 0.5:
                stages.learn(partition)
        if rng.random() < 0.04:
            stages.restart()


def random_stages(rng, folder, **options):
    settings = SETTINGS | {"partitions": rng.randint(1, 3)} | options.pop("settings", {})
    return Stages(folder, settings, (rng.randint(1, 3), rng.randint(1, 3)), **options)


def assert_all_accounted_for(stages, assignments, outcomes):
    tally = stages.tally
    assert sum(structs.astuple(tally.assignments)) == len(assignments)
    assert sum(structs.astuple(tally.outcomes)) == len(outcomes)
    assert min(structs.astuple(tally.outcomes)) >= 0
    assert tally.assignments.late + tally.outcomes.late == len(stages.records["rejects"])


@pytest.mark.parametrize("lagging", [None, "assignments", "outcomes"])
@pytest.mark.parametrize("seed", range(10))
def test_rows_follow_the_rules_under_any_schedule(seed, lagging, tmp_path, small_limits):
    rng = random.Random(f"{seed} {lagging}")
    assignments, outcomes = awkward_events(seed, units=200, seconds=900)
    until = START + rng.choice([500, 900, 2_000])
    stages = random_stages(rng, tmp_path, until=until)
    play(rng, stages, spread(rng, stages, assignments, outcomes), lagging)
    stages.settle()
    assert stages.records["joined"], "windows close while the input flows"
    stages.finish()

    expected = reference.rows(assignments, outcomes, METRICS, until)
    assert keyed(stages.records["joined"]) == expected
    assert stages.records["rejects"] == []
    assert_all_accounted_for(stages, assignments, outcomes)
    first = reference.first_assignments(assignments)
    assert stages.tally.assignments.used == len(first)
    assert sum(join.open_windows() for join in stages.joins) == len(first) * 5 - len(expected)


@pytest.mark.parametrize("seed", range(6))
def test_silent_outcomes_hold_windows_open_until_they_return(seed, tmp_path, small_limits):
    rng = random.Random(seed)
    assignments, outcomes = awkward_events(seed, units=200, seconds=900)
    before, after = outcomes[: len(outcomes) // 3], outcomes[len(outcomes) // 3 :]
    stages = random_stages(rng, tmp_path, until=START + 2_000)
    play(rng, stages, spread(rng, stages, assignments, before))
    for _ in range(3):
        stages.rest()

    heard = max(outcome["time"] for outcome in before)
    released = keyed(stages.records["joined"])
    assert (
        released.items() <= reference.rows(assignments, outcomes, METRICS, heard - LATENESS).items()
    )
    assert released.keys() >= reference.rows(assignments, outcomes, METRICS, heard - 100).keys()
    assert [alert["kind"] for alert in stages.records["alerts"]] == ["silent_topic"]

    play(rng, stages, spread(rng, stages, [], after))
    stages.finish()
    expected = reference.rows(assignments, outcomes, METRICS, START + 2_000)
    assert keyed(stages.records["joined"]) == expected


class RecordByRecord:
    """The rules for late records, given the watermark."""

    def __init__(self):
        self.first, self.outcomes, self.rows, self.tainted = {}, [], {}, set()
        self.watermark = 0

    def assignment(self, new):
        """Returns whether it is late."""
        key = new["experiment"], str(new["unit"])
        old = self.first.get(key)
        if old and old["time"] <= new["time"]:
            return False
        if new["time"] < self.watermark - RETENTION or (old and old["time"] + 30 <= self.watermark):
            return True
        self.first[key] = new
        return False

    def outcome(self, new):
        """Returns whether it is late, or None where a row's own outcomes are no longer known."""
        mine = [o for o in self.outcomes if str(o["unit"]) == str(new["unit"])]
        self.outcomes.append(new)
        hit = [
            (self.first[e, unit], name, row[-1])
            for (e, name, unit), row in self.rows.items()
            if reference.counts_in(new, self.first[e, unit], METRICS[name])
        ]
        if any(reference.y_of(a, [*mine, new], METRICS[name]) != y for a, name, y in hit):
            known = str(new["unit"]) not in self.tainted
            self.tainted.add(str(new["unit"]))
            return known or None
        gone = any(a["time"] < self.watermark - RETENTION for a, _, _ in hit)
        if hit and (gone or str(new["unit"]) in self.tainted):
            self.tainted.add(str(new["unit"]))
            return None
        return False

    def advance(self, watermark):
        self.watermark = max(watermark, 0)
        self.rows = (
            reference.rows(self.first.values(), self.outcomes, METRICS, watermark) | self.rows
        )


@pytest.mark.parametrize("seed", range(6))
def test_a_record_is_late_only_if_it_would_have_changed_a_row(seed, tmp_path, small_limits):
    rng = random.Random(seed)
    assignments, outcomes = awkward_events(seed, units=90, seconds=700)
    outcomes = [{k: v for k, v in outcome.items() if k != "id"} for outcome in outcomes]
    events = sorted(
        disordered(rng, assignments + outcomes, 1),
        key=lambda event: event["time"] + rng.choice([0, 0, 0, 0, 0, 0, 120, 200, 500]),
    )
    stages, rules, verdicts = Stages(tmp_path, SETTINGS), RecordByRecord(), []
    for event in events:
        is_assignment, rejects = "arm" in event, len(stages.records["rejects"])
        late = rules.assignment(event) if is_assignment else rules.outcome(event)
        stages.read(("assignments" if is_assignment else "outcomes", 0), [event])
        stages.settle()
        rules.advance(stages.joins[0].watermark // SECOND)
        assert late in (None, len(stages.records["rejects"]) > rejects), event
        verdicts.append((is_assignment, late))

    assert keyed(stages.records["joined"]) == rules.rows
    assert {(True, True), (False, True)} <= set(verdicts), "both kinds were late at times"
    assert_all_accounted_for(stages, assignments, outcomes)
    used = [
        any(reference.counts_in(o, rules.first[e, u], METRICS[m]) for e, m, u in rules.rows)
        for o in outcomes
    ]
    assert stages.tally.outcomes.used + stages.tally.outcomes.late == sum(used)


def test_schedules_partitions_and_stops_change_no_estimate(tmp_path):
    assignments, outcomes = awkward_events(0, units=2_500, seconds=1_500)
    # Ties in time, which only content may break.
    assignments = [b for a in assignments for b in (a, a | {"arm": "large"}, a | {"features": {}})]
    settings = {
        "estimators": ["aipw", "forest", "dr-learner"],
        "experiments": {"coupon": {"split": {"control": 0.25, "small": 0.25, "large": 0.5}}},
    }
    results = []
    for seed in range(3):
        rng = random.Random(seed)
        stop = START + (800 if seed == 2 else 1_400)
        stages = random_stages(
            rng, tmp_path / str(seed), until=stop, learning=True, settings=settings
        )
        play(rng, stages, spread(rng, stages, assignments, outcomes), poll=600)
        stages.finish()
        stages.restart(until=START + 1_400)
        stages.finish()
        results.append(
            (keyed(stages.records["joined"]), last_estimates(stages.records["estimates"]))
        )

    rows, estimates = results[0]
    assert results[1] == results[2] == (rows, estimates)
    assert len(estimates) == 2 * len(METRICS) * 2
    for (experiment, metric, _, _), estimate in estimates.items():
        assert estimate["n"] == sum(key[:2] == (experiment, metric) for key in rows)
