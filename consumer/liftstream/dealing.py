"""Deals blocks out to partitions: events by their unit, rows by their experiment."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import asdict

from liftstream.blocks import EventBlock, RowBlock
from liftstream.columns import Hashes, Table, groups
from liftstream.mixing import mix

T = TypeVar("T", bound=Table)


def deal_events(blocks: Sequence[EventBlock], partitions: int) -> list[EventBlock]:
    """One block a join partition, each with all the reports."""
    merged = merge_events(blocks)
    dealt = [EventBlock(merged.reports) for _ in range(partitions)]
    for name, table in tables(merged).items():
        for partition, share in _deal(table, table.key, partitions).items():
            setattr(dealt[partition], name, share)
    return dealt


def deal_rows(block: RowBlock, partitions: int) -> list[RowBlock]:
    """One block a learn partition."""
    dealt = [RowBlock(block.progress) for _ in range(partitions)]
    for name, table in tables(block).items():
        for partition, share in _deal(table, table.experiment.hashes(), partitions).items():
            setattr(dealt[partition], name, share)
    return dealt


def merge_events(blocks: Sequence[EventBlock]) -> EventBlock:
    parts: dict[str, list[Any]] = {}
    for block in blocks:
        for name, table in tables(block).items():
            parts.setdefault(name, []).append(table)
    reports = [report for block in blocks for report in block.reports]
    return EventBlock(reports, **{name: same[0].concat(same) for name, same in parts.items()})


def tables(block: EventBlock | RowBlock) -> dict[str, Any]:
    """The block's tables that have rows, by field."""
    return {name: each for name, each in asdict(block).items() if isinstance(each, Table) and each}


def _deal(rows: T, keys: Hashes, partitions: int) -> dict[int, T]:
    # Mixed, so that the keys within one partition stay uniform in every bit.
    owners = (mix(keys) % partitions).astype(np.int16)
    return {
        partition: rows if len(share) == len(rows) else rows[share]
        for partition, share in groups(owners)
    }
