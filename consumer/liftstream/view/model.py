"""What the view holds. The page's JSON is exactly this."""

from typing import Literal

from msgspec import Struct

from liftstream.status import Band, Standing
from liftstream.tally import Tally
from liftstream_schemas import Alert

Verdict = Literal["raises", "lowers", "unclear", "too early", "cannot tell", "do not trust"]


class Arm(Struct):
    """One treatment's effect on one metric."""

    id: str
    name: str
    verdict: Verdict
    has_changed: bool  # the verdict and ``effect`` are then of the rows since
    sentence: str
    effect: Band | None  # none where no interval is valid or to be trusted
    details: Standing | None


class Study(Struct):
    """One metric of one experiment."""

    id: str
    experiment: str
    metric: str
    control: str
    is_rate: bool  # the outcome is 0 or 1
    n: int
    time: str | None
    arms: list[Arm]
    caveats: list[str]
    pending: str | None  # why some arms, or all, have no result yet, and when they will
    alerts: list[Alert]


class Input(Struct):
    topic: str
    time: str | None  # the latest that has been read
    lag: int | None


class Health(Struct):
    tally: Tally
    open_windows: int
    watermark: str | None
    waiting_for: str
    is_held: bool
    inputs: list[Input]


class View(Struct):
    name: str
    notices: list[str]  # what a reader must know before any result
    pending: str | None  # why there is no experiment yet
    studies: list[Study]
    alerts: list[Alert]  # those that concern no one experiment
    health: Health | None  # none for a flat table
