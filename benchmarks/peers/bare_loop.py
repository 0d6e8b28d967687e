"""The ceiling for one Python worker: decode each input, and write a score for each assignment."""

import gc
import time

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.peers.job import Job, announce, given_job


def bare_loop(job: Job) -> None:
    """With a transaction every 100 ms, as liftstream has."""
    client = {"bootstrap.servers": job.broker, "retry.backoff.ms": 10}
    reading = {"group.id": job.name, "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
    consumer = Consumer(client | reading)
    producer = Producer(client | {"transactional.id": job.name, "queue.buffering.max.messages": 0})
    producer.init_transactions()
    producer.list_topics(job.output)
    places = [(topic, p) for topic, ends in job.ends.items() for p in range(len(ends))]
    consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in places])
    decode, encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode
    unread, output = sum(map(sum, job.ends.values())), job.output

    gc.disable()
    announce("started")
    while unread:
        producer.begin_transaction()
        deadline = time.perf_counter() + 0.1
        while unread and time.perf_counter() < deadline:
            batch = consumer.consume(5_000, 0.02)
            unread -= len(batch)
            for message in batch:
                record = decode(message.value())
                if "arm" in record:
                    unit = record["unit"]
                    score = {"experiment": record["experiment"], "metric": "spend", "unit": unit}
                    score["uplift"] = {"coupon": 0.123456789}
                    producer.produce(output, encode(score), unit)
        if positions := [p for p in consumer.position(consumer.assignment()) if p.offset >= 0]:
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        producer.commit_transaction()
    announce("done")
    consumer.close()


if __name__ == "__main__":
    bare_loop(given_job())
