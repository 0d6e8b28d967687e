"""Turns the stages' output into messages."""

from collections import deque
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import json
from msgspec.structs import replace

from liftstream.blocks import EventBlock, RowBlock
from liftstream.columns import Table
from liftstream.dealing import deal_events, deal_rows, tables
from liftstream.kafka.changelog import Produce
from liftstream.kafka.codecs import Codecs
from liftstream.kafka.models import model_messages
from liftstream.kafka.topics import Topics
from liftstream.output import Output
from liftstream.packing import pack
from liftstream.records import Records
from liftstream.state.store import PART_BYTES
from liftstream.status import Raised, Standing

COLUMN_BYTES = PART_BYTES * 8 // 10  # the rest of a message is for words


def publish(
    output: Output, produce: Produce, topics: Topics, partitions: int, codecs: Codecs
) -> None:
    encoder = codecs.encoder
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
    for records in output.scores:
        _produce_by_unit(produce, topics.scores, records, codecs)
    for joined in output.joined:
        _produce_by_unit(produce, topics.joined, joined, codecs)
    for estimate in output.estimates:
        name = estimate.experiment, estimate.metric, estimate.arm, estimate.estimator
        produce(topics.estimates, encoder(topics.estimates)(estimate), json.encode(name))
    for evaluation in output.evaluations:
        subject = evaluation.experiment, evaluation.metric, evaluation.arm
        produce(topics.evaluations, encoder(topics.evaluations)(evaluation), json.encode(subject))
    for alert in output.alerts:
        produce(topics.alerts, encoder(topics.alerts)(alert), alert.experiment)
    for note in (*output.notes, *map(Raised, output.alerts)):
        if len(value := pack(note)) > PART_BYTES and isinstance(note, Standing):
            value = pack(note.brief())
        produce(topics.status, value, json.encode(note.key), 0)
    for reject in output.rejects:
        produce(
            topics.rejects, encoder(topics.rejects)(reject), f"{reject.topic}/{reject.partition}"
        )


def _produce_by_unit(produce: Produce, topic: str, records: Records[Any], codecs: Codecs) -> None:
    sending = map(produce, repeat(topic), codecs.messages(topic, records), records.column("unit"))
    deque(sending, maxlen=0)  # runs it, with no step of Python's for each record


def _messages(block: EventBlock | RowBlock) -> Iterator[bytes]:
    """Splits a block to fit. Its times come last, as they speak for all its rows."""
    if value := _whole(block):
        yield value
        return
    timeless = EventBlock([]) if isinstance(block, EventBlock) else RowBlock(None)
    for name, table in tables(block).items():
        yield from _pieces(timeless, name, table)
    if (times := replace(block, **dict.fromkeys(tables(block)))) != timeless:
        yield pack(times)


def _pieces(timeless: EventBlock | RowBlock, name: str, table: Table) -> Iterator[bytes]:
    block = replace(timeless, **{name: table})
    if value := pack(block) if len(table) == 1 else _whole(block):
        yield value
        return
    pieces = min(max(table.nbytes // COLUMN_BYTES + 1, 2), len(table))
    for rows in np.array_split(np.arange(len(table)), pieces):
        yield from _pieces(timeless, name, table[rows])


def _whole(block: EventBlock | RowBlock) -> bytes | None:
    """None if it does not fit. One whose columns leave no room for words is not even packed."""
    if sum(table.nbytes for table in tables(block).values()) > COLUMN_BYTES:
        return None
    return value if len(value := pack(block)) <= PART_BYTES else None
