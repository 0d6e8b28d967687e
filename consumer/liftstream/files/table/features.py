"""Whether a feature's column holds numbers, booleans or text."""

from typing import NamedTuple

import polars as pl

from liftstream.files.progress import warn
from liftstream.files.table.numbers import is_filled, looks_numeric, numbers, plain_numbers
from liftstream.files.table.sheet import Column
from liftstream.files.table.spellings import checked_text

NUMERIC_SHARE = 0.9  # of the filled cells, for a column to count as numbers with a few slips

_NO_NUMBER, _NO_TEXT = pl.lit(None, pl.Float64), pl.lit(None, pl.String)


class Feature(NamedTuple):
    """A cell has a ``value``, which is a number or a boolean, or a ``text``, or neither."""

    value: pl.Expr
    text: pl.Expr


def feature(column: Column) -> Feature:
    text, filled = column.text, is_filled(column)
    if column.kind.is_numeric():
        return Feature(numbers(column), _NO_TEXT)
    if column.sheet.format == "parquet" and column.kind != pl.Boolean:
        return Feature(_NO_NUMBER, checked_text(column))
    lowered = text.str.to_lowercase()
    if not column.first(filled & ~lowered.is_in(["true", "false"])):
        return Feature(pl.when(filled).then(lowered == "true"), _NO_TEXT)
    if column.first(text.str.contains("^0[0-9]+$")):  # codes, such as 007
        return Feature(_NO_NUMBER, checked_text(column))
    if (plain := plain_numbers(column)) is not None:
        return Feature(plain, _NO_TEXT)
    if column.sheet.value(looks_numeric(column).sum() / filled.sum()) < NUMERIC_SHARE:
        return Feature(_NO_NUMBER, checked_text(column))
    value = numbers(column)
    is_stray = filled & value.is_null()
    if cell := column.first(is_stray):
        warn(f"{column.about(cell)} is not a number, unlike most. Such cells are read as text.")
    return Feature(value, pl.when(is_stray).then(text))
