"""A task is one partition that this worker owns: its stage, its state, and its unread messages."""

from abc import ABC, abstractmethod
from typing import TypeVar

from confluent_kafka import Message, TopicPartition

from liftstream.blocks import Completion, EventBlock, Report, RowBlock, Unscored
from liftstream.config import Config
from liftstream.dealing import merge_events
from liftstream.errors import StateError
from liftstream.ingest.reader import Deserializers, Recipe
from liftstream.ingest.stage import Ingest, Source
from liftstream.join.stage import Join
from liftstream.kafka.changelog import Changelog, Produce
from liftstream.kafka.reading import Stretch, as_input
from liftstream.learn.stage import Learn, Published
from liftstream.output import Output
from liftstream.packing import pack, unpack
from liftstream.status import InputStatus, Note
from liftstream.times import MINUTE

B = TypeVar("B", EventBlock, RowBlock)

SNAPSHOT_BYTES, SNAPSHOT_INTERVAL = 32_000_000, 5 * MINUTE
PACE = 500  # rows, which even a young model learns without holding scores up for long


class Task(ABC):
    def __init__(self, changelog: Changelog) -> None:
        self.changelog, self.place = changelog, changelog.task
        self.position = changelog.head.offset if changelog.head else 0
        self.at_end = False
        self.end: int | None = None  # of the partition, when last asked
        self.drained_at: int | None = None
        self._messages: list[Message] = []
        self._unsaved = changelog.head is None  # it must be logged in the next transaction
        self._logged = False

    def receive(self, stretch: Stretch) -> None:
        self.at_end = not stretch.messages
        messages = stretch.messages
        if messages and (messages[0].offset() or 0) < self.position:
            messages = [message for message in messages if (message.offset() or 0) >= self.position]
        self._messages += messages
        self.position = max(self.position, stretch.position)

    @abstractmethod
    def step(self, now: int, output: Output) -> None:
        """Runs the stage over what was received."""

    @abstractmethod
    def _save(self) -> None: ...

    def busy(self, now: int) -> bool:
        return False

    def notes(self) -> list[Note]:
        return []

    @property
    def unread(self) -> int:
        return len(self._messages)

    @property
    def lag(self) -> int | None:
        return None if self.end is None else max(self.end - self.position, 0)

    @property
    def changed(self) -> bool:
        return self._unsaved

    def save(self) -> None:
        """Brings the store up to date, before a transaction that is to log it."""
        if self._unsaved:
            self._save()

    def log(self, produce: Produce) -> None:
        if self._unsaved:
            self._log_state(produce, None)

    def offset(self) -> TopicPartition:
        """For the group, with the number of the head that goes with it."""
        head = self.changelog.head
        return TopicPartition(*self.place, self.position, str(head.sequence if head else 0))

    def committed(self) -> None:
        if self._logged:
            self.changelog.commit()
        self._logged = False

    def _log_state(self, produce: Produce, extra: object) -> int:
        self._unsaved, self._logged = False, True
        return self.changelog.write(produce, self.position, extra)

    def _take_blocks(self, kind: type[B]) -> list[B]:
        messages, self._messages = self._messages, []
        try:
            return [unpack(message.value() or b"", kind) for message in messages]
        except ValueError as error:
            raise StateError(
                f"{self.place} holds a foreign message ({error}). Only liftstream may write to "
                "its internal topics. Start afresh with `liftstream reset`."
            ) from None


