"""Times as people write them, respelled as what ``parse_time`` reads."""

import polars as pl

from liftstream.files.table.numbers import is_filled
from liftstream.files.table.sheet import Column, Reading

_STANDARD = r"^(\d{4}-\d\d-\d\d|\d{8}T|\d+(\.\d+)?$)"  # ISO 8601, or an epoch number
_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p")
_CLEAR = ("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d %Y")
_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%Y", "%d-%m-%Y"), ("%m/%d/%Y", "%m-%d-%Y")
_SERIAL_DAYS = 36_526, 73_051  # a spreadsheet's numbers for the years 2000 to 2099
_SAMPLE = 1_000
_FIX = "Write times as ISO 8601, such as 2026-03-01T10:00:00Z."


def times(column: Column) -> pl.Expr:
    """Text. A cell that is in no known spelling stays as it is, for the caller to refuse."""
    text = column.text.str.strip_suffix(" UTC")
    _refuse_serial_days(column)
    is_standard = text.str.contains(_STANDARD)
    odd = column.sheet.query().filter(~is_standard & is_filled(column))
    sample = odd.head(_SAMPLE).collect(engine="streaming")
    if sample.is_empty():
        return text
    spelled = text.str.replace_all(",", "").str.replace("Z$", "")

    def read(dates: tuple[str, ...], clocks: list[str]) -> list[pl.Expr]:
        return [_parsed(spelled, date + clock) for date in dates for clock in clocks]

    def occurs(readings: list[pl.Expr]) -> bool:
        return bool(sample.select(pl.coalesce(readings).is_not_null().any()).item())

    # Only the spellings that the sample shows, since each one costs a pass over the column.
    clocks = [c for c in _CLOCKS if occurs(read(_CLEAR + _DAY_FIRST + _MONTH_FIRST, [c]))]
    if not clocks:
        if not column.first(is_standard):
            column.refuse(is_filled(column), f"is not a time that can be read. {_FIX}")
        return text
    readings = [reading for reading in read(_CLEAR, clocks) if occurs([reading])]
    if occurs(read(_DAY_FIRST + _MONTH_FIRST, clocks)):
        orders = [pl.coalesce(read(dates, clocks)) for dates in (_DAY_FIRST, _MONTH_FIRST)]
        day, month = (Reading(order.is_not_null(), order) for order in orders)
        readings += [column.settle(day, month, "day or month may come first", _FIX)]
    return pl.coalesce(pl.coalesce(readings).dt.to_string("iso:strict"), text)


def _parsed(text: pl.Expr, spelling: str) -> pl.Expr:
    time = text.str.to_datetime(spelling, time_unit="us", strict=False)
    return pl.when(time.dt.year() >= 1_000).then(time)  # in 01/02/03 any part may be the year


def _refuse_serial_days(column: Column) -> None:
    """As epoch seconds they would all fall on the first day of 1970."""
    days = column.text.str.extract(r"^(\d{5})([.,]\d*)?$").cast(pl.Int32, strict=False)
    is_serial = days.is_between(*_SERIAL_DAYS).fill_null(False)
    if not column.first(is_filled(column) & ~is_serial):
        column.refuse(is_serial, f"looks like a spreadsheet's number for a date. {_FIX}")
