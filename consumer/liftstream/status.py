"""Notes on how things stand. Each replaces the last of its key, and together they make the view."""

from msgspec import Struct
from msgspec.structs import replace

from liftstream.tally import Tally
from liftstream_schemas import Alert, Estimate, Evaluation
from liftstream_schemas.outputs import Overlap

Key = tuple[str | int, ...]


class Band(Struct, array_like=True, gc=False):
    estimate: float | None
    low: float | None
    high: float | None


class Point(Struct, gc=False):
    """An arm's effect as it was known after ``n`` rows, the last of which closed at ``time``."""

    n: int
    time: str | None
    overall: Band
    recent: Band | None

    @classmethod
    def of(cls, estimate: Estimate) -> "Point":
        since = estimate.recent
        recent = Band(since.estimate, since.low, since.high) if since else None
        overall = Band(estimate.estimate, estimate.low, estimate.high)
        return cls(estimate.n, estimate.time, overall, recent)


class Flag(Struct):
    """Where an alert was raised."""

    n: int
    time: str | None
    kind: str


class Standing(Struct, tag=True):
    """All that is known of one treatment's effect on one metric."""

    experiment: str
    metric: str
    arm: str
    control: str
    n: int
    time: str | None
    estimates: list[Estimate]  # the leading one first; none if no estimator reports an effect
    evaluation: Evaluation | None
    overlap: Overlap | None
    history: list[Point]
    flags: list[Flag]

    @property
    def key(self) -> Key:
        return "standing", self.experiment, self.metric, self.arm

    def brief(self) -> "Standing":
        """Without the parts that name features, whose names may be too long for one message."""
        estimates = [replace(each, explanations={}) for each in self.estimates]
        return replace(self, estimates=estimates, evaluation=None, overlap=None)


class Raised(Struct, tag=True):
    alert: Alert

    @property
    def key(self) -> Key:
        return "alert", self.alert.id


class Wait(Struct):
    """What the watermark is waiting for."""

    reason: str
    is_held: bool  # by a silence or a fault, and not by records that are yet to be read


class JoinStatus(Struct, tag=True):
    partition: int
    tally: Tally
    watermark: int
    open_windows: int
    wait: Wait

    @property
    def key(self) -> Key:
        return "join", self.partition


class Roster(Struct, tag=True):
    """The live experiments that one join has met: the newest, as far as they fit a message."""

    partition: int
    arms: dict[str, list[str]]
    began: dict[str, int]

    @property
    def key(self) -> Key:
        return "roster", self.partition


class InputStatus(Struct, tag=True):
    topic: str
    partition: int
    tally: Tally
    time: int
    lag: int | None

    @property
    def key(self) -> Key:
        return "input", self.topic, self.partition


Note = Standing | Raised | JoinStatus | Roster | InputStatus
