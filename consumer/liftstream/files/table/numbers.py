"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, yes, NA."""

import polars as pl

from liftstream.files.table.sheet import Column, Reading

# Not a dash, which accountants write for zero.
_MISSING = ["NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", r"\N"]
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n"), 0.0
)
_MINUS = "\u2212"
_SPACES = " '\u2019\u00a0\u202f"


def is_filled(column: Column) -> pl.Expr:
    """Whether a cell holds something other than a way to say that it is missing."""
    return ~column.text.is_in(_MISSING).fill_null(True)


def numbers(column: Column) -> pl.Expr:
    """Null where a cell is not a number."""
    if (plain := plain_numbers(column)) is not None:
        return plain
    point, comma = _written(column, ".", ","), _written(column, ",", ".")
    has_comma = column.text.str.contains(",") & looks_numeric(column)
    if column.sheet.favours_point and not column.first(has_comma):
        return point.value
    return column.settle(
        point,
        comma,
        "its mark may set off decimals or thousands",
        "Write numbers like 1234.5, with no mark for thousands, in a comma-separated file.",
    )


def amounts(column: Column) -> pl.Expr:
    """Numbers, with true and yes as 1, and false and no as 0."""
    if (plain := plain_numbers(column)) is not None:
        return plain
    truths = column.text.str.to_lowercase().replace_strict(_TRUTHS, default=None)
    return pl.coalesce(numbers(column), truths)


def looks_numeric(column: Column) -> pl.Expr:
    return _written(column, ".", ",").fits | _written(column, ",", ".").fits


def plain_numbers(column: Column) -> pl.Expr | None:
    """The quick reading, if every filled cell is a number as programs write them."""
    # A 32-bit 0.1 goes through its text, or it would become 0.10000000149.
    exact = column.kind.is_numeric() and column.kind != pl.Float32
    plain = (column.cells if exact else column.text).cast(pl.Float64, strict=False).fill_nan(None)
    if column.kind.is_numeric():
        return plain
    if column.first(is_filled(column) & plain.is_null()):
        return None
    proof = plain.is_not_null() & ~_written(column, ",", ".").fits
    is_clear = column.sheet.favours_point or column.first(proof)
    return plain if is_clear or not column.first(column.text.str.contains(r"\.")) else None


def _written(column: Column, decimal: str, thousands: str) -> Reading:
    marks = thousands + _SPACES
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+"
    digits = rf"({whole})([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    fits = column.text.str.contains(rf"(?i)^[-+{_MINUS}]?(({digits})(e[-+]?[0-9]+)?|inf(inity)?)$")
    plain = column.text.str.replace_many(dict.fromkeys(marks, "") | {decimal: ".", _MINUS: "-"})
    return Reading(fits, pl.when(fits).then(plain.cast(pl.Float64, strict=False)))
