"""Fits Faust's consumer for topics that are written in transactions.

Faust has a setting for neither change, so both reach into its driver. They wrap the methods of
its classes, so that making them twice does no harm.
"""

from collections.abc import AsyncIterator
from typing import Any

from faust.transport.drivers.aiokafka import Consumer
from faust.types import TP, AppT, Message

from liftstream.errors import InputError


def read_committed(app: AppT) -> None:
    """Holds for all the app's topics, as it has one consumer. Call it before that starts."""
    if not isinstance(app.consumer, Consumer):
        raise InputError(
            "liftstream needs Faust's default driver, aiokafka. "
            "Begin the app's broker with kafka://."
        )
    _hide_aborted_records(app.consumer._thread)
    _commit_past_markers(app.consumer)


def _hide_aborted_records(thread: Any) -> None:
    def create_consumer(loop: object) -> object:
        client = type(thread)._create_consumer(thread, loop=loop)
        client._isolation_level = "read_committed"
        return client

    thread._create_consumer = create_consumer


def _commit_past_markers(consumer: Any) -> None:
    """Markers and aborted records leave gaps between offsets, which Faust must step over.

    It counts the record after a gap twice, and so commits one transaction of ours an interval:
    a restart would repeat nearly all scores. A gap after offset 0 it does not see at all.
    """

    async def add_exact_gap(partition: TP, first: int, next_record: int) -> None:
        await type(consumer)._add_gap(consumer, partition, first, next_record - 1)

    async def getmany(timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        async for partition, message in type(consumer).getmany(consumer, timeout):
            if consumer._read_offset[partition] == 0:
                await add_exact_gap(partition, 1, message.offset)
            yield partition, message

    consumer._add_gap, consumer.getmany = add_exact_gap, getmany
