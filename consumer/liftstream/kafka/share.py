"""The tasks that this worker owns between two rebalances."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import Consumer
from confluent_kafka.admin import AdminClient
from xxhash import xxh3_64_intdigest

from liftstream.blocks import Completion
from liftstream.config import Config
from liftstream.errors import StateError
from liftstream.kafka import cluster
from liftstream.kafka.changelog import Changelog
from liftstream.kafka.cluster import Place
from liftstream.kafka.pacing import Brake, DrainProbe
from liftstream.kafka.reading import lost_offsets
from liftstream.kafka.restoring import restore
from liftstream.kafka.tasks import IngestTask, JoinTask, LearnTask, Task
from liftstream.kafka.topics import Topics
from liftstream.output import Output
from liftstream.score.stage import Scoring
from liftstream.tally import Tally


class Application(NamedTuple):
    config: Config
    topics: Topics
    id: str
    cache: Path
    goal: Completion | None  # what --until asks for


class Share:
    def __init__(self, application: Application, admin: AdminClient, member: Consumer) -> None:
        self._application, self._admin, self._member = application, admin, member
        self._changelogs: list[Changelog] = []
        self.tasks: dict[Place, Task] = {}
        self.ingests: list[IngestTask] = []
        self.joins: list[JoinTask] = []
        self.learns: list[LearnTask] = []
        self._probe = DrainProbe(admin, [])
        self._brake = Brake(application.config, member, self.ingests)
        self._partition_counts: dict[str, int] = {}

    def restore(self, places: Sequence[Place], reader: Consumer) -> Iterator[None]:
        application = self._application
        for place in places:
            log = Changelog(place, self._state_place(place), application.id, application.cache)
            self._changelogs.append(log)
        yield from restore(self._changelogs, self._member, reader, self._admin)

    def start(self, scoring: Scoring, now: int) -> None:
        """Builds the stages over the restored stores, and reads on from where each left off."""
        config, topics, _, _, goal = self._application
        places = [log.task for log in self._changelogs]
        beginnings, ends = (
            cluster.beginnings(self._admin, places),
            cluster.ends(self._admin, places),
        )
        for log in self._changelogs:
            if log.task.topic == topics.events:
                self.joins.append(JoinTask(config, log, scoring, goal.until if goal else None))
            elif log.task.topic == topics.rows:
                self.learns.append(LearnTask(config, log, now))
            else:
                task = IngestTask(config, log, now, beginnings[log.task], ends[log.task])
                self.ingests.append(task)
        self.tasks = {task.place: task for task in (*self.ingests, *self.joins, *self.learns)}
        for place, each in self.tasks.items():
            if not beginnings[place] <= each.position <= ends[place]:
                raise StateError(lost_offsets(place))
        self._probe = DrainProbe(self._admin, self.ingests)
        self._member.assign([place.at(each.position) for place, each in self.tasks.items()])

    def step(self, now: int) -> Output:
        output = Output()
        self._probe.update(now)
        # Counted after reading, so that time never moves past records in a partition just added.
        for topic in {task.place.topic for task in self.ingests if task.changed}:
            self._partition_counts[topic] = cluster.partition_count(self._admin, topic)
        for task in self.tasks.values():
            task.step(now, output)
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
        for log in self._changelogs:
            log.store.close()

    def _state_place(self, task: Place) -> Place:
        config, topics = self._application.config, self._application.topics
        if task.topic == topics.events:
            return Place(topics.join_state, task.partition)
        if task.topic == topics.rows:
            return Place(topics.learn_state, task.partition)
        return Place(topics.ingest_state, xxh3_64_intdigest(str(task).encode()) % config.partitions)
