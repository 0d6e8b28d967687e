"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, yes, NA."""

import polars as pl

from liftstream.files.table.sheet import Column

# Not a dash, which accountants write for zero.
_MISSING = ["NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", r"\N"]
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n"), 0.0
)
_SPACES = " '\u2019\u00a0\u202f"


def is_filled(column: Column) -> pl.Expr:
    """Whether a cell holds something other than a way to say that it is missing."""
    return ~column.text.is_in(_MISSING).fill_null(True)


def numbers(column: Column) -> pl.Expr:
    """Null where a cell is not a number."""
    if column.kind.is_numeric():
        return _plain(column)
    point, comma = _written(column, ".", ","), _written(column, ",", ".")
    # Between commas 1.234 is what a program wrote. Elsewhere it may be a thousand and more.
    if column.sheet.separator == ",":
        if all_plain(column):
            return _plain(column)
        if not column.first(column.text.str.contains(",") & looks_numeric(column)):
            return point
    return column.settle(
        point,
        comma,
        "its mark may set off decimals or thousands",
        "Write numbers like 1234.5, with no mark for thousands, in a comma-separated file.",
    )


def amounts(column: Column) -> pl.Expr:
    """Numbers, with true and yes as 1, and false and no as 0."""
    truths = column.text.str.to_lowercase().replace_strict(_TRUTHS, default=None)
    return pl.coalesce(numbers(column), truths)


def looks_numeric(column: Column) -> pl.Expr:
    return _written(column, ".", ",").is_not_null() | _written(column, ",", ".").is_not_null()


def all_plain(column: Column) -> bool:
    """Whether every filled cell is a number as programs write them."""
    return not column.first(is_filled(column) & _plain(column).is_null())


def _plain(column: Column) -> pl.Expr:
    # A 32-bit 0.1 goes through its text, or it would become 0.10000000149.
    exact = column.kind.is_numeric() and column.kind != pl.Float32
    return (column.cells if exact else column.text).cast(pl.Float64, strict=False).fill_nan(None)


def _written(column: Column, decimal: str, thousands: str) -> pl.Expr:
    mark = f"[{thousands}{_SPACES}]"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}({mark}[0-9]{{3}})+"
    text = column.text.str.replace("\u2212", "-")
    fits = text.str.contains(
        rf"(?i)^[+-]?(({whole})([{decimal}][0-9]*)?(e[+-]?[0-9]+)?|inf(inity)?)$"
    )
    digits = text.str.replace_all(mark, "").str.replace(decimal, ".", literal=True)
    return pl.when(fits).then(digits.cast(pl.Float64, strict=False))
