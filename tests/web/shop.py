"""Events of an experiment whose effects are known."""

import json
from typing import NamedTuple

import numpy as np

from tests.support.app import liftstream, toml
from tests.support.events import START

METRICS = {"bought": {"event": "purchase", "aggregate": "any", "window": "100s"}}
SETTINGS = {"metrics": METRICS, "join": {"lateness": "20s", "quiet": "1s"}}


class Names(NamedTuple):
    experiment: str = "coupon"
    control: str = "control"
    arm: str = "ten_off"
    feature: str = "channel"
    levels: tuple[str, str] = ("web", "app")


def shop(units, names=Names(), change_at=None, start=START, seed=0):  # noqa: B008
    """A unit a second. The arm adds 0.5 for the first level alone, until the change."""
    random, assignments, outcomes = np.random.default_rng(seed), [], []
    for number in range(units):
        is_treated, level = random.random() < 0.5, random.integers(2)
        unit = {"unit": f"unit-{number}", "time": start + number}
        assignments.append(
            unit
            | {"experiment": names.experiment, "arm": names.arm if is_treated else names.control}
            | {"features": {names.feature: names.levels[level], "age": random.random()}}
        )
        responds = is_treated and level == 0 and number < (change_at or units)
        if random.random() < 0.2 + 0.5 * responds:
            outcomes.append(unit | {"event": "purchase"})
    return assignments, outcomes


def report(folder, assignments, outcomes, until, **settings):
    """The path of the page that ``replay`` writes."""
    topics = {kind: {"topic": kind} for kind in ("assignments", "outcomes")}
    (folder / "shop.toml").write_text(toml({"name": "shop"} | topics | SETTINGS | settings))
    arguments = ["shop.toml", "--out", "out", "--until", until]
    for kind, records in zip(topics, (assignments, outcomes), strict=True):
        (folder / f"{kind}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
        arguments += [f"--{kind}", f"{kind}.jsonl"]
    result = liftstream("replay", *arguments, cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder / "out/report.html"
