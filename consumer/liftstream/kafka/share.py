"""The tasks that this worker owns between two rebalances."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import Consumer, Message
from confluent_kafka.admin import AdminClient
from xxhash import xxh3_64_intdigest

from liftstream.blocks import Completion
from liftstream.config import Config
from liftstream.errors import StateError
from liftstream.kafka import cluster
from liftstream.kafka.changelog import Changelog
from liftstream.kafka.cluster import Place
from liftstream.kafka.codecs import Codecs
from liftstream.kafka.pacing import Brake, DrainProbe
from liftstream.kafka.reading import lost_offsets, stretches
from liftstream.kafka.restoring import restore
from liftstream.kafka.tasks import IngestTask, JoinTask, LearnTask, Task
from liftstream.kafka.topics import Topics
from liftstream.output import Output
from liftstream.score.stage import Scoring
from liftstream.tally import Tally

TURN_BLOCK_BYTES = 16_000_000
DECODED_AT_ONCE = 1_500  # messages, which are then still in the processor's cache


class Application(NamedTuple):
    config: Config
    topics: Topics
    id: str
    cache: Path
    goal: Completion | None  # what --until asks for
    codecs: Codecs


class Share:
    """The group's consumer reads the input. Blocks come through a reader of their own, so that they
    never queue behind input, and the stages keep level."""

    def __init__(
        self, application: Application, admin: AdminClient, member: Consumer, reader: Consumer
    ) -> None:
        self._application, self._admin = application, admin
        self._member, self._reader = member, reader
        self.has_backlog = False  # of blocks
        self._changelogs: list[Changelog] = []
        self.tasks: dict[Place, Task] = {}
        self.ingests: list[IngestTask] = []
        self.joins: list[JoinTask] = []
        self.learns: list[LearnTask] = []
        self._partition_counts: dict[str, int] = {}
        self._output = Output()

    def restore(self, places: Sequence[Place]) -> Iterator[str]:
        application = self._application
        for place in places:
            log = Changelog(place, self._state_place(place), application.id, application.cache)
            self._changelogs.append(log)
        yield from restore(self._changelogs, self._member, self._reader, self._admin)

    def start(self, now: int) -> None:
        """Builds the stages over the restored stores, and reads on from where each left off."""
        config, topics, _, _, goal, codecs = self._application
        places = [log.task for log in self._changelogs]
        beginnings, ends = (
            cluster.beginnings(self._admin, places),
            cluster.ends(self._admin, places),
        )
        for log in self._changelogs:
            if log.task.topic == topics.events:
                self.joins.append(JoinTask(config, log, goal.until if goal else None))
            elif log.task.topic == topics.rows:
                self.learns.append(LearnTask(config, log, now))
            else:
                task = IngestTask(
                    config, log, codecs.registry, now, (beginnings[log.task], ends[log.task])
                )
                self.ingests.append(task)
        self.tasks = {task.place: task for task in (*self.ingests, *self.joins, *self.learns)}
        for place, each in self.tasks.items():
            if not beginnings[place] <= each.position <= ends[place]:
                raise StateError(lost_offsets(place))
        self._probe = DrainProbe(self._admin, self.tasks.values())
        self._member.assign([each.place.at(each.position) for each in self.ingests])
        self._brake = Brake(config, self._member, self.ingests)
        self._reader.assign([each.place.at(each.position) for each in (*self.joins, *self.learns)])

    def read_input(self, messages: list[Message], now: int) -> int:
        """Returns how many were messages, and not ends of partitions."""
        count = 0
        for stretch in stretches(messages):
            (task := self.tasks[stretch.place]).receive(stretch)
            count += len(stretch.messages)
            if task.unread >= DECODED_AT_ONCE:
                task.step(now, self._output)
        return count

    def read_blocks(self) -> None:
        """Takes those that have come, up to a limit. Does not block."""
        size = 0
        while size < TURN_BLOCK_BYTES and (messages := self._reader.consume(8, 0)):
            for stretch in stretches(messages):
                self.tasks[stretch.place].receive(stretch)
            size += sum(map(len, messages))
        self.has_backlog = size >= TURN_BLOCK_BYTES

    def is_busy(self, now: int) -> bool:
        return self.has_backlog or any(task.busy(now) for task in self.tasks.values())

    def step(self, scoring: Scoring, now: int) -> Output:
        output, self._output = self._output, Output()
        self._probe.update(now)
        # Counted after reading, so that time never moves past records in a partition just added.
        for topic in {task.place.topic for task in self.ingests if task.changed}:
            self._partition_counts[topic] = cluster.partition_count(self._admin, topic)
        for task in self.tasks.values():
            task.step(now, output)
        scoring.step([units for join in self.joins for units in join.take_unscored()], output)
        for ingest in self.ingests:
            ingest.report(
                self._partition_counts[ingest.place.topic], self._application.goal, output
            )
        self._brake.update()
        return output

    def tally(self) -> Tally:
        joined = sum((task.stage.tally for task in self.joins), Tally())
        return sum((task.stage.tally for task in self.ingests), joined)

    def close(self) -> None:
        self._reader.close()
        for log in self._changelogs:
            log.store.close()

    def _state_place(self, task: Place) -> Place:
        config, topics = self._application.config, self._application.topics
        if task.topic == topics.events:
            return Place(topics.join_state, task.partition)
        if task.topic == topics.rows:
            return Place(topics.learn_state, task.partition)
        return Place(topics.ingest_state, xxh3_64_intdigest(str(task).encode()) % config.partitions)
