"""Opens a file by its name, gzipped or not, and reads it in batches."""

import codecs
import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Literal, TypeVar, cast

from liftstream.errors import InputError
from liftstream.files.progress import progress

T = TypeVar("T")
Format = Literal["csv", "jsonl", "parquet", "excel"]

BATCH_ROWS = 20_000

_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_of(path: Path) -> Format:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS:
        raise InputError(
            f"{path}: its name does not tell its format. "
            "End it in .csv, .tsv, .jsonl, .parquet or .xlsx, and then .gz if it is gzipped."
        )
    return _FORMATS[suffix]


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with file:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzipped(path) else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from None
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8").') from None


def batched(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH_ROWS)):
        yield batch


def watched(path: Path, file: IO[bytes], items: Iterable[T]) -> Iterator[list[T]]:
    """Batches of the items that come from an opened file, under a progress bar."""
    stored = getattr(file, "fileobj", file)  # for gzip, the bytes on disk
    with progress(f"Reading {path.name}", path.stat().st_size) as show:
        for batch in batched(items):
            show(stored.tell() if stored.seekable() else 0)
            yield batch


def json_lines(path: Path) -> Iterator[list[tuple[int, bytes]]]:
    """Batches of the lines that are not blank, each with its number."""
    with opened(path) as file:
        first = file.readline().removeprefix(codecs.BOM_UTF8)
        if first.strip() == b"[" or first.startswith((b"[{", b"[ {")):
            raise InputError(
                f"{path} is one JSON array. Write one object a line, as `jq -c '.[]'` does."
            )
        lines = enumerate(chain([first], file), 1)
        yield from watched(path, file, ((number, line) for number, line in lines if line.strip()))
