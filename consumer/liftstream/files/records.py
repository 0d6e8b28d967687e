"""A flat table's rows as records. A cell that makes no sense is kept, for the decoder to reject."""

from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl

from liftstream.blocks import Kind
from liftstream.files.table.dates import times
from liftstream.files.table.features import feature
from liftstream.files.table.header import Wanted
from liftstream.files.table.numbers import amounts, is_filled, numbers
from liftstream.files.table.sheet import Column, Sheet
from liftstream.files.table.spellings import checked_text
from liftstream.records import Records

WANTED: dict[Kind, Wanted] = {
    "assignments": Wanted(("unit", "experiment", "arm", "time"), ("propensity", "features"), True),
    "profiles": Wanted(("unit", "time"), ("features",), True),
    "outcomes": Wanted(("unit", "event", "time"), ("value", "id")),
}

_PREFIX = "features."


def records(sheet: Sheet, kind: Kind) -> Iterator[tuple[list[int], Records[Any]]]:
    """Batches of records, with the number of each one's line or row."""
    own = (*WANTED[kind].required, *WANTED[kind].optional)
    fields = {name: _field(column) for name, column in sheet.columns.items() if name in own}
    others = {name: column for name, column in sheet.columns.items() if name not in own}
    features = {name: feature(c) for name, c in _features(others, "features" in fields).items()}
    values = {f"value {at}": each.value for at, each in enumerate(features.values())}
    texts = {f"text {at}": each.text for at, each in enumerate(features.values())}
    for batch in sheet.batches(fields | values | texts):
        columns: dict[str, Any] = {name: batch[name].to_list() for name in fields}
        if "features" in fields:
            columns["features"] = list(map(_json, columns["features"]))
        elif features:
            cells = (_cells(batch[v], batch[t]) for v, t in zip(values, texts, strict=True))
            columns["features"] = dict(zip(features, cells, strict=True))
        record = msgspec.defstruct("Record", columns)
        yield batch["number"].to_list(), Records(record, list(columns.values()))


def _field(column: Column) -> pl.Expr:
    match column.name:
        case "time":
            return times(column)
        case "unit" | "id":
            return _identifiers(column)
        case "value" | "propensity":
            number = amounts(column) if column.name == "value" else numbers(column)
            return pl.when(is_filled(column)).then(pl.coalesce(number.cast(pl.String), column.text))
        case "features":
            return pl.when(is_filled(column)).then(column.text)
    return checked_text(column)


def _identifiers(column: Column) -> pl.Expr:
    """Text, mindful of the tools that took it for numbers, since it must match another file's."""
    text = column.text
    column.refuse(
        text.str.contains(r"^\d(\.\d+)?[eE]\+\d+$|^\d\.\d+e\d\d$"),
        "was stored as a number, and may have lost digits. Export the column again, as text.",
    )
    if not column.first(is_filled(column) & ~text.str.contains(r"^\d+\.0$")):
        text = text.str.strip_suffix(".0")
    # Outcomes that all had the id NA would count as one.
    return pl.when(is_filled(column)).then(text) if column.name == "id" else text


def _features(others: dict[str, Column], as_json: bool) -> dict[str, Column]:
    if as_json:
        return {}
    prefixed = {n[len(_PREFIX) :]: c for n, c in others.items() if n.lower().startswith(_PREFIX)}
    return prefixed or others


def _cells(values: pl.Series, texts: pl.Series) -> list[Any]:
    if not values.null_count():
        return values.to_list()
    pairs = zip(values.to_list(), texts.to_list(), strict=True)
    return [text if value is None else value for value, text in pairs]


def _json(text: str | None) -> Any:
    try:
        return text and msgspec.json.decode(text)
    except (msgspec.MsgspecError, RecursionError):
        return text
