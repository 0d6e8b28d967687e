"""Plugins that go wrong on purpose, unless the environment says that they are mended."""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from liftstream.learn import registry
from liftstream.plugin import Estimate, Estimator, Learner


class Faulty(Estimator):
    """The mean score, until it has learned ``after`` rows."""

    def __init__(self, seed, fault="", after=12_000):
        super().__init__(seed)
        self._fault, self._after, self.rows, self.total = fault, after, 0, 0.0

    def _has(self, fault):
        return fault == self._fault and self.rows >= self._after and "MENDED" not in os.environ

    def learn(self, batch):
        self.rows += len(batch)
        self.total += np.nan if self._has("nan") else float(batch.contrast(1).score.sum())
        if self._has("raises"):
            raise KeyError("oops")
        if self._has("exits"):
            sys.exit(3)
        if self._has("panics"):
            raise BaseException("as Rust's panics are")
        if self._has("writes"):
            batch.y[:] = 0
        if self._has("unstorable"):
            self.handle = object()
        burnt = time.thread_time() + 0.03 * self._has("slow")
        while time.thread_time() < burnt:
            pass

    def predict(self, x, arm):
        if self._has("wild"):
            return np.full(len(x), 1e4)
        if self._has("never ready"):
            return None
        uplift = np.full((len(x), 1) if self._has("shape") else len(x), self.total / self.rows)
        return np.where(x.values[:, 0] > 100, np.nan, uplift) if self._has("rare") else uplift

    def predict_with_error(self, x, arm):
        return self.predict(x, arm), np.ones(len(x)) if self._has("wild") else None

    def __len__(self):
        return 0  # as an empty ensemble's is

    def effect(self, arm):
        if self._has("effect"):
            return Estimate(np.nan, 0.1, 0.0, 1.0)
        return Estimate(self.total / self.rows) if self.rows else Estimate()

    def explain(self, columns, arm):
        return {"importance": "high"} if self._has("explains") else super().explain(columns, arm)


class Diverging(Learner):
    def __init__(self, seed):
        super().__init__(seed)
        self.rows = 0

    def learn(self, x, y, weight):
        self.rows += len(x)
        y /= 2  # which must not reach the others

    def predict(self, x):
        return np.where((self.rows > 11_000) & (x.values[:, 0] > 2), np.inf, 0.0)


@contextmanager
def installed(folder, estimators, learners=()):
    """Makes classes into entry points, for this process and those that it starts."""
    record = folder / "plugins" / "faulty-1.dist-info"
    record.mkdir(parents=True, exist_ok=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1\n")
    with (record / "entry_points.txt").open("w") as file:
        for group, points in (("estimators", estimators), ("learners", dict(learners))):
            print(f"[liftstream.{group}]", *map(" = ".join, points.items()), sep="\n", file=file)
    paths = [str(record.parent), str(Path(__file__).parents[2])]
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    with (
        patch.dict(os.environ, PYTHONPATH=os.pathsep.join([*paths, *inherited])),
        patch.object(sys, "path", paths + sys.path),
    ):
        _forget_plugins()
        try:
            yield
        finally:
            _forget_plugins()


def _forget_plugins():
    registry._points.cache_clear()
    registry.load.cache_clear()
