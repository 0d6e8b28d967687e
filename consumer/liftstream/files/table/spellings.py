"""Notices one value spelled in two ways, such as "Urban" and "urban.", which would count as two."""

import re

import polars as pl

from liftstream.files.progress import warn
from liftstream.files.table.header import folded
from liftstream.files.table.sheet import Column

MAX_VALUES = 1_000  # a column with more is free text, where a near miss means little


def distinct(column: Column, text: pl.Expr) -> list[str] | None:
    """The values in order, or None if there are too many."""
    found: set[str] = set()
    for batch in column.sheet.batches({"text": text}):
        found.update(batch["text"].drop_nulls().unique())
        if len(found) > MAX_VALUES:
            return None
    return sorted(found)


def near_miss(column: Column, text: pl.Expr) -> str | None:
    """A sentence about the first cell with the rarer of two spellings."""
    seen: dict[str, str] = {}
    for value in distinct(column, text) or ():
        if (other := seen.setdefault(_gist(value), value)) != value:
            rare, usual = sorted(
                (value, other), key=lambda v: column.sheet.value((text == v).sum())
            )
            if cell := column.first(text == rare):
                return f"{column.about(cell)} is nearly {usual!r}."
    return None


def checked_text(column: Column) -> pl.Expr:
    if sentence := near_miss(column, column.text):
        warn(f"{sentence} They count as different values.")
    return column.text


def _gist(value: str) -> str:
    plain = re.sub("[\u2010-\u2015]", "-", folded(value)).replace("\u2019", "'")
    return "".join(filter(str.isprintable, plain)).rstrip(".")
