"""Seeded events with every awkward case that the join's rules name."""

import random
from datetime import datetime

START = 1_700_000_000
LATENESS = 20
METRICS = {
    "bought": {"event": "purchase", "aggregate": "any", "window": "30s"},
    "spend": {"event": "purchase", "aggregate": "sum", "window": "100s", "cap": 25},
    "visits": {"event": "visit", "aggregate": "count", "window": "100s"},
    "rating": {"event": "rating", "aggregate": "mean", "window": "60s"},
    "verdict": {"event": "rating", "aggregate": "last", "window": "30s"},
}
SETTINGS = {"metrics": METRICS, "join": {"lateness": f"{LATENESS}s", "keep": "200s", "quiet": "1s"}}
ARMS = ("control", "small", "large")
EDGES = (-1, 0, 0, 29, 30, 59, 60, 99, 100)


def awkward_events(seed, units, seconds):
    """Assignments and outcomes, each out of order by no more than the lateness."""
    rng = random.Random(seed)
    assignments, outcomes = [], []
    for unit in range(units):
        start = START + rng.randrange(seconds)
        for experiment in rng.sample(["coupon", "banner"], rng.choice([1, 1, 2])):
            delays = {0, *rng.sample(range(1, 150), rng.choice([0, 0, 1, 2]))}
            repeats = [_assignment(rng, unit, experiment, start + delay) for delay in delays]
            assignments += repeats + [dict(a) for a in repeats if rng.random() < 0.1]
        for number in range(rng.choice([0, 1, 2, 5])):
            delay = rng.choice(EDGES) if rng.random() < 0.5 else rng.randrange(-20, 130)
            outcome = {
                "unit": _either_way(rng, unit if rng.random() < 0.95 else units + unit),
                "event": rng.choice(["purchase", "purchase", "visit", "rating", "scroll"]),
                "value": rng.randrange(1, 80) / 4,
                "time": start + delay,
            }
            outcomes.append(outcome)
            if rng.random() < 0.5:
                outcome["id"] = _either_way(rng, number)
                if rng.random() < 0.4:  # delivered again, perhaps with a new time
                    again = {"id": str(number), "time": outcome["time"] + rng.choice([0, 0, 15])}
                    outcomes.append(outcome | again)
    return [disordered(rng, events, LATENESS) for events in (assignments, outcomes)]


def coupon_events(first, units):
    """A unit a second. The coupon adds 2 for those under 35, and nothing for others."""
    rng, assignments, outcomes = random.Random(first), [], []
    for unit in range(first, first + units):
        age, arm = rng.randrange(18, 80), rng.choice(["control", "coupon"])
        event, x = (
            {"unit": unit, "time": START + unit},
            {"age": age, "home": {"city": "ab"[age % 2]}},
        )
        assignments.append(event | {"experiment": "e", "arm": arm, "features": x})
        if rng.random() < 0.8:
            value = rng.gauss(1, 1) + 2.5 * (arm == "coupon" and age < 35)
            outcomes.append(event | {"event": "purchase", "value": value})
    return assignments, outcomes


def disordered(rng, events, seconds):
    return sorted(events, key=lambda event: event["time"] + rng.uniform(0, seconds))


def keyed(joined):
    """Joined records in the reference's shape. Fails on a row that came twice."""
    rows = {
        (r["experiment"], r["metric"], r["unit"]): (seconds(r["time"]), r["x"], r["w"], r["y"])
        for r in joined
    }
    assert len(rows) == len(joined), "a row was doubled"
    return rows


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def _assignment(rng, unit, experiment, time):
    features = {
        "age": rng.choice([rng.randrange(18, 80), None]),
        "score": rng.random(),
        "channel": rng.choice(["web", "app", "007"]),
        "member": rng.random() < 0.5,
    }
    return {
        "unit": _either_way(rng, unit),
        "experiment": experiment,
        "arm": rng.choice(ARMS),
        "time": time,
        "features": dict(rng.sample(list(features.items()), rng.choice([0, 2, 4, 4]))),
    }


def _either_way(rng, number):
    return number if rng.random() < 0.5 else str(number)
