"""Decides when a worker says how its tasks stand, on the status topic."""

import time
from collections.abc import Iterable

from liftstream.kafka.tasks import Task
from liftstream.packing import pack
from liftstream.status import JoinStatus, Key, Note

INTERVAL_SECONDS = 2
HEARTBEAT_SECONDS = 10  # a join's note goes out this often, changed or not
MAX_SHARE_OF_TIME = 0.005  # counting open windows may have to read them


class Bulletin:
    def __init__(self) -> None:
        self._told: dict[Key, bytes] = {}
        self._due_at = self._heartbeat_at = 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def news(self, tasks: Iterable[Task]) -> list[Note]:
        now, cpu = time.monotonic(), time.thread_time()
        if is_heartbeat := now >= self._heartbeat_at:
            self._heartbeat_at = now + HEARTBEAT_SECONDS
        news = []
        for note in (note for task in tasks for note in task.notes()):
            packed = pack(note)
            if packed != self._told.get(note.key) or (is_heartbeat and type(note) is JoinStatus):
                self._told[note.key] = packed
                news.append(note)
        pause = (time.thread_time() - cpu) / MAX_SHARE_OF_TIME
        self._due_at = now + min(max(INTERVAL_SECONDS, pause), 3 * HEARTBEAT_SECONDS)
        return news
