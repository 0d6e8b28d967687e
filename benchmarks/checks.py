"""Checks a contender's committed output, so that no figure comes from a job not done."""

import msgspec
import numpy as np

from benchmarks.workload import unit_number
from tests.support.app import App, last_estimates

LEAST_READY = 0.8
READY_FROM = 2_000_000  # units; with fewer, too many come before the first window closes


class Row(msgspec.Struct, gc=False):
    unit: str
    y: float


class Score(msgspec.Struct, gc=False):
    unit: str
    uplift: dict[str, float | None] | None


def read(app: App, kind: str, shape: type, value) -> tuple[np.ndarray, np.ndarray]:
    """The number of each record's unit, and the ``value`` of the record."""
    records = map(msgspec.json.Decoder(shape).decode, (m.value() for m in app.messages(kind)))
    pairs = np.fromiter(((unit_number(r.unit), value(r)) for r in records), "i8,f8")
    return pairs["f0"], pairs["f1"]


def check_one_each(numbers: np.ndarray, units: int) -> None:
    if not np.array_equal(np.sort(numbers), np.arange(units)):
        distinct = len(np.unique(numbers))
        raise RuntimeError(f"{len(numbers):,} records of {distinct:,} units, for {units:,}")


def check_join(app: App, spend: np.ndarray) -> str:
    numbers, y = read(app, "rows", Row, lambda row: row.y)
    check_one_each(numbers, len(spend))
    if wrong := np.count_nonzero(~np.isclose(y, spend[numbers])):
        raise RuntimeError(f"{wrong:,} wrong y, which sums to {y.sum():.2f} for {spend.sum():.2f}")
    return f"y sums to {y.sum():,.2f}"


def check_bare_loop(app: App, spend: np.ndarray) -> str:
    check_one_each(read(app, "rows", Score, bool)[0], len(spend))
    return "a score a unit"


def check_whole_job(app: App, spend: np.ndarray) -> str:
    numbers, is_ready = read(app, "scores", Score, lambda score: score.uplift is not None)
    check_one_each(numbers, len(spend))
    learned = {estimate["n"] for estimate in last_estimates(app.read("estimates")).values()}
    if learned != {len(spend)}:
        raise RuntimeError(f"The estimates are of {learned} rows, for {len(spend):,} units")
    readiness = f"{is_ready.mean():.0%} of scores from a ready model"
    if len(spend) >= READY_FROM and is_ready.mean() < LEAST_READY:
        raise RuntimeError(f"Only {readiness}")
    return readiness
