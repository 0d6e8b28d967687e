"""The ceiling for one Python worker: decode each input, and write a score for each assignment."""

import gc
import time
import uuid

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewTopic


def bare_loop(app, messages: int) -> float:
    """Returns the seconds that it took, with a transaction every 100 ms."""
    name = f"{app.name}-bare-{uuid.uuid4().hex[:6]}"
    app.admin.create_topics([NewTopic(name, 4)])[name].result()
    reading = {"group.id": name, "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
    consumer = Consumer(app.client | reading)
    writing = {"transactional.id": name, "retry.backoff.ms": 10, "queue.buffering.max.messages": 0}
    producer = Producer(app.client | writing)
    producer.init_transactions()
    places = [(t, p) for t in (app.assignments, app.outcomes) for p in range(len(app.ends(t)))]
    consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in places])
    decode, encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode

    gc.disable()
    started = time.perf_counter()
    while messages:
        producer.begin_transaction()
        deadline = time.perf_counter() + 0.1
        while messages and time.perf_counter() < deadline:
            batch = consumer.consume(5_000, 0.02)
            messages -= len(batch)
            for message in batch:
                record = decode(message.value())
                if "arm" in record:
                    unit = record["unit"]
                    score = {"experiment": record["experiment"], "metric": "spend", "unit": unit}
                    score["uplift"] = {"coupon": 0.123456789}
                    producer.produce(name, encode(score), unit)
        if positions := [p for p in consumer.position(consumer.assignment()) if p.offset >= 0]:
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        producer.commit_transaction()
    seconds = time.perf_counter() - started
    gc.enable()
    consumer.close()
    return seconds
