"""Numbers and times as people read them."""

import math

from liftstream.times import DAY, HOUR, MINUTE, SECOND


def amount(value: float | None, signed: bool = False) -> str:
    """Three digits, and never a zero for what is not one."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    sign, size = "+" if signed and value else "", abs(value)
    if size and not 1e-6 <= size < 1e12:
        return f"{value:{sign}.2e}"
    decimals = max(2 - math.floor(math.log10(float(f"{size:.3g}"))), 0) if size else 0
    return f"{value + 0.0:{sign},.{decimals}f}"


def effect(value: float | None, is_rate: bool, signed: bool = True) -> str:
    """In percentage points for a rate."""
    return amount(value * 100 if is_rate and value is not None else value, signed)


def level(value: float | None, is_rate: bool) -> str:
    return effect(value, is_rate, signed=False) + ("%" if is_rate and value is not None else "")


def moment(time: str | None) -> str:
    return f"{time[:10]} {time[11:16]} UTC" if time else "\N{EN DASH}"


def roughly(duration: int) -> str:
    for size, unit in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes")):
        if duration >= 2 * size:
            return f"{round(duration / size):,} {unit}"
    return f"{max(round(duration / SECOND), 2)} seconds"
