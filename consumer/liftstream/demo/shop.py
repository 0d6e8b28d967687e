"""A shop that mails a coupon to half its customers, and whose true effects are known.

The coupon brings lapsed customers back and puts members off. Then a rival opens, and the lapsed
customers stop responding.
"""

from typing import Any, NamedTuple

import numpy as np
from msgspec import json

from liftstream.times import HOUR, SECOND, parse_time
from liftstream_schemas import Assignment, Outcome

KINDS = ("persuadable", "put off", "indifferent")
UPLIFTS_BEFORE, UPLIFTS_AFTER = (0.35, -0.15, 0.0), (0.05, -0.15, 0.0)
OPENING, SPACING = parse_time("2025-03-01"), 4 * SECOND


class Customer(NamedTuple):
    kind: str
    uplift: float


def shop_config(name: str) -> dict[str, Any]:
    return {
        "name": name,
        "assignments": {"topic": f"{name}.assignments"},
        "outcomes": {"topic": f"{name}.outcomes"},
        "metrics": {"bought": {"event": "purchase", "aggregate": "any", "window": "1h"}},
        "experiments": {"coupon": {"control": "none", "split": {"none": 0.5, "coupon": 0.5}}},
        "join": {"quiet": "1s"},
        "http": {"port": 0},
    }


class Shop:
    def __init__(self, change_at: int) -> None:
        self.change_at = change_at
        self.customers = 0
        self.unscored: dict[str, Customer] = {}
        self._uplifts = np.empty(0, np.float32)
        self._random = np.random.default_rng(0)
        self._time = OPENING
        self._coming: list[Outcome] = []

    def true_effect(self, customers: int) -> float:
        """The average effect among the first customers."""
        return float(self._uplifts[:customers].mean(dtype=np.float64))

    def serve(self, count: int) -> tuple[list[bytes], list[bytes]]:
        """The next customers' assignments, and the outcomes that happen meanwhile."""
        random, numbers = self._random, np.arange(self.customers, self.customers + count)
        away, member = random.integers(0, 100, count), random.random(count) < 0.2
        orders, channel = random.poisson(3, count), random.choice(["web", "app", "store"], count)
        kinds = np.where(member, 1, np.where(away > 45, 0, 2))
        before, after = np.take(UPLIFTS_BEFORE, kinds), np.take(UPLIFTS_AFTER, kinds)
        uplifts = np.where(numbers < self.change_at, before, after)
        treated = random.random(count) < 0.5
        chance = 0.15 + 0.25 * member + 0.01 * orders + treated * uplifts
        buys, delays = random.random(count) < chance, random.integers(0, HOUR, count)

        assignments = []
        for i, number in enumerate(numbers):
            unit, arm = f"customer-{number}", "coupon" if treated[i] else "none"
            self._time += SPACING
            features = {"days_away": away[i], "member": member[i], "orders": orders[i]}
            known = {name: value.item() for name, value in features.items()}
            known["channel"] = str(channel[i])
            assignments.append(json.encode(Assignment(unit, "coupon", arm, self._time, known)))
            self.unscored[unit] = Customer(KINDS[kinds[i]], uplifts[i])
            if buys[i]:
                self._coming.append(Outcome(unit, "purchase", self._time + int(delays[i])))
        self.customers += count
        self._uplifts = np.append(self._uplifts, uplifts.astype(np.float32))
        return assignments, self._happened()

    def close(self) -> list[bytes]:
        """The last customers' purchases, among those of later visitors, who show time going on."""
        visits = range(self._time, self._time + 2 * HOUR, 10 * SPACING)
        self._coming += [Outcome(f"visitor-{time}", "purchase", time) for time in visits]
        self._time = visits.stop
        return self._happened()

    def _happened(self) -> list[bytes]:
        due = sorted((o for o in self._coming if o.time <= self._time), key=lambda o: o.time)
        self._coming = [outcome for outcome in self._coming if outcome.time > self._time]
        return [json.encode(outcome) for outcome in due]
