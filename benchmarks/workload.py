"""The throughput workload: assignments with ten features, and an outcome for three units in ten."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

START_MS = 1_700_000_000_000
HOUR_MS = 3_600_000
CHUNK, PROFILES = 100_000, 250_000  # units draw their features from this many sets
ASSIGNMENT = b'{"unit":"user-%d","experiment":"test-%d","arm":"%s","time":%d,"features":%s}'
OUTCOME = b'{"unit":"user-%d","event":"purchase","value":%.2f,"time":%d}'
SETTINGS = {
    "partitions": 4,
    "metrics": {"spend": {"event": "purchase", "aggregate": "sum", "window": "1h"}},
    "output": {"joined": False},
}


class Workload(NamedTuple):
    units: int
    spacing_ms: float = 20  # between assignments, so 180,000 windows are open at a time
    experiments: int = 1
    features: int = 10  # of which two are text
    arms: int = 2
    repeats: int = 0  # further outcomes of the first unit

    @property
    def until(self) -> int:
        return int(START_MS + self.units * self.spacing_ms + HOUR_MS)

    def chunks(self) -> Iterator[tuple[list[bytes], list[bytes]]]:
        """Assignments and outcomes, each in order of time."""
        rng = np.random.default_rng(0)
        count, numbers = min(PROFILES, self.units), self.features - 2
        x = rng.standard_normal((count, numbers)).round(4)
        channels = rng.choice(["web", "app", "store"], count).tolist()
        countries = rng.choice([f"c{i}" for i in range(20)], count).tolist()
        names = [*(f"x{i}" for i in range(numbers)), "channel", "country"]
        arm_names = np.array([b"control", b"coupon", *(b"arm%d" % k for k in range(2, self.arms))])
        rows = zip(*x.T.tolist(), channels, countries, strict=True)
        profiles = np.array(
            [msgspec.json.encode(dict(zip(names, r, strict=True))) for r in rows], object
        )
        coming = np.tile([START_MS, 0, 1], (self.repeats, 1))  # time, unit, cents
        for first in range(0, self.units, CHUNK):
            units = np.arange(first, min(first + CHUNK, self.units))
            times = (START_MS + units * self.spacing_ms).astype(np.int64)
            who, w = rng.integers(0, count, len(units)), rng.integers(0, self.arms, len(units))
            arms, treated = arm_names[w], w > 0
            columns = units, units % self.experiments, arms, times, profiles[who]
            assignments = [
                ASSIGNMENT % row for row in zip(*(c.tolist() for c in columns), strict=True)
            ]

            chance = 0.275 + 0.05 * np.tanh(x[who, 1]) + 0.1 * treated * (x[who, 0] > 0)
            buys = rng.random(len(units)) < chance
            bought = times[buys] + rng.integers(0, HOUR_MS, buys.sum())
            cents = rng.lognormal(7.6, 0.5, buys.sum()).astype(np.int64)
            coming = np.vstack([coming, np.column_stack([bought, units[buys], cents])])
            is_due = coming[:, 0] <= (times[-1] if units[-1] < self.units - 1 else self.until)
            due, coming = coming[is_due], coming[~is_due]
            due = due[np.argsort(due[:, 0])].tolist()
            yield assignments, [OUTCOME % (unit, cents / 100, time) for time, unit, cents in due]

    def spend(self) -> np.ndarray:
        """The truth of the join: by the unit's number, the sum of its outcomes."""
        spend = np.zeros(self.units)
        for _, outcomes in self.chunks():
            for outcome in map(msgspec.json.decode, outcomes):
                spend[unit_number(outcome["unit"])] += outcome["value"]
        return spend

    def send(self, app) -> int:
        """Keyed by unit. Returns the number of messages."""
        messages = 0
        for chunk in self.chunks():
            for topic, records in zip((app.assignments, app.outcomes), chunk, strict=True):
                for record in records:
                    app.producer.produce(topic, record, record.split(b'"', 4)[3])
                messages += len(records)
            assert app.producer.flush(120) == 0
        return messages


def unit_number(unit: str) -> int:
    return int(unit.removeprefix("user-"))
