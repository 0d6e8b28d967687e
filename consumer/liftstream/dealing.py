"""Deals blocks out to partitions: events by their unit, rows by their experiment."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from liftstream.blocks import Assignments, EventBlock, Outcomes, RowBlock
from liftstream.columns import Hashes, Table, groups, mix

T = TypeVar("T", bound=Table)


def deal_events(blocks: Sequence[EventBlock], partitions: int) -> list[EventBlock]:
    """One block a join partition, each with all the reports."""
    merged = merge_events(blocks)
    assignments, outcomes = merged.assignments, merged.outcomes
    by_assignment = _deal(assignments, assignments.key, partitions) if assignments else {}
    by_outcome = _deal(outcomes, outcomes.key, partitions) if outcomes else {}
    return [
        EventBlock(merged.reports, by_assignment.get(partition), by_outcome.get(partition))
        for partition in range(partitions)
    ]


def deal_rows(block: RowBlock, partitions: int) -> list[RowBlock]:
    """One block a learn partition."""
    dealt = _deal(block.rows, block.rows.experiment.hashes(), partitions) if block.rows else {}
    return [replace(block, rows=dealt.get(partition)) for partition in range(partitions)]


def merge_events(blocks: Sequence[EventBlock]) -> EventBlock:
    assignments = [block.assignments for block in blocks if block.assignments]
    outcomes = [block.outcomes for block in blocks if block.outcomes]
    return EventBlock(
        [report for block in blocks for report in block.reports],
        Assignments.concat(assignments) if assignments else None,
        Outcomes.concat(outcomes) if outcomes else None,
    )


def _deal(rows: T, keys: Hashes, partitions: int) -> dict[int, T]:
    # Mixed, so that the keys within one partition stay uniform in every bit.
    owners = (mix(keys) % partitions).astype(np.int16)
    return {
        partition: rows if len(share) == len(rows) else rows[share]
        for partition, share in groups(owners)
    }
