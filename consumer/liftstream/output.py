"""What the stages hand to their runner."""

from collections import defaultdict
from dataclasses import dataclass, field

from liftstream.blocks import Completion, EventBlock, PublishedModel, RowBlock
from liftstream.records import Records
from liftstream.status import Note
from liftstream_schemas import Alert, Estimate, Evaluation, Joined, Reject, Score


@dataclass
class Output:
    event_blocks: list[EventBlock] = field(default_factory=list)
    row_blocks: list[RowBlock] = field(default_factory=list)
    models: list[PublishedModel] = field(default_factory=list)
    completions: dict[int, Completion] = field(default_factory=dict)  # by learn partition
    notes: list[Note] = field(default_factory=list)
    joined: list[Records[Joined]] = field(default_factory=list)
    scores: list[Records[Score]] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    # CPU time by estimator, which is for the runner's metrics and is written nowhere.
    plugin_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def __bool__(self) -> bool:
        return any(value for name, value in vars(self).items() if name != "plugin_seconds")
