"""Reads a file of assignments or outcomes as the messages that a topic would hold."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from liftstream.blocks import Kind
from liftstream.files.opening import format_of, json_lines
from liftstream.files.progress import progress
from liftstream.files.records import WANTED, records
from liftstream.files.table.sheet import Sheet
from liftstream.ingest.messages import Messages


def read_events(path: Path, kind: Kind) -> Iterator[Messages]:
    """JSON messages in the file's order. Each one's offset is its line or row number."""
    if format_of(path) == "jsonl":
        for lines in json_lines(path):
            numbers, values = zip(*lines, strict=True)
            yield _messages(values, numbers)
        return
    with TemporaryDirectory(prefix="liftstream-") as scratch:
        sheet = Sheet(path, WANTED[kind], Path(scratch))
        done = 0
        with progress(f"Decoding {path.name}", sheet.rows) as show:
            for offsets, rows in records(sheet, kind):
                yield _messages(list(rows.json_messages()), offsets)
                show(done := done + len(offsets))


def _messages(values: Sequence[bytes], offsets: Sequence[int]) -> Messages:
    return Messages(values, np.array(offsets, np.int64))
