"""The throughput workload: assignments with ten features, and an outcome for three units in ten."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

START_MS = 1_700_000_000_000
HOUR_MS = 3_600_000
CHUNK = 50_000
SETTINGS = {
    "partitions": 4,
    "metrics": {"spend": {"event": "purchase", "aggregate": "sum", "window": "1h"}},
    "output": {"joined": False},
}


class Workload(NamedTuple):
    units: int
    spacing_ms: float = 20  # between assignments, so 180,000 windows are open at a time
    experiments: int = 1

    @property
    def until(self) -> int:
        return int(START_MS + self.units * self.spacing_ms + HOUR_MS)

    def chunks(self) -> Iterator[tuple[list[bytes], list[bytes]]]:
        """Assignments and outcomes, each in order of time."""
        rng, coming = np.random.default_rng(0), []
        for first in range(0, self.units, CHUNK):
            numbers = np.arange(first, min(first + CHUNK, self.units))
            n, units = len(numbers), [f"user-{number}" for number in numbers.tolist()]
            times = (START_MS + numbers * self.spacing_ms).astype(np.int64)
            x, treated = rng.standard_normal((n, 8)).round(4), rng.random(n) < 0.5
            columns = {f"x{i}": x[:, i].tolist() for i in range(8)}
            columns["channel"] = rng.choice(["web", "app", "store"], n).tolist()
            columns["country"] = rng.choice([f"c{i}" for i in range(20)], n).tolist()
            features = [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
            experiments = [f"test-{i}" for i in (numbers % self.experiments).tolist()]
            arms = np.where(treated, "coupon", "control").tolist()
            assignments = [
                {"unit": u, "experiment": e, "arm": a, "time": t, "features": f}
                for u, e, a, t, f in zip(
                    units, experiments, arms, times.tolist(), features, strict=True
                )
            ]

            chance = 0.275 + 0.05 * np.tanh(x[:, 1]) + 0.1 * treated * (x[:, 0] > 0)
            buyers = np.flatnonzero(rng.random(n) < chance)
            bought = (times[buyers] + rng.integers(0, HOUR_MS, len(buyers))).tolist()
            values = rng.lognormal(3, 0.5, len(buyers)).round(2).tolist()
            coming += zip(bought, (units[i] for i in buyers), values, strict=True)
            now = times[-1] if numbers[-1] < self.units - 1 else self.until
            outcomes = [
                {"unit": unit, "event": "purchase", "value": value, "time": time}
                for time, unit, value in sorted(each for each in coming if each[0] <= now)
            ]
            coming = [each for each in coming if each[0] > now]
            yield _lines(assignments), _lines(outcomes)

    def send(self, app) -> int:
        """Returns the number of messages."""
        messages = 0
        for assignments, outcomes in self.chunks():
            app.send(app.assignments, assignments)
            app.send(app.outcomes, outcomes)
            messages += len(assignments) + len(outcomes)
        return messages


def _lines(records: list[dict]) -> list[bytes]:
    return msgspec.json.Encoder().encode_lines(records).splitlines()
