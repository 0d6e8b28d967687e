"""The CPU time that ingest takes for mapped input, against the default shape of the same events.

python -m benchmarks.mappings
"""

import gc
import time

import numpy as np
from msgspec import json

from benchmarks.workload import SETTINGS, Workload
from liftstream.config import parse_config
from liftstream.ingest.messages import Messages
from liftstream.ingest.reader import Reader, Recipe

BATCH = 5_000


def segment(a: dict) -> dict:
    properties = {"experiment_id": a["experiment"], "variation_id": a["arm"]}
    common = {
        "type": "track",
        "event": "Experiment Viewed",
        "userId": a["unit"],
        "timestamp": a["time"],
    }
    return common | {"properties": properties, "context": {"traits": a["features"]}}


def anonymous(a: dict) -> dict:
    return segment(a) | {"userId": None, "anonymousId": a["unit"]}


def posthog(a: dict) -> dict:
    properties = {
        "$feature_flag": a["experiment"],
        "$feature_flag_response": a["arm"],
        **a["features"],
    }
    common = {"event": "$feature_flag_called", "distinct_id": a["unit"], "timestamp": a["time"]}
    return common | {"properties": json.encode(properties).decode()}


def debezium(a: dict) -> dict:
    return {"payload": {"op": "c", "after": a, "source": {"ts_ms": a["time"]}}}


CASES = {
    "default shape": (dict, {}),
    "Segment": (segment, {"preset": "segment"}),
    "Segment, every unit by fallback": (anonymous, {"preset": "segment"}),
    "PostHog, JSON in a string": (posthog, {"preset": "posthog", "only_features": ["*"]}),
    "Debezium, wrapped": (debezium, {"preset": "debezium"}),
}


def microseconds(values: list[bytes], mapping: dict) -> float:
    topics = {"assignments": {"topic": "a", **mapping}, "outcomes": {"topic": "o"}}
    reader = Reader(Recipe.of(parse_config({"name": "x", **SETTINGS, **topics}), "a"), "a", 0, None)
    started = time.process_time()
    for start in range(0, len(values), BATCH):
        reading = reader.read(Messages(values[start : start + BATCH], np.arange(BATCH)), 0)
        if reading.taken[0].table.features.counts.sum() != 10 * BATCH:
            raise RuntimeError(f"not every record was read: {reading.failures}")
    return (time.process_time() - started) / len(values) * 1e6


def main() -> None:
    gc.set_threshold(200_000, 5, 5)  # as the worker has it
    assignments = list(map(json.decode, next(Workload(100_000).chunks())[0]))
    values = {
        name: [json.encode(shape(a)) for a in assignments] for name, (shape, _) in CASES.items()
    }
    rounds = [
        {n: microseconds(values[n], mapping) for n, (_, mapping) in CASES.items()} for _ in range(5)
    ]
    best = {name: min(each[name] for each in rounds) for name in CASES}
    for name, cost in best.items():
        print(
            f"{name:32} {cost:5.2f} µs a record, {cost / best['default shape']:.2f} of the default"
        )


if __name__ == "__main__":
    main()
