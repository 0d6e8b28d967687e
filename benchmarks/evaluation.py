"""How often the verdict is wrong, and what scores earn when they choose the arms.

python -m benchmarks.evaluation verdict STREAMS [NAME ...]
python -m benchmarks.evaluation loop STREAMS
"""

import sys
from typing import NamedTuple

import numpy as np

from benchmarks import problems
from liftstream import Model
from liftstream.score.decisions import Rules, decide

LOOK_ROWS = 500


def gaussian(rng, n):
    x = rng.standard_normal((n, 5))
    return problems.observe(rng, x, 0.5, x[:, 0] + x[:, 1] * x[:, 2], np.ones(n))[:3]


def confounded(rng, n):
    return problems.constant(rng, n)[:3]


def conversions(rng, n):
    """About 1% convert, some customers far more than others, and 10% are held out."""
    x, w = rng.standard_normal((n, 5)), rng.random(n) < 0.9
    return x, w, rng.random(n) < problems.sigmoid(x[:, 0] - 5) + 0.002 * w


def revenue(rng, n):
    x, w = rng.standard_normal((n, 5)), rng.random(n) < 0.8
    return x, w, (rng.random(n) < problems.sigmoid(x[:, 0] - 3)) * rng.lognormal(3, 1, n)


def ramped(rng, n):
    """The split, the baseline and the customers all move together."""
    time = np.linspace(0, 1, n)
    x = rng.standard_normal((n, 5)) + 2 * time[:, None]
    return problems.observe(rng, x, np.where(time < 0.5, 0.1, 0.5), 2 * time, np.ones(n))[:3]


SAME_FOR_ALL = {
    "gaussian": (gaussian, 20_000),
    "confounded": (confounded, 20_000),
    "conversions": (conversions, 60_000),
    "revenue": (revenue, 40_000),
    "ramped": (ramped, 20_000),
}


def ever_claims(name: str, seed: int, rows: int | None = None) -> bool:
    """Whether the verdict ever finds heterogeneity in a stream that has none."""
    make, usual = SAME_FOR_ALL[name]
    (x, w, y), model = make(np.random.default_rng(seed), rows or usual), Model()
    for start in range(0, len(y), LOOK_ROWS):
        version, part = model.version, slice(start, start + LOOK_ROWS)
        model.learn_many(x[part], w[part], y[part])
        if model.version != version and model.evaluation().verdict == "heterogeneity found":
            return True
    return False


class Loop(NamedTuple):
    effect_covered: bool  # at every look
    gain_covered: bool  # likewise, of following the scores against treating everyone
    gain_shown: bool  # that interval ends above 0
    earned: float  # per unit over treating everyone, net of cost and with the exploration


def closed_loop(seed: int, rows: int = 20_000, exploration: float = 0.1) -> Loop:
    """The scores draw each unit's arm as they do for a request. Its outcome comes a batch later.

    The treatment costs 0.3 and adds 0.5 on average, so treating everyone pays.
    """
    rng, model, cost = np.random.default_rng(seed), Model(), np.array([0, 0.3])
    model.use_cost(dict(enumerate(cost)))
    x = rng.standard_normal((rows, 5))
    uplift = 0.5 + x[:, 0]
    w, propensity, best = np.zeros(rows, int), np.zeros(rows), np.zeros(rows, int)
    rules = Rules(np.arange(-1, 1), cost, np.zeros(0, int), np.full((1, 2), 0.5), exploration, 0)
    effect_covered = gain_covered = True
    for start in range(0, rows, LOOK_ROWS):
        part = slice(start, start + LOOK_ROWS)
        units = rng.integers(2**63, size=LOOK_ROWS, dtype="u8")
        predicted, times = model.predict_many(x[part])[:, None], np.zeros(LOOK_ROWS, int)
        best[part], w[part], propensity[part] = decide(rules, predicted, times, units)
        y = x[part, 0] + np.sin(2 * x[part, 1]) + w[part] * uplift[part]
        model.learn_many(x[part], w[part], y + rng.standard_normal(LOOK_ROWS), propensity[part])
        effect, gain = model.effect(), model.evaluation().policy[-1].gain
        effect_covered &= effect.low < 0.5 < effect.high
        if start and gain.low is not None:
            truth = ((best - 1) * (uplift - cost[1]))[LOOK_ROWS : part.stop].mean()
            gain_covered &= gain.low < truth < gain.high
    earned = ((w - 1) * (uplift - cost[1])).mean()
    return Loop(effect_covered and np.isfinite(effect.low), gain_covered, gain.low > 0, earned)


def main(what: str, streams: str, *names: str) -> None:
    seeds = range(1_000, 1_000 + int(streams))
    if what == "verdict":
        for name in names or SAME_FOR_ALL:
            claims = sum(ever_claims(name, seed) for seed in seeds)
            print(f"{name}: heterogeneity was ever claimed in {claims} of {streams}", flush=True)
    else:
        loops = np.array([closed_loop(seed) for seed in seeds], float)
        for name, column in zip(Loop._fields, loops.T, strict=True):
            print(f"{name}: mean {column.mean():.3f}, least {column.min():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
