"""Times processes from outside, between two events in their logs, so that start-up is left out."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from subprocess import Popen
from typing import NamedTuple

POLL_SECONDS, TOGETHER_SECONDS, PATIENCE_SECONDS = 0.02, 1, 1_800


class Cost(NamedTuple):
    seconds: float
    cpu: float
    broker_cpu: float


def cpu_seconds(process: Popen) -> float:
    """Of all its threads. Still known after its exit, until it is waited for."""
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def has_logged(process: Popen, event: str) -> bool:
    has_exited = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    log = process.log.read_text()
    if not (found := f'"event": "{event}"' in log) and has_exited:
        raise RuntimeError(f"It exited before it logged {event!r}:\n{log}")
    return found


def await_event(processes: Sequence[Popen], event: str, quorum, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not quorum(has_logged(process, event) for process in processes):
        if time.monotonic() > deadline:
            logs = "".join(process.log.read_text() for process in processes)
            raise RuntimeError(f"Still waiting for {event!r} after {seconds} seconds:\n{logs}")
        time.sleep(POLL_SECONDS)


def measure(processes: Sequence[Popen], broker: Popen, start: str) -> Cost:
    """From when the first logs ``start`` until the last logs ``done``."""

    def meters() -> tuple[float, float, float]:
        return time.perf_counter(), sum(map(cpu_seconds, processes)), cpu_seconds(broker)

    await_event(processes, start, any, PATIENCE_SECONDS)
    before = meters()
    # A latecomer's start-up, and the rebalance that it causes, would be timed as work.
    await_event(processes, start, all, TOGETHER_SECONDS)
    await_event(processes, "done", all, PATIENCE_SECONDS)
    return Cost(*(after - then for after, then in zip(meters(), before, strict=True)))
