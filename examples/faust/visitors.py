"""A simulated shop: visitors arrive, are given an arm by the app, and buy.

A coupon adds 6 to the spend of those under 40, who are half of them, and nothing to the others'.
Its true average effect is 3.
"""

import json
import random
import uuid
from contextlib import suppress
from datetime import datetime, timedelta

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

KAFKA = {"bootstrap.servers": "localhost:9092"}
CROWD = 100  # the visitors who may wait for an arm at once


def create_topics():
    admin = AdminClient(KAFKA)
    topics = ["shop-visits", "shop-assignments", "shop-outcomes", "shop-pager"]
    for request in admin.create_topics([NewTopic(topic, 1) for topic in topics]).values():
        with suppress(KafkaException):  # it is there from an earlier run
            request.result()


def visit():
    age, channel = random.randrange(20, 60), random.choice(["web", "app"])
    return {"visitor": uuid.uuid4().hex, "age": age, "channel": channel}


def purchase(assignment):
    is_moved = assignment["arm"] == "ten_off" and assignment["features"]["age"] < 40
    usual = 30 if assignment["features"]["channel"] == "app" else 20
    return {
        "unit": assignment["unit"],
        "event": "purchase",
        "value": round(random.gauss(usual + 6 * is_moved, 3), 2),
        "time": (datetime.fromisoformat(assignment["time"]) + timedelta(seconds=1)).isoformat(),
    }


def main():
    create_topics()
    producer = Producer(KAFKA)
    consumer = Consumer(KAFKA | {"group.id": uuid.uuid4().hex, "auto.offset.reset": "earliest"})
    consumer.subscribe(["shop-assignments"])
    waiting = set()
    try:
        while True:
            while len(waiting) < CROWD:
                arrival = visit()
                waiting.add(arrival["visitor"])
                producer.produce("shop-visits", json.dumps(arrival))
            producer.flush()
            for message in consumer.consume(CROWD, 0.2):
                if (
                    not message.error()
                    and (given := json.loads(message.value()))["unit"] in waiting
                ):
                    waiting.remove(given["unit"])
                    producer.produce("shop-outcomes", json.dumps(purchase(given)))
    finally:
        producer.flush()
        consumer.close()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
