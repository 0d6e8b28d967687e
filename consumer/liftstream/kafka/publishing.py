"""Turns the stages' output into messages."""

from collections.abc import Iterator

from msgspec import json
from msgspec.structs import replace

from liftstream.blocks import EventBlock, RowBlock
from liftstream.dealing import T, deal_events, deal_rows
from liftstream.kafka.changelog import Produce
from liftstream.kafka.models import model_messages
from liftstream.kafka.topics import Topics
from liftstream.output import Output
from liftstream.packing import pack
from liftstream.state.store import PART_BYTES
from liftstream.times import DAWN

_encode = json.Encoder().encode


def publish(output: Output, produce: Produce, topics: Topics, partitions: int) -> None:
    if output.event_blocks:
        for partition, events in enumerate(deal_events(output.event_blocks, partitions)):
            for value in _event_messages(events):
                produce(topics.events, value, None, partition)
    for block in output.row_blocks:
        for partition, rows in enumerate(deal_rows(block, partitions)):
            for value in _row_messages(rows):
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


def _event_messages(block: EventBlock) -> Iterator[bytes]:
    """Splits a block to fit. Its times come last, as they speak for all its rows."""
    if len(value := pack(block)) <= PART_BYTES:
        yield value
        return
    for outcomes in _pieces(block.outcomes):
        yield from _event_messages(EventBlock([], outcomes=outcomes))
    for assignments in _pieces(block.assignments):
        yield from _event_messages(EventBlock([], assignments=assignments))
    if block.reports:
        yield pack(EventBlock(block.reports))


def _row_messages(block: RowBlock) -> Iterator[bytes]:
    if len(value := pack(block)) <= PART_BYTES:
        yield value
        return
    for rows in _pieces(block.rows):
        yield from _row_messages(RowBlock(block.sender, DAWN, rows=rows))
    yield pack(replace(block, rows=None))


def _pieces(rows: T | None) -> Iterator[T]:
    if rows:
        size = -(-len(rows) // (len(pack(rows)) // (PART_BYTES * 9 // 10) + 1))
        for start in range(0, len(rows), size):
            yield rows[start : start + size]
