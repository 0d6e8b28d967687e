"""How well the scores have done on rows that they had not seen. Figures are in outcome units."""

from typing import Literal

from msgspec import Struct

Verdict = Literal["too early", "no heterogeneity found", "heterogeneity found"]
Response = Literal["gains most", "gains", "unclear", "put off"]


class Measure(Struct, frozen=True):
    """A number with a 95% interval that holds however often it is read, and is null until valid."""

    estimate: float | None = None
    standard_error: float | None = None
    low: float | None = None
    high: float | None = None


class CurvePoint(Struct):
    """What treating the ``share`` of units with the highest scores adds, per unit of all."""

    share: float
    uplift: float  # over treating nobody
    qini: float  # over treating as many at random


class Decile(Struct):
    rows: int
    predicted: float
    observed: Measure


class Ranking(Struct):
    """How well one estimator's scores have ordered the units."""

    rows: int
    qini: Measure
    calibration: Measure  # the slope of observed on predicted uplift
    curve: list[CurvePoint]
    deciles: list[Decile]  # from the highest scores down


class Segment(Struct):
    """Units that meet a rule, with their effect on rows that came after it was chosen."""

    rule: str
    response: Response
    share: float
    rows: int
    effect: Measure


class Alternative(Struct):
    """Following the scores, against giving one arm to everyone. Values are per unit."""

    arm: str
    cost: float
    rows: int
    share: float  # of these rows, for which the scores chose this arm
    value: float  # of this arm, net of its cost
    gain: Measure  # what following the scores adds to that


class ModelEvaluation(Struct):
    """One treatment's scores, judged since the model had learned ``since`` rows."""

    arm: str
    control: str
    n: int
    since: int
    estimator: str  # the one that scores come from, and that the verdict is about
    verdict: Verdict
    rankings: dict[str, Ranking]  # by estimator
    segments: list[Segment]  # from the greatest effect down; none unless heterogeneity is found
    policy: list[Alternative]  # about all arms, and so the same for every treatment


class Evaluation(ModelEvaluation):
    """How one treatment's scores have done on rows that they had not seen."""

    experiment: str
    metric: str
    time: str | None  # null for a table without times
