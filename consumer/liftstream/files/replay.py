"""The whole job from files: they are read into columns, then played in the order of time."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, NamedTuple

import numpy as np
from msgspec import json
from msgspec.structs import replace

from liftstream.blocks import Assignments, EventBlock, Kind, Outcomes, PublishedModel, Report
from liftstream.columns import Ints
from liftstream.config import Config
from liftstream.errors import InputError
from liftstream.files.credible import last_credible_time
from liftstream.files.events import read_events
from liftstream.files.pipeline import Pipeline
from liftstream.files.progress import progress
from liftstream.ingest.stage import Ingest, Source, T
from liftstream.learn.study import check_estimators
from liftstream.output import Output
from liftstream.state.store import Store
from liftstream.state.timeline import Timeline
from liftstream.tally import Tally
from liftstream.times import DAWN, wall_clock
from liftstream_schemas import Alert, Estimate

RESULTS = ("joined", "scores", "estimates", "alerts", "rejects")
FIRST_STEP_ROWS, STEP_ROWS = 500, 40_000


class Replayed(NamedTuple):
    until: int | None  # None where no outcome told the time
    tally: Tally
    open_windows: int
    estimates: list[Estimate]  # the final ones
    models: list[PublishedModel]  # likewise
    alerts: list[Alert]


class Results:
    """Writes each kind of record to its file."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._files = {n: stack.enter_context((folder / f"{n}.jsonl").open("wb")) for n in RESULTS}
        self.estimates: dict[tuple[str, ...], Estimate] = {}
        self.models: dict[tuple[str, str], PublishedModel] = {}
        self.alerts: list[Alert] = []

    def write(self, output: Output) -> None:
        for name, file in self._files.items():
            file.write(json.Encoder().encode_lines(getattr(output, name)))
        self.estimates |= {
            (e.experiment, e.metric, e.arm, e.estimator): e for e in output.estimates
        }
        self.models |= {(model.experiment, model.metric): model for model in output.models}
        self.alerts += output.alerts


class Recording(Generic[T]):
    """One input file, held on disk so that it can be read back by time."""

    def __init__(
        self, config: Config, kind: Kind, table: type[T], path: Path, store: Store
    ) -> None:
        self._kind, self._path = kind, path
        self._table: type[T] = table
        self._store, self._lateness = store, config.join.lateness
        self._timeline: Timeline[T] = Timeline(store, kind, table)
        self.ingest = Ingest(config, Source(kind, path.name, 0), store, 0)
        self.times: Ints = np.empty(0, np.int64)

    def read(self, results: Results) -> None:
        times = [self.times]
        for messages in read_events(self._path, self._kind):
            output = Output()
            times.append(self.ingest.read(messages, wall_clock(), output))
            self._timeline.add(getattr(output.event_blocks[0], self._kind))
            self._timeline.save()
            self._store.commit()
            results.write(output)
        self.times = np.sort(np.concatenate(times))

    def last_time(self) -> int | None:
        return last_credible_time(self.times, self._lateness, wall_clock())

    def take(self, start: int, end: int) -> T | None:
        parts = self._timeline.between(start, end)
        self._timeline.discard(end)
        self._store.commit()
        return self._table.concat(parts) if parts else None

    def report(self, time: int | None) -> Report:
        return replace(self.ingest.report(1, None), time=time)

    def last_report(self, until: int, quiet: bool) -> Report:
        time = self.last_time()
        first = None if time is None else int(self.times[0])
        ending = {"first": first, "until": until, "moved_at": 0, "quiet_at": 0 if quiet else None}
        return replace(self.report(time), **ending)


def replay(
    config: Config, assignments: Path, outcomes: Path, out: Path, until: int | None = None
) -> Replayed:
    check_estimators(config)
    for path in (assignments, outcomes):
        if path.resolve() in {(out / f"{name}.jsonl").resolve() for name in RESULTS}:
            raise InputError(f"--out: writing there would overwrite {path}. Name another folder.")
    config = replace(
        config,
        assignments=replace(config.assignments, format="json"),
        outcomes=replace(config.outcomes, format="json"),
        output=replace(config.output, joined=True),
    )
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # Beside the results, since the system's temporary folder may be held in memory.
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".replay-", dir=out)))
        store = stack.enter_context(closing(Store(scratch / "input")))
        results = Results(scratch, stack)
        assigned = Recording(config, "assignments", Assignments, assignments, store)
        observed = Recording(config, "outcomes", Outcomes, outcomes, store)
        assigned.read(results)
        observed.read(results)

        declared = until is not None
        until = observed.last_time() if until is None else until
        pipeline = Pipeline(config, DAWN if until is None else until, scratch, stack)
        for block in _blocks(assigned, observed, DAWN if until is None else until, declared):
            for output in pipeline.run(block):
                results.write(output)

        tally = assigned.ingest.tally + observed.ingest.tally + pipeline.join.tally
        unmatched = pipeline.join.unmatched_so_far()
        tally.outcomes.unmatched += unmatched
        tally.outcomes.waiting -= unmatched
        # Only now, so that a run that fails leaves earlier results as they were.
        for name in RESULTS:
            (scratch / f"{name}.jsonl").replace(out / f"{name}.jsonl")
        estimates = [estimate for _, estimate in sorted(results.estimates.items())]
        models = [model for _, model in sorted(results.models.items())]
        return Replayed(
            until, tally, pipeline.join.open_windows(), estimates, models, results.alerts
        )


def _blocks(
    assigned: Recording[Assignments], observed: Recording[Outcomes], until: int, declared: bool
) -> Iterator[EventBlock]:
    """Small at first, so that scores come from a model about as fresh as a worker's would be."""
    times = np.sort(np.concatenate([assigned.times, observed.times]), kind="stable")
    start, played = DAWN, 0
    with progress("Replaying", len(times)) as show:
        while played < len(times):
            step = min(max(played // 10, FIRST_STEP_ROWS), STEP_ROWS)
            end = int(times[min(played + step, len(times)) - 1])
            reports = [assigned.report(end), observed.report(end)]
            yield EventBlock(reports, assigned.take(start, end), observed.take(start, end))
            start, played = end, int(times.searchsorted(end, "right"))
            show(played)
    yield EventBlock([each.last_report(until, quiet=not declared) for each in (assigned, observed)])
