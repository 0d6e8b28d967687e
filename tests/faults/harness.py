"""Feeds an experiment to one to three workers while things go wrong, then verifies the result.

python -m tests.faults.harness [--faults N] [--seed N]
"""

import argparse
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from tests.faults.verifier import verify
from tests.support import reference
from tests.support.app import App, encoded, wait_for
from tests.support.broker import running_broker
from tests.support.events import METRICS, SETTINGS, START, awkward_events
from tests.support.faulty import installed

# Short timeouts, so that a fault costs seconds.
TIMEOUT = 3
BROKER = {"group.min.session.timeout.ms": 1_000, "log.cleaner.backoff.ms": 300}
CLIENT = {
    "session.timeout.ms": TIMEOUT * 1_000,
    "heartbeat.interval.ms": 300,
    "transaction.timeout.ms": TIMEOUT * 1_000,
}
SLICES_A_FAULT, SLICE_UNITS, SLICE_SECONDS = 4, 300, 150


def experiment(seed, slices):
    """Events in which the arm "large" loses its purchases halfway, so that alerts are due."""
    seconds = slices * SLICE_SECONDS
    assignments, outcomes = awkward_events(seed, slices * SLICE_UNITS, seconds)
    first = reference.first_assignments(assignments)
    losing = {
        unit
        for (_, unit), a in first.items()
        if a["arm"] == "large" and a["time"] > START + seconds / 2
    }
    return assignments, [outcome for outcome in outcomes if str(outcome["unit"]) not in losing]


class Harness:
    def __init__(self, broker, app, seed, faults):
        self.broker, self.app, self.rng = broker, app, random.Random(seed)
        self.assignments, self.outcomes = experiment(seed, faults * SLICES_A_FAULT)
        self._unsent = {app.assignments: self.assignments[::-1], app.outcomes: self.outcomes[::-1]}
        self._time, self._live = START, []
        self._upstream = [self._producer(name) for name in ("steady", "other")]

    def _producer(self, name):
        settings = {"transactional.id": f"{self.app.name}-{name}", "retry.backoff.ms": 10}
        settings |= {"reconnect.backoff.max.ms": 200, "queue.buffering.max.messages": 0}
        producer = Producer(self.app.client | settings)
        producer.init_transactions(60)
        return producer

    def write(self, producer, topics, until):
        """Begins a transaction with the events that have come by a time."""
        producer.begin_transaction()
        for topic in topics:
            unsent, partitions = self._unsent[topic], len(self.app.ends(topic))
            while unsent and unsent[-1]["time"] <= until:
                event = encoded(unsent.pop())
                producer.produce(topic, event, partition=self.rng.randrange(partitions))
        producer.flush(60)

    def feed(self, topics=None):
        self._time += SLICE_SECONDS
        self.write(self._upstream[0], topics or self._unsent, self._time)
        self._upstream[0].commit_transaction(60)

    def at_work(self):
        """Returns at a random moment of the work on a new slice."""
        self.feed()
        time.sleep(self.rng.uniform(0, 0.45))

    def start(self):
        self._live.append(self.app.start())
        return self._live[-1]

    def end(self, worker, how=signal.SIGKILL):
        assert worker.poll() is None, worker.log.read_text()
        if how == signal.SIGTERM:  # a process that has only just begun has no handler yet
            wait_for(worker.log.read_text)
        worker.send_signal(how)
        assert worker.wait(90) == (0 if how == signal.SIGTERM else -how), worker.log.read_text()
        self._live.remove(worker)

    def end_all(self, how=signal.SIGKILL):
        for worker in list(self._live):
            self.end(worker, how)

    def recovered(self):
        """Waits until new input gives new scores."""
        if not self._live:
            self.start()
        before = sum(self.app.ends(f"{self.app.name}.scores"))
        self.feed()

        def progress():
            for worker in self._live:
                assert worker.poll() is None, worker.log.read_text()
            return sum(self.app.ends(f"{self.app.name}.scores")) > before

        wait_for(progress)

    def finish(self):
        until = self._time + 10 * SLICE_SECONDS
        left = max((e["time"] for events in self._unsent.values() for e in events), default=until)
        self.write(self._upstream[0], self._unsent, left)
        self._upstream[0].commit_transaction(60)
        self.end_all(signal.SIGTERM)
        until = max(until, left + 1_000)
        for worker in [self.app.start("--until", until) for _ in range(2)]:
            assert worker.wait(600) == 0, worker.log.read_text()
        flag = Path(os.environ["SLOW_FLAG"])
        flag.unlink(missing_ok=True)
        stalls = len(flag.with_suffix(".log").read_text().split())
        return verify(self.app, self.assignments, self.outcomes, until) | {"plugin stalls": stalls}

    # The faults.

    def sigkill(self):
        self.at_work()
        self.end(self.rng.choice(self._live))
        self.start()

    def zombie(self):
        if len(self._live) == 1:
            second = self.start()
            wait_for(lambda: "restored" in second.log.read_text())
        worker = self.rng.choice(self._live)
        self.at_work()
        worker.send_signal(signal.SIGSTOP)
        time.sleep(TIMEOUT + self.rng.uniform(0.5, 2))
        self.at_work()
        worker.send_signal(signal.SIGCONT)

    def join_or_leave(self):
        self.at_work()
        if len(self._live) < self.rng.choice([2, 3]):
            self.start()
        else:
            self.end(self.rng.choice(self._live), self.rng.choice([signal.SIGTERM, signal.SIGKILL]))

    def leave_during_restore(self):
        self.end_all(signal.SIGTERM)
        self._delete_state_folder()
        workers = [self.start(), self.start()]
        self.feed()
        wait_for(lambda: any("restoring" in worker.log.read_text() for worker in workers))
        self.end(self.rng.choice(workers), self.rng.choice([signal.SIGTERM, signal.SIGKILL]))

    def deleted_state_folder(self):
        self.at_work()
        self.end_all()
        self._delete_state_folder()

    def broker_restart(self):
        self.at_work()
        self.broker.kill()
        self.broker.start()

    def aborted_upstream(self):
        producer = self._upstream[1]
        producer.begin_transaction()
        for number in range(50):
            ghost = {"unit": f"ghost-{number}", "time": self._time + 10_000}
            producer.produce(
                self.app.assignments, encoded(ghost | {"experiment": "coupon", "arm": "small"})
            )
            producer.produce(self.app.outcomes, encoded(ghost | {"event": "purchase", "value": 1}))
        producer.flush(60)
        self.at_work()
        producer.abort_transaction(60)

    def long_open_upstream(self):
        """One topic looks empty for longer than ``quiet``, while the other runs ahead."""
        held, flowing = self.rng.sample(list(self._unsent), 2)
        self.write(self._upstream[1], [held], self._time + 2 * SLICE_SECONDS)
        for _ in range(2):
            self.feed([flowing])
            time.sleep(2)
        self._upstream[1].commit_transaction(60)

    def compaction(self):
        eager = {
            "segment.ms": "200",
            "min.cleanable.dirty.ratio": "0",
            "delete.retention.ms": "500",
        }
        entries = [
            ConfigEntry(k, v, incremental_operation=AlterConfigOpType.SET) for k, v in eager.items()
        ]
        kinds = ("internal.ingest-state", "internal.join-state", "internal.learn-state", "models")
        topics = [f"{self.app.name}.{kind}" for kind in kinds]
        resources = [ConfigResource("topic", t, incremental_configs=entries) for t in topics]
        for request in self.app.admin.incremental_alter_configs(resources).values():
            request.result()
        self.at_work()
        kind = "internal.join-state"
        wait_for(lambda: 2 * len(list(self.app.messages(kind))) < sum(self.app.ends(topics[1])))
        self.end_all()
        self._delete_state_folder()

    def expired_offsets(self):
        self.at_work()
        self.end_all(self.rng.choice([signal.SIGTERM, signal.SIGKILL]))

        # A new client, as one from before a broker's restart no longer finds the coordinator.
        admin, group = AdminClient(self.app.client), self.app.name
        wait_for(lambda: not admin.delete_consumer_groups([group])[group].exception())

    def one_input_lagging(self):
        """The workers restart with the assignments drained and the outcomes far behind."""
        for _ in range(2):
            self.feed([self.app.assignments])
        time.sleep(2.5)
        self.end_all()
        self.write(self._upstream[0], [self.app.outcomes], self._time)
        self._upstream[0].commit_transaction(60)

    def slow_plugin(self):
        flag = Path(os.environ["SLOW_FLAG"])
        flag.with_suffix(".new").write_text(str(TIMEOUT + 1.5))
        flag.with_suffix(".new").rename(flag)
        self.at_work()  # the stall comes with the model's next step, perhaps amid a later fault

    def _delete_state_folder(self):
        shutil.rmtree(self.app.settings["state_dir"])


