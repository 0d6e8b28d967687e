"""Reads the status topic onto a board: once, or for as long as a server runs."""

import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaException, Message

from liftstream.config import Config
from liftstream.errors import LiftstreamError, StateError
from liftstream.kafka import cluster
from liftstream.kafka.clients import REQUEST_SECONDS, Clients
from liftstream.kafka.reading import read_whole, stretches
from liftstream.kafka.topics import Topics
from liftstream.packing import unpack
from liftstream.status import Note
from liftstream.times import wall_clock
from liftstream.view.board import Board
from liftstream.view.composing import compose
from liftstream.view.model import View

RETRY_SECONDS = 1
_UNREAD = "The results have yet to be read from Kafka. If this lasts, the worker's log says why."


def current_view(config: Config) -> View:
    """Fails, and does not wait, where Kafka does not answer."""
    clients, topic = Clients(config), Topics(config).status
    admin = clients.admin()
    with clients.without_waiting(admin), closing(clients.follower()) as reader:
        if topic not in cluster.partition_counts(admin):
            raise LiftstreamError(
                f"No worker of {config.name!r} has run on this cluster: it shows this user no "
                f"topic {topic!r}. Start one with `liftstream run`, and wait for it to log "
                "'restored'."
            )
        return compose(_catch_up(reader, topic), config, wall_clock())


class Follower(threading.Thread):
    """Outlasts any outage. The view then grows stale, and says so."""

    def __init__(self, config: Config) -> None:
        super().__init__(name="liftstream-status", daemon=True)
        self._config, self._lock = config, threading.Lock()
        self._board: Board | None = None

    @property
    def ready(self) -> bool:
        return self._board is not None

    def view(self) -> View:
        with self._lock:
            if self._board is None:
                return View(self._config.name, [], _UNREAD, [], [], None)
            return compose(self._board, self._config, wall_clock())

    def run(self) -> None:
        clients, topic = Clients(self._config), Topics(self._config).status
        while True:  # the worker logs why Kafka does not answer
            with suppress(KafkaException, StateError), closing(clients.follower()) as reader:
                if reader.list_topics(topic, REQUEST_SECONDS).topics[topic].error is None:
                    self._follow(reader, topic)
            time.sleep(RETRY_SECONDS)

    def _follow(self, reader: Consumer, topic: str) -> None:
        self._board = board = _catch_up(reader, topic)
        while True:
            news = [m for stretch in stretches(reader.consume(500, 0.5)) for m in stretch.messages]
            with self._lock:
                _pin(board, news)


def _catch_up(reader: Consumer, topic: str) -> Board:
    board = Board()
    _pin(board, read_whole(reader, topic))
    return board


def _pin(board: Board, messages: Iterable[Message]) -> None:
    for key, message in {message.key(): message for message in messages}.items():
        try:
            note = unpack(message.value() or b"", Note)
        except ValueError:
            board.unreadable.add(key)
        else:
            board.unreadable.discard(key)
            board.pin([note], at=message.timestamp()[1] * 1_000)
