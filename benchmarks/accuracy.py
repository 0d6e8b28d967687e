"""Measures `liftstream.Model` on streams whose truth is known.

python -m benchmarks.accuracy error [ESTIMATOR]    against the best batch causal forest
python -m benchmarks.accuracy further [ESTIMATOR]  the same on problems of other kinds
python -m benchmarks.accuracy speed [ESTIMATOR]    CPU time a row, and size, of a mature model
python -m benchmarks.accuracy recovery [ESTIMATOR] error after a swap, against a fresh model
python -m benchmarks.accuracy coverage [STREAMS]   how often a watched interval ever misses
python -m benchmarks.accuracy relative [STREAMS]   the same for the relative effect
python -m benchmarks.accuracy alerts [STREAMS]     false alarms and median delays
"""

import sys
import time
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks import streams
from benchmarks.further_problems import FURTHER_PROBLEMS
from benchmarks.problems import PROBLEMS, SEEDS, Array, Problem, Units, draw, root_pehe
from liftstream import Model
from liftstream.learn.alerts import Alert

# Root PEHE on the same rows of grf 2.6.1 or EconML 0.17.1, whichever is lower, each with the
# better of two leaf sizes.
BATCH_FOREST = {
    "step": 0.1167,
    "smooth": 0.2691,
    "quadratic": 0.7616,
    "hard_nuisance": 0.112,
    "constant": 0.03154,
    "unrelated_arms": 0.5258,
    "corner": 0.1021,
    "conversion": 0.01025,
    "revenue": 45.12,
    # The further problems: EconML alone, on seed 0, with 200 trees and leaves of 10 or 80 rows.
    "product": 0.4855,
    "niche": 0.1319,
    "tangled_baseline": 0.2181,
    "correlated": 0.3545,
    "visits": 0.1266,
    "clicks": 0.03991,
    "ring": 0.3192,
    "stairs": 0.2224,
    "diagonal": 0.3165,
    "checkers": 0.3206,
    "wages": 0.1565,
    "best_of_four": 0.2812,
    "faint": 0.08429,
}


def trained(units: Units, estimator: str) -> Model:
    model = Model(estimator)
    model.learn_many(units.x, units.w, units.y)
    return model


def looks(units: Units, every: int = 500) -> Iterator[tuple[float, float]]:
    model = Model("aipw")
    for at in range(0, len(units.y), every):
        model.learn_many(*(part[at : at + every] for part in units[:3]))
        effect = model.effect()
        yield effect.low, effect.high


def error(
    estimator: str = "auto", problems: dict[str, Problem] = PROBLEMS, seeds: tuple[int, ...] = SEEDS
) -> None:
    ratios = []
    for name in problems:
        errors, covered = [], []
        for train, test in (draw(name, seed, problems) for seed in seeds):
            model = trained(train, estimator)
            low, high = model.predict_interval(test.x)
            errors.append(root_pehe(model.predict_many(test.x), test))
            if np.isfinite(low).all():
                covered.append(np.mean((low <= test.tau) & (test.tau <= high)))
        ratios.append(np.mean(errors) / BATCH_FOREST[name])
        intervals = f"intervals cover {np.mean(covered):.0%}" if covered else "no intervals"
        print(f"{name:16} ratio {ratios[-1]:.2f}, {intervals}")
    print(f"geometric mean {np.exp(np.mean(np.log(ratios))):.2f}, worst {max(ratios):.2f}")


def further(estimator: str = "auto") -> None:
    error(estimator, FURTHER_PROBLEMS, seeds=(0,))


def speed(estimator: str = "auto") -> None:
    rows, model, rng = 300_000, Model(estimator), np.random.default_rng(0)
    for _ in range(2):  # the second round is the mature one
        x, w, y, _ = PROBLEMS["corner"][0](rng, rows)
        start = time.process_time()
        for at in range(0, rows, 10_000):
            model.learn_many(x[at : at + 10_000], w[at : at + 10_000], y[at : at + 10_000])
    learned = time.process_time()
    print(
        f"learning {1e6 * (learned - start) / rows:.1f} us a row, {len(model.to_bytes()):,} bytes"
    )
    if model.predictor_bytes():
        start = time.process_time()
        model.predict_many(x)
        print(f"scoring {1e6 * (time.process_time() - start) / rows:.2f} us a row")


def recovery_errors(estimator: str, seed: int) -> list[float]:
    """10,000 rows after segments swap: of a model that saw all rows, and of one that saw those."""
    units = streams.segments_swap(np.random.default_rng(seed), 40_000)
    whole, since, test = (
        Units(*(part[rows] for part in units))
        for rows in (slice(30_000), slice(20_000, 30_000), slice(30_000, None))
    )
    return [
        root_pehe(trained(rows, estimator).predict_many(test.x), test) for rows in (whole, since)
    ]


def recovery(estimator: str = "auto") -> None:
    adapted, fresh = np.mean([recovery_errors(estimator, seed) for seed in range(20)], axis=0)
    print(f"error {adapted:.3f}, a fresh model's {fresh:.3f}, ratio {adapted / fresh:.2f}")


def coverage(count: int = 200) -> None:
    for make, rows, truth in streams.COVERAGE:
        runs = [[*looks(make(np.random.default_rng(s), rows))] for s in range(count)]
        _show_coverage(make.__name__, np.array(runs), truth)


def relative(count: int = 100) -> None:
    for make, rows, truth in streams.RELATIVE:
        runs = [[*relative_looks(*make(np.random.default_rng(s), rows))] for s in range(count)]
        _show_coverage(make.__name__, np.array(runs), truth)


def relative_looks(units: Units, propensity: Array) -> Iterator[tuple[float, float]]:
    model = Model("aipw")
    for at in range(0, len(units.y), 1_000):
        model.learn_many(*(part[at : at + 1_000] for part in (*units[:3], propensity)))
        effect = model.effect()
        yield effect.relative_low, effect.relative_high


def _show_coverage(name: str, runs: Array, truth: float) -> None:
    missed = ((runs[..., 0] > truth) | (runs[..., 1] < truth)).any(axis=1).mean()
    unbounded = np.isinf(runs[:, -1, 0]).mean()
    print(f"{name:16} ever missed {missed:.1%}, unbounded at the end {unbounded:.1%}")


def alerts(count: int = 40) -> None:
    def runs(make: Callable[..., Units], rows: int) -> list[list[Alert]]:
        return [trained(make(np.random.default_rng(s), rows), "aipw").alerts for s in range(count)]

    for make, rows in streams.STEADY:
        print(f"{make.__name__:16} an alert in {np.mean([*map(bool, runs(make, rows))]):.1%}")
    for make, rows, kind, _ in streams.CHANGES:
        raised, half = runs(make, rows), rows // 2
        due = [[a.n - half for a in run if a.kind == kind and a.n > half] for run in raised]
        delay = np.median([min(delays, default=np.inf) for delays in due])
        misnamed = np.mean([any(a.kind != kind for a in run) for run in raised])
        print(f"{make.__name__:16} {kind} after {delay:.0f} rows, another kind in {misnamed:.1%}")


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    measure = {
        f.__name__: f for f in (error, further, speed, recovery, coverage, relative, alerts)
    }[command]
    measure(*(int(argument) if argument.isdigit() else argument for argument in arguments))
