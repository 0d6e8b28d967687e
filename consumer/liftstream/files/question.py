"""What ``analyze`` is asked, and a table's rows as that question reads them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from liftstream.blocks import Rows
from liftstream.cells import NUMBER, TEXT
from liftstream.columns import Ints, Labels
from liftstream.errors import InputError
from liftstream.features import Features
from liftstream.files.arms import arm_names
from liftstream.files.table.dates import times
from liftstream.files.table.features import feature
from liftstream.files.table.header import Wanted, folded
from liftstream.files.table.numbers import amounts, is_filled, numbers
from liftstream.files.table.sheet import Cell, Column, Sheet
from liftstream.mixing import mix
from liftstream.times import parse_time
from liftstream_schemas.inputs import MAX_VALUE


class Question(NamedTuple):
    """Names of columns, but for ``control``, which names an arm."""

    arm: str
    outcome: str
    control: str | None = None
    features: Sequence[str] = ()
    time: str | None = None
    propensity: str | None = None

    def wanted(self) -> Wanted:
        if folded(self.arm) == folded(self.outcome):
            raise InputError("--arm and --outcome must name different columns.")
        for name in self.features:
            if folded(name) in (folded(self.arm), folded(self.outcome)):
                raise InputError(
                    f"--features: {name!r} is the arm or the outcome. "
                    "Name only what was known before the treatment."
                )
        names = (self.arm, self.outcome, *self.features, self.time, self.propensity)
        return Wanted([name for name in dict.fromkeys(names) if name is not None])


def read_rows(sheet: Sheet, question: Question) -> Iterator[Rows]:
    """The rows that have an arm. Without a time column each gets a seeded random time."""
    columns = sheet.columns
    names = sorted(set(question.features))
    selected = {"arm": arm_names(columns[question.arm]), "y": _outcomes(columns[question.outcome])}
    if question.propensity is not None:
        selected["propensity"] = _propensities(columns[question.propensity])
    if question.time is not None:
        selected["time"] = times(columns[question.time])
    for at, name in enumerate(names):
        value, text = feature(columns[name])
        selected |= {f"value {at}": value.cast(pl.Float64), f"text {at}": text.str.normalize("NFC")}
    done = 0
    for batch in sheet.batches(selected):
        batch = batch.drop_nulls("arm")
        count = len(batch)
        # By rank and not by line, so that titles, empty rows and the format change nothing.
        key = mix(np.arange(done + 1, done + count + 1, dtype=np.uint64))
        done += count
        shuffled = (key >> 24).astype(np.int64)
        logged = batch.get_column("propensity", default=None)
        time = shuffled if question.time is None else _times(columns[question.time], batch)
        yield Rows(
            time=time,
            assigned=time,
            key=key,
            experiment=Labels.repeat("table", count),
            metric=Labels.repeat(question.outcome, count),
            arm=Labels.of(batch["arm"].to_list()),
            propensity=np.full(count, np.nan) if logged is None else logged.to_numpy(),
            features=_features(batch, names),
            y=batch["y"].to_numpy(),
        )


def _outcomes(column: Column) -> pl.Expr:
    y = amounts(column)
    column.refuse(
        is_filled(column) & (y.is_null() | (y.abs() > MAX_VALUE)),
        "is not an outcome. Write a finite number, true or false, or nothing if it is unknown.",
    )
    if not column.first(y.is_not_null()):
        raise InputError(f"--outcome: the column {column.name!r} is empty.")
    return y


def _propensities(column: Column) -> pl.Expr:
    chance = numbers(column)
    column.refuse(
        is_filled(column) & ~chance.is_between(0, 1, "right").fill_null(False),
        "is not a propensity. Write the probability of the row's own arm, above 0 and at most 1.",
    )
    return chance


def _times(column: Column, batch: pl.DataFrame) -> Ints:
    parsed = []
    for number, text in batch.select("number", pl.col("time").fill_null("")).iter_rows():
        try:
            parsed.append(parse_time(text))
        except ValueError:
            raise InputError(
                f"{column.about(Cell(number, text))} is not a time. "
                "Write ISO 8601, such as 2026-03-01T10:00:00Z, or an epoch number."
            ) from None
    return np.array(parsed, np.int64)


def _features(batch: pl.DataFrame, names: list[str]) -> Features:
    values = np.empty((len(batch), len(names)))
    kinds = np.full(values.shape, NUMBER, np.uint8)
    levels: dict[str, int] = {}
    for at in range(len(names)):
        values[:, at] = batch[f"value {at}"].to_numpy()
        texts = batch[f"text {at}"]
        rows = texts.is_not_null().arg_true().to_numpy()
        kinds[rows, at] = TEXT
        values[rows, at] = [levels.setdefault(t, len(levels)) for t in texts.drop_nulls().to_list()]
    cell_names = Labels.used(np.tile(np.arange(len(names), dtype=np.int32), len(batch)), names)
    counts = np.full(len(batch), len(names), np.int32)
    return Features(
        counts, cell_names, kinds.ravel(), values.ravel(), list(levels)
    ).without_missing()
