"""Who runs on the broker, and how each is started, timed and checked."""

import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache

import msgspec
from confluent_kafka.admin import NewTopic

from benchmarks.arena import PARTITIONS, Arena, Events
from benchmarks.checks import check_bare_loop, check_join, check_whole_job
from benchmarks.environments import ROOT, java_with, python_with
from benchmarks.peers.job import Job
from benchmarks.timing import PATIENCE_SECONDS, Cost, await_event, measure
from benchmarks.workload import HOUR_MS, Workload
from tests.support.app import App

COMMIT_MS = 5_000  # fifty times liftstream's, in the peers' favour
WARM_UP_UNITS = 300_000
ATTEMPTS = 3


@cache
def cache_kernels(arena: Arena) -> None:
    """Workers that compile them do not start together."""
    events = arena.events(Workload(100))
    with arena.application(events) as app:
        await_event([app.start("--until", events.workload.until)], "done", all, PATIENCE_SECONDS)


def share_first_assignment(workers: list[subprocess.Popen]) -> bool:
    """One that begins alone is given more partitions than those that join it."""
    await_event(workers, "restoring", all, PATIENCE_SECONDS)
    logs = (worker.log.read_text() for worker in workers)
    return len({re.search(r'"partitions": (\d+)', log)[1] for log in logs}) == 1


@dataclass
class Liftstream:
    workers: int
    share: float = 1

    def run(self, arena: Arena, events: Events) -> tuple[Cost, str]:
        cache_kernels(arena)
        for _ in range(ATTEMPTS):
            with arena.application(events) as app:
                workers = [app.start("--until", events.workload.until) for _ in range(self.workers)]
                if share_first_assignment(workers):
                    cost = measure(workers, arena.broker._process, start="restored")
                    return cost, check_whole_job(app, events.spend)
        raise RuntimeError(f"In {ATTEMPTS} attempts, one worker always began alone.")


@dataclass
class Peer:
    command: Callable[[], list]
    variant: str = ""
    threads: int = 1
    share: float = 1  # of the units, so that a slow peer does not take all day
    warms_up: bool = False
    check: Callable[..., str] = check_join

    def run(self, arena: Arena, events: Events) -> tuple[Cost, str]:
        warm_up = events.workload._replace(units=min(events.workload.units, WARM_UP_UNITS))
        rounds = [arena.events(warm_up), events] if self.warms_up else [events]
        with ExitStack() as stack:
            apps = [stack.enter_context(arena.application(each)) for each in rounds]
            jobs, app = map(self._job, apps, rounds), apps[-1]
            log = app.folder / "peer.log"
            with log.open("w") as file:
                command = [*self.command(), *map(msgspec.json.encode, jobs)]
                process = subprocess.Popen(command, cwd=ROOT, stdout=file, stderr=file)
            process.log = log
            app.workers.append(process)
            cost = measure([process], arena.broker._process, start="started")
            return cost, self.check(app, events.spend)

    def _job(self, app: App, events: Events) -> Job:
        output = f"{app.name}.rows"
        app.admin.create_topics([NewTopic(output, PARTITIONS)])[output].result()
        return Job(
            name=app.name,
            broker=app.client["bootstrap.servers"],
            assignments=events.assignments,
            outcomes=events.outcomes,
            ends=events.ends,
            output=output,
            folder=str(app.folder),
            window=HOUR_MS,
            commit=COMMIT_MS,
            threads=self.threads,
            variant=self.variant,
        )


def bare_loop() -> list:
    return [sys.executable, "-m", "benchmarks.peers.bare_loop"]


def kafka_streams() -> list:
    return java_with("StreamsJoin", "org.apache.kafka:kafka-streams:4.4.0")


def flink() -> list:
    parts = ("clients", "streaming-java", "connector-base", "statebackend-rocksdb")
    engine = (f"org.apache.flink:flink-{part}:2.2.1" for part in parts)
    return java_with("FlinkJoin", *engine, "org.apache.flink:flink-connector-kafka:5.0.0-2.2")


def quix() -> list:
    return [python_with("quixstreams==3.28.1", "msgspec"), "-m", "benchmarks.peers.quix_join"]


def faust() -> list:
    return [sys.executable, "-m", "benchmarks.peers.faust_join"]


CONTENDERS = {
    "bare": Peer(bare_loop, check=check_bare_loop),
    "liftstream-1": Liftstream(workers=1),
    "liftstream-2": Liftstream(workers=2),
    "streams-1": Peer(kafka_streams, share=1 / 3, warms_up=True),
    "streams-2": Peer(kafka_streams, threads=2, warms_up=True),
    "flink-heap-1": Peer(flink, "hashmap", warms_up=True),
    "flink-heap-2": Peer(flink, "hashmap", threads=2, warms_up=True),
    "flink-rocksdb-2": Peer(flink, "rocksdb", threads=2, share=1 / 3, warms_up=True),
    "quix": Peer(quix, share=0.1),
    "faust": Peer(faust, share=0.01),
    "faust-onlinecml": Peer(faust, "onlinecml", share=0.002),
}
