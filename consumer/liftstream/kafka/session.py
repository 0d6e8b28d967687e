"""One set of Kafka clients at work. Any error ends it: the next one restores and goes on."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from typing import Any

import structlog
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient

from liftstream.kafka.bulletin import Bulletin
from liftstream.kafka.clients import REQUEST_SECONDS, Clients
from liftstream.kafka.cluster import Place
from liftstream.kafka.committing import Committer
from liftstream.kafka.memory import release_memory
from liftstream.kafka.models import ModelFeed
from liftstream.kafka.reading import stretches
from liftstream.kafka.share import Application, Share
from liftstream.kafka.vitals import Vitals
from liftstream.output import Output
from liftstream.score.stage import Scoring
from liftstream.tally import Tally
from liftstream.times import SECOND, wall_clock

COMMIT_SECONDS = 0.1
TURN_MESSAGES, BATCH = 40_000, 2_500
TRIM_INTERVAL, RELEASE_INTERVAL = 30 * SECOND, 5 * SECOND

log = structlog.get_logger()


class Session:
    def __init__(
        self,
        application: Application,
        clients: Clients,
        admin: AdminClient,
        identity: str,
        stopping: Callable[[], bool],
        vitals: Vitals,
    ) -> None:
        self._application, self._clients, self._admin = application, clients, admin
        self._identity, self._stopping, self._vitals = identity, stopping, vitals
        self._scoring = Scoring(application.config)
        self._assigned: list[Place] | None = None
        self._generation: Any = None
        self._trimmed_at = self._released_at = wall_clock()
        self._gathered_at = 0.0
        self.tally = Tally()

    def run(self) -> bool:
        """Works until the worker is stopped or its goal is reached, and says which."""
        clients, topics = self._clients, self._application.topics
        with ExitStack() as stack:
            producer = clients.producer(self._identity)
            # This also aborts whatever an earlier life of this worker left open.
            producer.init_transactions(REQUEST_SECONDS)
            self._committer = Committer(self._application, producer, self._vitals)
            self._feed = ModelFeed(stack.enter_context(closing(clients.reader())), topics.models)
            self._member = stack.enter_context(closing(clients.member(self._identity)))
            stack.callback(self._committer.close)
            self._member.subscribe(
                [*topics.inputs, topics.events, topics.rows],
                on_assign=self._on_assign,
                on_revoke=self._on_revoke,
            )
            while not self._is_over():
                if self._assigned is None:
                    self._vitals.turn("waiting")
                    self._poll_idly(COMMIT_SECONDS)
                    continue
                share = Share(self._application, self._admin, self._member, clients.reader())
                try:
                    self._work(share, self._assigned)
                    self._committer.settle()
                finally:
                    self._vitals.release()
                    share.close()
            self._vitals.turn("stopping")
            # Closing alone keeps a member with an instance id in the group, to be waited for.
            self._member.unsubscribe()
            self._member.consume(1, COMMIT_SECONDS)
        return self._is_complete()

    def _on_assign(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        self._assigned = [Place(each.topic, each.partition) for each in partitions]
        self._generation = member.consumer_group_metadata()
        member.assign([])  # reading starts once the state says where

    def _on_revoke(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        self._assigned = None
        self._committer.wait()  # the group's next generation would fence it

    def _work(self, share: Share, places: list[Place]) -> None:
        """Restores and runs one assignment, for as long as it stands."""
        started = time.monotonic()
        log.info("restoring", partitions=len(places))
        told = started
        self._vitals.turn("restoring")
        for awaited in share.restore(places):
            self._vitals.turn("restoring")
            if time.monotonic() > told + REQUEST_SECONDS:
                told = time.monotonic()
                log.warning("still restoring", waiting_for=awaited)
            self._poll_idly(0)
            if self._assigned is not places or self._stopping():
                return
        share.start(wall_clock())
        log.info("restored", partitions=len(places), seconds=round(time.monotonic() - started, 2))
        bulletin = Bulletin()
        while True:
            self._vitals.turn("running")
            self._gather(share, places)
            if self._assigned is not places:
                return
            self._committer.settle()
            self._trim(share, at_once=False)
            share.read_blocks()
            over, now = self._is_over(), wall_clock()
            output = share.step(self._scoring, now)
            self._vitals.stepped(output)
            if over or bulletin.is_due():
                output.notes += bulletin.news(share.tasks.values())
                self._vitals.measure(share)
                self._admin.poll(0)  # delivers its log lines
            # One snapshot a transaction, as each may be large.
            due = [task for task in share.learns if task.needs_snapshot(now, over)]
            for task in due if over else due[:1]:
                task.request_snapshot(now)
                self._committer.begin(share.tasks.values(), output, self._generation)
                output = Output()
            if not due:
                self._committer.begin(share.tasks.values(), output, self._generation)
            self._report(share)
            if now >= self._released_at + RELEASE_INTERVAL:
                self._released_at = now
                release_memory()
            if over:
                self._committer.settle()
                self._trim(share, at_once=True)
                return

    def _gather(self, share: Share, places: list[Place]) -> None:
        """Reads input until a commit interval after the last turn's, or until there is enough."""
        deadline = 0 if share.is_busy(wall_clock()) else self._gathered_at + COMMIT_SECONDS
        # Input waits for the later stages, but keeps trickling, so that scores and reports do.
        room = TURN_MESSAGES // 20 if share.has_backlog else TURN_MESSAGES
        while room > 0:
            left = max(deadline - time.monotonic(), 0)
            batch = self._member.consume(min(room, BATCH), left)
            if self._assigned is not places:
                return
            self._vitals.messages.inc(share.read_input(batch, wall_clock()))
            room -= len(batch)
            if not batch or (len(batch) < BATCH and time.monotonic() >= deadline):
                break
        self._gathered_at = time.monotonic()

    def _report(self, share: Share) -> None:
        before, self.tally = self.tally, share.tally()
        if self.tally.unobserved and not before.unobserved:
            log.warning(
                "some windows give no row, since their units were assigned before the metric was "
                "added or before the oldest outcome that retention left"
            )

    def _trim(self, share: Share, at_once: bool) -> None:
        """Deletes the blocks that the committed state no longer needs."""
        if at_once or wall_clock() >= self._trimmed_at + TRIM_INTERVAL:
            self._trimmed_at = wall_clock()
            heads = {task.place: task.changelog.head for task in (*share.joins, *share.learns)}
            if done := [place.at(head.offset) for place, head in heads.items() if head]:
                for request in self._admin.delete_records(done).values():
                    request.add_done_callback(_warn_of_failure)

    def _poll_idly(self, seconds: float) -> None:
        """Keeps the place in the group while no partition is being read."""
        list(stretches(self._member.consume(100, seconds)))

    def _is_over(self) -> bool:
        for model in self._feed.news():
            self._scoring.use(model)
        return self._stopping() or self._is_complete()

    def _is_complete(self) -> bool:
        goal, done = self._application.goal, self._feed.completions
        partitions = range(self._application.config.partitions)
        return goal is not None and all(p in done and done[p].covers(goal) for p in partitions)


def _warn_of_failure(request: Future[Any]) -> None:
    if error := request.exception():
        log.warning("could not delete the blocks that are done with", error=str(error))
