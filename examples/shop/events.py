"""Fills the input topics of a configuration with three days of a made-up shop, up to now.

Half the customers get a coupon. It adds 8 to the spend of those under 40, who are half of them,
and nothing to the others'. Its true average effect is 4.

    python events.py shop.toml
"""

import json
import random
import sys
import time
import tomllib
from pathlib import Path

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

CUSTOMERS, HOUR = 15_000, 3_600


def history(now):
    assignments, outcomes, chance = [], [], random.Random(0)
    for number in range(CUSTOMERS):
        unit, assigned = f"u{number}", now - 72 * HOUR * (1 - number / CUSTOMERS)
        arm, age = chance.choice(["control", "ten_off"]), chance.randrange(20, 60)
        features = {"age": age, "channel": chance.choice(["web", "app"])}
        given = {"experiment": "coupon", "arm": arm, "features": features, "propensity": 0.5}
        assignments.append({"unit": unit, "time": assigned} | given)

        is_moved = arm == "ten_off" and age < 40
        bought, value = assigned + chance.uniform(0, 6 * HOUR), round(chance.gauss(40, 8), 2)
        if chance.random() < 0.2 + 0.2 * is_moved and bought < now:
            outcomes.append({"unit": unit, "time": bought, "event": "purchase", "value": value})
    return assignments, sorted(outcomes, key=lambda outcome: outcome["time"])


def main(path):
    config = tomllib.loads(Path(path).read_text())
    topics = [config[kind]["topic"] for kind in ("assignments", "outcomes")]
    admin = AdminClient(config["kafka"])
    # A topic that exists is an error, so that made-up events never land among real ones.
    for creation in admin.create_topics([NewTopic(topic, 2) for topic in topics]).values():
        creation.result()
    producer = Producer(config["kafka"])
    for topic, records in zip(topics, history(time.time()), strict=True):
        for record in records:
            producer.produce(topic, json.dumps(record), key=record["unit"])
        if producer.flush(60):
            sys.exit(f"error: Kafka did not take the records for {topic}.")
        print(f"Wrote {len(records):,} records to {topic}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python events.py CONFIG")
    try:
        main(sys.argv[1])
    except KafkaException as error:
        sys.exit(f"error: {error.args[0].str()}")
