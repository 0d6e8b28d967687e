"""The whole job from files: they are read into columns, then played in the order of time."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from msgspec import json
from msgspec.structs import replace

from liftstream.blocks import EventBlock, Kind, PublishedModel
from liftstream.config import Config
from liftstream.config.inputs import RECORDS, Input
from liftstream.errors import InputError
from liftstream.files.pipeline import Pipeline
from liftstream.files.progress import progress
from liftstream.files.recording import Recording
from liftstream.learn.configured import check_estimators
from liftstream.output import Output
from liftstream.records import Records
from liftstream.state.store import Store
from liftstream.status import Raised
from liftstream.tally import Tally
from liftstream.times import DAWN
from liftstream.view.board import Board
from liftstream.view.composing import compose
from liftstream.view.html import write_report
from liftstream_schemas import Alert, Estimate, Evaluation

RESULTS = ("joined", "scores", "estimates", "evaluations", "alerts", "rejects")
REPORT = "report.html"
FILES = (*(f"{name}.jsonl" for name in RESULTS), REPORT)
FIRST_STEP_ROWS, STEP_ROWS = 500, 40_000


class Replayed(NamedTuple):
    until: int | None  # None where no outcome told the time
    tally: Tally
    open_windows: int
    estimates: list[Estimate]  # the final ones
    evaluations: list[Evaluation]  # likewise
    models: list[PublishedModel]  # likewise
    alerts: list[Alert]


class Results:
    """Writes each kind of record to its file."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._files = {n: stack.enter_context((folder / f"{n}.jsonl").open("wb")) for n in RESULTS}
        self.estimates: dict[tuple[str, ...], Estimate] = {}
        self.evaluations: dict[tuple[str, ...], Evaluation] = {}
        self.models: dict[tuple[str, str], PublishedModel] = {}
        self.alerts: list[Alert] = []
        self.board = Board()

    def write(self, output: Output) -> None:
        for name, file in self._files.items():
            if name in ("joined", "scores"):
                file.writelines(map(Records.json_lines, getattr(output, name)))
            else:
                file.write(json.Encoder().encode_lines(getattr(output, name)))
        self.estimates |= {
            (e.experiment, e.metric, e.arm, e.estimator): e for e in output.estimates
        }
        self.evaluations |= {(e.experiment, e.metric, e.arm): e for e in output.evaluations}
        self.models |= {(model.experiment, model.metric): model for model in output.models}
        self.alerts += output.alerts
        self.board.pin([*output.notes, *map(Raised, output.alerts)])


def replay(
    config: Config, files: Mapping[Kind, Path], out: Path, until: int | None = None
) -> Replayed:
    check_estimators(config)
    for path in files.values():
        if path.resolve() in {(out / name).resolve() for name in FILES}:
            raise InputError(f"--out: writing there would overwrite {path}. Name another folder.")
    if config.profiles and "profiles" not in files:
        raise InputError("--profiles: it is missing, and the configuration has [profiles].")
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # Beside the results, since the system's temporary folder may be held in memory.
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".replay-", dir=out)))
        store = stack.enter_context(closing(Store(scratch / "input")))
        results = Results(scratch, stack)
        recordings = {kind: Recording(config, kind, path, store) for kind, path in files.items()}
        for output in chain.from_iterable(each.read() for each in recordings.values()):
            results.write(output)

        topics = {kind: [Input(kind)] if kind in files else [] for kind in RECORDS}
        config = replace(config, output=replace(config.output, joined=True), **topics)
        # Without a declared time the files have simply fallen quiet, and that may raise alerts.
        quiet_at = 0 if until is None else None
        until = recordings["outcomes"].last_observed() if until is None else until
        pipeline = Pipeline(config, DAWN if until is None else until, scratch, stack)
        ending = [
            replace(each.report(each.last_time()), until=until or DAWN, quiet_at=quiet_at)
            for each in recordings.values()
        ]
        for block in chain(_blocks(list(recordings.values())), [EventBlock(ending)]):
            for output in pipeline.run(block):
                results.write(output)

        tally = sum((each.ingest.tally for each in recordings.values()), pipeline.join.tally)
        unmatched = pipeline.join.unmatched_so_far()
        tally.outcomes.unmatched += unmatched
        tally.outcomes.waiting -= unmatched
        status = replace(pipeline.join.status(), tally=tally)
        results.board.pin([status, pipeline.join.roster()])
        write_report(compose(results.board, replace(config, partitions=1)), scratch / REPORT)
        # Only now, so that a run that fails leaves earlier results as they were.
        for name in FILES:
            (scratch / name).replace(out / name)
        estimates = [estimate for _, estimate in sorted(results.estimates.items())]
        evaluations = [evaluation for _, evaluation in sorted(results.evaluations.items())]
        models = [model for _, model in sorted(results.models.items())]
        open_windows = status.open_windows
        return Replayed(until, tally, open_windows, estimates, evaluations, models, results.alerts)


def _blocks(recordings: list[Recording]) -> Iterator[EventBlock]:
    """Small at first, so that scores come from a model about as fresh as a worker's would be."""
    times = np.sort(np.concatenate([each.times for each in recordings]), kind="stable")
    start, played = DAWN, 0
    with progress("Replaying", len(times)) as show:
        while played < len(times):
            step = min(max(played // 10, FIRST_STEP_ROWS), STEP_ROWS)
            end = int(times[min(played + step, len(times)) - 1])
            tables = {each.kind: each.take(start, end) for each in recordings}
            yield EventBlock([each.report(end) for each in recordings], **tables)
            start, played = end, int(times.searchsorted(end, "right"))
            show(played)
