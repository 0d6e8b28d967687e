"""The whole job against the bare client loop, on one real broker and the same events.

python -m benchmarks.throughput [--units N] [--workers N]
"""

import argparse
import json
import tempfile
from datetime import datetime
from pathlib import Path

from benchmarks.bare_loop import bare_loop
from benchmarks.workload import SETTINGS, Workload
from tests.support.app import App, last_estimates
from tests.support.broker import running_broker


def log_times(worker, event: str) -> list[float]:
    lines = map(json.loads, worker.log.read_text().splitlines())
    return [
        datetime.fromisoformat(e["timestamp"]).timestamp() for e in lines if e["event"] == event
    ]


def whole_job(app: App, workload: Workload, workers: int) -> float:
    """Seconds from the first worker's being ready to read until the last has finished."""
    running = [app.start("--until", workload.until) for _ in range(workers)]
    for worker in running:
        if worker.wait():
            raise RuntimeError(worker.log.read_text())
    started = min(time for worker in running for time in log_times(worker, "restored"))
    return max(time for worker in running for time in log_times(worker, "done")) - started


def check_results(app: App, workload: Workload) -> float:
    """Fails unless the whole job was done. Returns the share of scores from a ready model."""
    ready = [b'"uplift":null' not in message.value() for message in app.messages("scores")]
    rows = sum(estimate["n"] for estimate in last_estimates(app.read("estimates")).values())
    if not len(ready) == rows == workload.units:
        raise RuntimeError(f"{len(ready):,} scores and {rows:,} rows for {workload.units:,} units")
    return sum(ready) / len(ready)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=3_000_000)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    workload = Workload(options.units)
    with running_broker() as broker, tempfile.TemporaryDirectory() as folder:
        app = App(broker.address, Path(folder), SETTINGS, partitions=(4, 4))
        messages = workload.send(app)
        bare = messages / min(bare_loop(app, messages) for _ in range(2))  # the first warms the JVM
        ours = messages / whole_job(app, workload, options.workers)
        ready = check_results(app, workload)
    print(f"bare client loop  {bare:9,.0f} messages a second")
    print(f"liftstream        {ours:9,.0f} messages a second, {ours / bare:.2f} of the bare loop")
    print(f"{ready:.0%} of the scores came from a ready model")


if __name__ == "__main__":
    main()
