"""Plotly figures, as plain data.

Plotly reads markup in its labels, so no user's text goes into one: legends are the page's own.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import Any

from liftstream.status import Band, Flag, Point, Standing
from liftstream_schemas.evaluations import Measure, Ranking
from liftstream_schemas.outputs import Overlap

Figure = dict[str, Any]

# These read on light and dark alike. The style sheet has them too, for the legends.
MAIN, RECENT, MUTED, ALERT = "#5b6cf0", "#12a594", "#98a2b3", "#e8890c"
FAINT = "26"  # an opacity, appended to a colour
_CLOCK = {"tickformatstops": [{"dtickrange": [60_000, 43_200_000], "value": "%H:%M\n%b %-d"}]}


def effect_over_time(standing: Standing, scale: float) -> Figure | None:
    points = standing.history
    if not any(point.overall.low is not None for point in points):
        return None
    # A campaign's windows all close at once.
    by_time = points[0].time is not None and len({p.time for p in points}) > len(points) / 2

    def place(at: Point | Flag) -> str | int:
        return at.time.removesuffix("Z") if by_time and at.time else at.n

    overall = [(place(point), point.overall) for point in points]
    recent = [(place(point), point.recent) for point in points]
    data = [*_banded(overall, scale, MAIN, "all units"), *_banded(recent, scale, RECENT, "recent")]
    low, high = _reach([[band for _, band in series] for series in (overall, recent)], scale)
    flags = [place(flag) for flag in standing.flags]
    data.append(
        {"x": flags, "y": [high] * len(flags), "text": [flag.kind for flag in standing.flags]}
        | {"mode": "markers", "marker": {"symbol": "triangle-down", "size": 11, "color": ALERT}}
        | {"cliponaxis": False, "hovertemplate": "alert: %{text}<extra></extra>"}
    )
    dotted = {"color": ALERT, "width": 1, "dash": "dot"}
    shapes = [{"type": "line", "x0": x, "x1": x, "y0": low, "y1": high} for x in flags]
    axis = _axis("when the windows closed (UTC)") | _CLOCK if by_time else _axis("units learned")
    layout = {"xaxis": axis, "yaxis": {"range": [low, high]}}
    return {"data": data, "layout": layout | {"shapes": [s | {"line": dotted} for s in shapes]}}


def qini(ranking: Ranking, scale: float) -> Figure:
    points = [point for point in ranking.curve if point.share]
    shares = [0.0, *_scaled((point.share for point in points), 1)]
    at_random = [0.0, *_scaled((point.uplift - point.qini for point in points), scale)]
    by_score = [0.0, *_scaled((point.uplift for point in points), scale)]
    data = [
        _line(shares, at_random, MUTED, "at random"),
        _line(shares, by_score, MAIN, "by score") | {"fill": "tonexty", "fillcolor": MAIN + FAINT},
    ]
    percent = {"tickformat": ".0%", "range": [0, 1]}
    return {"data": data, "layout": {"xaxis": _axis("share of units treated") | percent}}


def deciles(ranking: Ranking, scale: float) -> Figure:
    places = list(range(1, len(ranking.deciles) + 1))
    seen = [decile.observed for decile in ranking.deciles]
    observed: Figure = {
        "type": "bar",
        "x": places,
        "y": _scaled((each.estimate for each in seen), scale),
    }
    # A bar without an interval is faint, lest it look exact.
    colours = [MAIN + (FAINT if each.low is None else "73") for each in seen]
    observed |= {"name": "observed", "marker": {"color": colours}}
    observed |= {"error_y": _errors(seen, scale, MAIN)}
    predicted = {"x": places, "y": _scaled((each.predicted for each in ranking.deciles), scale)}
    marker = {"symbol": "diamond", "size": 8, "color": RECENT}
    data = [observed, predicted | {"name": "predicted", "mode": "markers", "marker": marker}]
    return {"data": data, "layout": {"xaxis": _axis("from the highest scores down") | {"dtick": 1}}}


def propensities(overlap: Overlap) -> Figure:
    ranges = [f"{100 * low:g} to {high:.0%}" for low, high in pairwise(overlap.edges)]
    sides = ("control", overlap.control, MUTED), ("treatment", overlap.arm, MAIN)
    data = [
        {"type": "bar", "x": ranges, "y": _scaled(shares, 1), "name": name, "marker": {"color": c}}
        for name, shares, c in sides
    ]
    ticks = {"tickvals": ranges[1::2], "ticktext": [r.replace(" to ", "-") for r in ranges[1::2]]}
    return {
        "data": data,
        "layout": {
            "xaxis": _axis("chance of the treatment") | ticks | {"type": "category"},
            "yaxis": {"tickformat": ".0%", "hoverformat": ".1%"},
        },
    }


def _banded(
    series: Sequence[tuple[str | int, Band | None]], scale: float, colour: str, name: str
) -> Iterable[Figure]:
    """A line in its band, broken wherever there is no interval."""
    for is_valid, run in groupby(series, lambda each: bool(each[1] and each[1].low is not None)):
        if is_valid:
            x, bands = zip(*run, strict=True)
            edge = {"line": {"width": 0, "color": colour}, "mode": "lines"}
            yield _line(x, _scaled((b.low for b in bands), scale), colour, "low") | edge
            filled = edge | {"fill": "tonexty", "fillcolor": colour + FAINT}
            yield _line(x, _scaled((b.high for b in bands), scale), colour, "high") | filled
            middle = _line(x, _scaled((b.estimate for b in bands), scale), colour, name)
            yield middle if len(x) > 1 else middle | _lone(bands[0], scale, colour)


def _lone(band: Band, scale: float, colour: str) -> Figure:
    """One point makes neither a line nor a band."""
    return {"mode": "markers", "error_y": _errors([band], scale, colour)}


def _errors(bands: Sequence[Band | Measure], scale: float, colour: str) -> Figure:
    above = _scaled((_gap(each.estimate, each.high) for each in bands), scale)
    below = _scaled((_gap(each.low, each.estimate) for each in bands), scale)
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1.2, "width": 0}


def _reach(series: Iterable[Sequence[Band | None]], scale: float) -> tuple[float, float]:
    """A range that holds zero and every estimate, but not the first and widest intervals."""
    ends: list[float | None] = [0.0]
    for bands in series:
        valid = [band for band in bands if band and band.low is not None]
        ends += (band.estimate for band in valid)
        ends += (end for band in valid[len(valid) // 5 :] for end in (band.low, band.high))
    known = [end * scale for end in ends if end is not None]
    margin = 0.08 * (max(known) - min(known)) or 1
    return min(known) - margin, max(known) + margin


def _line(x: Sequence[Any], y: Sequence[float | None], colour: str, name: str) -> Figure:
    return {"x": x, "y": y, "name": name, "mode": "lines", "line": {"color": colour, "width": 2.2}}


def _axis(title: str) -> Figure:
    return {"title": {"text": title}}


def _gap(low: float | None, high: float | None) -> float | None:
    return None if low is None or high is None else high - low


def _scaled(values: Iterable[float | None], scale: float) -> list[float | None]:
    return [None if value is None else float(f"{value * scale:.4g}") for value in values]
