"""How soon answers come, and what waiting costs.

python -m benchmarks.latency [scores] [spans] [calls] [starts]
"""

import argparse
import http.client
import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Producer

from benchmarks.timing import await_event, cpu_seconds
from benchmarks.workload import CHUNK, SETTINGS, Workload
from liftstream import Scorer
from tests.support.app import LIFTSTREAM, App
from tests.support.broker import running_broker
from tests.web.served import Served, server_of

RATE, BURSTS_A_SECOND = 10_000, 200


class Traffic(NamedTuple):
    workload: Workload
    history: int = 0  # chunks that are sent at once, and read before the clock starts


# The workload's hour passes in five seconds, and a model learns from its first rows on.
SHORT_SPANS = Traffic(Workload(700_000, spacing_ms=100))
# As in real time: each span holds the most rows that one may, and the model starts with one.
LONG_SPANS = Traffic(Workload(2_700_000, spacing_ms=2.4), history=18)


def send_steadily(traffic: Traffic, client: dict, topics: tuple[str, str], begin, sent_at) -> None:
    """In a process of its own, so that reading the scores does not hold it up."""
    chunks, producer = traffic.workload.chunks(), Producer(client)
    for chunk in islice(chunks, traffic.history):
        for topic, records in zip(topics, chunk, strict=True):
            for record in records:
                producer.produce(topic, record)
            producer.flush()
    timed = [
        (msgspec.json.decode(record)["time"], kind, record)
        for chunk in chunks
        for kind, records in enumerate(chunk)
        for record in records
    ]
    events, units = iter(sorted(timed)), 0
    begin.wait()
    due = time.monotonic()
    while units < len(sent_at):
        time.sleep(max(due - time.monotonic(), 0))
        for _, kind, record in islice(events, RATE // BURSTS_A_SECOND):
            if kind == 0:
                sent_at[units], units = due, units + 1  # when it was due, however late this runs
            producer.produce(topics[kind], record)
        producer.poll(0)
        due += 1 / BURSTS_A_SECOND
    producer.flush()


def time_scores(app: App, traffic: Traffic) -> Served:
    """From an assignment's sending until a ``read_committed`` consumer has its score."""
    context, units = multiprocessing.get_context("spawn"), traffic.workload.units
    history = traffic.history * CHUNK
    begin, sent_at = context.Barrier(2), context.RawArray("d", units - history)
    arguments = traffic, app.client, (app.assignments, app.outcomes), begin, sent_at
    sender = context.Process(target=send_steadily, args=arguments, daemon=True)
    sender.start()
    served, read_at = Served(app.start()).ready(), np.zeros(units)
    with closing(app.follower("scores", [OFFSET_BEGINNING] * SETTINGS["partitions"])) as follower:

        def read(left: int) -> None:
            while left:
                found = [m.key() for m in follower.consume(10_000, 0.005) if m.error() is None]
                read_at[[int(key.removeprefix(b"user-")) for key in found]] = time.monotonic()
                left -= len(found)

        read(history)
        begin.wait()
        read(units - history)
    sender.join()
    delays = 1e3 * (read_at[history:] - np.array(sent_at))
    usual, slow, worst = np.percentile(delays, [50, 99, 100])
    rows = max(estimate["n"] for estimate in app.read("estimates"))
    print(f"score: median {usual:.0f} ms, 99% {slow:.0f} ms, worst {worst:.0f} ms; {rows:,} rows")
    return served


def scores(app: App) -> None:
    idle(time_scores(app, SHORT_SPANS))


def spans(app: App) -> None:
    time_scores(app, LONG_SPANS)


def idle(served: Served, seconds: int = 30) -> None:
    """The worker and its web server, once the topics count as quiet."""
    child = argparse.Namespace(pid=server_of(served.worker))
    time.sleep(15)
    before = [cpu_seconds(each) for each in (served.worker, child)]
    time.sleep(seconds)
    worker, server = (
        (cpu_seconds(each) - then) / seconds
        for each, then in zip((served.worker, child), before, strict=True)
    )
    print(f"idle: the worker uses {worker:.1%} of a core, and its web server {server:.1%}")


def median_seconds(call, inputs) -> float:
    def timed(given) -> float:
        started = time.perf_counter()
        call(given)
        return time.perf_counter() - started

    return median(map(timed, inputs))


def http_scorer(served: Served):
    connection = http.client.HTTPConnection(urlsplit(served.address).netloc)

    def score(question: dict) -> bytes:
        connection.request("POST", "/score", msgspec.json.encode(question))
        answer = connection.getresponse().read()
        if b'"uplift":{' not in answer:
            raise RuntimeError(answer)
        return answer

    return score


def calls(app: App) -> None:
    workload = Workload(100_000)
    workload.send(app)
    app.run(workload.until)
    units = [json.loads(record) for record in next(workload.chunks())[0][:5_000]]
    with Scorer(app.config) as scorer:
        seconds = median_seconds(lambda u: scorer.score("test-0", u["features"], u["unit"]), units)
    print(f"Scorer.score: median {1e6 * seconds:.0f} microseconds")
    questions = [{k: unit[k] for k in ("experiment", "unit", "features")} for unit in units]
    seconds = median_seconds(http_scorer(Served(app.start()).ready()), questions)
    print(f"POST /score: median {1e3 * seconds:.2f} ms")


def starts(app: App) -> None:
    def start(_) -> None:
        await_event([app.start()], "restored", all, 300)

    def once() -> float:
        seconds = median_seconds(start, [0])
        app.workers[-1].terminate()
        app.workers[-1].wait()
        return seconds

    def help(_) -> None:
        subprocess.run([LIFTSTREAM, "--help"], check=True, capture_output=True)

    print(f"--help: {median_seconds(help, range(9)):.2f} s")
    os.environ["NUMBA_CACHE_DIR"] = str(app.folder / "kernels")
    print(f"first start: {once():.1f} s")
    print(f"start with kernels cached: {median(once() for _ in range(3)):.1f} s")
    del os.environ["NUMBA_CACHE_DIR"]


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (scores, spans, calls, starts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=list(measures))
    with running_broker() as broker:
        for name in parser.parse_args().measures:
            with tempfile.TemporaryDirectory() as folder:
                settings = SETTINGS | ({} if name == "starts" else {"http": {"port": 0}})
                with closing(App(broker.address, Path(folder), settings, (4, 4))) as app:
                    measures[name](app)
