"""A file's wanted columns, copied to disk so that a whole column can settle how it is read."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from liftstream.errors import InputError
from liftstream.files.opening import format_of
from liftstream.files.table.formats import READERS
from liftstream.files.table.header import Wanted

NUMBER = pl.col("number")  # of each line or row


class Sheet:
    def __init__(self, path: Path, wanted: Wanted, scratch: Path) -> None:
        self.path, self.format = path, format_of(path)
        self._parts: list[Path] = []
        self.rows = 0
        for batch in READERS[self.format](path, wanted, scratch):
            # Stored by position, since polars reads some names as patterns.
            part = pl.DataFrame({str(at): cells for at, cells in enumerate(batch.columns.values())})
            if self.format != "parquet":
                part = part.select(pl.all().str.strip_chars())
            part = part.with_columns(pl.col(pl.String).replace("", None))
            self._parts.append(scratch / f"{len(self._parts)}.arrow")
            numbers = pl.Series("number", batch.numbers, pl.Int64)
            part.with_columns(numbers).write_ipc(self._parts[-1])
            self.rows += len(part)
        self.favours_point = batch.favours_point
        self.columns = {
            name: Column(self, name, pl.col(str(at)), cells.dtype)
            for at, (name, cells) in enumerate(batch.columns.items())
        }

    def query(self) -> pl.LazyFrame:
        return pl.scan_ipc(self._parts, glob=False)

    def value(self, aggregate: pl.Expr) -> Any:
        return self.query().select(aggregate).collect(engine="streaming").item()

    def batches(self, columns: Mapping[str, pl.Expr]) -> Iterator[pl.DataFrame]:
        """These columns and ``number``, in the file's order."""
        for path in self._parts:
            if len(part := pl.scan_ipc(path, glob=False).select(NUMBER, **columns).collect()):
                yield part

    def place(self, number: int) -> str:
        return f"{'line' if self.format in ('csv', 'jsonl') else 'row'} {number}"


class Cell(NamedTuple):
    number: int
    text: str


class Reading(NamedTuple):
    """One way to read a column: which cells fit it, and their values, null for the others."""

    fits: pl.Expr
    value: pl.Expr


class Column(NamedTuple):
    sheet: Sheet
    name: str
    cells: pl.Expr
    kind: pl.DataType

    @property
    def text(self) -> pl.Expr:
        """Null where a cell is empty. Whole numbers have no point, and times are ISO 8601."""
        if self.kind.is_nested() or self.kind == pl.Duration:
            raise InputError(
                f"{self.sheet.path}: the column {self.name!r} holds {self.kind}. "
                "Store numbers, text, booleans or times in it."
            )
        text = self.cells.cast(pl.String)
        if self.kind.is_float():
            whole = (self.cells == self.cells.floor()) & (self.cells.abs() < 2**53)
            digits = self.cells.cast(pl.Int64, strict=False).cast(pl.String)
            text = pl.when(whole).then(digits).when(self.cells.is_not_nan()).then(text)
        return text

    def first(self, condition: pl.Expr) -> Cell | None:
        found = self.sheet.query().filter(condition).select(NUMBER, self.text.alias("text")).head(1)
        rows = found.collect(engine="streaming").rows()
        return Cell(rows[0][0], rows[0][1] or "") if rows else None

    def about(self, cell: Cell) -> str:
        place = self.sheet.place(cell.number)
        return f"{self.sheet.path}, {place}: {cell.text!r:.60} in the column {self.name!r}"

    def refuse(self, condition: pl.Expr, complaint: str) -> None:
        """Raises for the first cell that meets the condition, if any does."""
        if cell := self.first(condition):
            raise InputError(f"{self.about(cell)} {complaint}")

    def settle(self, usual: Reading, other: Reading, doubt: str, fix: str) -> pl.Expr:
        """The values by the one of two readings that the cells prove."""
        for_usual = self.first(usual.fits & ~other.fits)
        for_other = self.first(other.fits & ~usual.fits)
        if for_usual and for_other:
            raise InputError(
                f"{self.about(for_other)} is not written like {for_usual.text!r:.60} "
                f"in {self.sheet.place(for_usual.number)}. {fix}"
            )
        if not (for_usual or for_other):
            complaint = f"is ambiguous: {doubt}, and no other cell tells. {fix}"
            self.refuse(usual.value != other.value, complaint)
        return (other if for_other else usual).value
