"""Measures `liftstream.Model` on streams whose truth is known.

python -m benchmarks.accuracy error [ESTIMATOR]    against the best batch causal forest
python -m benchmarks.accuracy coverage [STREAMS]   how often a watched interval ever misses
python -m benchmarks.accuracy drift [STREAMS]      false alarms and delays of effect_drift
"""

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks import streams
from benchmarks.problems import PROBLEMS, SEEDS, Units, draw, root_pehe
from liftstream import Model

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


def error(estimator: str = "auto") -> None:
    ratios = []
    for name in PROBLEMS:
        errors, covered = [], []
        for train, test in (draw(name, seed) for seed in SEEDS):
            model = trained(train, estimator)
            low, high = model.predict_interval(test.x)
            errors.append(root_pehe(model.predict_many(test.x), test))
            covered.append(np.mean((low <= test.tau) & (test.tau <= high)))
        ratios.append(np.mean(errors) / BATCH_FOREST[name])
        print(f"{name:16} ratio {ratios[-1]:.2f}, intervals cover {np.mean(covered):.0%}")
    print(f"geometric mean {np.exp(np.mean(np.log(ratios))):.2f}, worst {max(ratios):.2f}")


def coverage(count: int = 200) -> None:
    for make, rows, truth in streams.COVERAGE:
        runs = np.array([[*looks(make(np.random.default_rng(s), rows))] for s in range(count)])
        missed = ((runs[..., 0] > truth) | (runs[..., 1] < truth)).any(axis=1).mean()
        unbounded = np.isinf(runs[:, -1, 0]).mean()
        print(f"{make.__name__:16} ever missed {missed:.1%}, unbounded at the end {unbounded:.1%}")


def drift(count: int = 40) -> None:
    for make, rows, *due in [*streams.STEADY, *streams.CHANGES]:
        models = (trained(make(np.random.default_rng(s), rows), "aipw") for s in range(count))
        runs = [[a.n for a in model.alerts if a.kind == "effect_drift"] for model in models]
        if "effect_drift" in due:
            delays = [min([n - rows / 2 for n in run if n > rows / 2] or [np.inf]) for run in runs]
            print(f"{make.__name__:16} caught after a median {np.median(delays):.0f} rows")
        else:
            print(f"{make.__name__:16} false alarm in {np.mean([bool(r) for r in runs]):.1%}")


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    measure = {"error": error, "coverage": coverage, "drift": drift}[command]
    measure(*(int(argument) if argument.isdigit() else argument for argument in arguments))
