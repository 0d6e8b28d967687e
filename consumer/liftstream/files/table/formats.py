"""Each format's cells, in batches. Parquet keeps its types, and the others give text."""

import csv
import io
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from liftstream.errors import InputError
from liftstream.files.opening import BATCH_ROWS, batched, is_gzipped, json_lines, opened, watched
from liftstream.files.progress import progress
from liftstream.files.table.header import TOP_ROWS, Wanted

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")

Numbered = tuple[int, Sequence[str]]


class Batch(NamedTuple):
    """A file gives at least one, so that its columns are known even if it has no rows."""

    numbers: Sequence[int]  # of the lines or rows, as an editor or a spreadsheet shows them
    columns: dict[str, pl.Series]
    favours_point: bool = False  # whether 1.234 is a little over one, unless a cell says otherwise


def read_csv(path: Path, wanted: Wanted, _scratch: Path) -> Iterator[Batch]:
    with opened(path) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
        top = list(islice(text, TOP_ROWS)) or [""]
        # Line by line, since a title or a note does not share the table's separator.
        start = wanted.likeliest([_split(line) for line in top])
        separator = _separator(top[start])
        rows = _csv_rows(path, chain(top[start:], text), separator, start)
        _, header = next(rows, (0, []))
        wanted.require(path, header)
        positions = wanted.positions(path, header)
        for batch in chain([[]], watched(path, file, rows)):
            yield _batch(batch, positions)._replace(favours_point=separator == ",")


def _separator(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|"]  # a name is likelier to hold a comma than a tab
    try:
        return sniffer.sniff(line[:2_000].replace('"', ""), "".join(sniffer.preferred)).delimiter
    except csv.Error:
        return ","


def _split(line: str) -> list[str]:
    cells = csv.reader([line[: csv.field_size_limit()]], delimiter=_separator(line))
    return [cell.strip(' "') for cell in next(cells)]


def _csv_rows(path: Path, lines: Iterator[str], separator: str, skipped: int) -> Iterator[Numbered]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number, width = skipped + 1, 0
    try:
        for row in reader:
            if "".join(row).strip():
                width = width or len(row)
                if len(row) != width:
                    raise csv.Error(f"the header has {width} cells, and this line {len(row)}")
                yield number, row
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: {error}. Delete the line if it is not data, "
            f"and put quotes around each cell that holds {separator!r}."
        ) from None


def read_excel(path: Path, wanted: Wanted, scratch: Path) -> Iterator[Batch]:
    try:
        with _unzipped(path, scratch).open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        ]
        sheet = _table_sheet(path, wanted, sheets)
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from None
    top = _top(sheet)
    start = wanted.likeliest(top)
    wanted.require(path, top[start])
    positions = wanted.positions(path, top[start])
    below = islice(enumerate(_sheet_rows(sheet), 1), start + 1, None)
    with progress(f"Reading {path.name}", sheet.total_height) as show:
        yield _batch([], positions)
        for batch in batched((number, row) for number, row in below if "".join(row).strip()):
            show(batch[-1][0])
            yield _batch(batch, positions)


def _table_sheet(path: Path, wanted: Wanted, sheets: list[CalamineSheet]) -> CalamineSheet:
    headers = [top[wanted.likeliest(top)] for top in map(_top, sheets)]
    fitting = [s.name for s, row in zip(sheets, headers, strict=True) if not wanted.missing(row)]
    if len(fitting) > 1:
        raise InputError(
            f"{path}: the sheets {fitting[0]!r} and {fitting[1]!r} both have these columns. "
            "Save the one to read as a file of its own."
        )
    return sheets[wanted.likeliest(headers)]


def _top(sheet: CalamineSheet) -> list[list[str]]:
    return list(islice(_sheet_rows(sheet), TOP_ROWS)) or [[]]


def _sheet_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    rows = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
    return (list(map(_sheet_text, row)) for row in rows)


