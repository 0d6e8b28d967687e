"""Watches the partitions: which are drained, and which have run too far ahead."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import Any

from confluent_kafka import Consumer
from confluent_kafka.admin import AdminClient

from liftstream.config import Config
from liftstream.kafka.cluster import END, Place, ask_offsets
from liftstream.kafka.tasks import IngestTask, Task
from liftstream.times import DAWN, HOUR, NEVER, SECOND


class DrainProbe:
    """Asks once a second where the partitions end, without waiting for the answer."""

    def __init__(self, admin: AdminClient, tasks: Iterable[Task]) -> None:
        self._admin, self._tasks = admin, {task.place: task for task in tasks}
        self._asked_at = 0
        self._answers: dict[Place, Future[Any]] = {}

    def update(self, now: int) -> None:
        if not all(answer.done() for answer in self._answers.values()):
            return
        for place, answer in self._answers.items():
            task = self._tasks[place]
            task.end = None if answer.exception() else answer.result().offset
            task.drained_at = self._asked_at if task.lag == 0 else None
        self._answers = {}
        if now >= self._asked_at + SECOND:
            self._asked_at = now
            self._answers = ask_offsets(self._admin, self._tasks, END)


class Brake:
    """Pauses a partition that is far ahead of one with unread records, since all that it reads
    must wait in the state. The slowest is never paused, and an outage pauses nothing."""

    def __init__(self, config: Config, member: Consumer, tasks: Sequence[IngestTask]) -> None:
        self._member = member
        self._tasks = [task for task in tasks if task.stage.recipe.kinds != ["requests"]]
        self._paused: set[Place] = set()
        member.resume([task.place.at(task.position) for task in tasks])  # pauses outlive rebalances
        # As far ahead as doubles what the join holds of that kind anyway.
        self._near = config.windows[-1] + config.join.lateness + HOUR
        self._far = config.retention + HOUR

    def update(self) -> None:
        behind = [t.stage.time for t in self._tasks if not t.at_end and t.stage.time != DAWN]
        slowest = min(behind, default=NEVER)
        for task in self._tasks:
            limit = self._near if "assignments" in task.stage.recipe.kinds else self._far
            lead = (task.stage.time - slowest) / limit
            if lead > 1 and not task.at_end and task.place not in self._paused:
                self._member.pause([task.place.at(task.position)])
                self._paused.add(task.place)
            elif lead < 0.5 and task.place in self._paused:
                self._member.resume([task.place.at(task.position)])
                self._paused.remove(task.place)
