"""Who responds: a few segments, chosen by the scores and measured on the rows that follow."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from liftstream.columns import Bools, Floats
from liftstream.learn.encoder import Encoder
from liftstream.learn.evaluation.boxes import Box, Limits, inside, partition
from liftstream.learn.evaluation.means import ALPHA, Contrasts, Means
from liftstream.plugin import Column, Inputs, State, rule
from liftstream_schemas.evaluations import Measure, Response, Segment

MOST_SEGMENTS, MOST_FEATURES = 6, 3
LEAST_SHARE, LEAST_GAIN = 0.05, 0.04


class Units(NamedTuple):
    """The features of the rows that are judged."""

    raw: Floats
    x: Inputs
    encoder: Encoder
    """What made ``x`` of ``raw``."""
    columns: Callable[[], list[Column]]

    def among(self, rows: Bools) -> "Units":
        return self if rows.all() else self._replace(raw=self.raw[rows], x=self.x[rows])


class Segmentation(Struct):
    chosen_at: int  # the rows judged before it
    encoder: State  # its own, since a young model's bins change their meaning
    boxes: list[Box]
    rules: list[str]
    effects: Means  # by box, and last of the rows in none

    @classmethod
    def choose(cls, units: Units, predicted: Floats, judged: int) -> Self:
        """Reads no outcome, so that these rows may measure it too."""
        least_rows = max(int(LEAST_SHARE * len(predicted)), 5)
        limits = Limits(MOST_SEGMENTS, MOST_FEATURES, least_rows, LEAST_GAIN)
        boxes, columns = partition(units.x, predicted, limits), units.columns()
        rules = [rule(columns, box) for box in boxes]
        used = sorted({column for box in boxes for column in box})
        boxes = [{used.index(column): bins for column, bins in box.items()} for box in boxes]
        encoder = units.encoder.only(used).state()
        return cls(judged, encoder, boxes, rules, Means.empty(len(boxes) + 1))

    def add(self, units: Units, rows: Contrasts) -> None:
        encoder = Encoder()
        encoder.restore(self.encoder)
        bins, groups = encoder.encode(units.raw).bins, np.full(len(units.raw), len(self.boxes))
        for at, box in enumerate(self.boxes):
            groups[inside(box, bins)] = at
        self.effects.add(groups, rows)

    def report(self, alpha: float) -> list[Segment]:
        if len(self.boxes) == 1:
            return []
        rows, average = self.effects.rows.tolist(), self.effects.pooled().mean(0)
        segments = []
        for at in sorted(range(len(self.boxes)), key=lambda at: -self.effects.mean(at)):
            effect = self.effects.measure(at, alpha / len(self.boxes))
            share, response = rows[at] / sum(rows), _response(effect, average)
            segments.append(Segment(self.rules[at], response, share, rows[at], effect))
        return segments


class Responders(Struct):
    """Chooses anew whenever the rows have doubled, and shows the choice before until the new one
    has been measured on a third of them."""

    rows: int = 0
    choices: list[Segmentation] = []

    def add(self, units: Units, predicted: Floats, rows: Contrasts) -> None:
        if not self.choices or self.rows >= 2 * self.choices[-1].chosen_at:
            self.choices = [*self.choices[-1:], Segmentation.choose(units, predicted, self.rows)]
        self.rows += len(predicted)
        if self.rows >= 1.5 * self.choices[-1].chosen_at:
            del self.choices[:-1]
        for choice in self.choices:
            choice.add(units, rows)

    def report(self) -> list[Segment]:
        return self.choices[0].report(ALPHA)


def _response(effect: Measure, average: float) -> Response:
    if effect.low is not None and effect.low > 0:
        return "gains most" if effect.low > average else "gains"
    return "put off" if effect.high is not None and effect.high < 0 else "unclear"