def _sheet_text(cell: object) -> str:
    """A number gets a spelling that no text in its column can put in doubt."""
    text = cell.value if isinstance(cell, CellError) else _text(cell)
    return f"{text}0" if isinstance(cell, float) and _LIKE_THOUSANDS.fullmatch(text) else text


def read_jsonl(path: Path, wanted: Wanted, _scratch: Path) -> Iterator[Batch]:
    """Only the columns that ``wanted`` names, since any line may bring a new key."""
    seen: set[str] = set()
    for lines in json_lines(path):
        records = [_record(path, number, line) for number, line in lines]
        header = list(set().union(*records))
        seen.update(header)
        keys = {name: header[at] for name, at in wanted.positions(path, header).items()}
        columns = {
            name: _texts([record.get(key) for record in records])
            for name in (*wanted.required, *wanted.optional)
            for key in [keys.get(name, name)]
        }
        yield Batch([number for number, _ in lines], columns, favours_point=True)
    wanted.require(path, seen)


_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def _record(path: Path, number: int, line: bytes) -> dict[str, Any]:
    try:
        record = _decode_object(line)
        return _flattened(record) if line.count(b"{") > 1 else record
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise InputError(
            f"{path}, line {number}: {error}. Write one JSON object a line, in UTF-8."
        ) from None


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix + key
        flat |= _flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def read_parquet(path: Path, wanted: Wanted, scratch: Path) -> Iterator[Batch]:
    try:
        frame = pl.scan_parquet(_unzipped(path, scratch).resolve(), glob=False)
        fields = dict(_fields(frame.collect_schema()))
        wanted.require(path, fields)
        positions, cells = wanted.positions(path, list(fields)), list(fields.values())
        frame = frame.select(cells[at].alias(str(i)) for i, at in enumerate(positions.values()))
        done = 0
        with progress(f"Reading {path.name}", frame.select(pl.len()).collect().item()) as show:
            for part in chain(
                [frame.head(0).collect()], frame.collect_batches(chunk_size=BATCH_ROWS)
            ):
                numbers = range(done + 1, done + len(part) + 1)
                yield Batch(numbers, dict(zip(positions, part, strict=True)))
                show(done := done + len(part))
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read as Parquet: {reason}.") from None


def _fields(schema: pl.Schema) -> Iterator[tuple[str, pl.Expr]]:
    """The columns, with a struct's fields as NAME.FIELD."""
    for at, (name, kind) in enumerate(schema.items()):
        if isinstance(kind, pl.Struct):
            for index, field in enumerate(kind.fields):
                yield f"{name}.{field.name}", pl.nth(at).struct[index]
        else:
            yield name, pl.nth(at)


def _unzipped(path: Path, scratch: Path) -> Path:
    """For the formats that are not read from start to end."""
    with opened(path) as file:
        if not is_gzipped(path):
            return path
        with (scratch / "unzipped").open("wb") as copy:
            shutil.copyfileobj(file, copy)
    return scratch / "unzipped"


def _batch(rows: Sequence[Numbered], positions: dict[str, int]) -> Batch:
    # Row by row, which is the order that the cells have in memory.
    places = list(positions.values())
    cells = pl.Series([row[at] for _, row in rows for at in places], dtype=pl.String)
    columns = {name: cells.gather_every(len(positions), at) for at, name in enumerate(positions)}
    return Batch([number for number, _ in rows], columns)


def _texts(cells: list[Any]) -> pl.Series:
    if set(map(type, cells)) <= {float, type(None)}:  # the usual case, many times as fast
        return pl.Series(cells, dtype=pl.Float64).cast(pl.String).str.strip_suffix(".0")
    return pl.Series(list(map(_text, cells)), dtype=pl.String)


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        # A spreadsheet keeps 15 digits, so a longer number must not pass for an identifier.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.16e}"
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return "" if cell is None else str(cell)


READERS = {"csv": read_csv, "jsonl": read_jsonl, "parquet": read_parquet, "excel": read_excel}
