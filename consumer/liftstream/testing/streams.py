"""Seeded streams of batches with known effects, as a model would hand them to a plugin."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from liftstream.columns import Floats
from liftstream.learn.encoder import Encoder
from liftstream.plugin import Batch, Column

FEATURES = [("age", False), ("spend", False), ("channel", True), ("member", False)]
CHANNELS = {0.0: "web", 1.0: "app", 2.0: "shop", 3.0: "phone"}
EFFECTS = np.array([0.0, 2.0, -1.0])
"""By arm, on average."""
SPREAD = 1.5
"""What a treatment's uplift is above its effect in one half of the ages, and below in the other."""
TWO_ARMS, THREE_ARMS = (0.6, 0.4), (0.4, 0.35, 0.25)
LONGEST = 512_000


class Step(NamedTuple):
    batch: Batch
    columns: list[Column]
    uplift: Floats
    """(rows, arms). The truth."""
    changed: bool = False
    """Whether the first treatment's effect was found to have changed just before it."""


Stream = Callable[[], Iterator[Step]]


class _Shop:
    """Draws units, and encodes their features as a model does."""

    def __init__(self, features: int = 3) -> None:
        self._rng, self._encoder = np.random.default_rng(0), Encoder()
        self.admit(features, channels=3)

    def admit(self, features: int, channels: int) -> None:
        self._channels = channels
        self._encoder.extend(self._features(1_000)[:, :features], FEATURES[:features])

    def step(
        self,
        rows: int,
        split: Sequence[float] = THREE_ARMS,
        missing: Sequence[float] = (0, 0, 0, 0),
        only: int | None = None,
    ) -> Step:
        """``missing`` is each feature's share of holes. All rows chance to get the arm ``only``."""
        rng, arms, raw = self._rng, len(split), self._features(rows)
        side = np.where(raw[:, :1] < 50, SPREAD, -SPREAD)
        uplift = (EFFECTS + side * np.sign(EFFECTS))[:, :arms]
        mean = 1 + 0.02 * raw[:, :1] + 0.5 * (raw[:, 2:3] == 1) + uplift
        w = rng.choice(arms, rows, p=split) if only is None else np.full(rows, only)
        given, propensity = (np.arange(rows), w), np.tile(np.array(split, np.float64), (rows, 1))
        y = mean[given] + 0.5 * rng.normal(size=rows)
        outcome = mean - 0.2 * uplift  # a fitted model is never exact
        scores = outcome.copy()
        scores[given] += (y - outcome[given]) / propensity[given]
        x = self._encoder.encode(np.where(rng.random(raw.shape) < missing, np.nan, raw))
        rest = propensity[given], outcome, scores, np.zeros(rows), np.ones(arms, np.bool_)
        return Step(Batch(x, w, y, propensity, *rest), self._encoder.columns(CHANNELS), uplift)

    def _features(self, rows: int) -> Floats:
        rng = self._rng
        numbers = rng.uniform(20, 80, rows), rng.lognormal(3, 0.5, rows)
        levels = rng.integers(self._channels, size=rows), rng.integers(2, size=rows)
        return np.column_stack([*numbers, *levels])


def trial() -> Iterator[Step]:
    """A randomized trial of two treatments, long enough for a slow learner."""
    shop = _Shop()
    for rows in (300, 100, 200, 400, 800, 1_200, 2_000, 2_500, 2_500):
        yield shop.step(rows)


def steady() -> Iterator[Step]:
    """The trial's first 3,000 rows."""
    return islice(trial(), 6)


def changing() -> Iterator[Step]:
    shop = _Shop()
    yield shop.step(600, TWO_ARMS)
    yield shop.step(100, TWO_ARMS)._replace(changed=True)
    yield shop.step(400, TWO_ARMS)


def with_holes() -> Iterator[Step]:
    shop = _Shop()
    for missing in ((0.2, 1, 0.2, 0), (0, 0, 0, 0), (1, 1, 1, 1), (0.3, 0.3, 0.3, 0)):
        yield shop.step(300, TWO_ARMS, missing)


def one_armed() -> Iterator[Step]:
    """An arm is alone first by design and then by chance."""
    shop = _Shop()
    for arm, split in enumerate([(1, 0), (0, 1)]):
        yield shop.step(200, split)
        yield shop.step(5, TWO_ARMS, only=arm)
        yield shop.step(500, TWO_ARMS)


def with_empty_batches() -> Iterator[Step]:
    shop = _Shop()
    for rows in (0, 1, 500, 0, 1, 500):
        yield shop.step(rows, TWO_ARMS)


def growing() -> Iterator[Step]:
    """It starts with no features. Then come columns, a level and an arm."""
    shop = _Shop(features=0)
    yield shop.step(300, TWO_ARMS)
    shop.admit(features=3, channels=3)
    yield shop.step(400, TWO_ARMS)
    shop.admit(features=4, channels=4)
    yield shop.step(100, TWO_ARMS)
    yield shop.step(900)


def doublings() -> Iterator[Iterator[Step]]:
    """8,000 rows, and then each time as many as all before."""
    shop, rows = _Shop(), 0
    while rows < LONGEST:
        added = max(rows, 8_000)
        size = min(added // 8, 8_000)
        yield (shop.step(size, TWO_ARMS) for _ in range(added // size))
        rows += added
