"""Memory, throughput and time to recover, as the state grows.

python -m benchmarks.scale (windows | units | experiments | restart)
"""

import argparse
import json
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from benchmarks.workload import HOUR_MS, SETTINGS, Workload
from tests.support.app import App
from tests.support.broker import running_broker

OPEN_MS = HOUR_MS + 600_000  # the window and the lateness


@contextmanager
def application():
    with running_broker() as broker, tempfile.TemporaryDirectory() as folder:
        app = App(broker.address, Path(folder), SETTINGS, partitions=(4, 4))
        app.broker = broker
        with closing(app):
            yield app


def with_open_windows(count: int, units: int, **options) -> Workload:
    return Workload(units, OPEN_MS / count, **options)


def consumed(app: App) -> Iterator[int]:
    """The assignments committed so far, each time it is asked. The admin client's own call for this
    crashes while a new broker elects its coordinator."""
    settings = {"group.id": app.name, "isolation.level": "read_uncommitted"}
    partitions = [TopicPartition(app.assignments, partition) for partition in range(4)]
    with closing(Consumer(app.client | settings | {"enable.auto.commit": False})) as consumer:
        while True:
            try:
                yield sum(max(each.offset, 0) for each in consumer.committed(partitions, 120))
            except KafkaException as failure:
                if failure.args[0].code() != KafkaError.NOT_COORDINATOR:
                    raise
                time.sleep(0.5)


def megabytes(worker, field: str) -> float:
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1_024 / 1e6


def disk_bytes(folder: Path, pattern: str) -> int:
    return sum(path.stat().st_blocks * 512 for path in folder.glob(pattern) if path.is_file())


def follow(app: App, worker, units: int) -> list[tuple[float, int, float]]:
    """Samples of time, assignments read and resident megabytes, until all are read."""
    samples, counts = [], consumed(app)
    while not samples or samples[-1][1] < units:
        if worker.poll() is not None:
            raise RuntimeError(worker.log.read_text())
        samples.append((time.monotonic(), next(counts), megabytes(worker, "VmRSS")))
        time.sleep(0.5)
    return samples


def rate(samples, after: int) -> float:
    """Assignments a second, once this many were read."""
    (start, first, _), *_, (end, last, _) = (sample for sample in samples if sample[1] >= after)
    return (last - first) / (end - start)


def windows() -> None:
    """Timed over three million units, once as many windows close as open."""
    rates = []
    for count in (1_000_000, 10_000_000):
        with application() as app:
            workload = with_open_windows(count, count + 3_000_000)
            workload.send(app)
            worker = app.start()
            rates.append(rate(follow(app, worker, workload.units), count))
            print(
                f"{count:,} open windows: peak {megabytes(worker, 'VmHWM'):.0f} MB resident, "
                f"{rates[-1]:,.0f} units a second, {rates[-1] / rates[0]:.2f} of the first; "
                f"{disk_bytes(app.folder, 'state/**/*') / 1e6:,.0f} MB on local disk",
                flush=True,
            )


def units() -> None:
    workload = Workload(50_000_000)
    with application() as app:
        # So that the input, the scores and the state fit on one modest disk.
        app.producer = Producer(
            app.client | {"compression.type": "lz4", "queue.buffering.max.messages": 0}
        )
        workload.send(app)
        worker = app.start()
        samples = follow(app, worker, workload.units)
        for end in range(10_000_000, workload.units + 1, 10_000_000):
            stretch = [sample for sample in samples if end - 10_000_000 < sample[1] <= end]
            resident = sorted(sample[2] for sample in stretch)
            print(
                f"to {end:,} units: median {resident[len(resident) // 2]:.0f} MB, "
                f"peak {resident[-1]:.0f} MB, {rate(stretch, 0):,.0f} units a second"
            )
        print(f"local disk: {disk_bytes(app.folder, 'state/**/*') / 1e6:,.0f} MB")
        for kind in ("scores", "internal.events", "internal.rows", "internal.join-state"):
            size = disk_bytes(app.broker.folder, f"logs/{app.name}.{kind}-*/*.log")
            print(f"{kind} in Kafka: {size / 1e6:,.0f} MB")


def experiments() -> None:
    workload = Workload(3_000_000, experiments=200)
    with application() as app:
        workload.send(app)
        worker = app.start()
        speed = rate(follow(app, worker, workload.units), 1)
        print(f"200 experiments: {megabytes(worker, 'VmHWM'):.0f} MB, {speed:,.0f} units a second")


def restart() -> None:
    """Seconds until every join partition has committed scores again, under a steady load."""
    with application() as app:
        chunks = with_open_windows(1_000_000, 3_000_000).chunks()
        for _ in range(15):
            app.send(app.assignments, (chunk := next(chunks))[0])
            app.send(app.outcomes, chunk[1])
        worker = app.start()
        follow(app, worker, 1_500_000)

        def resumed(started: float) -> float:
            assignments, outcomes = next(chunks)
            app.send(app.outcomes, outcomes)
            probes = {json.loads(record)["unit"].encode() for record in assignments[:40]}
            with closing(app.follower("scores")) as scores:
                app.send(app.assignments, assignments[:2_000])
                while probes:
                    probes -= {message.key() for message in scores.consume(5_000, 0.02)}
            seconds = time.monotonic() - started
            app.send(app.assignments, assignments[2_000:])
            return seconds

        for how in (signal.SIGTERM, signal.SIGKILL):
            time.sleep(5)
            worker.send_signal(how)
            worker.wait()
            started, worker = time.monotonic(), app.start()
            print(f"restart after {how.name}, disk kept: {resumed(started):.1f} s", flush=True)

        # Killed at work, so that its transaction may be open. Another takes all that it had.
        time.sleep(0.3)
        worker.kill()
        started = time.monotonic()
        app.configure(state_dir=str(app.folder / "elsewhere"))
        app.start()
        print(f"takeover after SIGKILL, empty disk: {resumed(started):.1f} s")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (windows, units, experiments, restart)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    measures[parser.parse_args().measure]()
