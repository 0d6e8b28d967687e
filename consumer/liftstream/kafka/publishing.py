"""Turns the stages' output into messages."""

from collections.abc import Iterator

import numpy as np
from msgspec import json
from msgspec.structs import replace

from liftstream.blocks import EventBlock, RowBlock
from liftstream.dealing import deal_events, deal_rows, tables
from liftstream.kafka.changelog import Produce
from liftstream.kafka.models import model_messages
from liftstream.kafka.topics import Topics
from liftstream.output import Output
from liftstream.packing import pack
from liftstream.state.store import PART_BYTES

_encode = json.Encoder().encode


def publish(output: Output, produce: Produce, topics: Topics, partitions: int) -> None:
    if output.event_blocks:
        for partition, events in enumerate(deal_events(output.event_blocks, partitions)):
            for value in _messages(events):
                produce(topics.events, value, None, partition)
    for block in output.row_blocks:
        for partition, rows in enumerate(deal_rows(block, partitions)):
            for value in _messages(rows):
                produce(topics.rows, value, None, partition)
    for key, value in model_messages(output):
        produce(topics.models, value, key, 0)
    for topic, records in ((topics.scores, output.scores), (topics.joined, output.joined)):
        for record in records:
            produce(topic, _encode(record), record.unit)
    for estimate in output.estimates:
        name = estimate.experiment, estimate.metric, estimate.arm, estimate.estimator
        produce(topics.estimates, _encode(estimate), _encode(name))
    for alert in output.alerts:
        produce(topics.alerts, _encode(alert), alert.experiment)
    for reject in output.rejects:
        produce(topics.rejects, _encode(reject), f"{reject.topic}/{reject.partition}")


def _messages(block: EventBlock | RowBlock) -> Iterator[bytes]:
    """Splits a block to fit. Its times come last, as they speak for all its rows."""
    if len(value := pack(block)) <= PART_BYTES:
        yield value
        return
    timeless = EventBlock([]) if isinstance(block, EventBlock) else RowBlock(None)
    for name, table in tables(block).items():
        pieces = len(pack(table)) // (PART_BYTES * 9 // 10) + 1
        for rows in np.array_split(np.arange(len(table)), min(pieces, len(table))):
            yield from _messages(replace(timeless, **{name: table[rows] if pieces > 1 else table}))
    if (times := replace(block, **dict.fromkeys(tables(block)))) != timeless:
        yield pack(times)
