"""Each interface on inputs of other shapes and formats, as the cost of a unit against the usual's.

python -m benchmarks.cliffs [--units N] [--shapes NAME ...] [--interfaces NAME ...] [--formats]
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import polars as pl
from confluent_kafka import Producer

from benchmarks import formats
from benchmarks.latency import http_scorer
from benchmarks.timing import measure
from benchmarks.workload import SETTINGS, Workload
from liftstream import Model, Scorer
from tests.faust.harness import logged, start_faust, stop, while_running
from tests.support.app import LIFTSTREAM, App
from tests.support.broker import Broker, running_broker
from tests.support.registry import running_registry
from tests.web.served import Served

ASKED_UNITS = 4_000
SHAPES = {
    "usual": {},
    "1,000 units": {"units": 1_000},
    "5 features": {"features": 5},
    "200 features": {"features": 200},
    "200 experiments": {"experiments": 200},
    "10 arms": {"arms": 10},
    "1 partition": {"partitions": 1},
    "64 partitions": {"partitions": 64},
    "one busy unit": {"repeats": 100_000},
    "10 million units": {"units": 10_000_000},
}
FAUST_APP = """import faust
from liftstream.faust import attach
app = faust.App("{name}-agents", broker="kafka://{address}")
attach(app, "{config}")
"""


class Case:
    """One workload, as topics and as files. Each interface returns its seconds a unit."""

    def __init__(self, broker: Broker, folder: Path, partitions: int = 4, **shape) -> None:
        self.broker, self.folder, self.workload = broker, folder, Workload(**shape)
        self._partitions, self._settings = partitions, SETTINGS | {"partitions": partitions}

    @cached_property
    def _topics(self) -> App:
        app = self._new_app()
        app.producer = Producer(app.client | {"queue.buffering.max.messages": 0})
        self.workload.send(app)
        return app

    def _new_app(self, **settings) -> App:
        return App(
            self.broker.address, self.folder, self._settings | settings, [self._partitions] * 2
        )

    @cached_property
    def _worked(self) -> tuple[App, float]:
        return self._topics, self._work(self._topics)

    def _work(self, app: App) -> float:
        worker = app.start("--until", self.workload.until)
        seconds = measure([worker], self.broker._process, "restored").seconds
        worker.wait()
        return seconds / self.workload.units

    def run(self, format: str = "json", output: str = "json") -> float:
        if format == output == "json":
            return self._worked[1]
        with running_registry() as registry, closing(self._new_app()) as app:
            formats.send(app, self.workload, format, registry.url)
            given = {"format": format}
            app.configure(assignments=given, outcomes=given, output={"format": output})
            app.configure(registry={"url": registry.url})
            return self._work(app)

    def faust(self) -> float:
        """Until every assignment is scored, which leaves the last windows open."""
        inputs = {k: {"topic": getattr(self._topics, k)} for k in ("assignments", "outcomes")}
        with closing(self._new_app(**inputs)) as app:
            code = FAUST_APP.format(name=app.name, address=self.broker.address, config=app.config)
            (self.folder / "bench_app.py").write_text(code)
            logged(worker := start_faust(app, "bench_app"), "restored")
            started, units = time.perf_counter(), self.workload.units
            while_running(worker, lambda: sum(app.ends(f"{app.name}.scores")) >= units)
            seconds = time.perf_counter() - started
            stop(worker)
        return seconds / units

    @cached_property
    def _files(self) -> list[Path]:
        paths = [self.folder / f"{kind}.jsonl" for kind in ("assignments", "outcomes")]
        for chunk in self.workload.chunks():
            for path, records in zip(paths, chunk, strict=True):
                with path.open("ab") as file:
                    file.writelines(record + b"\n" for record in records)
        return paths

    @cached_property
    def _table(self) -> pl.DataFrame:
        rows = pl.read_ndjson(self._files[0]).unnest("features")
        spend = pl.read_ndjson(self._files[1]).group_by("unit").agg(y=pl.col("value").sum())
        table = rows.join(spend, "unit", "left", maintain_order="left").fill_null(0)
        return table.drop("unit", "experiment", "time")

    def replay(self, suffix: str = ".jsonl") -> float:
        assignments, outcomes = (formats.converted(path, suffix) for path in self._files)
        with closing(self._new_app()) as app:
            files = "--assignments", assignments, "--outcomes", outcomes
            options = "--until", self.workload.until, "--out", self.folder / "replayed"
            return self._command("replay", app.config, *files, *options)

    def analyze(self, suffix: str = ".csv") -> float:
        path = formats.written(self._table, self.folder / f"table{suffix}")
        features = ",".join(self._table.drop("arm", "y").columns)
        return self._command(
            "analyze", path, "--arm", "arm", "--outcome", "y", "--features", features
        )

    def _command(self, *arguments) -> float:
        started = time.perf_counter()
        subprocess.run([LIFTSTREAM, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
        return (time.perf_counter() - started) / self.workload.units

    def model(self) -> float:
        arms = sorted(self._table["arm"].unique(), key=lambda arm: arm != "control")
        w = self._table["arm"].replace_strict(arms, range(len(arms)))
        x, started, model = self._table.drop("arm", "y"), time.perf_counter(), Model()
        model.learn_many(x, w, self._table["y"])
        model.predict_many(x)
        return (time.perf_counter() - started) / self.workload.units

    def scorer(self) -> float:
        with Scorer(self._worked[0].config) as scorer:
            return self._ask(lambda u: scorer.score(u["experiment"], u["features"], u["unit"]))

    def http(self) -> float:
        app = self._worked[0]
        app.configure(http={"port": 0})
        served = Served(app.start()).ready()
        score = http_scorer(served)
        seconds = self._ask(lambda u: score({k: u[k] for k in ("experiment", "unit", "features")}))
        served.worker.terminate()
        served.worker.wait()
        return seconds

    def _ask(self, call: Callable[[dict], object]) -> float:
        records = next(self.workload._replace(units=ASKED_UNITS).chunks())[0]
        units, started = list(map(json.loads, records)), time.perf_counter()
        for unit in units:
            call(unit)
        return (time.perf_counter() - started) / len(units)


INTERFACES = ("run", "replay", "analyze", "model", "scorer", "http", "faust")
# A table and a model hold one experiment, and only a worker has partitions.
IRRELEVANT = {
    "experiments": ("analyze", "model"),
    "partitions": ("replay", "analyze", "model", "scorer", "http"),
    "repeats": ("analyze", "model", "scorer", "http"),
}
FORMATS = {
    "run": [
        ("json",),
        ("msgpack", "msgpack"),
        ("avro",),
        ("protobuf",),
        ("json-schema",),
        ("json", "avro"),
    ],
    "replay": [(".jsonl",), (".jsonl.gz",), (".csv",), (".parquet",)],
    "analyze": [(".csv",), (".jsonl",), (".parquet",), (".xlsx",)],
}


@contextmanager
def case_of(broker: Broker, units: int, shape: dict) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        case = Case(broker, Path(folder), **{"units": units} | shape)
        try:
            yield case
        finally:
            if "_topics" in vars(case):
                case._topics.close()


def cell(seconds: float, usual: float) -> str:
    return f"{f'{1e6 * seconds:,.1f} ({seconds / usual:.1f})':>17}"


def by_shape(broker: Broker, units: int, shapes: list[str], interfaces: list[str]) -> None:
    print(f"{'µs a unit (ratio)':18}" + "".join(f"{name:>17}" for name in interfaces))
    usual = {}
    for name in shapes:
        skipped = {each for key in SHAPES[name] for each in IRRELEVANT.get(key, ())}
        print(f"{name:18}", end="")
        with case_of(broker, units, SHAPES[name]) as case:
            for interface in interfaces:
                seconds = None if interface in skipped else getattr(case, interface)()
                text = cell(seconds, usual.setdefault(interface, seconds)) if seconds else " " * 17
                print(text, end="", flush=True)
        print()


def by_format(broker: Broker, units: int, interfaces: list[str]) -> None:
    with case_of(broker, units, {}) as case:
        for interface in filter(FORMATS.get, interfaces):
            usual = None
            for choice in FORMATS[interface]:
                seconds = getattr(case, interface)(*choice)
                usual = usual or seconds
                print(f"{interface:8}{' to '.join(choice):20}{cell(seconds, usual)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=300_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--formats", action="store_true", help="formats in place of shapes")
    options = parser.parse_args()
    with running_broker() as running:
        with case_of(running, 20_000, {}) as first:  # warms the broker and loads the kernels
            first.run()
            first.model()
        if options.formats:
            by_format(running, options.units, options.interfaces)
        else:
            by_shape(running, options.units, options.shapes, options.interfaces)