class IngestTask(Task):
    def __init__(
        self,
        config: Config,
        changelog: Changelog,
        registry: Deserializers | None,
        now: int,
        extent: tuple[int, int],
    ) -> None:
        super().__init__(changelog)
        recipe, (beginning, end) = Recipe.of(config, self.place.topic), extent
        self.stage = Ingest(config, Source(*self.place), recipe, changelog.store, now, registry)
        if changelog.head:
            self.position = self.stage.resume(self.position, beginning)
        else:
            self.position = self.stage.begin(beginning, end)
        self._reported: Report | None = None
        self._unsaved = True  # the configuration may have a new metric

    def receive(self, stretch: Stretch) -> None:
        # Also where only a transaction's marker was passed, since retention may delete that.
        self._unsaved |= stretch.position > self.position
        super().receive(stretch)

    def step(self, now: int, output: Output) -> None:
        messages, self._messages = self._messages, []
        if messages:
            self.stage.read(as_input(messages), now, output)

    def report(self, partitions: int, goal: Completion | None, output: Output) -> None:
        end = goal.ends.get(str(self.place), 0) if goal else 0
        until = goal.until if goal and self.position >= end else None
        self.stage.passed(self.position, is_complete=until is not None)
        report = self.stage.report(partitions, self.drained_at, until, end)
        if report != self._reported:
            self._reported = report
            output.event_blocks.append(EventBlock([report]))

    def notes(self) -> list[Note]:
        return [InputStatus(*self.place, self.stage.tally, self.stage.time, self.lag)]

    def _save(self) -> None:
        self.stage.save()


class JoinTask(Task):
    def __init__(self, config: Config, changelog: Changelog, until: int | None) -> None:
        super().__init__(changelog)
        self.stage = Join(config, self.place.partition, changelog.store, until)
        self._unscored: list[Unscored] = []
        self.open_windows = 0  # as of its last notes

    def notes(self) -> list[Note]:
        status = self.stage.status()
        self.open_windows = status.open_windows
        return [status, self.stage.roster()]

    def busy(self, now: int) -> bool:
        return self.stage.busy

    def step(self, now: int, output: Output) -> None:
        if self._messages or self.busy(now):
            block = merge_events(self._take_blocks(EventBlock))
            self.stage.step(block, output)
            self._unscored += self.stage.to_score(block)
            self._unsaved = True

    def take_unscored(self) -> list[Unscored]:
        unscored, self._unscored = self._unscored, []
        return unscored

    def _save(self) -> None:
        self.stage.save()


class LearnTask(Task):
    """Takes a snapshot once reading its blocks again would cost more than writing one."""

    def __init__(self, config: Config, changelog: Changelog, now: int) -> None:
        super().__init__(changelog)
        self._extra = bytes(changelog.head.extra) if changelog.head else pack(Published())
        published = unpack(self._extra, Published)
        self.stage = Learn(config, self.place.partition, changelog.store, published, PACE)
        self._snapshot_at, self._snapshot_bytes, self._bytes_since = now, 0, 0

    def busy(self, now: int) -> bool:
        return self.stage.busy(now)

    def step(self, now: int, output: Output) -> None:
        if self._messages or self.busy(now):
            self._bytes_since += 1 + sum(map(len, self._messages))
            told = len(output.alerts)
            self.stage.step(self._take_blocks(RowBlock), now, output)
            # Reading the blocks again would not disable a slow plugin at the same row.
            self._unsaved |= any(alert.kind == "plugin_failed" for alert in output.alerts[told:])

    def needs_snapshot(self, now: int, stopping: bool) -> bool:
        limit = min(max(SNAPSHOT_BYTES, self._snapshot_bytes), 4 * SNAPSHOT_BYTES)
        is_time = stopping or now > self._snapshot_at + SNAPSHOT_INTERVAL
        return self._bytes_since > (0 if is_time else limit)

    def request_snapshot(self, now: int) -> None:
        self._unsaved, self._snapshot_at = True, now

    def log(self, produce: Produce) -> None:
        extra = pack(self.stage.published)
        if self._unsaved:
            self._snapshot_bytes = self._log_state(produce, self.stage.published)
            self._bytes_since = 0
        elif extra != self._extra:
            self.changelog.write(produce, None, self.stage.published)
        self._extra = extra

    def _save(self) -> None:
        self.stage.save()
