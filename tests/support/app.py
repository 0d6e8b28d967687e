"""An application on a real broker, seen from outside: topics, a file, and worker processes."""

import json
import subprocess
import sys
import time
import uuid
from itertools import cycle
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

LIFTSTREAM = str(Path(sys.executable).with_name("liftstream"))


def liftstream(*arguments, **options):
    command = [LIFTSTREAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} seconds"
        time.sleep(0.1)
    return result


def toml(tables):
    """Enough of TOML for a configuration, with every table inline."""

    def text(value):
        if isinstance(value, dict):
            return "{" + ", ".join(pairs(value)) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(text, value)) + "]"
        return json.dumps(value)

    def pairs(table):
        return [f"{json.dumps(key)} = {text(value)}" for key, value in table.items()]

    return "\n".join(pairs(tables)) + "\n"


def encoded(record):
    return json.dumps(record).encode() if isinstance(record, dict) else record


def last_estimates(records):
    return {(r["experiment"], r["metric"], r["arm"], r["estimator"]): r for r in records}


class App:
    def __init__(self, address, folder, settings, partitions=(3, 2), name=None):
        self.name, self.folder = name or f"t{uuid.uuid4().hex[:8]}", folder
        self.client = {"bootstrap.servers": address, "log_level": 0}
        self.admin, self.producer = (
            AdminClient(self.client),
            Producer(self.client | {"queue.buffering.max.messages": 0}),
        )
        self.assignments, self.outcomes = f"{self.name}-assignments", f"{self.name}-outcomes"
        topics = map(NewTopic, (self.assignments, self.outcomes), partitions)
        for request in self.admin.create_topics(list(topics)).values():
            request.result()
        wait_for(lambda: self.ends(self.assignments) and self.ends(self.outcomes))
        self.settings = {
            "name": self.name,
            "state_dir": str(folder / "state"),
            "partitions": 2,
            "kafka": {"bootstrap.servers": address},
            "assignments": {"topic": self.assignments},
            "outcomes": {"topic": self.outcomes},
            "output": {"joined": True},
        }
        self.config, self.workers = folder / f"{self.name}.toml", []
        self.configure(**settings)

    def configure(self, **settings):
        """Merges each table into the one of its name."""
        for key, value in settings.items():
            old = self.settings.get(key)
            self.settings[key] = old | value if type(old) is type(value) is dict else value
        self.config.write_text(toml(self.settings))

    def send(self, topic, records, partitions=None):
        """Unkeyed, and in turn to each partition."""
        partitions = partitions or range(len(self.ends(topic)))
        for value, partition in zip(map(encoded, records), cycle(partitions)):
            self.producer.produce(topic, value, None, partition)
        assert self.producer.flush(120) == 0

    def start(self, *arguments, command=(LIFTSTREAM,)):
        log = self.folder / f"{self.name}-worker-{len(self.workers)}.log"
        with log.open("w") as file:
            worker = subprocess.Popen(
                [*command, "run", self.config, *map(str, arguments)], stderr=file
            )
        worker.log = log
        self.workers.append(worker)
        return worker

    def run(self, until):
        """Returns the worker's last log line."""
        worker = self.start("--until", until)
        assert worker.wait(120) == 0, worker.log.read_text()
        return json.loads(worker.log.read_text().splitlines()[-1])

    def refusal(self, *arguments):
        """The message of a worker that must fail."""
        worker = self.start(*arguments)
        assert worker.wait(120) == 1
        assert "Traceback" not in worker.log.read_text()
        last = json.loads(worker.log.read_text().splitlines()[-1])
        return f"{last['level']}: {last['event']}"

    def replay(self, assignments, outcomes, until):
        """The records of ``liftstream replay`` on the same events, by kind."""
        arguments = ["--until", until, "--out", self.folder / "replayed"]
        for kind, records in (("assignments", assignments), ("outcomes", outcomes)):
            path = self.folder / f"{kind}.jsonl"
            path.write_bytes(b"".join(encoded(record) + b"\n" for record in records))
            arguments += [f"--{kind}", path]
        result = liftstream("replay", self.config, *arguments)
        assert result.returncode == 0, result.stderr
        return {
            path.stem: [json.loads(line) for line in path.read_bytes().splitlines()]
            for path in (self.folder / "replayed").glob("*.jsonl")
        }

    def ends(self, topic, spec=None):
        topics = self.admin.list_topics(timeout=30).topics
        if topic not in topics:
            return []
        asked = {
            TopicPartition(topic, p): spec or OffsetSpec.latest() for p in topics[topic].partitions
        }

        def answered():  # a new partition takes a moment to find its leader
            answers = self.admin.list_offsets(asked, isolation_level=IsolationLevel.READ_COMMITTED)
            return not any(answer.exception() for answer in answers.values()) and answers

        answers = wait_for(answered)
        return [answers[p].result().offset for p in sorted(answers, key=lambda p: p.partition)]

    def topic(self, kind):
        """The whole name of a topic stands for itself."""
        return kind if kind.startswith(self.name) else f"{self.name}.{kind}"

    def follower(self, kind, offsets=None):
        """A consumer of what is committed to one of the application's topics from now on."""
        topic = self.topic(kind)
        settings = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        settings |= {"isolation.level": "read_committed", "fetch.queue.backoff.ms": 10}
        consumer = Consumer(self.client | settings | {"fetch.wait.max.ms": 10})
        consumer.assign(
            [TopicPartition(topic, *at) for at in enumerate(offsets or self.ends(topic))]
        )
        return consumer

    def messages(self, kind):
        """All that is committed to one of the application's topics."""
        unread = dict(enumerate(self.ends(self.topic(kind))))
        consumer = self.follower(kind, [OFFSET_BEGINNING] * len(unread))
        while unread:
            for message in consumer.consume(10_000, 0.05):
                if message.error() is None:
                    yield message
                if message.offset() >= unread.get(message.partition(), 0):
                    unread.pop(message.partition(), None)
        consumer.close()

    def read(self, kind):
        return [json.loads(message.value()) for message in self.messages(kind)]

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        if mine := [
            t for t in self.admin.list_topics(timeout=30).topics if t.startswith(self.name)
        ]:
            for request in self.admin.delete_topics(mine).values():
                request.result()
