"""The worker: prepares the application, then runs sessions until it is stopped or done."""

import gc
import shutil
import sqlite3
import threading
from contextlib import suppress

import structlog
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from msgspec import to_builtins

from liftstream.blocks import Completion
from liftstream.config import Config
from liftstream.errors import LiftstreamError, NotInstalledError, UnavailableError
from liftstream.kafka import cluster
from liftstream.kafka.clients import Clients
from liftstream.kafka.cluster import Place
from liftstream.kafka.codecs import codecs
from liftstream.kafka.manifest import (
    agree_on_manifest,
    check_manifest,
    estimators_in,
    read_manifest,
)
from liftstream.kafka.session import Session
from liftstream.kafka.share import Application
from liftstream.kafka.slot import Slot, lock_slot
from liftstream.kafka.topics import Topics
from liftstream.kafka.vitals import Vitals
from liftstream.learn.configured import check_estimators
from liftstream.state.store import DamagedStoreError
from liftstream.warm_up import warm_up
from liftstream.web.hosting import serving

log = structlog.get_logger()


class Worker:
    def __init__(self, config: Config, until: int | None = None) -> None:
        self._config, self._until = config, until
        self._clients, self._topics = Clients(config), Topics(config)
        self._codecs = codecs(config)
        self._stop = threading.Event()
        self._goal: Completion | None = None
        self._vitals = Vitals()
        self.page: str | None = None  # its address, once ``run`` serves it
        try:
            absent = check_estimators(config)
        except NotInstalledError:  # a misspelling, unless the application has run it before
            absent = check_estimators(config, self._estimators_so_far())
        for label, reason in absent.items():
            log.warning("an estimator cannot run", estimator=label, reason=reason)

    def stop(self) -> None:
        """Makes ``run`` commit what it has read and return. Safe in a signal handler."""
        self._stop.set()

    def run(self) -> bool:
        """Blocks. Returns whether everything up to ``until`` is done."""
        try:
            with lock_slot(self._config) as slot, serving(self._config, self._vitals) as self.page:
                return self._run_sessions(slot)
        except (OSError, sqlite3.OperationalError) as error:
            raise LiftstreamError(
                f"state_dir: cannot keep state in {self._config.state_dir!r}: {error}. "
                "Make room or allow writing there, or name another folder. Nothing is lost."
            ) from error

    def _estimators_so_far(self) -> set[str]:
        with suppress(KafkaException):
            if self._topics.settings in cluster.partition_counts(self._clients.admin()):
                return estimators_in(read_manifest(self._clients, self._topics.settings))
        return set()

    def _run_sessions(self, slot: Slot) -> bool:
        admin = self._clients.admin()
        while not self._stop.is_set():
            try:
                application = self._prepare(admin, slot)
                session = Session(
                    application,
                    self._clients,
                    admin,
                    slot.identity,
                    self._stop.is_set,
                    self._vitals,
                )
                complete = session.run()
            except KafkaException as failure:
                reason = self._clients.explain(failure, admin)
                log.warning("waiting for Kafka, to go on from the last commit", reason=reason)
                self._stop.wait(0.5)
            except UnavailableError as failure:
                log.warning("waiting, to go on from the last commit", reason=str(failure))
                self._stop.wait(1)
            except DamagedStoreError as damage:
                log.warning("the local cache is damaged; restoring it", folder=str(damage.folder))
                shutil.rmtree(damage.folder)
            else:
                log.info("done" if complete else "stopped", **to_builtins(session.tally))
                return complete
            self._vitals.restarts.inc()
            self._vitals.turn("waiting")
        return False

    def _prepare(self, admin: AdminClient, slot: Slot) -> Application:
        config, clients, topics = self._config, self._clients, self._topics
        existing = cluster.partition_counts(admin)
        topics.check_inputs(existing)
        if self._until is not None and self._goal is None:
            inputs = [Place(t, p) for t in topics.inputs for p in range(existing[t])]
            ends = cluster.ends(admin, inputs)
            self._goal = Completion(self._until, {str(place): end for place, end in ends.items()})
        # Before joining the group, which a worker that stalls would be thrown out of.
        log.info("loading kernels; the first start compiles them, which takes about half a minute")
        warm_up(config, slot.folder)
        if not gc.get_freeze_count():
            gc.freeze()  # what numba has built stays, and need not be scanned again

        stored = read_manifest(clients, topics.settings) if topics.settings in existing else {}
        existing = cluster.partition_counts(admin)
        ids = cluster.topic_ids(admin, topics.inputs)
        if stored:
            check_manifest(stored, config, ids)
            topics.check_internal(existing)
        topics.create(admin, existing)
        identifier = agree_on_manifest(clients, topics.settings, stored, config, ids)
        topics.check_internal(cluster.partition_counts(admin))
        return Application(
            config, topics, identifier, slot.cache(identifier), self._goal, self._codecs
        )