RARE = [
    Harness.leave_during_restore,
    Harness.deleted_state_folder,
    Harness.broker_restart,
    Harness.aborted_upstream,
    Harness.long_open_upstream,
    Harness.compaction,
    Harness.expired_offsets,
    Harness.one_input_lagging,
    Harness.slow_plugin,
]
FREQUENT = [Harness.sigkill, Harness.zombie, Harness.join_or_leave]


def soak(folder, faults, seed, report=lambda line: None):
    """Every kind of fault comes once in the first twelve. Returns what was verified."""
    rng, plan = random.Random(seed), []
    while len(plan) < faults:
        kinds = RARE + FREQUENT * (3 if plan else 1)
        plan += rng.sample(kinds, len(kinds))
    settings = SETTINGS | {
        "metrics": {name: METRICS[name] for name in ("bought", "spend")},
        "estimators": ["aipw", "forest", "dr-learner", "slow"],
        "partitions": 3,
        "kafka": CLIENT,
    }
    with (
        installed(folder, {"slow": "tests.faults.slow_plugin:Slow"}),
        patch.dict(os.environ, SLOW_FLAG=str(folder / "slow")),
        running_broker(**BROKER) as broker,
        closing(App(broker.address, folder, settings)) as app,
    ):
        harness = Harness(broker, app, seed, faults)
        harness.recovered()
        for number, fault in enumerate(plan[:faults], 1):
            started = time.monotonic()
            fault(harness)
            harness.recovered()
            report(f"{number:4} {fault.__name__:22} {time.monotonic() - started:5.1f} s")
        report(dict(Counter(fault.__name__ for fault in plan[:faults])))
        return harness.finish()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=210)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    work = Path(tempfile.mkdtemp(prefix="liftstream-soak-"))
    print(f"The workers' logs are in {work}, which is kept if the run fails.")
    print(
        "verified:", soak(work, options.faults, options.seed, lambda line: print(line, flush=True))
    )
    shutil.rmtree(work)
