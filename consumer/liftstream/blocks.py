"""What travels between the stages: tables of rows, with the sender's times."""

from typing import Literal, NamedTuple

from msgspec import Struct

from liftstream.columns import Bools, Bytes, Floats, Hashes, Ints, Labels, Table, Timed
from liftstream.features import Features
from liftstream.tally import Tally
from liftstream.texts import Texts

Kind = Literal["assignments", "outcomes", "profiles", "requests"]

FIRST, WITHDRAWN, CROSSOVER = range(3)


class Origins(Table):
    """Where each record was read."""

    topic: Labels
    partition: Ints
    offset: Ints


class Assignments(Timed):
    key: Hashes  # of the unit
    unit: Texts
    experiment: Labels
    arm: Labels
    propensity: Floats  # NaN where none was logged
    features: Features
    origin: Origins


class Outcomes(Timed):
    key: Hashes
    unit: Texts
    event: Labels
    value: Floats  # NaN where there is none
    id: Texts  # empty where there is none
    origin: Origins


class Profiles(Timed):
    key: Hashes
    unit: Texts
    features: Features
    origin: Origins


Events = Assignments | Outcomes | Profiles


class Unscored(Timed):
    """Assignments and requests, with the features of their profiles."""

    key: Hashes
    unit: Texts
    experiment: Labels
    features: Features
    is_request: Bools


class Rows(Timed):
    """Closed windows. ``time`` is when each closed, which is the order that learning follows."""

    assigned: Ints
    key: Hashes
    experiment: Labels
    metric: Labels
    arm: Labels
    propensity: Floats
    features: Features
    y: Floats


class Entries(Timed):
    """Units as they enter experiments: a first assignment, one that an earlier one has since
    displaced, or a crossover. ``time`` is the order in which they are counted."""

    assigned: Ints
    identity: Hashes
    experiment: Labels
    arm: Labels
    kind: Bytes


class Rhythm(Struct, array_like=True, frozen=True):
    """How often one partition has had an event that a metric counts."""

    count: int
    first: int
    last: int
    longest: int  # gap between two
    records: int  # how many of all kinds it had by then
    offset: int


def missed(rhythms: list[Rhythm], records: int) -> float:
    """How many of these events a partition would have had since the last, at their usual share."""
    before = max(1, *(rhythm.records for rhythm in rhythms))
    return (records - before) * sum(rhythm.count for rhythm in rhythms) / before


class Outage(NamedTuple):
    offset: int
    reason: str


class Report(Struct, array_like=True):
    """How far one input partition has been read. Event times, unless a name ends in ``_at``."""

    kinds: list[Kind]
    topic: str
    partition: int
    partitions: int  # how many its topic has
    recipe: int  # a hash of how it is read
    records: int  # how many could be read
    unreadable: int
    first: int | None  # the first credible time
    time: int | None  # the latest credible time
    hold: int | None  # outcomes after this time may have been missed, and may yet be read
    outage: Outage | None  # most records are unreadable
    rhythms: dict[str, Rhythm]  # by event
    moved_at: int  # when its time last moved
    quiet_at: int | None  # when it was last seen drained, if it has been so for a while
    cut: Literal["no", "start", "all"]  # what retention had deleted before reading began
    since: dict[str, int]  # by metric: the time from which its outcomes have been passed on
    until: int | None  # the input is declared complete up to this time...
    end: int  # ...as of this offset, which has been reached

    @property
    def source(self) -> str:
        return f"{self.topic}/{self.partition}"


class Completion(Struct):
    """Everything up to ``until`` is done, for input read up to these offsets by source."""

    until: int
    ends: dict[str, int]

    def covers(self, other: "Completion") -> bool:
        return self.until == other.until and all(
            self.ends.get(source, -1) >= end for source, end in other.ends.items()
        )


class EventBlock(Struct):
    """From ingest to join."""

    reports: list[Report]
    assignments: Assignments | None = None
    outcomes: Outcomes | None = None
    profiles: Profiles | None = None
    requests: Assignments | None = None  # whose arms are empty


class Progress(Struct):
    """How far one join has come. It sends no more rows up to ``watermark``, nor entries up to
    ``entered``."""

    sender: int
    watermark: int
    entered: int
    tally: Tally
    completion: Completion | None


class RowBlock(Struct):
    """From join to learn."""

    progress: Progress | None
    rows: Rows | None = None
    entries: Entries | None = None


class PublishedModel(Struct):
    """From learn to score."""

    experiment: str
    metric: str
    treatments: list[str]
    predictor: bytes
