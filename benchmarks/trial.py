"""One model on the rows that every model is given: its CPU time, and its error."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.problems import TEST_UNITS, Units, corner, root_pehe

TEST = corner(np.random.default_rng(1), TEST_UNITS)
BATCH = 10_000


class Trial(NamedTuple):
    rows: int
    rate: float  # rows learned in a CPU second
    prediction: float  # CPU microseconds a row
    error: float  # root PEHE


def stream(rows: int) -> Units:
    """Drawn a batch at a time, so that a short stream is the start of a long one."""
    rng = np.random.default_rng(0)
    batches = [corner(rng, BATCH) for _ in range(0, rows, BATCH)]
    return Units(*(np.concatenate(parts)[:rows] for parts in zip(*batches, strict=True)))


def dicts(x: np.ndarray) -> list[dict[str, float]]:
    names = [f"x{column}" for column in range(x.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in x.tolist()]


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def trial(rows: int, learn: Callable[[], object], predict: Callable[[], object]) -> Trial:
    """``predict`` gives the uplift of the test units. Its first call ends the learning, so that
    what a model puts off until it is asked is counted too."""
    learning = cpu_seconds(learn) + cpu_seconds(predict)
    predicting = min(cpu_seconds(predict) for _ in range(3))
    error = root_pehe(np.array(predict()), TEST)
    return Trial(rows, rows / (learning - predicting), 1e6 * predicting / TEST_UNITS, error)


def in_batches(model, rows: int) -> Trial:
    x, w, y, _ = stream(rows)

    def learn() -> None:
        for at in range(0, rows, BATCH):
            model.learn_many(x[at : at + BATCH], w[at : at + BATCH], y[at : at + BATCH])

    return trial(rows, learn, lambda: model.predict_many(TEST.x))


def one_by_one(model, rows: int) -> Trial:
    x, w, y, _ = stream(rows)
    seen, unseen = list(zip(dicts(x), w.tolist(), y.tolist(), strict=True)), dicts(TEST.x)

    def learn() -> None:
        for row in seen:
            model.learn_one(*row)

    return trial(rows, learn, lambda: [model.predict_one(row) for row in unseen])
