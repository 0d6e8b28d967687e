"""Ties the lives of the worker and the scorer to the app's."""

import asyncio

from confluent_kafka import KafkaException
from faust.types import AppT
from mode import Service

from liftstream import Scorer
from liftstream.config import Config
from liftstream.errors import InputError, LiftstreamError
from liftstream.faust.committed import read_committed
from liftstream.faust.process import WorkerProcess
from liftstream.kafka import cluster
from liftstream.kafka.clients import Clients
from liftstream.kafka.topics import Topics


class WorkerService(Service):
    """Starts before the app's consumer and agents, and stops after them."""

    def __init__(self, app: AppT, config: Config) -> None:
        super().__init__()
        self._app, self.config = app, config
        self._worker: tuple[WorkerProcess, asyncio.Future[None]] | None = None
        self.scorer: Scorer | None = None

    async def on_start(self) -> None:
        if self._app.producer_only:
            return
        read_committed(self._app)
        if self._app.client_only:
            return
        if self._app.conf.id == self.config.name:
            raise InputError(
                f"name: {self.config.name!r} is the Faust app's id too, and each names a consumer "
                "group of its own. Change whichever has not run yet."
            )
        worker = await WorkerProcess.start(self.config)
        self._worker = worker, self.add_future(self._follow(worker))
        await self._wait_for_topics()
        if not self.should_stop:
            scorer = self.scorer = Scorer(self.config, wait=False)
            while not (scorer.ready or self.should_stop):
                await self.sleep(0.05)

    async def on_stop(self) -> None:
        if self._worker:
            worker, ended = self._worker
            worker.stop()
            await ended
        if self.scorer:
            await asyncio.to_thread(self.scorer.close)
        self._worker = self.scorer = None

    async def _follow(self, worker: WorkerProcess) -> None:
        """What this raises crashes the app."""
        await worker.follow()
        if not (self.should_stop or self._app.should_stop):
            raise LiftstreamError("liftstream's worker was stopped from outside the app.")

    async def _wait_for_topics(self) -> None:
        """Asked for a missing topic, a broker may create it with its own defaults. If it does
        not, Faust looks again only after minutes."""
        admin, topics = Clients(self.config).admin(), Topics(self.config)
        needed = {*topics.inputs, topics.scores, topics.alerts, topics.models}
        while not self.should_stop:
            try:
                existing = await asyncio.to_thread(cluster.partition_counts, admin)
            except KafkaException:
                existing = {}  # the worker meets the same error, and explains it
            if needed <= existing.keys():
                return
            await self.sleep(0.5)
