"""The phrases that alerts share."""

from liftstream.learn.alerts import literal
from liftstream.learn.monitors.shift import Shifted


def rough(value: float) -> str:
    """Two digits, which is all that the few rows since a change can bear."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def moved(change: float) -> str:
    return f"{'risen' if change > 0 else 'fallen'} by about {rough(abs(change))}"


def on_average(shifted: Shifted) -> str:
    margin = 2 * shifted.error
    if abs(shifted.average) < margin:
        return f"moved by less than {rough(abs(shifted.average) + margin)}"
    return f"{moved(shifted.average)} (give or take {rough(margin)})"


def whereabouts(shifted: Shifted) -> str:
    if shifted.segment is None:
        return "No segment stands out."
    return (
        f"Where {literal(shifted.segment)} it has {moved(shifted.inside)}; "
        f"elsewhere it has {moved(shifted.outside)}."
    )
