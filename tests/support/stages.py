"""The stages wired as a worker wires them, with each poll, delivery and restart up to the test."""

import sys
from itertools import chain

import msgspec
import numpy as np

from liftstream.blocks import EventBlock, RowBlock
from liftstream.config import parse_config
from liftstream.dealing import deal_events, deal_rows, merge_events
from liftstream.ingest.messages import Messages
from liftstream.ingest.reader import Recipe
from liftstream.ingest.stage import Ingest, Source
from liftstream.join.stage import Join
from liftstream.learn.stage import Learn, Published
from liftstream.output import Output
from liftstream.packing import pack, unpack
from liftstream.state.store import Store
from liftstream.tally import Tally
from liftstream.times import SECOND, parse_time
from tests.support.app import encoded

NOW = parse_time("2030-01-01")
KINDS = ("assignments", "outcomes")


def make_config(**settings):
    topics = {kind: {"topic": kind} for kind in KINDS}
    defaults = {"name": "test", "partitions": 1, "output": {"joined": True}, "estimators": ["aipw"]}
    return parse_config(defaults | topics | settings)


class Stages:
    def __init__(
        self, folder, settings, inputs=(1, 1), until=None, learning=False, pace=sys.maxsize
    ):
        self._pace = pace
        self.config, self.now, self._folder = make_config(**settings), NOW, folder
        self._until = until and until * SECOND
        self._counts, self._learning = dict(zip(self.config.topics, inputs, strict=True)), learning
        self.sources = [(kind, p) for kind in self._counts for p in range(self._counts[kind])]
        self._logs = {source: [] for source in self.sources}
        self.events = [[] for _ in range(self.config.partitions)]
        self._rows = [[] for _ in range(self.config.partitions)]
        self._published = [Published() for _ in range(self.config.partitions)]
        self.records = {kind: [] for kind in ("joined", "rejects", "alerts", "estimates")}
        self._open()

    def read(self, source, records, arrival=None):
        self._logs[source] += map(encoded, records)
        self._read_from(source, len(self._logs[source]) - len(records), arrival)

    def _read_from(self, source, start, arrival=None):
        log, output = self._logs[source], Output()
        messages = Messages(log[start:], np.arange(start, len(log)), lambda _: arrival)
        self.ingests[source].read(messages, self.now, output)
        self.report(source, output=output)

    def report(self, source, drained=False, until=None, output=None):
        output, count = output or Output(), self._counts[source[0]]
        self.ingests[source].passed(len(self._logs[source]), is_complete=until is not None)
        report = self.ingests[source].report(count, self.now if drained else None, until)
        output.event_blocks.append(EventBlock([report]))
        self._route(output)

    def rest(self, *sources):
        """Lets time pass with these sources, or all, drained."""
        self.now += 2 * self.config.join.quiet
        for source in sources or self.sources:
            self.report(source, drained=True)
        self.settle()

    def finish(self):
        for source in self.sources:
            self.report(source, until=self._until)
        self.settle()

    def join(self, partition, blocks=None):
        waiting, output = self.events[partition], Output()
        taken, self.events[partition] = waiting[:blocks], waiting[len(waiting[:blocks]) :]
        self.joins[partition].step(merge_events([unpack(b, EventBlock) for b in taken]), output)
        self.joins[partition].save()
        self._route(output)

    def learn(self, partition):
        blocks, self._rows[partition], output = self._rows[partition], [], Output()
        self.learns[partition].step([unpack(b, RowBlock) for b in blocks], self.now, output)
        self._route(output)

    def settle(self):
        for partition, join in enumerate(self.joins):
            while self.events[partition] or join.busy:
                self.join(partition)
        for partition, learn in enumerate(self.learns):
            while self._rows[partition] or learn.busy(self.now):
                self.learn(partition)

    def restart(self, until=None, **settings):
        for stage in (*self.ingests.values(), *self.joins, *self.learns):
            stage.save()
        for store in self.stores:
            store.commit()
            store.close()
        self._until = until * SECOND if until else self._until
        self.config = make_config(**settings) if settings else self.config
        self._open()
        for source, log in self._logs.items():
            if (start := self.ingests[source].resume(len(log), 0)) < len(log):
                self._read_from(source, start)

    @property
    def tally(self):
        return sum((stage.tally for stage in (*self.ingests.values(), *self.joins)), Tally())

    def _open(self):
        self.stores, config, partitions = [], self.config, range(self.config.partitions)
        self.ingests = {
            (kind, p): Ingest(
                config, Source(kind, p), Recipe.of(config, kind), self._store(kind, p), self.now
            )
            for kind, p in self.sources
        }
        self.joins = [Join(config, p, self._store("join", p), self._until) for p in partitions]
        self.learns = [
            Learn(config, p, self._store("learn", p), self._published[p], self._pace)
            for p in (partitions if self._learning else [])
        ]

    def _store(self, stage, partition):
        self.stores.append(Store(self._folder / f"{stage}-{partition}"))
        return self.stores[-1]

    def _route(self, output):
        partitions = self.config.partitions
        if output.event_blocks:
            for partition, block in enumerate(deal_events(output.event_blocks, partitions)):
                self.events[partition].append(pack(block))
        for rows in output.row_blocks:
            for partition, block in enumerate(deal_rows(rows, partitions)):
                self._rows[partition].append(pack(block))
        for kind, records in self.records.items():
            found = list(chain(*output.joined)) if kind == "joined" else getattr(output, kind)
            records += msgspec.to_builtins(found)
