"""How one worker is doing. Every Prometheus metric is named here.

No label names an experiment, a metric, an arm or a unit, so they are bounded and reveal no result.
"""

import threading
import time
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from msgspec import structs
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from liftstream.blocks import Kind
from liftstream.kafka.share import Share
from liftstream.kafka.tasks import Task
from liftstream.output import Output
from liftstream.times import DAWN, SECOND
from liftstream_schemas import Alert

Phase = Literal["starting", "waiting", "restoring", "running", "stopping"]

ALERT_KINDS = (
    *("effect_drift", "baseline_drift", "feature_drift", "sample_ratio", "overlap", "crossover"),
    *("attrition", "silent_topic", "late_outcomes", "unmatched_outcomes", "rejects"),
    "plugin_failed",
)
COMMIT_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Pulse(NamedTuple):
    phase: Phase
    turned_at: float  # by the monotonic clock, which all processes of a machine share
    metrics: bytes


class Vitals:
    """The worker's loop writes these, never for a single record. Any thread may take the pulse."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._phase: Phase = "starting"
        self._turned_at = time.monotonic()
        self.phase_changed = threading.Event()
        ProcessCollector(registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, registry=registry)

        ready = gauge("liftstream_ready", "1 while the worker runs its restored tasks.")
        ready.set_function(lambda: self._phase == "running")
        self._last_turn = gauge("liftstream_last_turn_timestamp_seconds", "The loop's last turn.")
        self._tasks = gauge("liftstream_tasks", "Partitions that this worker owns.", "stage")
        self._lag = gauge("liftstream_lag_messages", "Offsets yet to be read.", "topic")
        self._delay = gauge(
            "liftstream_watermark_delay_seconds", "How far the watermark trails the wall clock."
        )
        self._records = gauge(
            "liftstream_records", "What became of its partitions' records.", "kind", "fate"
        )
        self._rows = gauge("liftstream_rows", "Rows that its joins have released.")
        self._open = gauge("liftstream_open_windows", "Windows that its joins hold open.")
        self._state = gauge("liftstream_state_bytes", "Its state on the local disk.", "stage")
        self.messages = counter("liftstream_input_messages_total", "Input messages read.")
        self.restarts = counter("liftstream_restarts_total", "Errors that made it restore.")
        self._plugins = counter("liftstream_plugin_seconds_total", "CPU time.", "estimator")
        self._alerts = counter("liftstream_alerts_total", "Alerts that it has raised.", "kind")
        self._commits = Histogram(
            "liftstream_commit_seconds",
            "How long a transaction takes.",
            buckets=COMMIT_BUCKETS,
            registry=registry,
        )
        for kind in ALERT_KINDS:  # from zero, so that Prometheus sees the first as an increase
            self._alerts.labels(kind)
        self.release()
        self.turn("starting")

    def pulse(self) -> Pulse:
        return Pulse(self._phase, self._turned_at, generate_latest(self._registry))

    def turn(self, phase: Phase) -> None:
        """Shows that the loop is not stuck."""
        self._turned_at = time.monotonic()
        self._last_turn.set_to_current_time()
        if phase != self._phase:
            self._phase = phase
            self.phase_changed.set()

    def stepped(self, output: Output) -> None:
        for estimator, seconds in output.plugin_seconds.items():
            self._plugins.labels(estimator).inc(seconds)

    def committed(self, alerts: Iterable[Alert], seconds: float) -> None:
        self._commits.observe(seconds)
        for alert in alerts:
            self._alerts.labels(alert.kind).inc()

    def measure(self, share: Share) -> None:
        stages: list[Sequence[Task]] = [share.ingests, share.joins, share.learns]
        for stage, tasks in zip(("ingest", "join", "learn"), stages, strict=True):
            self._tasks.labels(stage).set(len(tasks))
            self._state.labels(stage).set(_disk_bytes(tasks))
        for topic in {place.topic for place in share.tasks}:
            lags = [task.lag for place, task in share.tasks.items() if place.topic == topic]
            self._lag.labels(topic).set(sum(float("nan") if lag is None else lag for lag in lags))
        tally = share.tally()
        for kind in get_args(Kind):
            for fate, count in structs.asdict(getattr(tally, kind)).items():
                self._records.labels(kind, fate).set(count)
        self._rows.set(tally.rows)
        self._open.set(sum(task.open_windows for task in share.joins))
        self._trail(min((task.stage.watermark for task in share.joins), default=DAWN))

    def release(self) -> None:
        """The tasks have gone, and their next owner will count them."""
        for labelled in (self._tasks, self._lag, self._records, self._state):
            labelled.clear()
        self._rows.set(0)
        self._open.set(0)
        self._trail(DAWN)

    def _trail(self, watermark: int) -> None:
        seconds = watermark / SECOND if watermark > 0 else float("nan")
        self._delay.set_function(lambda: time.time() - seconds)


def _disk_bytes(tasks: Iterable[Task]) -> int:
    files = (file for task in tasks for file in task.changelog.store.folder.iterdir())
    return sum(file.stat().st_size for file in files)
